"""Operations that steer what one session sends."""

from collections.abc import Sequence
from typing import Annotated

from msgspec.structs import replace

from khtui.agent.records import ContextChosen, Preview, SessionConfig
from khtui.agent.requests.injection import (
    is_outdated,
    latest_message,
    snapshot_for,
    snapshot_with,
    still_sent,
)
from khtui.agent.requests.rules import due_rules
from khtui.agent.requests.screening import chosen_exclusions, note_unmatched, screened
from khtui.agent.session import Session
from khtui.agent.sessions import Sessions, enter
from khtui.context.exclusions import normalised, unmatched
from khtui.context.manifest import LATE_RULES, Snapshot, tokens_by_source
from khtui.context.recall import standing_items
from khtui.core.call import Call, Caller
from khtui.core.errors import Refused
from khtui.core.operations import OPERATORS, PEOPLE, Effect, doc, operation
from khtui.settings.context import Budget, Depth, History
from khtui.settings.section import Count

Sources = Annotated[tuple[str, ...], doc("As the preview names them: path:symbol or node:ID.")]
Paths = Annotated[tuple[str, ...], doc("Files, folders or globs.")]


@operation(Effect.READS, OPERATORS)
def context_preview(call: Call, session: str, text: str = "") -> Preview:
    """Show what a message would be sent with or, without one, what the last was."""
    call, opened = enter(call, session)
    call = screened(call, opened)
    last = None if text.strip() else _last_snapshot(opened)
    window = opened.status.window or None
    snapshot = last or snapshot_for(call, opened, text, window=window)
    memory = standing_items(call, opened.system)
    chosen = chosen_exclusions(call)
    return Preview(snapshot, bool(last), opened.config, chosen, memory, [*unmatched(call, chosen)])


def _last_snapshot(session: Session) -> Snapshot | None:
    """The last message's, with the rules that were sent after it."""
    late: list[Snapshot] = []
    for snapshot in (each.snapshot for each in session.latest(ContextChosen)):
        if snapshot.name != LATE_RULES:
            parts = [snapshot, *reversed(late)]
            return replace(
                snapshot,
                text="".join(each.text for each in parts),
                tokens=sum(each.tokens for each in parts),
                included=[item for each in parts for item in each.included],
            )
        late.append(snapshot)
    return None


@operation(Effect.READS, PEOPLE)
def context_weigh(call: Call, session: str) -> dict[str, int]:
    """Give each source's tokens in the snapshots of the next request, if no message comes first."""
    call, opened = enter(call, session)
    call, sent, window = screened(call, opened), still_sent(opened), opened.status.window
    if is_outdated(call, opened):
        sent = [snapshot_with(call, opened, latest_message(opened)[1], window)]
    return tokens_by_source([*sent, due_rules(call, opened, sent, window)])


@operation(Effect.WRITES, OPERATORS)
def context_select(
    call: Call,
    session: str,
    target: Annotated[str | None, doc("A node, symbol, file or folder; empty clears it.")] = None,
    pin: Sources = (),
    drop: Sources = (),
    release: Sources = (),
) -> SessionConfig:
    """Choose a session's target, and pin, drop or release sources of its snapshots."""
    opened = call.part(Sessions).get(session)
    with opened.lock:
        old = opened.config
        return opened.configure(
            target=old.target if target is None else target or None,
            pinned=_amended(old.pinned, pin, (*drop, *release)),
            dropped=_amended(old.dropped, drop, (*pin, *release)),
        )


@operation(Effect.WRITES, OPERATORS)
def context_session_config(
    call: Call,
    session: str,
    budget: Budget | None = None,
    max_files: Count | None = None,
    depth: Depth | None = None,
    reuse: bool | None = None,
    history: History | None = None,
    exclude: Paths = (),
    lift: Paths = (),
) -> SessionConfig:
    """Change a session's context settings, and the paths that it keeps from the model."""
    if lift and call.caller != Caller.PERSON:
        raise Refused("Only a person at a terminal lifts an exclusion.")
    opened = call.part(Sessions).get(session)
    given = {
        "budget": budget,
        "max_files": max_files,
        "depth": depth,
        "reuse": reuse,
        "history": history,
    }
    with opened.lock:
        old = opened.config
        config = opened.configure(
            excluded=_amended(old.excluded, normalised(call, exclude), normalised(call, lift)),
            **{name: value for name, value in given.items() if value is not None},
        )
        for text in note_unmatched(screened(call, opened), opened):
            call.progress(text)
    return config


def _amended(items: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> tuple[str, ...]:
    return tuple(item for item in dict.fromkeys((*items, *add)) if item not in remove)
