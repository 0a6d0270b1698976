"""Work that is done before anyone asks for it: at low priority, and ready to give way."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from khtui.core.cancel import Cancel
from khtui.core.phrases import phrase

_GRACE_SECONDS = 20
_REASON = phrase("it gave way to other work")


class Spare:
    def __init__(self) -> None:
        self.cancel = Cancel()
        self.waiters = 0
        """While someone waits for it, its further programs run at the usual priority."""
        self._is_dismissed = False
        self._steps = 0
        self._lock = threading.Lock()

    def dismiss(self) -> None:
        """Cancel it between two steps if that is soon, since a killed make has to start again."""
        with self._lock:
            self._is_dismissed, steps = True, self._steps
        timer = threading.Timer(_GRACE_SECONDS * bool(steps), self.cancel.request, [_REASON])
        timer.daemon = True
        timer.start()

    @contextmanager
    def step(self) -> Iterator[None]:
        with self._lock:
            may_start = not self._is_dismissed
            self._steps += may_start
        while not may_start:
            self.cancel.sleep(_GRACE_SECONDS)
        try:
            yield
        finally:
            with self._lock:
                self._steps -= 1
                was_last = self._is_dismissed and not self._steps
            if was_last:
                self.cancel.request(_REASON)
