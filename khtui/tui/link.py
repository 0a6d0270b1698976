"""The IDE's only way to the service. Nothing here blocks a key press."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from khtui.core.errors import KhtuiError
from khtui.core.events import EventBatch
from khtui.service.backend import Arguments, Backend, Result
from khtui.tui.terminal.pacing import MeteredDriver

if TYPE_CHECKING:
    from khtui.core.operations import Operation

_Taker = Callable[[Result], object]
_BATCH_SECONDS = 0.06
"""Events are drawn in batches, and less often when they take many bytes to draw."""
_POLL_SECONDS = 60
_UNKNOWN = -1


class Link:
    def __init__(self, backend: Backend) -> None:
        self.root = backend.location.root
        self._backend = backend
        self._closed = threading.Event()

    async def invoke(
        self,
        operation: "Operation[Arguments, Result]",
        /,
        *given: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Run one of `khtui.api`'s operations. mypy checks the arguments and the result."""
        return await _in_thread(lambda: self._backend.invoke(operation, *given, **named))

    async def call(self, name: str, /, **arguments: Any) -> object:
        """Run an operation that the person has named."""
        return await _in_thread(lambda: self._backend.call(name, object, **arguments))

    def listen(self, deliver: _Taker[EventBatch], fail: _Taker[Exception]) -> None:
        """Deliver events from another thread. The first, and any after a restart, is `Missed`."""
        threading.Thread(target=self._pump, args=(deliver, fail), daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _pump(self, deliver: _Taker[EventBatch], fail: _Taker[Exception]) -> None:
        cursor, failures = _UNKNOWN, 0
        while not self._closed.is_set():
            try:
                batch = self._backend.events(cursor, _POLL_SECONDS)
            except (KhtuiError, OSError) as error:
                if cursor == _UNKNOWN:  # one failure is only a restart
                    fail(error)
                cursor, failures = _UNKNOWN, failures + 1
                self._closed.wait(min(failures**2 / 4, 30))
                continue
            cursor, failures = batch.last, 0
            if batch.events:
                deliver(batch)
            self._closed.wait(_BATCH_SECONDS)
            self._closed.wait(MeteredDriver.seconds_owed())


def unchecked(typed: object) -> Any:
    """Return what the person typed as any type of argument. The service says what is wrong."""
    return typed


async def _in_thread(work: Callable[[], Result]) -> Result:
    answer: Future[Result] = Future()

    def ask() -> None:
        answer.set_running_or_notify_cancel()
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    # Daemon threads: quitting must not wait for a build.
    threading.Thread(target=ask, daemon=True).start()
    return await asyncio.shield(asyncio.wrap_future(answer))
