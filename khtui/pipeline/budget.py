"""What a pipeline has spent, in its roles and in its review gates, and whether it may go on."""

from collections.abc import Iterator
from contextlib import contextmanager

from khtui.agent.records import Assigned
from khtui.agent.session import Allowance
from khtui.agent.sessions import Sessions, session_of
from khtui.agent.tasks.briefing import fresh_agent
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.pipeline.board import REVIEW_GATES, Board
from khtui.pipeline.definition import PipelineDefinition
from khtui.settings.schema import AgentSettings


def spending(call: Call, definition: PipelineDefinition) -> tuple[int, float | None]:
    ids = call.part(Board).accounts(definition.id).values()
    statuses = [call.part(Sessions).get(session).status for session in ids]
    costs = [status.cost for status in statuses if status.cost is not None]
    return sum(status.usage.total for status in statuses), sum(costs) if costs else None


def overspent(call: Call, definition: PipelineDefinition) -> str | None:
    tokens, cost = spending(call, definition)
    if definition.max_tokens and tokens >= definition.max_tokens:
        return phrase("the pipeline's limit of {0:,} tokens", definition.max_tokens)
    if definition.max_cost and (cost or 0) >= definition.max_cost:
        return phrase("the pipeline's cost limit of {0:g}", definition.max_cost)
    return None


def paused_at(limit: str) -> str:
    return phrase("Paused at {0}. Raise it, and deploy again.", limit)


@contextmanager
def paid_reviewer(call: Call, definition: PipelineDefinition) -> Iterator[Call]:
    """A fresh agent that may spend what the pipeline has left, and is charged to it."""
    board, sessions = call.part(Board), call.part(Sessions)
    with board.step(definition.id):
        if REVIEW_GATES not in board.accounts(definition.id):
            board.register(definition.id, REVIEW_GATES, sessions.create(for_role=True).id)
    tokens, cost = spending(call, definition)
    left = AgentSettings(
        max_tokens=definition.max_tokens and max(definition.max_tokens - tokens, 1),
        max_cost=definition.max_cost and definition.max_cost - (cost or 0),
    )
    reviewer = fresh_agent(call, call.session)
    session_of(reviewer).assign(Assigned(), "read-only", Allowance(call.settings.model, left))
    try:
        yield reviewer
    finally:
        spent = session_of(reviewer).status
        sessions.get(board.accounts(definition.id)[REVIEW_GATES]).spend(spent.usage, spent.cost)
