"""Stopping work that runs in other threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from khtui.core.errors import Cancelled


class Cancel:
    """A flag that is raised once, and wakes whatever is blocked under it."""

    def __init__(self) -> None:
        self.reason = ""
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._wakers: list[Callable[[], object]] = []

    @property
    def requested(self) -> bool:
        return self._event.is_set()

    def request(self, reason: str = "cancelled") -> None:
        with self._lock:
            if self.requested:
                return
            self.reason = reason
            self._event.set()
            wakers = list(self._wakers)
        for wake in wakers:
            wake()

    def check(self) -> None:
        if self.requested:
            raise Cancelled(self.reason)

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)
        self.check()

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """Call `wake` if cancellation comes before or during the block."""
        with self._lock:
            self._wakers.append(wake)
            already = self.requested
        try:
            if already:
                wake()
            yield
        finally:
            with self._lock:
                self._wakers.remove(wake)

    @contextmanager
    def child(self) -> Iterator["Cancel"]:
        """A flag that follows this one, and can also be raised alone."""
        child = Cancel()
        with self.waking(lambda: child.request(self.reason)):
            yield child

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Make this the flag of the thread's work, for code that is handed no `Call`."""
        token = IN_FORCE.set(self)
        try:
            yield
        finally:
            IN_FORCE.reset(token)


IN_FORCE: ContextVar[Cancel | None] = ContextVar("cancel", default=None)
