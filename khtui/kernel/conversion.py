"""What git makes of a file's bytes when it adds them: line ends, filters and modes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache

from khtui.kernel.git import Blob, Git, join_paths
from khtui.kernel.merge import merge

_FILTERS = ("filter", "ident", "working-tree-encoding")
_ATTRIBUTES = ("text", "eol", "crlf", *_FILTERS)
_SETTINGS = r"^(core\.(autocrlf|filemode)|filter\..*)$"
_NAMED_AT_ONCE = 1000


class Conversion:
    """Converts versions of these paths that are not on disk. Most trees convert nothing."""

    def __init__(self, git: Git, paths: Collection[str]) -> None:
        self._git, self._paths = git, list(paths)
        self._settings = git.answer("config", "--type=bool-or-str", "--get-regexp", _SETTINGS)
        settings = dict(line.partition(" ")[::2] for line in self._settings.splitlines())
        self._modes_count = settings.get("core.filemode") != "false"
        fields = git.fields("check-attr", "-z", "--stdin", *_ATTRIBUTES, stdin=join_paths(paths))
        self._attributes = defaultdict[str, dict[str, str]](dict)
        for path, name, state in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            if state != "unspecified":
                self._attributes[path][name] = state
        everything = settings.get("core.autocrlf", "false") != "false"
        self._converted = set(paths if everything else self._attributes)
        self._without_crlf: set[str] = set()

    def expect(self, blobs: Iterable[Blob | None]) -> "Conversion":
        """Read at one go the versions that will be asked about, of which most need no more."""
        ids = {blob.id for blob in blobs if blob} if self._converted else set()
        self._without_crlf |= {name for name, data in self._git.read_many(ids) if b"\r" not in data}
        return self

    def __call__(self, path: str, blob: Blob | None) -> Blob | None:
        if not blob or not blob.mode.startswith("100"):
            return blob
        mode = blob.mode if self._modes_count else next(iter(self._staged[path]), "100644")
        attributes = self._attributes[path]
        is_plain = blob.id in self._without_crlf and attributes.keys().isdisjoint(_FILTERS)
        if path not in self._converted or is_plain:
            return Blob(mode, blob.id)
        # Unless it is told that a file is text, git leaves alone one that was added with CRLF.
        has_crlf = not {"i/crlf", "i/mixed"}.isdisjoint(self._staged[path])
        if has_crlf and attributes.get("text") == "auto":
            return Blob(mode, blob.id)
        rules = self._settings, str(attributes)
        return Blob(mode, _added(self._git, path, blob.id, has_crlf, rules))

    @cached_property
    def _staged(self) -> defaultdict[str, list[str]]:
        """For each path its mode in the index, and then what else `git ls-files --eol` says."""
        found = defaultdict[str, list[str]](list)
        for start in range(0, len(self._paths), _NAMED_AT_ONCE):
            some = self._paths[start : start + _NAMED_AT_ONCE]
            for row in self._git.fields("ls-files", "-zs", "--eol", "--", *some):
                *about, path = row.split("\t", 2)
                found[path] = " ".join(about).split()
        return found

    def changed_to(self, path: str, present: Blob | None, wanted: Blob | None) -> Blob | None:
        """The bytes on disk, changed only so far that git adds them as `wanted`."""
        added = self(path, present)
        if present and added and wanted and added.mode == wanted.mode:
            added, wanted = (Blob(present.mode, each.id) for each in (added, wanted))
        if not (direct := merge(self._git, added, present, wanted)).clean:
            before, after = (self.checked_out(path, each) for each in (added, wanted))
            return merge(self._git, before, present, after).blob
        return direct.blob and self._git.store(self._git.read(direct.blob), direct.blob.mode)

    def checked_out(self, path: str, blob: Blob | None) -> Blob | None:
        """The bytes that git would write on disk for this version."""
        if not blob or not blob.mode.startswith("100") or path not in self._converted:
            return blob
        data = self._git.run("cat-file", "--filters", f"--path={path}", blob.id)
        return self._git.store(data, blob.mode)


@lru_cache(maxsize=2**16)
def _added(git: Git, path: str, blob_id: str, has_crlf: bool, _rules: object) -> str:
    options = ("-c", "core.safecrlf=false", *(("-c", "core.autocrlf=false") if has_crlf else ()))
    data = git.read(Blob("", blob_id))
    return git.line(*options, "hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
