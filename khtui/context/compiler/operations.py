"""Operations of the context compiler."""

import re
from typing import Annotated

from khtui.context.manifest import Selection, Snapshot
from khtui.core.call import Call
from khtui.core.operations import CLIENTS, Effect, doc, operation
from khtui.ledger.entries import TaskType
from khtui.settings.context import Budget, Depth
from khtui.settings.section import Count

_ONE_NAME = re.compile(r"(?:(?:struct|union|enum) )?\S{1,400}")


@operation(Effect.READS, CLIENTS, listed=True, not_from_models=("task_type",))
def context_compile(
    call: Call,
    text: Annotated[str, doc("The task or question.")],
    budget: Budget | None = None,
    max_files: Count | None = None,
    depth: Depth | None = None,
    task_type: TaskType | None = None,
    target: Annotated[str | None, doc("A symbol, a file, a folder or node:ID.")] = None,
    pinned: Annotated[tuple[str, ...], doc("Sources that go in whatever their rank.")] = (),
    dropped: Annotated[tuple[str, ...], doc("Sources that stay out.")] = (),
) -> Snapshot:
    """Select the code, constraints and decisions that a task needs, within a token budget."""
    from khtui.context.compiler.compile import compile_context  # numpy is slow to import

    settings = call.settings.context
    selection = Selection(
        budget=budget or settings.budget,
        max_files=max_files or settings.max_files,
        depth=depth or settings.depth,
        task_type=task_type,
        target=target,
        pinned=pinned,
        dropped=dropped,
    )
    return compile_context(call, text, selection, wait=True)


@operation(Effect.READS, listed=True)
def context_request(
    call: Call,
    what: Annotated[str, doc("A symbol, a path, path:symbol, or a description of the code.")],
    reason: Annotated[str, doc("What you need it for.")],
    budget: Annotated[int, doc("The most tokens to return.", ge=100, le=12_000)] = 3000,
) -> Snapshot:
    """Get more code: whole functions with their callers and types, found by name or by topic."""
    from khtui.context.compiler.compile import compile_context

    settings = call.settings.context
    selection = Selection(
        budget=budget,
        max_files=settings.max_files,
        depth=settings.depth,
        target=what.strip() if _ONE_NAME.fullmatch(what.strip()) else None,
        only_target=True,
    )
    return compile_context(call, f"{what}\n{reason}", selection, wait=call.caller in CLIENTS)
