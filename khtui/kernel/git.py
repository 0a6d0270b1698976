"""Calling git without disturbing the user's repository."""

import io
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

from khtui.core.cancel import IN_FORCE
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.project import Project
from khtui.core.text import decode, some
from khtui.kernel import trees

SUBMODULE = "160000"
_READ_AHEAD_BYTES = 64 << 20
_SHORT_SECONDS = 0.5
"""A call that ends within this is never cancelled, so that cancelled work can tidy up."""
# git writes no object that an alternate has, and the person's `git gc` may prune that one.
OWN_OBJECTS_ONLY = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ""}
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "--inter-hunk-context=0")
_SAFE_CONFIG = ("core.quotepath=off", "core.fsmonitor=false", "core.splitIndex=false", "gc.auto=0")
_COMPARING = ("diff-tree", "diff-index")
"""Even these hide a moved submodule if .gitmodules says `ignore = all`."""
DURABLY = ("-c", "core.fsync=loose-object")


class Blob(NamedTuple):
    mode: str
    id: str


class FileChange(NamedTuple):
    path: str
    before: Blob | None
    after: Blob | None


class HunkRange(NamedTuple):
    """The line numbers of a change, from 1. An empty range starts at the line after the place."""

    removed: range
    added: range


class GitError(KhtuiError):
    pass


class _How(TypedDict, total=False):
    stdin: bytes
    env: Mapping[str, str] | None
    cwd: Path | None
    private: bool


