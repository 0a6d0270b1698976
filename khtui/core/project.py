"""What all the features of one work tree share."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from khtui.core.cancel import Cancel
from khtui.core.events import Events
from khtui.core.jobs import Jobs
from khtui.core.location import Location, locate
from khtui.core.phrases import phrase
from khtui.core.store import Store

Part = TypeVar("Part")


class Project:
    def __init__(self, location: Location) -> None:
        self.location = location
        self.root = location.root
        self.state_dir = location.state_dir
        self.cache_dir = location.cache_dir
        self.state_dir.mkdir(mode=0o700, exist_ok=True)
        self.state_dir.chmod(0o700)  # a person may have made it, to hold settings.toml
        with suppress(OSError):  # sessions and the ledger need no cache; its users report this
            self.cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.store = Store(self.state_dir / "store.sqlite")
        self.events = Events()
        self.jobs = Jobs(self.state_dir / "logs", self.events)
        self.closing = Cancel()
        """Raised when the workspace closes; background work runs under it."""
        self.main = self
        """The user's own work tree, of which this may be a pooled worktree."""
        self._beside: dict[Path, Project] = {}
        self._parts: dict[object, Any] = {}
        self._lock = threading.RLock()

    def part(self, build: Callable[["Project"], Part]) -> Part:
        """The project's one instance of a feature's class, built on first use."""
        if self.main is not self and hasattr(build, "SHARED_BY_WORKTREES"):
            return self.main.part(build)
        with self._lock:
            if build not in self._parts:
                self._parts[build] = build(self)
            return cast(Part, self._parts[build])

    def beside(self, root: Path) -> "Project":
        """Another worktree: it shares the store, events and CPUs, and has its own parts."""
        with self.main._lock:
            if root not in self._beside:
                self._beside[root] = other = copy.copy(self.main)
                other.root, other.location = root, locate(root)
                other._parts, other._lock = {}, threading.RLock()
            return self._beside[root]

    @contextmanager
    def visiting(self, root: Path) -> Iterator["Project"]:
        """`beside`, for a while. Its watches and indexes are then let go."""
        try:
            yield self.beside(root)
        finally:
            with self.main._lock:
                left = self._beside.pop(root, None)
            if left:
                left._close_parts()

    def close(self) -> None:
        """Stop all work. A part that holds threads or processes has a `close` method."""
        self.closing.request(phrase("khtui is shutting down"))
        for project in (self, *self._beside.values()):
            project._close_parts()
        self.store.close()

    def _close_parts(self) -> None:
        for part in reversed(list(self._parts.values())):
            if hasattr(part, "close"):
                part.close()
