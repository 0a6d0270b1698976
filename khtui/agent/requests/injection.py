"""Compiling a snapshot for each of the person's messages."""

import hashlib

import msgspec

from khtui.agent.records import ContextChosen, Judged, UserSaid
from khtui.agent.requests.history import snapshots_from
from khtui.agent.session import Session
from khtui.context.compiler.compile import compile_context
from khtui.context.graph.model import Graph
from khtui.context.graph.selection import forced_by_hand, wording_of
from khtui.context.graph.store import GraphStore
from khtui.context.manifest import Selection, Snapshot
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.errors import explain
from khtui.ledger.store import Ledger

_SHARE_OF_WINDOW = 8


def snapshot_for(
    call: Call, session: Session, text: str, target: str | None = None, window: int | None = None
) -> Snapshot:
    defaults, config = call.settings.context, session.config
    budget = config.budget or defaults.budget
    selection = Selection(
        budget=min(budget, window // _SHARE_OF_WINDOW) if window else budget,
        max_files=config.max_files or defaults.max_files,
        depth=config.depth or defaults.depth,
        task_type=session.task_type,
        target=target or config.target,
        pinned=config.pinned,
        dropped=config.dropped,
        edited=tuple(sorted({edit.path for edit in session.edits()})),
        findings=_last_findings(call, session),
    )
    snapshot = compile_context(call, text, selection)
    return msgspec.structs.replace(snapshot, text=clean(call, snapshot.text))


def _last_findings(call: Call, session: Session) -> tuple[tuple[str, int], ...]:
    judged = next(session.latest(Judged), None)
    report = call.part(Ledger).entry(judged.entry).report if judged else None
    failing_first = sorted(report.findings if report else (), key=lambda each: not each.fails)
    return tuple((each.path, each.line) for each in failing_first)


def snapshot_with(call: Call, session: Session, said: UserSaid, window: int) -> Snapshot:
    """The snapshot that goes with a message. Where nothing is added unasked, it has only pins."""
    text = said.text if call.settings.context.auto_inject or said.target else ""
    return snapshot_for(call, session, text, said.target, window)


def inject(call: Call, session: Session, index: int, said: UserSaid, window: int) -> None:
    """Give the message at `index` its snapshot. The message goes through even if that fails."""
    graph = call.part(GraphStore).saved()
    choices, afresh = choices_of(graph, session), is_outdated(call, session)
    if not (call.settings.context.auto_inject or said.target or session.config.pinned or afresh):
        return
    try:
        snapshot = snapshot_with(call, session, said, window)
    except Exception as error:
        call.cancel.check()
        session.add_note("No context was added: {0}", explain(error))
        if not afresh:
            return
        snapshot = Snapshot(budget=call.settings.context.budget)  # what was excluded still goes
    reuse = call.settings.context.reuse if session.config.reuse is None else session.config.reuse
    reused = (
        reuse and not afresh and any(each.text == snapshot.text for each in still_sent(session))
    )
    session.add(
        ContextChosen(index, snapshot, reused, choices, afresh, wording_of(graph, snapshot))
    )


def still_sent(session: Session) -> list[Snapshot]:
    """The snapshots that the history holds."""
    return [each.snapshot for each in _still_sent(session)]


def _still_sent(session: Session) -> list[ContextChosen]:
    records = session.records[snapshots_from(session, session.base) :]
    return [each for each in records if isinstance(each, ContextChosen) and not each.reused]


def is_outdated(call: Call, session: Session) -> bool:
    """Whether the person has since pinned or excluded something, or changed a rule that is sent."""
    if not (last := next(session.latest(ContextChosen), None)):
        return bool(session.config.pinned)
    graph = call.part(GraphStore).saved()
    return last.choices != choices_of(graph, session) or any(
        each.wording not in ("", wording_of(graph, each.snapshot)) for each in _still_sent(session)
    )


def latest_message(session: Session) -> tuple[int, UserSaid]:
    numbered = reversed(list(enumerate(session.records)))
    said = ((index, each) for index, each in numbered if isinstance(each, UserSaid))
    return next(said, (0, UserSaid("", 0)))


def choices_of(graph: Graph, session: Session) -> str:
    pinned, dropped = session.config.pinned, session.config.dropped
    made = (pinned, dropped, forced_by_hand(graph, pinned))
    return hashlib.sha256(repr(made).encode()).hexdigest()[:16] if any(made) else ""
