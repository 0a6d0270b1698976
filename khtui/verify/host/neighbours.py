"""Starting a clone's private checkout from another clone's, with hard links.

A checkout's files are replaced and never written in place, so the two can share them.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from khtui.core.call import Call
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled
from khtui.core.files import locked
from khtui.kernel.git import FileChange, Git, GitError
from khtui.verify.host.places import objects_dir

_MOST_COMPARED = 4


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
        return None
    distances = {other: len(changes) for other, changes in _compared(call, checkout, tree)}
    if not distances or min(distances.values()) > files / 2:
        return None
    nearest, busy = min(distances, key=distances.__getitem__), Cancel()
    with suppress(Cancelled), locked(nearest.parents[1] / "verify.lock", busy, busy.request):
        changes = _changes_since(call, nearest, tree)  # again, now that it cannot move
        linked = subprocess.run(["cp", "-alT", nearest, checkout], capture_output=True, check=False)
        return None if linked.returncode else changes
    return None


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
