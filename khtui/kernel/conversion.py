"""What git makes of a file's bytes when it adds them: line ends, filters and modes."""

import os
from collections.abc import Collection

from khtui.core.text import decode
from khtui.kernel.git import Blob, Git, split_paths
from khtui.kernel.merge import merge

_ATTRIBUTES = ("text", "eol", "crlf", "filter", "ident", "working-tree-encoding")
_SETTINGS = r"^core\.(autocrlf|filemode)$"


class Conversion:
    """For versions of these paths that are not on disk. Most trees convert nothing."""

    def __init__(self, git: Git, paths: Collection[str]) -> None:
        self._git = git
        found = git.attempt("config", "--type=bool-or-str", "--get-regexp", _SETTINGS).stdout
        settings = dict(line.split(" ", 1) for line in decode(found).splitlines())
        self._modes_count = settings.get("core.filemode") != "false"
        listing = os.fsencode("\0".join(paths))
        fields = split_paths(git.run("check-attr", "-z", "--stdin", *_ATTRIBUTES, stdin=listing))
        states = zip(fields[::3], fields[2::3], strict=True)
        self._converted = {path for path, state in states if state != "unspecified"}
        if settings.get("core.autocrlf", "false") != "false":
            self._converted = set(paths)

    def __call__(self, path: str, blob: Blob | None) -> Blob | None:
        if not blob or not blob.mode.startswith("100"):
            return blob
        if self._modes_count and path not in self._converted:
            return blob
        git = self._git
        staged = git.line("ls-files", "--stage", "--eol", "--", path).split()
        mode = blob.mode if self._modes_count else next(iter(staged), "100644")
        # Unless it is told that a file is text, git leaves alone one that was added with CRLF.
        has_crlf = not {"i/crlf", "i/mixed"}.isdisjoint(staged)
        if path not in self._converted or (has_crlf and "attr/text=auto" in staged):
            return Blob(mode, blob.id)
        add = ("-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", f"--path={path}")
        leave_line_ends = ("-c", "core.autocrlf=false") if has_crlf else ()
        return Blob(mode, git.line(*leave_line_ends, *add, stdin=git.read(blob)))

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
        """The other way: the bytes that git would write for this version."""
        if not blob or not blob.mode.startswith("100") or path not in self._converted:
            return blob
        data = self._git.run("cat-file", "--filters", f"--path={path}", blob.id)
        return self._git.store(data, blob.mode)
