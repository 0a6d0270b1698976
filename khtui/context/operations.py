"""Operations on the firewall's audit."""

from typing import Annotated, Any

from khtui.context.audit import RequestRow
from khtui.context.firewall import sent_body
from khtui.core.call import Call
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation


@operation(Effect.READS, CLIENTS)
def context_audit(
    call: Call, session: str | None = None, limit: Annotated[int, doc("How many.", ge=1)] = 200
) -> list[RequestRow]:
    """List the requests that the firewall sent or blocked, newest first."""
    rows = call.project.store.query(
        "SELECT id, time, session, purpose, destination, status, reason, tokens FROM requests "
        "WHERE ?1 IS NULL OR session = ?1 ORDER BY id DESC LIMIT ?2",
        (session, limit),
    )
    return [RequestRow(*row) for row in rows]


@operation(Effect.READS, PEOPLE)
def context_request_body(call: Call, id: int) -> dict[str, Any]:
    """Show exactly what one audited request held."""
    return sent_body(call, id)
