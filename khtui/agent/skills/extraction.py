"""Reading a session's messages for the semantic graph."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from khtui.agent.records import ModelSaid, Record, UserSaid
from khtui.agent.sessions import Sessions
from khtui.context.graph.extraction import Said, extract
from khtui.context.graph.model import Proposed
from khtui.context.graph.proposals import propose
from khtui.context.graph.selection import guarded, visible
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError
from khtui.core.operations import Effect, doc, operation


@operation(Effect.WRITES)
def context_extract(
    call: Call, session: Annotated[str, doc("By default, the current one.")] = ""
) -> Proposed:
    """Propose the conversation's requirements, constraints and decisions for the graph."""
    sessions = call.part(Sessions)
    if call.caller == Caller.MODEL:
        session = ""  # earlier conversations never reach a model
    session = session or call.session or next((row.id for row in sessions.rows()), "")
    if not session:
        raise KhtuiError("There is no conversation yet.")
    messages = _messages(sessions.get(session).view().records)
    return propose(call, list(extract(guarded(call), visible(call), session, messages)))


def _messages(records: Iterable[Record]) -> Iterator[Said]:
    turn = 0
    for record in records:
        if isinstance(record, UserSaid):
            turn = record.turn
            yield Said("person", turn, record.text)
        elif isinstance(record, ModelSaid):
            yield Said("model", turn, record.reply.text)
