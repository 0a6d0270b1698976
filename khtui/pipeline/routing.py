"""Where a task goes when a role has finished with it. Each outcome is one transaction."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import joined, phrase, still_phrased
from khtui.kernel.git import Git
from khtui.pipeline.board import Board
from khtui.pipeline.definition import Gate, PipelineDefinition, with_preset
from khtui.pipeline.model import Visit

# A space may follow the colon only on a line of its own: "ipv4: route: fix a leak" is no route.
_ROUTE = re.compile(
    r"(?im)(?:(?<![\w/-])route:(?=\w)|^[\s*`>-]*route[*`]*:[ *`]*(?=[\w-]+[\s*`.]*$))(\w[\w-]*)"
)
_MESSAGE = re.compile(r"(?ms)^```commit *\n(.*?)^``` *$")
_HANDED_OVER_CHARACTERS = 12_000


def requested_route(call: Call, visit: Visit, result: str) -> str | None:
    """The role that the result names, by its name or by its session's id."""
    if not (named := _ROUTE.findall(result)) or not visit.stage:
        return None
    board = call.part(Board)
    known = {session: role for role, session in board.sessions(visit.pipeline_id).items()}
    definition = board.pipeline(visit.pipeline_id).definition
    known |= {name.lower(): name for name in definition.roles}
    role: str = (
        named[-1] if named[-1] in definition.roles else known.get(named[-1].lower(), named[-1])
    )
    definition.require_role(role, phrase("The result's `route:`"))
    return role


def finish(
    call: Call,
    task_id: int,
    result: str,
    artifacts: Sequence[str] = (),
    committed: str = "",
    **changes: Any,
) -> Visit:
    """Record a role's result, and route the task at once unless gates must be evaluated first.

    `committed` is the message of what the role committed in its worktree.
    """
    board = call.part(Board)
    with board.step(board.visit(task_id).pipeline_id):
        visit = board.visit(task_id)
        if visit.state == "open":
            raise KhtuiError("Task {0} is not claimed. Claim it first.", task_id)
        if visit.state != "claimed":
            if visit.result == result:
                return visit  # the first answer was lost
            moved = phrase("Task {0} has moved on without this result.", task_id)
            raise KhtuiError(joined(" ", filter(None, [moved, visit.note])))
        definition = board.pipeline(visit.pipeline_id).definition
        if not with_preset(definition.roles[visit.role]).read_only:
            given = "".join(_MESSAGE.findall(result)[-1:]).strip()
            visit.message = given or committed or visit.message
        visit = board.save(
            visit,
            state="done",
            result=result,
            route=requested_route(call, visit, result),
            artifacts=list(dict.fromkeys([*visit.artifacts, *artifacts])),
            **changes,
        )
        if gates_due(definition, visit) or (ends_here(definition, visit) and changed(call, visit)):
            return visit
        return advance(board, definition, visit)


def changed(call: Call, visit: Visit) -> bool:
    return bool(visit.tree) and visit.tree != call.part(Git).resolve(visit.base)


def ends_here(definition: PipelineDefinition, visit: Visit) -> bool:
    return _destination(definition, visit) is None


def gates_due(definition: PipelineDefinition, visit: Visit) -> list[Gate]:
    """The gates to pass now. At the end all are, so no route or later edit gets round one."""
    if not visit.stage or not _goes_forward(definition, visit):
        return []
    last = ends_here(definition, visit)
    return [gate for gate in definition.gates if last or gate.after == visit.role]


def advance(board: Board, definition: PipelineDefinition, visit: Visit, note: str = "") -> Visit:
    if not (role := _destination(definition, visit)):
        return board.save(visit, state="finished", note=note)
    report = phrase("{0} reported:", visit.role) + "\n" + visit.result
    if visit.route and not _goes_forward(definition, visit):
        return send_back(board, definition, visit, role, report)
    return _hand_on(board, definition, visit, role, visit.attempt, report)