class Git:
    """Runs git. Objects go to khtui's own folder, where the user's `git gc` never prunes them."""

    def __init__(self, project: Project) -> None:
        self.root = project.root
        self.location = project.location
        self._own_objects = project.state_dir / "objects"
        self._own_objects.mkdir(exist_ok=True)
        self._alternates = [project.location.common_dir / "objects"]

    def also_reading(self, common_dir: Path) -> "Git":
        """This git, with the objects of another repository, and of khtui there, to read."""
        other = copy(self)
        other._alternates = [
            *self._alternates,
            common_dir / "objects",
            common_dir / "khtui/objects",
        ]
        return other

    @property
    def default_excludes(self) -> Path:
        """The file that core.excludesFile names when it is not set."""
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")

    @property
    def without_index(self) -> dict[str, str]:
        """For a command that needs no index. git would load it, and a kernel's is 10 MB."""
        return {"GIT_INDEX_FILE": str(self._own_objects / "no-index")}

    def attempt(
        self,
        *arguments: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        private: bool = True,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run git and leave its status to the caller. `private=False` uses the user's objects."""
        environ = git_environ(os.environ) | {"GIT_LITERAL_PATHSPECS": "1"}
        if private:
            environ["GIT_OBJECT_DIRECTORY"] = str(self._own_objects)
            environ["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = ":".join(map(_quoted, self._alternates))
        config = [word for setting in _SAFE_CONFIG for word in ("-c", setting)]
        if arguments[0] in _COMPARING:
            arguments = (arguments[0], "--ignore-submodules=none", *arguments[1:])
        command, environ = ["git", *config, *arguments], environ | dict(env or {})
        # Stopping a call that changes the person's repository could leave it half changed.
        return _finished(command, cwd or self.root, environ, stdin, may_cancel=private)

    def run(self, *arguments: str, **how: Unpack[_How]) -> bytes:
        done = self.attempt(*arguments, **how)
        if done.returncode:
            name = next(word for word in arguments if word != "-c" and "=" not in word)
            raise GitError("git {0} failed: {1}", name, decode(done.stderr).strip())
        return done.stdout

    def line(self, *arguments: str, **how: Unpack[_How]) -> str:
        return decode(self.run(*arguments, **how)).strip()

    def fields(self, *arguments: str, **how: Unpack[_How]) -> list[str]:
        """What a command prints with `-z`."""
        return split_paths(self.run(*arguments, **how))

    def answer(self, *arguments: str, **how: Unpack[_How]) -> str:
        """What a command prints, or "" if it fails, as git does to say that it found nothing."""
        done = self.attempt(*arguments, **how)
        return "" if done.returncode else decode(done.stdout).strip()

    def resolve(self, revision: str, kind: str = "tree") -> str:
        verify = ("rev-parse", "-q", "--verify", "--end-of-options")
        # After a colon, as in HEAD:fs, a suffix would be taken for part of the path.
        named = self.answer(*verify, revision) if ":" in revision else revision
        if found := named and self.answer(*verify, f"{named}^{{{kind}}}"):
            return found
        if revision == "HEAD":
            raise GitError("This repository has no commit yet. Commit the tree first.")
        raise GitError("{0!r} does not name a {1} in this repository.", revision, kind)

    def branch(self) -> str:
        """The checked-out branch, or the short hash of a detached HEAD."""
        name = self.answer("symbolic-ref", "-q", "--short", "HEAD")
        return name or self.line("rev-parse", "--short", "HEAD")

    def blob_at(self, tree: str, path: str) -> Blob | None:
        return self.blobs_at(tree, [path]).get(path)

    def blobs_at(self, tree: str, paths: Iterable[str], *options: str) -> dict[str, Blob]:
        """The files that `git ls-tree` lists for these paths. With `-r`, all below them too."""
        listed = self._entries(*options, tree, "--", *paths)
        return {path: blob for path, blob in listed.items() if blob.mode != trees.FOLDER}

    def read(self, blob: Blob) -> bytes:
        return self.run("cat-file", "blob", blob.id)

    def read_many(
        self, ids: Iterable[str], env: Mapping[str, str] | None = None
    ) -> Iterator[tuple[str, bytes]]:
        """Each object's id and content, from one process. One that is missing is passed over."""
        output = io.BytesIO(self._about(ids, "--batch", env))
        while header := output.readline().split():
            if header[-1] != b"missing":
                yield header[0].decode(), output.read(int(header[2]) + 1)[:-1]

    def reader(self, blobs: Iterable[Blob]) -> Callable[[Blob], bytes]:
        """`read`, for many blobs: as many of these as memory allows are read by one process."""
        known = decode(self._about({blob.id for blob in blobs}, "--batch-check", None))
        sizes = {name: int(size) for name, size in re.findall(r"(?m)^(\w+) blob (\d+)$", known)}
        names = sorted(sizes, key=sizes.__getitem__)
        totals = zip(names, accumulate(sizes[name] for name in names), strict=True)
        held = dict(self.read_many(name for name, total in totals if total <= _READ_AHEAD_BYTES))
        return lambda blob: held[blob.id] if blob.id in held else self.read(blob)

    def read_at(self, tree: str, path: str) -> bytes | None:
        found = self.attempt("cat-file", "blob", f"{tree}:{path}")
        return None if found.returncode else found.stdout

    def store(self, content: bytes, mode: str = "100644") -> Blob:
        return Blob(mode, self._hash("--stdin", content)[0])

    def store_files(self, paths: Iterable[str]) -> list[str]:
        """Save these files byte for byte, and give their ids."""
        listing = "".join(f"{_quoted(path)}\n" for path in paths)
        return self._hash("--stdin-paths", os.fsencode(listing)) if listing else []

    def keep(self, base: str, tree: str) -> None:
        """Copy into khtui's own folder each object that comparing the two trees reads."""
        changes = self.changes(base, tree, "-t")
        blobs = (blob for each in changes for blob in (each.before, each.after) if blob)
        tops = self.line("rev-parse", f"{base}^{{tree}}", f"{tree}^{{tree}}").split()
        self.keep_objects({blob.id for blob in blobs if blob.mode != SUBMODULE}.union(tops))

    def keep_objects(self, ids: Iterable[str]) -> None:
        known = self._about(ids, "--batch-check", OWN_OBJECTS_ONLY)
        if missing := re.findall(rb"(?m)^(\w+) missing$", known):
            pack = self.run("pack-objects", "-q", "--stdout", stdin=b"\n".join(missing) + b"\n")
            self.run(*DURABLY, "unpack-objects", "-q", stdin=pack, env=OWN_OBJECTS_ONLY)

    def blobs_among(self, ids: Iterable[str]) -> set[str]:
        """The ids that name a blob, in either store."""
        known = self._about(ids, "--batch-check", {"GIT_NO_LAZY_FETCH": "1"})
        return set(re.findall(r"(?m)^(\w+) blob ", decode(known)))

    def _about(self, ids: Iterable[str], option: str, env: Mapping[str, str] | None) -> bytes:
        listing = "".join(f"{each}\n" for each in ids).encode()
        return self.run("cat-file", option, stdin=listing, env=env) if listing else b""

    def _hash(self, source: str, stdin: bytes) -> list[str]:
        command = (*DURABLY, "hash-object", "-w", "--no-filters", source)
        return decode(self.run(*command, stdin=stdin, env=OWN_OBJECTS_ONLY)).split()

    def changes(self, base: str, tree: str, *options: str) -> list[FileChange]:
        """The files that differ between two trees; a rename is a deletion and an addition."""
        command = ("diff-tree", "-r", "-z", "--no-renames", *options, base, tree)
        fields = self.fields(*command, env=self.without_index)
        changes = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = header[1:].split()
            before = Blob(old_mode, old_id) if int(old_mode) else None
            after = Blob(new_mode, new_id) if int(new_mode) else None
            changes.append(FileChange(path, before, after))
        return changes

    def changed_paths(self, base: str, tree: str) -> list[str]:
        return [change.path for change in self.changes(base, tree)]

    def diff(self, base: str, tree: str, *options: str) -> bytes:
        """A patch that `git apply` takes, whatever the user's diff settings are."""
        return self.run("diff-tree", "-p", "-M", "--binary", *options, base, tree)

    def hunks(self, old: Blob, new: Blob) -> list[HunkRange]:
        diff = self.run("diff", *_PLAIN_DIFF, "-U0", old.id, new.id)
        return [HunkRange(_lines(a, b), _lines(c, d)) for a, b, c, d in _HUNK.findall(diff)]

    def edit_tree(self, tree: str, edits: Mapping[str, Blob | None]) -> str:
        """`tree` with files replaced, or removed where None. Only their folders are read."""
        if not edits:
            return tree
        edited = trees.edited({"": tree}, edits, self._read_trees, self._write_trees)
        return edited.get("") or self.line("mktree")

    def _read_trees(self, names: Collection[str]) -> list[tuple[str, bytes]]:
        found = list(self.read_many(f"{name}^{{tree}}" for name in names))
        if len(found) < len(names):
            raise GitError("git cannot read the tree {0}.", some(names))
        return found

    def _write_trees(self, contents: Sequence[bytes]) -> list[str]:
        """Not with `git mktree`, which looks up every entry, and so is slow."""
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, str(number)) for number in range(len(contents))]
            for file, content in zip(files, contents, strict=True):
                file.write_bytes(content)
            listing = os.fsencode("".join(f"{_quoted(file)}\n" for file in files))
            command = ("hash-object", "-w", "-t", "tree", "--literally", "--stdin-paths")
            return self.line(*command, stdin=listing).split()

    def _entries(self, *arguments: str) -> dict[str, Blob]:
        entries = {}
        for row in self.fields("ls-tree", "-z", *arguments):
            header, _, name = row.partition("\t")
            mode, _, object_id = header.split()
            entries[name] = Blob(mode, object_id)
        return entries


