"""Verifying before anyone asks. The checkout serves one at a time, and whoever waits goes first."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.project import Project
from khtui.core.spare import Spare

Work = Callable[[Call], object]


@dataclass
class _Turn:
    owner: str
    call: Call
    work: Work
    is_filler: bool = False
    spare: Spare = field(default_factory=Spare)
    report: str = ""
    """The key of the report that it is making."""


class Ahead:
    SHARED_BY_WORKTREES = True

    def __init__(self, project: Project) -> None:
        self._closing = project.closing
        self._waiting: dict[str, _Turn] = {}
        self._running: _Turn | None = None
        self._others = 0
        """How many hold the checkout, or want it, for someone who waits."""
        self._changed = threading.Condition()

    def do(self, owner: str, call: Call, work: Work, is_filler: bool = False) -> None:
        """Do the work when the checkout is free, in place of the owner's earlier work.

        Filler gives way even to other work that nobody waits for.
        """
        with self._changed:
            self.drop(owner)
            if self._running and self._running.is_filler:
                self._put_back(self._running)
            self._waiting[owner] = _Turn(owner, call, work, is_filler)
            self._start_next()

    def drop(self, owner: str) -> None:
        with self._changed:
            self._waiting.pop(owner, None)
            if (turn := self._running) and turn.owner == owner:
                turn.owner = ""  # so that it is not put back
                turn.spare.dismiss()

    def share(self, call: Call, report: str) -> None:
        """Say which report is to be made, and wait if that very one is under way."""
        with call.cancel.waking(self._wake), self._changed:
            if not (turn := self._running):
                return
            if call.spare:
                turn.report = report
            elif turn.report == report:
                turn.spare.waiters += 1
                self._changed.wait_for(lambda: self._running is not turn or call.cancel.requested)
                turn.spare.waiters -= 1
        call.cancel.check()

    @contextmanager
    def giving_way_to(self, call: Call) -> Iterator[None]:
        """Keep work that nobody waits for off the checkout. What was cut short is done later."""
        if call.spare:
            yield
            return
        with self._changed:
            self._others += 1
            if (turn := self._running) and not turn.spare.waiters:
                self._put_back(turn)
        try:
            yield
        finally:
            with self._changed:
                self._others -= 1
                self._start_next()

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._running)

    def _put_back(self, turn: _Turn) -> None:
        if turn.owner:
            self._waiting.setdefault(turn.owner, replace(turn, spare=Spare(), report=""))
        turn.spare.dismiss()

    def _start_next(self) -> None:
        if self._waiting and not (self._running or self._others or self._closing.requested):
            owner = min(self._waiting, key=lambda owner: self._waiting[owner].is_filler)
            self._running = self._waiting.pop(owner)
            threading.Thread(target=self._main, args=[self._running], daemon=True).start()

    def _main(self, turn: _Turn) -> None:
        cancel = turn.spare.cancel
        call = replace(turn.call, cancel=cancel, spare=turn.spare, job=None, on_progress=None)
        try:
            # Whatever goes wrong will do so again, in front of whoever asks for the verdict.
            with (
                suppress(KhtuiError, OSError),
                self._closing.waking(cancel.request),
                call.project.jobs.activity.working(),
                cancel.in_force(),
            ):
                turn.work(replace(call, ask=None))
        finally:
            with self._changed:
                self._running = None
                self._changed.notify_all()
                self._start_next()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
