"""The rule by which stored things go. docs/storage.md states it."""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from khtui.core.project import Project

Item = TypeVar("Item")
KEPT_SECONDS = 30 * 24 * 3600
_BETWEEN_COLLECTIONS = 24 * 3600
_BATCH = 100


class Cutoffs(NamedTuple):
    """What was last used before these times goes, unless something still needs it."""

    work: float
    """For undo, replaced files and the audit: `cache clear` does not move it."""
    rest: float

    @classmethod
    def now(cls, clearing: bool) -> "Cutoffs":
        old = time.time() - KEPT_SECONDS
        return cls(old, float("inf") if clearing else old)


def stamp(project: Project) -> Path:
    """Written after each whole collection. It holds the repository's place at that time."""
    return project.state_dir / "collected"


def is_due(project: Project) -> bool:
    file = stamp(project)
    return not file.exists() or abs(time.time() - file.stat().st_mtime) > _BETWEEN_COLLECTIONS


def in_lulls(
    project: Project, items: Iterable[Item], remove: Callable[[list[Item]], object]
) -> None:
    """Remove a few at a time, so that new work never waits long, and stop once there is any."""
    remaining = iter(items)
    while batch := list(islice(remaining, _BATCH)):
        project.closing.check()
        with project.jobs.activity.lull():
            remove(batch)
        time.sleep(0.001)  # the lock is not fair
