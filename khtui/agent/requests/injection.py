"""Compiling a snapshot for each of the person's messages."""

import msgspec

from khtui.agent.records import ContextChosen, Judged, UserSaid
from khtui.agent.session import Session
from khtui.context.compiler.compile import compile_context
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


def inject(call: Call, session: Session, index: int, said: UserSaid, window: int) -> None:
    """Give the message at `index` its snapshot. The message goes through even if that fails."""
    if not (call.settings.context.auto_inject or said.target):
        return
    try:
        snapshot = snapshot_for(call, session, said.text, said.target, window)
    except Exception as error:
        call.cancel.check()
        session.add_note("No context was added: {0}", explain(error))
        return
    base = session.base
    in_history = session.records[max(base.start, base.dropped_before, base.trimmed_before) :]
    sent = (
        each.snapshot for each in in_history if isinstance(each, ContextChosen) and not each.reused
    )
    reuse = call.settings.context.reuse if session.config.reuse is None else session.config.reuse
    reused = reuse and any(each.text == snapshot.text for each in sent)
    session.add(ContextChosen(index, snapshot, reused))
