"""What the user's work tree holds right now, as a git tree hash."""

import os
import shutil
import stat
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_key_file
from khtui.core.files import is_behind_a_link
from khtui.core.location import path_key
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.core.text import decode
from khtui.kernel.git import SUBMODULE, Blob, Git, GitError, join_paths
from khtui.kernel.indexes import marked_files, small_index, staged_blobs
from khtui.kernel.paths import is_source
from khtui.kernel.trials import is_trial
from khtui.kernel.untracked import Untracked
from khtui.privacy.secrets import redact

MAX_UNTRACKED_FILES = 50_000
MAX_UNTRACKED_TEXT_BYTES = 8 * 2**20
MAX_UNTRACKED_BINARY_BYTES = 2**20
"""Larger untracked files, such as traces and disk images, are left out unless they are source."""
_SCREENED_BYTES = 2**16
"""A file that is kept for its key is small, and the screen is too slow for every log."""
HOLDS_A_KEY = phrase("it may hold a key")
IS_A_CLONE = phrase("it is a repository of its own")
IS_A_TRIAL = phrase("it is a trial")
_Listing = tuple[str, ...] | Callable[[Mapping[str, str]], list[str]]
"""git's arguments, or a function of the environment that names the index."""


class _Status(NamedTuple):
    staged: dict[str, Blob | None]
    """The index's entry for each tracked path that differs from HEAD, there or in the file."""
    edited: set[str]
    """Those whose file differs from that entry."""
    untracked: list[str]
    """The new files that are a person's work: those that a snapshot holds, and trials."""


