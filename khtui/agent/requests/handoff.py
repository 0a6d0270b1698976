"""Where a session stands, from the store and the tree, never from a model's summary."""

from itertools import islice

from khtui.agent.changes.journal import AgentPatch, Journal
from khtui.agent.records import Judged, ModelSaid, Planned, UserSaid
from khtui.agent.session import Session
from khtui.context.reader import screen
from khtui.core.call import Call
from khtui.core.phrases import joined, phrase
from khtui.core.text import decode, first_line
from khtui.kernel.git import Git
from khtui.privacy.marks import CUT

_RECENT_STEPS = 5


def handoff(call: Call, session: Session) -> str:
    """Where the work stands, for the person, when a limit ends a run."""
    asked = _requests(session)
    replies = [said.reply for said in islice(session.latest(ModelSaid), _RECENT_STEPS)]
    lines = [phrase("Task: {0}", first_line(asked[0], 300))]
    if len(asked) > 1:
        lines.append(phrase("Latest request: {0}", first_line(asked[-1], 300)))
    lines += [*_plan(session), *_patch_state(call, session, Journal(call, session).changed())]
    steps = [f"{c.name} {first_line(c.arguments)}" for r in reversed(replies) for c in r.calls]
    if steps:
        lines += [phrase("Last steps:"), *(f"  {step}" for step in steps[-_RECENT_STEPS:])]
    if words := next((reply.text for reply in replies if reply.text.strip()), ""):
        lines.append(phrase("The model last said: {0}", first_line(words, 300)))
    return joined("\n", lines)


def standing(call: Call, session: Session, characters: int = 40_000) -> str:
    """The task, plan, verification and diff, for a model that cannot see the history."""
    task, *later = _requests(session)
    share = min(characters, 90_000) // 3
    lines = ["## The developer's task", _cut(task, share * 2)]
    if later:
        lines += ["## What the developer said since", "\n---\n".join(later)[-share:]]
    patch = Journal(call, session).changed()
    lines += ["## Where it stands", *_plan(session), *_patch_state(call, session, patch)]
    if patch:
        lines.append(_cut(screen(call, decode(call.part(Git).diff(*patch))), share))
    return "\n".join(lines)


def _requests(session: Session) -> list[str]:
    records = session.records[session.base.task_start :]
    return [record.text for record in records if isinstance(record, UserSaid)]


def _plan(session: Session) -> list[str]:
    recent = reversed(session.records[session.base.sealed_before :])
    plan = next((record for record in recent if isinstance(record, Planned)), None)
    steps = [f"  [{step.state}] {step.text}" for step in plan.steps] if plan else []
    return [phrase("Plan:"), *steps] if plan else []


def _patch_state(call: Call, session: Session, patch: AgentPatch | None) -> list[str]:
    if not patch:
        return [phrase("Changed: nothing")]
    paths = [each.path for each in call.part(Git).changes(*patch) if not call.hides(each.path)]
    judged = next((j for j in session.latest(Judged) if (j.base, j.tree) == patch), None)
    verdict = judged and phrase("{0} (ledger entry {1})", judged.verdict, judged.entry)
    return [
        phrase("Changed: {0}", ", ".join(paths[:40])),
        phrase("Verification of this change: {0}", verdict or phrase("not run")),
    ]


def _cut(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[:characters]}\n{CUT}"
