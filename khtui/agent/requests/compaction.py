"""Making room in the window: checkpoint, replace old output with references, then summarise."""

from msgspec.structs import replace

from khtui.agent.memory.recorder import Recorder
from khtui.agent.records import ModelSaid, Rebased
from khtui.agent.requests.gateway import Gateway
from khtui.agent.requests.handoff import standing
from khtui.agent.requests.history import as_prose, build_request
from khtui.agent.session import Session
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, explain
from khtui.core.files import write_atomically
from khtui.core.phrases import phrase
from khtui.engines.messages import Request, ToolSpec, UserMessage
from khtui.ledger.store import Ledger

THRESHOLD = 0.8
_GOAL = 0.5
_KEPT_REPLIES = (4, 2, 1)
_SUMMARISE = (
    "Summarise this agent's work so that it can go on without the log: what it learnt about the "
    "code (with paths and function names), what it tried, what failed and why, and what is left. "
    "Be brief. The task, plan, diff and verdicts are supplied separately."
)


def compact(session: Session, gateway: Gateway, tools: list[ToolSpec]) -> None:
    def fits(shortened: Rebased) -> bool:
        _, manifest = build_request(session, shortened, tools)
        return gateway.cautious(manifest.tokens) <= gateway.window * _GOAL

    session.update(activity="compacting")
    state = _checkpoint(gateway.call, session, characters=gateway.window // 2)
    base, end, cuts = session.base, len(session.records), _cuts(session)
    trimmed = [replace(base, trimmed_before=max(reply, base.trimmed_before)) for _, reply in cuts]
    what = phrase("old tool output became references")
    if not (chosen := next(filter(fits, trimmed), None)):
        summary = _summary(session, gateway, [base, *trimmed][-1])
        told = replace(
            base, preface=f"[khtui] The history was shortened to fit.\n{state}\n{summary}"
        )
        tails = [replace(told, start=start, dropped_before=reply) for start, reply in cuts]
        chosen = next(filter(fits, tails), replace([told, *tails][-1], dropped_before=end))
        what = phrase("the earlier steps became a summary")
    session.add(chosen)
    session.add_note("The window was filling up, so {0}.", what)


def _cuts(session: Session) -> list[tuple[int, int]]:
    """Where a kept tail may start: the messages that a reply had not seen, and that reply."""
    base, records = session.base, session.records
    replies = [
        (max(record.saw, base.start), index)
        for index in range(max(base.start, base.dropped_before), len(records))
        if isinstance(record := records[index], ModelSaid)
    ]
    return [replies[-count] for count in _KEPT_REPLIES if count <= len(replies)]


def _checkpoint(call: Call, session: Session, characters: int) -> str:
    """Save where the work stands, and return that for the model."""
    state = clean(call, standing(call, session, characters))
    state += call.part(Recorder).before_compaction(call, session)
    if skills := ", ".join(loaded.name for loaded in session.skills_in_use()):
        state += f"\nSkills in use: {skills}. `skill` shows their instructions again."
    write_atomically(session.folder / "checkpoint.md", state.encode())
    call.part(Ledger).append(
        "checkpoint", session.title, session=session.id, facts={"state": state}
    )
    return state


def _summary(session: Session, gateway: Gateway, base: Rebased) -> str:
    log = clean(gateway.call, as_prose(session, base, characters=gateway.window * 2))
    request = Request(_SUMMARISE, [UserMessage(log)], max_output=min(gateway.window // 8, 8000))
    try:
        reply = gateway.send_aside(request, "summary", session)
    except KhtuiError as error:
        gateway.call.cancel.check()
        session.add_note("Going on without a summary: {0}", explain(error))
        return ""
    summary = clean(gateway.call, reply.text[: gateway.window // 4])
    return f"## Summary of the earlier steps (a model's, unchecked)\n{summary}"
