"""The process that watches a tree: `python -m khtui.code.index.watcher ROOT MARKS`.

For each line of input it answers with every path that changed before that line was sent, or null
when it cannot be sure. It knows by leaving a mark in the folder MARKS, outside the tree, and
waiting for that event: one queue delivers all events in order. Setting up thousands of watches
holds Python's lock, which is why this is not a thread of the service.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from watchfiles import Change, watch

_MOST_PATHS = 4000
"""With more than this, the kernel's queue may have overflowed, and git is quicker anyway."""
_MARK_SECONDS = 0.5


def _changes_until(mark: Path, events: Iterator[set[tuple[Change, str]]]) -> list[str] | None:
    mark.touch()
    paths: set[str] = set()
    deadline = time.monotonic() + _MARK_SECONDS
    while str(mark) not in paths and time.monotonic() < deadline:
        paths.update(path for _, path in next(events))
    mark.unlink()
    return sorted(paths) if str(mark) in paths and len(paths) <= _MOST_PATHS else None


def main(root: str, marks: str) -> None:
    Path(marks).mkdir(parents=True, exist_ok=True)
    events = watch(
        root,
        marks,
        watch_filter=None,
        debounce=1,
        step=1,
        rust_timeout=20,
        yield_on_timeout=True,
        force_polling=False,
        ignore_permission_denied=False,
    )
    next(events)
    for number, _ in enumerate(sys.stdin):
        print(
            json.dumps(_changes_until(Path(marks, f"{os.getpid()}-{number}"), events)), flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
