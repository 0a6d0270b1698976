"""The one way to write a person's files: what is replaced or removed is kept first."""

import errno
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from khtui.core.errors import KhtuiError
from khtui.core.files import drafted, is_behind_a_link, remove_empty_folders, write_atomically
from khtui.core.project import Project
from khtui.core.text import first_line
from khtui.kernel.git import Blob, Git
from khtui.kernel.worktree import Worktree


class Content(NamedTuple):
    read: Callable[[], bytes]
    """A file's bytes, or a link's target."""
    mode: int
    """As `stat` and git give it: the kind, and the permissions."""

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


Placements = Mapping[str, Content | None]
"""What each path is to hold. None removes it."""


class ChangedMeanwhile(KhtuiError):
    def __init__(self, path: str) -> None:
        super().__init__("{0} has just been changed by someone else, so it was not written.", path)


class Writer:
    """Writes files, and keeps what they replace for `khtui recover`.

    A path is given from the top of the tree, or in full with its links resolved.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._root = project.root
        self._git = project.part(Git)

    def write(
        self, wanted: Placements, why: str, expected: Mapping[str, Blob | None] | None = None
    ) -> None:
        """Put files, links and deletions in place, and never through a linked folder.

        If anything is in the way, or a file is no longer as `expected`, nothing is written.
        """
        if blocked := obstructed(self._root, wanted):
            raise KhtuiError(
                "Nothing was written: a link, file or folder stands in the way of {0}.", blocked[0]
            )
        stamps = {path: stamp_of(self._root / path) for path in wanted}
        present = self._project.part(Worktree).store_files(wanted)
        for path, blob in (expected or {}).items():
            if path in wanted and present[path] != blob:
                raise ChangedMeanwhile(path)
        self.keep_blobs(present, why)
        # Removals go first: a link or a file may stand where a folder has to be.
        for path, content in sorted(wanted.items(), key=lambda item: item[1] is not None):
            file = self._root / path
            if content:
                self._place(file, content, stamps[path])
            else:
                _require_stamp(file, stamps[path])
                file.unlink(missing_ok=True)
                if file.is_relative_to(self._root):
                    remove_empty_folders(file.parent)

    def write_file(self, file: Path, data: bytes, why: str, mode: int = 0o644) -> None:
        """Write one file, wherever it is and wherever its links lead."""
        self.write({os.path.realpath(file): Content(lambda: data, mode)}, why)

    def write_blobs(
        self,
        blobs: Mapping[str, Blob | None],
        why: str,
        expected: Mapping[str, Blob | None] | None = None,
    ) -> None:
        read = self._git.reader(filter(None, blobs.values()))
        wanted = {
            path: blob and Content(partial(read, blob), self._mode(path, blob))
            for path, blob in blobs.items()
        }
        self.write(wanted, why, expected)

    def keep(self, paths: Collection[str], why: str) -> None:
        """Keep files that git, or another program, is about to write over."""
        self.keep_blobs(self._project.part(Worktree).store_files(paths), why)

    def keep_blobs(self, blobs: Mapping[str, Blob | None], why: str) -> None:
        """Note versions that are in khtui's own objects already, as `Git.store` leaves them."""
        rows = [self._row(path, blob) for path, blob in blobs.items() if blob]
        if not rows:
            return
        with self._project.store.transaction() as db:
            step = (time.time(), self._project.location.name, first_line(why, 200))
            number = db.execute("INSERT INTO replacements VALUES (NULL, ?, ?, ?)", step).lastrowid
            insert = "INSERT OR REPLACE INTO replaced_files VALUES (?, ?, ?, ?)"
            db.executemany(insert, [(number, *row) for row in rows])

    def _row(self, path: str, blob: Blob) -> tuple[bytes, int, str]:
        file, mode = self._root / path, int(blob.mode, 8)
        if stat.S_ISREG(mode) and file.is_file() and not file.stat().st_mode & 0o044:
            mode &= ~0o077  # a private file comes back private
        name = file.relative_to(self._root) if file.is_relative_to(self._root) else file
        return os.fsencode(name), mode, blob.id

    def _mode(self, path: str, blob: Blob) -> int:
        """The mode to write a blob with. One that was private is so again, unlike in git."""
        kept = self._project.store.query(
            "SELECT mode FROM replaced_files WHERE path = ? AND blob = ? ORDER BY replacement DESC",
            (os.fsencode(path), blob.id),
        )
        shut = 0o077 if kept and stat.S_ISREG(kept[0][0]) and not kept[0][0] & 0o044 else 0
        return int(blob.mode, 8) & ~shut

    def _place(self, file: Path, content: Content, stamp: "Stamp") -> None:
        data = content.read()
        if is_folder(file):
            shutil.rmtree(file)  # only empty folders are left in it
        file.parent.mkdir(parents=True, exist_ok=True)
        if content.is_link:
            _require_stamp(file, stamp)
            file.unlink(missing_ok=True)
            file.symlink_to(os.fsdecode(data))
            return
        mode = _permissions(file, content.mode)
        # Drafted in git's folder, so that a crash leaves nothing among the person's files.
        (drafts := self._project.state_dir / "drafts").mkdir(exist_ok=True)
        with drafted(drafts, data, mode) as draft:
            _require_stamp(file, stamp)
            try:
                draft.replace(file)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                write_atomically(file, data, mode)


Stamp = tuple[int, int, int] | None


def stamp_of(file: Path) -> Stamp:
    """A value that changes whenever the file does. None where there is no file."""
    if not os.path.lexists(file) or is_folder(file) or is_behind_a_link(file):
        return None
    seen = file.lstat()
    return seen.st_ino, seen.st_size, seen.st_mtime_ns


def _require_stamp(file: Path, stamp: Stamp) -> None:
    if stamp_of(file) not in (stamp, None):
        raise ChangedMeanwhile(str(file))


def obstructed(root: Path, wanted: Placements) -> list[str]:
    """The paths below a link or a file, and those at which a folder still holds something."""
    removed = {root / path for path, content in wanted.items() if content is None}

    def blocked(path: str) -> bool:
        file = root / path
        for folder in reversed(Path(path).parents[:-1]):
            if os.path.lexists(root / folder) and not is_folder(root / folder):
                return file in removed or root / folder not in removed
        if file in removed:
            return is_folder(file)
        return not removed.issuperset(files_below(file))

    return list(filter(blocked, wanted))


def walk(folder: Path) -> Iterator[Path]:
    """Everything below a folder, parents first, and never through a link."""
    for entry in sorted(folder.iterdir()) if is_folder(folder) else ():
        yield entry
        yield from walk(entry)


def files_below(folder: Path) -> Iterator[Path]:
    return (entry for entry in walk(folder) if not is_folder(entry))


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _permissions(file: Path, wanted: int) -> int:
    """The mode to write with. A patch or an undo changes only a file's execute bits."""
    if file.is_symlink() or not file.exists():
        return wanted & 0o755
    present = file.stat().st_mode & 0o777
    if wanted & stat.S_IXUSR == present & stat.S_IXUSR:
        return present
    execute_where_readable = (present & 0o444) >> 2
    return present | execute_where_readable if wanted & stat.S_IXUSR else present & ~0o111