def _finished(
    command: list[str], cwd: Path, env: Mapping[str, str], stdin: bytes, may_cancel: bool
) -> subprocess.CompletedProcess[bytes]:
    cancel = IN_FORCE.get() if may_cancel else None
    with tempfile.TemporaryFile() as source:  # a pipe is not fed again after a timeout
        source.write(stdin)
        source.seek(0)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=source, stdout=pipe, stderr=pipe, process_group=0
        )
    patience = _SHORT_SECONDS if cancel else None
    with process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=patience)
                    return subprocess.CompletedProcess(command, process.returncode, output, errors)
                if cancel:
                    cancel.check()
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)  # git then removes its lock files


def _quoted(path: Path | str) -> str:
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def index_info(blobs: Mapping[str, Blob | None], hash_length: int) -> bytes:
    """Input for `git update-index -z --index-info`. None removes the path."""
    absent = Blob("0", "0" * hash_length)
    rows = ((path, blob or absent) for path, blob in blobs.items())
    return os.fsencode("".join(f"{blob.mode} {blob.id}\t{path}\0" for path, blob in rows))


def hunk_span(first: int, count: int) -> slice:
    """The lines that a hunk header names. An empty range is numbered by the line before it."""
    start = first - 1 if count else first
    return slice(start, start + count)


def _lines(first: bytes, count: bytes) -> range:
    span = hunk_span(int(first), int(count or 1))
    return range(span.start + 1, span.stop + 1)


def split_paths(output: bytes) -> list[str]:
    """The fields of git's `-z` output."""
    return os.fsdecode(output).split("\0")[:-1]


def join_paths(paths: Iterable[str]) -> bytes:
    """Input for a command that is given `-z --stdin`."""
    return os.fsencode("".join(f"{path}\0" for path in paths))