class Worktree:
    """Reads the work tree. The user's files, index and object store are never written.

    A snapshot holds each file as git would commit it, after line-end conversion and filters.
    `store_files` gives the bytes themselves, which undo needs.
    """

    def __init__(self, project: Project) -> None:
        self.root = project.root
        self._git = project.part(Git)
        self._untracked = Untracked(project)
        self._user_index = project.location.git_dir / "index"
        self._index_dir = project.cache_dir / "status" / path_key(self.root)
        self._lock = threading.Lock()
        self._objections: dict[str, tuple[object, str]] = {}

    def snapshot(self, also: Iterable[str] = ()) -> str:
        """HEAD with every uncommitted change and new file, and those in `also`, even if they are
        ignored or large. It never holds an untracked trial, or file named as key files are."""
        head, status = self._git.resolve("HEAD"), self._status()
        further = set(also) - status.edited - set(status.untracked)
        further -= self.tracked(further)
        new = [*status.untracked, *(path for path in further if not is_key_file(path))]
        new = [path for path in new if self.objection(path) != IS_A_TRIAL]
        added = self._added([*status.edited, *new], status.staged)
        return self._git.edit_tree(head, status.staged | added)

    def change_since(self, base: str = "HEAD") -> tuple[str, str]:
        """The trees of `base` and of the files as they are, whatever a commit would take."""
        return self._git.resolve(base), self.snapshot()

    def dirty_paths(self) -> set[str]:
        """Every path that may differ from HEAD: edited, staged, deleted or new."""
        status = self._status()
        return {*status.staged, *status.untracked}

    def staged_changes(self) -> dict[str, Blob | None]:
        """The index's entry for each tracked path that differs from HEAD, there or in the file."""
        return self._status().staged

    def files(self) -> list[str]:
        """Tracked and new files. A tracked one may have been deleted."""
        tracked = self._with_index(("ls-files", "-z"))[0]
        return list(dict.fromkeys(tracked + self.untracked()))

    def untracked(self) -> list[str]:
        """The new files that a snapshot holds, and trials."""
        return _work_among(self.new_files())

    def new_files(self) -> dict[str, str]:
        """Each untracked path that is not ignored, with why a snapshot lacks it, or else ""."""
        return self._with_objections(*self._with_index(self._untracked.paths))

    def untracked_among(self, paths: Collection[str]) -> set[str]:
        """Those of these paths, none of which the index has, that `untracked` would list."""
        present = {path for path in paths if self._mode(path)}
        present -= self.in_other_repositories(present)
        present -= self.ignored(present)
        return set(_work_among({path: self.objection(path) for path in present}))

    def staged(self) -> dict[str, str]:
        """The blob's id for each regular file that the index has."""
        rows = (row.partition("\t") for row in self._with_index(("ls-files", "-z", "--stage"))[0])
        return {path: head[7:-2] for head, _, path in rows if head.startswith("100")}

    def left_out(self) -> dict[str, str]:
        """The new files that are not ignored, and that a snapshot lacks, each with the reason."""
        return {path: why for path, why in self.new_files().items() if why not in ("", IS_A_CLONE)}

    def tracked(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that the index has."""
        if not paths:
            return set()
        return set(paths).intersection(self._with_index(("ls-files", "-z"))[0])

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that are untracked and ignored, whether or not they exist yet."""
        if not paths:
            return set()
        with self.index_of(paths) as env:
            found = set(
                self._git.fields("ls-files", "-zci", *self._untracked.ignore_options(), env=env)
            )
        return found - self.tracked(found)

    def index_of(self, paths: Iterable[str]) -> AbstractContextManager[dict[str, str]]:
        """The environment in which git takes these files, and no others, to be tracked."""
        return small_index(self._git, dict.fromkeys(paths, self._stand_in))

    @cached_property
    def _stand_in(self) -> Blob:
        return Blob("100644", self._git.line("hash-object", "--stdin"))

    def in_other_repositories(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that are, or lie in, a submodule or a nested clone."""
        folders = {folder for path in paths for folder in (Path(path), *Path(path).parents[:-1])}
        apart = {each for each in folders if os.path.lexists(self.root / each / ".git")}
        if (self.root / ".gitmodules").exists():  # one that is not checked out is an empty folder
            (rows,) = self._with_index(("ls-files", "-z", "--stage"))
            apart |= {Path(row.partition("\t")[2]) for row in rows if row.startswith(SUBMODULE)}
        return {path for path in paths if apart and apart & {Path(path), *Path(path).parents}}

    def store_files(self, paths: Iterable[str]) -> dict[str, Blob | None]:
        """Save these files byte for byte as blobs; None for one that is not there."""
        blobs: dict[str, Blob | None] = {}
        modes = {}
        for path in paths:
            mode = self._mode(path)
            if stat.S_ISLNK(mode):
                blobs[path] = self._git.store(os.fsencode((self.root / path).readlink()), "120000")
            elif stat.S_ISREG(mode):
                modes[path] = "100755" if mode & stat.S_IXUSR else "100644"
            else:
                blobs[path] = None
        stored = map(Blob, modes.values(), self._git.store_files(modes))
        return blobs | dict(zip(modes, stored, strict=True))

    def _status(self) -> _Status:
        options = ("--porcelain=v2", "-z", "-uno", "--no-renames", "--ignore-submodules=dirty")
        rows, others = self._with_index(("status", *options), self._untracked.paths)
        status = _Status({}, set(), _work_among(self._with_objections(others)))
        for row in (row for row in rows if row[0] in "1u"):
            unmerged = row[0] == "u"  # its second stage is then our side
            *fields, path = row.split(" ", 10 if unmerged else 8)
            mode, blob_id = fields[4], fields[8 if unmerged else 7]
            status.staged[path] = Blob(mode, blob_id) if int(mode) else None
            if fields[1][1] != ".":
                status.edited.add(path)
        return status

    def _added(self, paths: list[str], staged: Mapping[str, Blob | None]) -> dict[str, Blob | None]:
        """What `git add` makes of these paths. The staged entries bear on line ends and modes."""
        entries = {path: blob for path in paths if (blob := staged.get(path))}
        linked = {path for path, blob in entries.items() if blob.mode == SUBMODULE}
        modes = {path: self._mode(path) for path in paths}
        present = [
            path
            for path, mode in modes.items()
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode) or (path in linked and mode)
        ]
        if not present:
            return dict.fromkeys(paths)
        with small_index(self._git, {p: entries[p] for p in present if p in entries}) as env:
            add = ("update-index", "--add", "--remove", "-z", "--stdin")
            self._git.run("-c", "core.safecrlf=false", *add, stdin=join_paths(present), env=env)
            added = staged_blobs(self._git, env)
        return {path: added.get(path) for path in paths}

    def _mode(self, path: str) -> int:
        file = self.root / path
        try:
            # As for git, a file behind a linked folder is not in the tree.
            return 0 if is_behind_a_link(file) else file.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return 0

    def _with_objections(self, others: list[str]) -> dict[str, str]:
        if len(others) > MAX_UNTRACKED_FILES:
            raise KhtuiError(
                "The tree has {0:,} untracked files; the limit is {1:,}. Commit them, or name "
                "their folder in .git/info/exclude.",
                len(others),
                MAX_UNTRACKED_FILES,
            )
        return {path.removesuffix("/"): self.objection(path) for path in others}

    def objection(self, path: str) -> str:
        """Why a snapshot leaves out this untracked file; "" if it does not."""
        if path.endswith("/"):  # git lists a nested clone so
            return IS_A_CLONE
        if is_key_file(path):
            return HOLDS_A_KEY
        if not stat.S_ISREG(self._mode(path)):
            return ""
        try:
            seen = (self.root / path).stat()
            stamp = seen.st_size, seen.st_ctime_ns
            if self._objections.get(path, (None, ""))[0] != stamp:
                self._objections[path] = stamp, _objection_to(self.root, path, seen.st_size)
        except OSError:
            return "" if is_source(path) else phrase("it cannot be read")
        return self._objections[path][1]

    def _with_index(self, *commands: _Listing) -> list[list[str]]:
        """The rows that each git command prints, run side by side on a copy of the index."""
        with self._lock:
            try:
                return self._on_copy(commands)
            except GitError:  # a crash may have cut the copy short
                shutil.rmtree(self._index_dir, ignore_errors=True)
                self._untracked.forget()
                return self._on_copy(commands)

    def _on_copy(self, commands: Iterable[_Listing]) -> list[list[str]]:
        env = self._index_env()

        def run(command: _Listing) -> list[str]:
            return command(env) if callable(command) else self._git.fields(*command, env=env)

        with ThreadPoolExecutor() as pool:
            started = [pool.submit(copy_context().run, run, command) for command in commands]
        # git takes a missing index for an empty one, in which every file is removed.
        if not Path(env.get("GIT_INDEX_FILE", self.root)).exists():
            raise GitError("khtui's cache was cleared meanwhile. Try again.")
        return [each.result() for each in started]

    def _index_env(self) -> dict[str, str]:
        """A copy of the index, which `git status` may refresh without taking the user's lock."""
        if not self._user_index.exists():
            return {"GIT_OPTIONAL_LOCKS": "0"}
        seen = self._user_index.stat()
        copy = self._index_dir / f"{seen.st_mtime_ns}-{seen.st_size}"
        if not copy.exists():
            self._index_dir.mkdir(parents=True, exist_ok=True)
            for old in self._index_dir.glob("*-*"):
                old.unlink(missing_ok=True)
            draft = self._index_dir / f"draft{os.getpid()}"
            shutil.copy2(self._user_index, draft)
            self._unhide_edits({"GIT_INDEX_FILE": str(draft)})
            draft.replace(copy)
        return {"GIT_INDEX_FILE": str(copy)}

    def _unhide_edits(self, env: dict[str, str]) -> None:
        """Lift the marks assume-unchanged and skip-worktree: an edit there is still an edit."""
        if listing := join_paths(marked_files(self._git, env)):
            for option in ("--no-assume-unchanged", "--no-skip-worktree"):
                self._git.run("update-index", option, "-z", "--stdin", stdin=listing, env=env)


def _work_among(new_files: Mapping[str, str]) -> list[str]:
    return [path for path, why in new_files.items() if why in ("", IS_A_TRIAL)]


def _objection_to(root: Path, path: str, size: int) -> str:
    with (root / path).open("rb") as opened:
        start = opened.read(_SCREENED_BYTES)
    if is_trial(start):
        return IS_A_TRIAL
    if is_source(path):
        return ""
    is_binary, text = b"\0" in start[:8000], decode(start)
    if not is_binary and redact(text) != text:
        return HOLDS_A_KEY
    limit = MAX_UNTRACKED_BINARY_BYTES if is_binary else MAX_UNTRACKED_TEXT_BYTES
    return phrase("it is over {0} MiB", limit >> 20) if size > limit else ""
