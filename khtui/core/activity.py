"""Keeping collection apart from all other work on a repository, in whichever process.

Work shares a lock on one file, and stamps it. The collector takes the lock alone for a moment at
a time, and gives up if the file has been stamped since it looked at what is needed.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from khtui.core.errors import KhtuiError

_HELD: ContextVar[int | None] = ContextVar("activity", default=None)


class Busy(KhtuiError):
    def __init__(self) -> None:
        super().__init__("khtui is working in this repository. Run this again when it has ended.")


class Activity:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "activity.lock"

    @contextmanager
    def working(self) -> Iterator[None]:
        """Nothing is collected during the block."""
        with ExitStack() as stack:
            with suppress(OSError):  # where there are no locks, the collector cannot start either
                descriptor = stack.enter_context(self._opened())
                fcntl.flock(descriptor, fcntl.LOCK_SH)
                os.utime(descriptor)
                stack.callback(_HELD.reset, _HELD.set(descriptor))
            yield

    def step_aside(self) -> None:
        """For the call that collects, which would otherwise wait for itself."""
        if (descriptor := _HELD.get()) is not None:
            fcntl.flock(descriptor, fcntl.LOCK_UN)

    def require_quiet(self, seconds: float) -> None:
        with self._alone() as descriptor:
            if 0 <= time.time() - os.fstat(descriptor).st_mtime < seconds:
                raise Busy

    def begin_lull(self) -> None:
        """Raises `Busy` if anything is at work. Only one collector at a time may call this."""
        with self._alone() as descriptor:
            os.utime(descriptor, (0, 0))

    @contextmanager
    def lull(self) -> Iterator[None]:
        """Work waits for the block. Raises `Busy` if there has been any since `begin_lull`."""
        with self._alone() as descriptor:
            if os.fstat(descriptor).st_mtime:
                raise Busy
            yield

    @contextmanager
    def _alone(self) -> Iterator[int]:
        with self._opened() as descriptor:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Busy from None
            yield descriptor

    @contextmanager
    def _opened(self) -> Iterator[int]:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)
