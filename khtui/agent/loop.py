"""The agent loop: ask the model, run its calls, and believe only the evidence."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from khtui.agent.changes.journal import Journal
from khtui.agent.memory.recorder import Recorder
from khtui.agent.records import Judged, Noted, Outcome, Stopped
from khtui.agent.requests.handoff import handoff
from khtui.agent.requests.screening import screened
from khtui.agent.session import Session
from khtui.agent.tools import task_tests
from khtui.agent.tools.background import Background
from khtui.agent.tools.verification import judge_patch, patch_under_test, verdict_for_model
from khtui.agent.turns import Turns
from khtui.core.call import Call, Caller
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.phrases import joined, phrase
from khtui.engines.messages import Reply, ToolCall
from khtui.kernel.git import FileChange, Git

_TIME_LIMIT = phrase("the time limit")
_CLOSING = phrase("khtui was stopped")
_MAX_EMPTY_REPLIES = 2
_MAX_VERIFICATIONS = 3
"""Of a patch that someone else keeps editing meanwhile."""


def start(call: Call, session: Session, approved: ToolCall | None = None) -> None:
    """Work in the background until nothing is left to answer, beginning with `approved`."""
    recorder = call.part(Recorder)
    agent_call = replace(
        call,
        caller=Caller.MODEL,
        session=session.id,
        cancel=session.begin_run(),
        on_progress=lambda text: session.update(activity=text),
        ask=session.ask if call.caller == Caller.PERSON else None,
    )
    recorder.run_started(agent_call, session)
    threading.Thread(target=_Run(agent_call, session).main, args=[approved], daemon=True).start()


class _Run:
    """One run of the agent, from a message to its `Stopped` record."""

    def __init__(self, call: Call, session: Session) -> None:
        self._call = call
        self._session = session
        self._limits = session.allowance(call).limits
        self._handed_back: list[list[FileChange]] = []
        self._empty_replies = 0
        self._first_record = len(session.records)

    def main(self, approved: ToolCall | None) -> None:
        call, session = self._call, self._session
        timer = threading.Timer(self._limits.max_seconds, call.cancel.request, [_TIME_LIMIT])
        timer.daemon = True
        timer.start()
        try:
            with (
                call.project.closing.waking(lambda: call.cancel.request(_CLOSING)),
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
            reason = self._call.cancel.reason or phrase("the verification was cancelled")
            if reason == _TIME_LIMIT:
                self._stop_at_limit(phrase("{0} of {1:g} s", reason, self._limits.max_seconds))
            else:
                self._stop("interrupted", phrase("Stopped: {0}.", reason))
        except Exception as error:
            self._stop("error", explain(error))

    def _work(self, turns: Turns, approved: ToolCall | None) -> None:
        session, limits = self._session, self._limits
        for answer in turns.toolbox.answers([approved] if approved else []):
            session.add_note(
                "The developer has now allowed your {0} call. It gave:\n{1}",
                answer.name,
                answer.text,
                for_model=True,
            )
        for _ in range(limits.max_turns):
            if reached := session.limit_reached(self._call):
                self._stop_at_limit(reached)
                return
            turns.toolbox.take_up_background()
            reply = turns.ask()
            if reply.calls:
                self._empty_replies = 0
                for answer in turns.toolbox.answers(reply.calls):
                    session.add(answer)
            elif reply.cut_short or not reply.text.strip():
                self._nudge(reply)
            elif turns.toolbox.take_up_background():
                continue
            elif not session.unseen_messages() and self._conclude(turns):
                return
        self._stop_at_limit(phrase("the limit of {0} turns", limits.max_turns))

    def _nudge(self, reply: Reply) -> None:
        what = phrase("hit the output limit") if reply.cut_short else phrase("was empty")
        self._empty_replies += 1
        if self._empty_replies > _MAX_EMPTY_REPLIES:
            raise KhtuiError("The model's reply {0} again. Try another model or output cap.", what)
        note = phrase("Your reply {0}, and no tool was run. Go on, in smaller steps.", what)
        self._session.add(Noted(note, for_model=True))

    def _conclude(self, turns: Turns, tries: int = _MAX_VERIFICATIONS) -> bool:
        """Verify the work of a model that says it is done. Returns whether the run has ended."""
        session, journal = self._session, Journal(self._call, self._session)
        if gone := journal.vanished(self._first_record):
            summary = phrase(
                "Not verified: the edits to {0} left the tree while the agent worked, as with "
                "git stash, clean or restore. Bring them back, or ask again.",
                ", ".join(gone),
            )
            session.add(Noted(summary, for_model=True))
            return self._finish("incomplete", summary)
        if not (journal.touched() and (patch := patch_under_test(self._call, session))):
            return self._finish("done", phrase("Done. There is no change to verify."))
        session.update(activity="verifying")
        entry = judge_patch(self._call, session, patch)
        git, said = self._call.part(Git), entry.report.closing if entry.report else ""
        changes = git.changes(*patch)
        if entry.verdict == "pass":
            now = patch_under_test(self._call, session)
            if now and git.changes(*now) == changes:
                if task_tests.ask_for_one(self._call, session, entry):
                    return False
                if (reason := entry.known.no_test) and reason not in said:
                    said += phrase(" The model's reason for having no test: {0}", reason)
                summary = phrase("{0} Ledger entry {1} holds the evidence.", said, entry.id)
                return self._finish("done", summary, passed=True)
            if tries > 1:  # edited meanwhile, so the evidence is stale
                return self._conclude(turns, tries - 1)
            summary = phrase("Not verified: the patch's files keep changing.")
            return self._finish("incomplete", summary)
        if changes in self._handed_back:
            outcome: Outcome = "incomplete" if entry.verdict == "incomplete" else "failed"
            summary = phrase(
                "Not verified: the verdict is {0} (ledger entry {1}).",
                phrase(entry.verdict),
                entry.id,
            )
            return self._finish(outcome, joined(" ", filter(None, [summary, said])))
        self._handed_back.append(changes)
        note = phrase(
            "Verification did not pass, so the work is not done.\n"
            "{0}\n"
            "Fix the cause. If it is beyond your reach, say so and stop.",
            verdict_for_model(screened(self._call, session), entry),
        )
        session.add(Noted(turns.toolbox.fitted(note), for_model=True))
        return False

    def _finish(self, outcome: Outcome, summary: str, passed: bool = False) -> bool:
        with self._session.lock:
            if self._session.unseen_messages():
                return False
            if count := len(self._session.proposed()):
                summary += phrase(
                    "\nPatches proposed: {0}. To read and queue them: /proposal, or "
                    "`khtui series proposal`.",
                    count,
                )
            self._stop(outcome, summary, passed)
            return True

    def _stop_at_limit(self, limit: str) -> None:
        summary = phrase("Stopped at {0}, with the work unfinished.", limit)
        with suppress(KhtuiError, OSError):
            summary += phrase("\n{0}", handoff(self._call, self._session))
        self._stop("limit", summary)

    def _stop(self, outcome: Outcome, summary: str, passed: bool = False) -> None:
        with suppress(KhtuiError, OSError):  # the event log's fault must not keep it running
            self._call.part(Background).run_ended(self._session, outcome)
            self._call.part(Recorder).stopped(self._call, outcome, summary)
        evidence = next(self._session.latest(Judged)).evidence if passed else None
        self._session.end_run(Stopped(outcome, summary, passed, evidence))
