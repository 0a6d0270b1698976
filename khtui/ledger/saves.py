"""Checking the person's own saves as they land. Nothing is recorded."""

import threading
import time
from contextlib import suppress

from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.project import Project
from khtui.kernel.git_state import git_stamp
from khtui.kernel.watching import TreeWatch
from khtui.kernel.worktree import Worktree
from khtui.ledger.operations import verify_change
from khtui.verify.host.ahead import Ahead
from khtui.verify.report import SavesChecked, VerificationChanged

_POLL_SECONDS = 0.3
_REST_PER_SECOND = 5
"""Where git has to be asked each time, it rests for this many times as long as that took."""
_OWNER = "saves"


class Saves:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._call: Call | None = None
        self._seen: object = None
        self._change: tuple[str, str] | None = None
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._once = threading.Lock()

    def follow(self, call: Call) -> None:
        """Check saves with this call's settings from now on, or stop if they say so."""
        self._call, self._seen, self._change = call, None, None
        if call.settings.verify.saves and self._once.acquire(blocking=False):
            self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def _watch(self) -> None:
        project = self._project
        changes = project.part(TreeWatch).changes()
        with suppress(Cancelled):
            while True:
                began, call = time.monotonic(), self._call
                jobs = project.jobs.states()
                is_agents_turn = any(job.kind == "agent" and not job.ended for job in jobs)
                is_followed = False
                if call and call.settings.verify.saves and not is_agents_turn:
                    with suppress(KhtuiError, OSError), changes.taken() as paths:
                        stamp = git_stamp(project)
                        if paths != set() or stamp != self._seen:
                            self._seen = stamp
                            self._look(call)
                        is_followed = True
                if not is_followed and self._seen:  # so that no verdict outlasts its content
                    self._seen = self._change = None
                    project.events.emit(SavesChecked(""))
                taken = time.monotonic() - began
                project.closing.sleep(max(_POLL_SECONDS, taken * _REST_PER_SECOND))

    def _look(self, call: Call) -> None:
        with self._project.jobs.activity.working():
            base, tree = call.part(Worktree).change_since()
        if (base, tree) != self._change:
            self._change = base, tree
            self._project.events.emit(SavesChecked("running" if base != tree else ""))
            if base == tree:
                call.part(Ahead).drop(_OWNER)
            else:
                call.part(Ahead).do(_OWNER, call, self._check)

    def _check(self, call: Call) -> None:
        change, verdict = self._change, "not_run"
        try:
            report = verify_change(call)
            self._project.events.emit(VerificationChanged(report.job, report.checks, report))
            verdict = report.verdict if (report.base, report.tree) == change else "running"
        finally:
            if change == self._change:
                self._project.events.emit(SavesChecked(verdict))
