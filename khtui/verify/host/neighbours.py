"""Starting a clone's verification cache from another clone's.

A checkout's files are replaced and never written in place, so the two share them as hard links.
The usual object trees are copied with their times, so make sees what it would have seen there.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from khtui.core.call import Call
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled
from khtui.core.files import locked
from khtui.kernel.git import FileChange, Git, GitError
from khtui.kernel.paths import is_build_program, is_kernel_code
from khtui.verify.host.places import BUSY, KNOWN, MIXED, lock_of, objects_dir

_MOST_COMPARED = 4
_USUAL = re.compile(r"\w+-(defconfig|allmodconfig)-\w+")
_PREPARED = (".config", "include", "scripts", "tools", "arch", "kernel")


def are_only_compiled(paths: Iterable[str]) -> bool:
    """Whether no build runs these files. One that does can write anything to an object tree."""
    return all(
        path.endswith((".c", ".S")) and is_kernel_code(path) and not is_build_program(path)
        for path in paths
    )


def note_move(checkout: Path, paths: Iterable[str]) -> None:
    if not are_only_compiled(paths):
        checkout.with_name(MIXED).touch()


def offer(call: Call, checkout: Path) -> None:
    """Say which repository has the trees that this checkout's stamp names."""
    (link := checkout.with_suffix(".git")).unlink(missing_ok=True)
    link.symlink_to(call.project.location.common_dir)


def start_from_another(
    call: Call, checkout: Path, tree: str, files: int
) -> list[FileChange] | None:
    """Link the nearest checkout's files into place, and return how `tree` differs from them.

    None if there is none that has half of its `files`. The folder may then hold anything.
    """
    # Linked files keep their old times, so make would take an earlier build for up to date.
    if objects_dir(call).exists():
        checkout.with_name(MIXED).touch()
        return None
    busy = Cancel()
    with suppress(Cancelled, OSError):  # it is in use, or has just been cleared
        distances = {other: len(changes) for other, changes in _compared(call, checkout, tree)}
        if distances and min(distances.values()) <= files / 2:
            nearest = min(distances, key=distances.__getitem__)
            with locked(lock_of(nearest.parents[1]), busy, busy.request):
                return _start_from(call, nearest, checkout, tree)
    call.cancel.check()
    return None


def _start_from(call: Call, other: Path, checkout: Path, tree: str) -> list[FileChange] | None:
    if (changes := _changes_since(call, other, tree)) is not None:  # again, as it may have moved
        _copy("-alT", other, checkout)
        is_mixed = other.with_name(MIXED).exists()
        if not is_mixed and are_only_compiled(each.path for each in changes):
            _copy_the_rest(call, other.parent, checkout.parent)
    return changes


def _copy(*arguments: str | Path) -> None:
    """cp is several times quicker than shutil on so many small files."""
    if subprocess.run(["cp", *arguments], capture_output=True, check=False).returncode:
        raise OSError("cp failed")


def _copy_the_rest(call: Call, theirs: Path, ours: Path) -> None:
    with suppress(OSError):  # all of this can be made again
        shutil.copytree(theirs / KNOWN, ours / KNOWN, dirs_exist_ok=True)
    objects = objects_dir(call)
    moves = {theirs / "objects": objects, theirs / "source": ours / "source"}
    for folder in (theirs / "objects").glob("*/"):
        if _USUAL.fullmatch(folder.name) and not (folder / BUSY).exists():
            call.cancel.check()
            prepared = [folder / name for name in _PREPARED if (folder / name).exists()]
            copy_built(prepared, objects / folder.name, moves)


def copy_built(parts: Iterable[Path], place: Path, moves: Mapping[Path, Path]) -> None:
    """Make an object tree of another's parts, whole or not at all."""
    place.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError), tempfile.TemporaryDirectory(dir=place.parent) as scratch:
        (draft := Path(scratch, place.name)).mkdir()
        _copy("-a", "--reflink=auto", *parts, draft)
        if moves:
            _move_records(draft, moves)
        draft.rename(place)


def _move_records(draft: Path, moves: Mapping[Path, Path]) -> None:
    """Put the new places in Kbuild's records of what it made."""
    for above, _, names in os.walk(draft):
        for record in (Path(above, name) for name in names if name.endswith((".cmd", ".d"))):
            if record.is_symlink():
                raise OSError("a link could lead out of the folder")
            text, seen = record.read_bytes(), record.stat()
            if not any(bytes(old) in text for old in moves):
                continue
            for old, new in moves.items():
                text = text.replace(bytes(old), bytes(new))
            record.write_bytes(text)
            os.utime(record, ns=(seen.st_atime_ns, seen.st_mtime_ns))


def _compared(call: Call, checkout: Path, tree: str) -> Iterator[tuple[Path, list[FileChange]]]:
    cache = call.project.cache_dir
    stamps = cache.parent.glob(f"*/{checkout.relative_to(cache)}.trees")
    for stamp in sorted(stamps, key=os.path.getmtime, reverse=True)[:_MOST_COMPARED]:
        if (changes := _changes_since(call, other := stamp.with_suffix(""), tree)) is not None:
            yield other, changes


def _changes_since(call: Call, other: Path, tree: str) -> list[FileChange] | None:
    with suppress(OSError, GitError):  # its clone may be gone
        held = other.with_suffix(".trees").read_text().split()
        if len(held) == 1:  # or else a move was cut short
            both = call.part(Git).also_reading(other.with_suffix(".git").readlink())
            return both.changes(held[0], tree)
    return None
