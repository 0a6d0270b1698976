"""Putting the agent's patch through the guards and the pyramid."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from khtui.agent.changes.journal import AgentPatch, Journal, as_judged
from khtui.agent.records import Judged
from khtui.agent.requests.screening import chosen_exclusions
from khtui.agent.session import Session
from khtui.agent.sessions import session_of
from khtui.context.exclusions import without_excluded_lines
from khtui.core.call import Call
from khtui.core.operations import MODEL, Effect, doc, operation
from khtui.core.phrases import masked
from khtui.engines.endpoint import model_name
from khtui.kernel.git import Git
from khtui.ledger.attempts import judge
from khtui.ledger.entries import Entry
from khtui.settings.guest import GuestSettings
from khtui.verify.report import DEFAULT_LEVELS, Level


@operation(Effect.RUNS, MODEL)
def verify(
    call: Call,
    boot: Annotated[
        bool, doc("Also boot a kernel and run the KUnit suites. Takes minutes.")
    ] = False,
    command: Annotated[str, doc("A shell command to run in the booted kernel.")] = "",
    sanitizers: Annotated[bool, doc("Boot with KASAN and lockdep.")] = False,
) -> str:
    """Check your change with checkpatch, sparse, Coccinelle and W=1 builds.

    Returns the first findings that your change added, or else when all have ended. A failure,
    also your command's, stands until you edit again.
    """
    session = session_of(call)
    if not (patch := patch_under_test(call, session)):
        return "You have changed nothing, so there is nothing to verify."
    if not (boot or command or sanitizers):
        return verdict_for_model(call, judge_patch(call, session, patch))
    asked = {"command": command, "kasan": sanitizers, "lockdep": sanitizers}
    guest = msgspec.structs.replace(call.settings.guest, **{k: v for k, v in asked.items() if v})
    return verdict_for_model(
        call, judge_patch(call, session, patch, (*DEFAULT_LEVELS, "L4"), guest)
    )


def patch_under_test(call: Call, session: Session) -> AgentPatch | None:
    """The patch to verify: the agent's, or for a role the task's whole change."""
    if not session.assignment.worktree:
        patch = Journal(call, session).changed()
    else:
        patch = AgentPatch(call.part(Git).resolve("HEAD"), Journal(call, session).patch().tree)
    return as_judged(call, session, patch) if patch and patch.base != patch.tree else None


def verdict_for_model(call: Call, entry: Entry) -> str:
    """The entry as text, without what the builds said of excluded files."""
    if report := entry.report:
        findings = [
            msgspec.structs.replace(found, message="") if call.hides(found.path) else found
            for found in report.findings
        ]
        report = msgspec.structs.replace(report, findings=findings, toolchain={})
    rendered = msgspec.structs.replace(entry, report=report).render()
    return masked(lambda text: without_excluded_lines(text, chosen_exclusions(call)), rendered)


def judge_patch(
    call: Call,
    session: Session,
    patch: AgentPatch,
    levels: Sequence[Level] = DEFAULT_LEVELS,
    guest: GuestSettings | None = None,
) -> Entry:
    entry = judge(
        call,
        *patch,
        title=session.assignment.title or session.title,
        task_type=session.task_type,
        levels=levels,
        guest=guest,
        session=session.id,
        model=model_name(session.allowance(call).model),
    )
    judged = Judged(entry.id, entry.verdict, *patch)
    if judged != next(session.latest(Judged), None):
        session.add(judged)
    return entry
