"""Putting files, links and deletions into the tree, and never through a linked folder."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from khtui.core.errors import KhtuiError
from khtui.core.files import remove_empty_folders, write_atomically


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


def place(root: Path, wanted: Placements) -> None:
    """If anything is in the way, nothing is written."""
    if blocked := obstructed(root, wanted):
        raise KhtuiError(
            f"Nothing was written: a link, file or folder stands in the way of {blocked[0]}."
        )
    # Removals go first: a link or a file may stand where a folder has to be.
    for path in [path for path, content in wanted.items() if content is None]:
        (root / path).unlink(missing_ok=True)
        remove_empty_folders((root / path).parent)
    for path, content in wanted.items():
        if content:
            _write(root / path, content)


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
    """Parents first, and never through a link."""
    for entry in sorted(folder.iterdir()) if is_folder(folder) else ():
        yield entry
        yield from walk(entry)


def files_below(folder: Path) -> Iterator[Path]:
    return (entry for entry in walk(folder) if not is_folder(entry))


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _write(file: Path, content: Content) -> None:
    data = content.read()
    if is_folder(file):
        shutil.rmtree(file)  # only empty folders are left in it
    if content.is_link:
        file.unlink(missing_ok=True)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(os.fsdecode(data))
    else:
        write_atomically(file, data, _permissions(file, content.mode))


def _permissions(file: Path, wanted: int) -> int:
    """Of a file that exists only the execute bits change: a patch or an undo knows no others."""
    if file.is_symlink() or not file.exists():
        return wanted & 0o755
    present = file.stat().st_mode & 0o777
    if wanted & stat.S_IXUSR == present & stat.S_IXUSR:
        return present
    execute_where_readable = (present & 0o444) >> 2
    return present | execute_where_readable if wanted & stat.S_IXUSR else present & ~0o111
