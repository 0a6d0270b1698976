"""The agent loop: ask the model, run its calls, and believe only the evidence."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from khtui.agent.changes.journal import Journal
from khtui.agent.memory.recorder import Recorder
from khtui.agent.messages import Reply, ToolCall
from khtui.agent.records import Noted, Outcome, Stopped
from khtui.agent.requests.handoff import handoff
from khtui.agent.requests.screening import screened
from khtui.agent.session import Session
from khtui.agent.tools.verification import judge_patch, patch_under_test, verdict_for_model
from khtui.agent.turns import Turns
from khtui.core.call import Call, Caller
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.kernel.git import FileChange, Git

_log = logging.getLogger(__name__)
_TIME_LIMIT = "the time limit"
_MAX_EMPTY_REPLIES = 2
_MAX_VERIFICATIONS = 3
"""Of a patch that someone else keeps editing meanwhile."""


def start(call: Call, session: Session, approved: ToolCall | None = None) -> None:
    """Work in the background until nothing is left to answer, beginning with `approved`."""
    session.run_cancel = Cancel()
    agent_call = replace(
        call,
        caller=Caller.MODEL,
        session=session.id,
        cancel=session.run_cancel,
        on_progress=lambda text: session.update(activity=text),
        ask=session.ask if call.caller == Caller.PERSON else None,
    )
    call.part(Recorder).run_started(agent_call, session)
    session.update(running=True, activity="starting")
    threading.Thread(target=_Run(agent_call, session).main, args=[approved], daemon=True).start()


class _Run:
    def __init__(self, call: Call, session: Session) -> None:
        self._call = call
        self._session = session
        self._recorder = call.part(Recorder)
        self._handed_back: list[list[FileChange]] = []
        self._empty_replies = 0
        self._first_record = len(session.records)

    def main(self, approved: ToolCall | None) -> None:
        call, session = self._call, self._session
        timer = threading.Timer(call.settings.agent.max_seconds, call.cancel.request, [_TIME_LIMIT])
        timer.daemon = True
        timer.start()
        try:
            with (
                call.project.closing.waking(lambda: call.cancel.request("khtui was stopped")),
                call.project.jobs.start("agent", session.title, call.cancel, session.id) as job,
                job.cancel.waking(lambda: call.cancel.request(job.cancel.reason)),
                self._ending_on_error(),
                call.cancel.in_force(),
                closing(Turns(call, session)) as turns,
            ):
                self._work(turns, approved)
        except Exception as error:  # the job could not start, or the ending could not be written
            if session.status.running and session.run_cancel is call.cancel:
                self._stop("error", explain(error))
        finally:
            timer.cancel()

    @contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            self._end_early(self._call.cancel.reason or "the verification was cancelled")
        except Exception as error:
            if not isinstance(error, KhtuiError | OSError):
                _log.exception("session %s failed", self._session.id)
            self._stop("error", explain(error))

    def _work(self, turns: Turns, approved: ToolCall | None) -> None:
        session, limits = self._session, self._call.settings.agent
        for answer in turns.toolbox.answers([approved] if approved else []):
            note = f"The developer has now allowed your {answer.name} call. It gave:\n{answer.text}"
            session.add(Noted(note, for_model=True))
        for _ in range(limits.max_turns):
            if reached := session.limit_reached(limits):
                self._stop_at_limit(reached)
                return
            reply = turns.ask()
            if reply.calls:
                self._empty_replies = 0
                for answer in turns.toolbox.answers(reply.calls):
                    session.add(answer)
            elif reply.cut_short or not reply.text.strip():
                self._nudge(reply)
            elif not session.has_unanswered_message() and self._conclude(turns):
                return
        self._stop_at_limit(f"the limit of {limits.max_turns} turns")

    def _nudge(self, reply: Reply) -> None:
        what = "hit the output limit" if reply.cut_short else "was empty"
        self._empty_replies += 1
        if self._empty_replies > _MAX_EMPTY_REPLIES:
            raise KhtuiError(f"The model's reply {what} again. Try another model or output cap.")
        note = f"Your reply {what}, and no tool was run. Go on, in smaller steps."
        self._session.add(Noted(note, for_model=True))

    def _conclude(self, turns: Turns, tries: int = _MAX_VERIFICATIONS) -> bool:
        """The model says it is done. True when the run has ended."""
        session, journal = self._session, Journal(self._call, self._session)
        if gone := journal.vanished(self._first_record):
            summary = (
                f"Not verified: the edits to {', '.join(gone)} left the tree while the agent "
                "worked, as with git stash, clean or restore. Bring them back, or ask again."
            )
            session.add(Noted(summary, for_model=True))
            return self._finish("incomplete", summary)
        if not (journal.touched() and (patch := patch_under_test(self._call, session))):
            return self._finish("done", "Done. There is no change to verify.")
        session.update(activity="verifying")
        entry = judge_patch(self._call, session, patch)
        git, said = self._call.part(Git), entry.report.closing if entry.report else ""
        changes = git.changes(*patch)
        if entry.verdict == "pass":
            now = patch_under_test(self._call, session)
            if now and git.changes(*now) == changes:
                where = f"Ledger entry {entry.id} holds the evidence."
                return self._finish("done", f"{said} {where}", passed=True)
            if tries > 1:  # edited meanwhile, so the evidence is stale
                return self._conclude(turns, tries - 1)
            return self._finish("incomplete", "Not verified: the patch's files keep changing.")
        if changes in self._handed_back:
            outcome: Outcome = "incomplete" if entry.verdict == "incomplete" else "failed"
            summary = f"Not verified: the verdict is {entry.verdict} (ledger entry {entry.id})."
            return self._finish(outcome, f"{summary} {said}".strip())
        self._handed_back.append(changes)
        note = (
            "Verification did not pass, so the work is not done.\n"
            f"{verdict_for_model(screened(self._call, session), entry)}\n"
            "Fix the cause. If it is beyond your reach, say so and stop."
        )
        session.add(Noted(turns.toolbox.fitted(note), for_model=True))
        return False

    def _finish(self, outcome: Outcome, summary: str, passed: bool = False) -> bool:
        with self._session.lock:
            if self._session.has_unanswered_message():
                return False
            self._stop(outcome, summary, passed)
            return True

    def _end_early(self, reason: str) -> None:
        if reason == _TIME_LIMIT:
            self._stop_at_limit(f"{reason} of {self._call.settings.agent.max_seconds:g} s")
        else:
            self._stop("interrupted", f"Stopped: {reason}.")

    def _stop_at_limit(self, limit: str) -> None:
        summary = f"Stopped at {limit}, with the work unfinished."
        with suppress(KhtuiError, OSError):
            summary += f"\n{handoff(self._call, self._session)}"
        self._stop("limit", summary)

    def _stop(self, outcome: Outcome, summary: str, passed: bool = False) -> None:
        session = self._session
        with suppress(KhtuiError, OSError):  # the event log's fault must not keep it running
            self._recorder.stopped(self._call, outcome, summary)
        with session.lock:
            try:
                if partial := session.drop_stream():
                    session.add(Noted(f"The reply broke off after:\n{partial}"), ending=True)
                session.close_open_calls(f"the run ended ({outcome})")
                session.add(Stopped(outcome, summary, passed), ending=True)
            finally:
                session.update(running=False, activity="")
