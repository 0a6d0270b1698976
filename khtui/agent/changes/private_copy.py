"""A copy of the tree for commands to work in, where no overlay can be mounted.

It lasts from one command to the next, and only what differs is copied again.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from khtui.core.call import Call
from khtui.core.files import is_behind_a_link, locked, write_atomically
from khtui.core.location import path_key
from khtui.core.sandbox import Overlay
from khtui.kernel.worktree import Worktree
from khtui.kernel.writing import is_folder, stamp_of

MAX_COPIED_BYTES = 64 * 2**20
"""Larger untracked files, such as disk images, are not in the copy."""
_ROW = r"%y %m %s %T@ %C@\t%P\0"
_FOLDER_ROW = r"d\t%P\0"
_REOPEN = ("(", "-type", "d", "!", "-perm", "-700", "-exec", "chmod", "u+rwx", "{}", ";", "-false")
_OWN_GIT_FILES = ("HEAD", "index", "sharedindex.*", "config.worktree", "reftable/*")


class PrivateCopy:
    """The copy, in `files`. It answers the same questions as an overlay's upper folder."""

    def __init__(self, call: Call, home: Path) -> None:
        self._call, self._root, self._home = call, call.project.root, home
        self.files = home / "tree"
        self.overlay = Overlay(self._root, self.files, "copy")
        self.files.mkdir(parents=True, exist_ok=True)
        self._tree_rows, self._copy_rows = self._bring_up_to_date()
        if call.unconfined:
            self._give_it_a_git_folder()

    def written(self) -> dict[str, bool]:
        return {path: bool(stamp_of(self.files / path)) for path in _files(self._differing)}

    def folders(self) -> list[str]:
        named = {
            each
            for row in self._differing
            for each in (Path(_path(row)), *Path(_path(row)).parents[:-1])
        }
        return sorted(str(each) for each in named if is_folder(self.files / each))

    def changed_meanwhile(self, paths: set[str]) -> set[str]:
        """The paths that changed in the tree during the command, or were never copied."""
        changed = paths & _files(self._tree_rows ^ _rows(self._listing(self._root)))
        new = paths - _files(self._differing & self._copy_rows)
        return changed | {path for path in new if stamp_of(self._root / path)}

    @cached_property
    def _differing(self) -> set[bytes]:
        return _rows(self._listing(self.files)) ^ self._copy_rows

    def _bring_up_to_date(self) -> tuple[set[bytes], set[bytes]]:
        """Copy each path that either side has changed, and return both sides' listings."""
        _remove(self.files / ".git")
        lists = {self._root: self._home / "tree.list", self.files: self._home / "copy.list"}
        now = {folder: self._listing(folder) for folder in lists}
        stale: set[bytes] = set()
        for folder, file in lists.items():
            if (then := file.read_bytes() if file.exists() else b"") != now[folder]:
                stale |= _rows(then) ^ _rows(now[folder])
        if stale:
            self._copy(sorted({_path(row) for row in stale}))
            now[self.files] = self._listing(self.files)
            for folder, file in lists.items():
                write_atomically(file, now[folder])
        return _rows(now[self._root]), _rows(now[self.files])

    def _copy(self, paths: list[str]) -> None:
        call = self._call
        skipped = {path for path in paths if call.hides(path) or _is_large(self._root / path)}
        skipped -= call.part(Worktree).tracked(skipped)  # git would miss those
        for count, path in enumerate(paths):
            if count % 2000 == 1999:
                call.cancel.check()
                call.progress(
                    "copying the tree for commands: {0:,} of {1:,}", count + 1, len(paths)
                )
            source, target = self._root / path, self.files / path
            if not is_folder(target.parent) or is_behind_a_link(target):
                continue  # it has gone with its folder
            if not (is_folder(source) and is_folder(target)):
                _remove(target)
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                if is_folder(source):
                    target.mkdir(exist_ok=True)
                elif path not in skipped and (source.is_symlink() or source.is_file()):
                    shutil.copy2(source, target, follow_symlinks=False)

    def _give_it_a_git_folder(self) -> None:
        """Make the copy a linked worktree, so that git there leaves the person's index alone."""
        location, folder = self._call.project.location, self.files / ".git"
        write_atomically(folder / "commondir", bytes(location.common_dir))
        for source in (file for name in _OWN_GIT_FILES for file in location.git_dir.glob(name)):
            target = folder / source.relative_to(location.git_dir)
            target.parent.mkdir(exist_ok=True)
            shutil.copy2(source, target)

    def _listing(self, folder: Path) -> bytes:
        # A command may have closed a folder, whose files would then seem to be removed.
        reopen = (*_REOPEN, ")", "-o") if folder == self.files else ()
        skip = ("(", "-name", ".git", "-o", "-samefile", self._home, ")", "-prune", "-o")
        show = ("-type", "d", "-printf", _FOLDER_ROW, "-o", "-printf", _ROW)
        return subprocess.run(["find", folder, *reopen, *skip, *show], capture_output=True).stdout


@contextmanager
def private_copy(call: Call, spare: bool = False) -> Iterator[PrivateCopy]:
    home = call.project.cache_dir.resolve() / "copies" / (path_key(call.project.root) + "b" * spare)
    lock = home.with_suffix(".lock")
    with locked(lock, call.cancel, lambda: call.progress("waiting for another session's command")):
        yield PrivateCopy(call, home)


def _rows(listing: bytes) -> set[bytes]:
    return set(listing.split(b"\0")) - {b"", b"d\t"}


def _path(row: bytes) -> str:
    return os.fsdecode(row.partition(b"\t")[2])


def _files(rows: set[bytes]) -> set[str]:
    return {_path(row) for row in rows if row[:1] in b"fl"}


def _is_large(file: Path) -> bool:
    return os.path.isfile(file) and file.lstat().st_size > MAX_COPIED_BYTES  # noqa: PTH113


def _remove(path: Path) -> None:
    if is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