def send_back(
    board: Board, definition: PipelineDefinition, visit: Visit, role: str, why: str
) -> Visit:
    """Hand the task to `role` at the cost of an attempt, so that no route is endless."""
    if visit.attempt < definition.max_attempts:
        return _hand_on(board, definition, visit, role, visit.attempt + 1, why)
    note = phrase("No attempt is left after {0}. {1}", visit.attempt, headline(why))
    return fail(board, visit, note, role, why)


def headline(text: str) -> str:
    """The first line of `text`."""
    return still_phrased(text, text.strip().partition("\n")[0]) if "\n" in text else text


def fail(board: Board, visit: Visit, note: str, role: str | None = None, why: str = "") -> Visit:
    """Fail the task. `role` and `why` are where a retry would go, and what it would be told."""
    told = still_phrased(why, why[-_HANDED_OVER_CHARACTERS:]) or visit.handed_over
    visit = board.save(visit, state="failed", note=note, route=role, handed_over=told)
    board.announce(visit.alert)
    return visit


def retry(board: Board, task_id: int) -> Visit:
    """One more attempt for a task that has none left, or another try at queueing its patch."""
    with board.step(board.visit(task_id).pipeline_id):
        visit = board.latest(task_id)
        if visit.state != "failed":
            raise KhtuiError("Task {0} has not failed: it is {1}.", visit.task, visit.state)
        if not visit.route:
            return board.save(visit, state="done", note="")
        definition = board.pipeline(visit.pipeline_id).definition
        definition.require_role(visit.route, phrase("The task"))
        return _hand_on(board, definition, visit, visit.route, visit.attempt + 1, visit.handed_over)


def take_up(board: Board, task_id: int, visit: Visit) -> Visit:
    """Add `visit` as the next step of a failed task, with that task's work."""
    with board.step(visit.pipeline_id):
        last = board.latest(task_id)
        if last.pipeline_id != visit.pipeline_id or last.state != "failed":
            raise KhtuiError(
                "Only a failed task of {0} can be taken up; {1} is {2}.",
                visit.pipeline_id,
                task_id,
                last.state,
            )
        work = {
            name: getattr(last, name) for name in ("task", "base", "tree", "message", "artifacts")
        }
        visit = board.add(msgspec.structs.replace(visit, **work))
        board.save(last, state="routed", next_id=visit.task_id)
        return visit


def reissue(board: Board, definition: PipelineDefinition, visit: Visit, tree: str) -> None:
    """Reopen an expired claim under a new id, so that the old holder cannot finish it."""
    visit.tree, visit.note = tree, phrase("The claim of {0} expired.", visit.claimant)
    _hand_on(board, definition, visit, visit.role, visit.attempt, visit.handed_over)


def _destination(definition: PipelineDefinition, visit: Visit) -> str | None:
    if visit.route or not visit.stage:
        return visit.route
    # A role outside the chain gives the task back to the role that asked it.
    return definition.following(visit.role) if visit.role == visit.stage else visit.stage


def _goes_forward(definition: PipelineDefinition, visit: Visit) -> bool:
    assert visit.stage
    ahead = definition.chain[definition.chain.index(visit.stage) + 1 :]
    return visit.route in ahead if visit.route else visit.role == visit.stage


def _hand_on(
    board: Board, definition: PipelineDefinition, visit: Visit, role: str, attempt: int, text: str
) -> Visit:
    kept = ("task", "pipeline_id", "title", "description", "tags", "task_type", "base", "tree")
    fields = msgspec.structs.asdict(visit)
    successor = Visit(
        role=role,
        attempt=attempt,
        stage=role if role in definition.chain else visit.stage,
        handed_over=still_phrased(text, text[-_HANDED_OVER_CHARACTERS:]),
        artifacts=visit.artifacts,
        message=visit.message,
        **{name: fields[name] for name in kept},
    )
    return board.save(visit, state="routed", next_id=board.add(successor).task_id)
