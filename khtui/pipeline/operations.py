"""Operations on pipelines and their tasks."""

import uuid
from typing import Annotated, Any

import msgspec

from khtui.agent.tools.catalogue import model_tools
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import joined, phrase, to_builtins
from khtui.core.text import first_line
from khtui.engines.endpoint import resolve_endpoint
from khtui.kernel.git import Git
from khtui.kernel.paths import tree_path
from khtui.ledger.entries import TaskType
from khtui.memory.folder import Memory
from khtui.memory.skills import discover
from khtui.pipeline import bases, budget, gates, pool, roles, routing
from khtui.pipeline.board import Board
from khtui.pipeline.conductor import Conductor
from khtui.pipeline.definition import Gate, PipelineDefinition, parse_definition
from khtui.pipeline.model import LIVE, Claim, Inspection, Overview, Visit, Visits, VisitState
from khtui.pipeline.status import status_of

TaskId = Annotated[int, doc("As pipeline_list gives it.", ge=1, le=2**62)]
Text = Annotated[str, doc("Plain text.", max_length=100_000)]


@operation(Effect.WRITES, CLIENTS)
def pipeline_define(
    call: Call,
    id: str,
    folder: Annotated[str, doc("The part of the tree that it works in; . for all.")],
    roles: Annotated[dict[str, Any], doc("By name: prompt or preset, model, tools, limits.")],
    chain: Annotated[tuple[str, ...], doc("The roles that a task passes, in order.")],
    gates: tuple[Gate, ...] = (),
    entry: str = "",
    supervisor: str = "",
    max_attempts: int = 3,
    max_sessions: int | None = None,
    max_tokens: int | None = None,
    max_cost: float | None = None,
) -> PipelineDefinition:
    """Check a pipeline's topology and store it, or change the one with this id."""
    fields = {name: value for name, value in locals().items() if name != "call"}
    definition = checked(call, parse_definition(to_builtins(fields)))
    board = call.part(Board)
    earlier = (each.definition.gates for each in board.pipelines() if each.id == definition.id)
    dropped = [gate.name for gate in next(earlier, ()) if gate not in definition.gates]
    if dropped and call.caller != Caller.PERSON:
        raise Refused(
            "Only a person at a terminal removes or changes a gate: {0}.", joined(", ", dropped)
        )
    board.define(definition)
    return definition


def checked(
    call: Call, definition: PipelineDefinition, coming_skills: frozenset[str] = frozenset()
) -> PipelineDefinition:
    definition.check_topology()
    if not definition.folder.strip():
        raise KhtuiError("A pipeline needs a work folder; `.` is the whole tree.")
    folder = tree_path(call.project.root, definition.folder)
    if not (call.project.root / folder).is_dir():
        raise KhtuiError("The work folder {0} does not exist in this tree.", definition.folder)
    skills = {*discover(Memory(call))[0], *coming_skills}
    for name, role in definition.roles.items():
        for kind, unknown in (
            ("tool", {*role.tools} - {*model_tools(*role.tools)}),
            ("skill", {*role.skills} - skills),
        ):
            if unknown:
                raise KhtuiError(
                    "The role {0} names an unknown {1}: {2}.",
                    name,
                    kind,
                    ", ".join(sorted(unknown)),
                )
    return msgspec.structs.replace(definition, folder=folder)


@operation(Effect.WRITES, CLIENTS)
def pipeline_seed(call: Call, pipeline_id: str) -> dict[str, str]:
    """Create a session for each role that has none, and give each role's session id."""
    return roles.seed(call, call.part(Board).pipeline(pipeline_id).definition)


@operation(Effect.RUNS, CLIENTS)
def pipeline_deploy(call: Call, pipeline_id: str) -> Overview:
    """Start a pipeline, or go on after a pause, with this client's model settings."""
    board = call.part(Board)
    definition = checked(call, _not_archived(call, pipeline_id))
    if reached := budget.overspent(call, definition):
        raise KhtuiError("{0} has reached {1}. Define it with a higher one.", pipeline_id, reached)
    own_roles = any(not role.external for role in definition.roles.values())
    if own_roles or any(gate.review for gate in definition.gates):
        resolve_endpoint(call.settings.model, call.environ)
    roles.seed(call, definition)
    with board.step(pipeline_id):
        board.set_state(pipeline_id, "running")
        board.forget_alerts(pipeline_id)
        for visit in board.visits(pipeline_id, ["open"]):
            board.save(visit, woken=0)
    call.part(Conductor).wake(call, deploying=pipeline_id)
    return pipeline_status(call, pipeline_id)


@operation(Effect.WRITES, CLIENTS)
def pipeline_pause(call: Call, pipeline_id: str) -> None:
    """Start no more work. Roles stop before their next request, and their work is kept."""
    _not_archived(call, pipeline_id)
    call.part(Board).set_state(pipeline_id, "paused")


@operation(Effect.WRITES, CLIENTS)
def pipeline_archive(call: Call, pipeline_id: str, undo: bool = False) -> None:
    """Put a pipeline away, deleting nothing; or with `undo`, bring it back paused."""
    board = call.part(Board)
    state = board.pipeline(pipeline_id).state
    if undo and state != "archived":
        raise KhtuiError("{0} is not archived.", pipeline_id)
    board.set_state(pipeline_id, "paused" if undo else "archived")


@operation(Effect.WRITES, PEOPLE)
def pipeline_delete(
    call: Call, pipeline_id: str, confirm: Annotated[str, doc("The pipeline's id, typed again.")]
) -> None:
    """Delete an archived pipeline and its tasks for good. Its patches and ledger entries stay."""
    board = call.part(Board)
    archived = board.pipeline(pipeline_id).state == "archived"
    if not archived or call.part(Conductor).busy_with(pipeline_id):
        raise KhtuiError("Archive {0} first, and let its roles stop.", pipeline_id)
    if confirm != pipeline_id:
        raise KhtuiError("Nothing was deleted: that is not the id {0}.", pipeline_id)
    with board.step(pipeline_id) as db:
        for visit in board.visits(pipeline_id, ["claimed"]):
            pool.release(call, visit)
        db.execute("DELETE FROM pipelines WHERE id = ?", [pipeline_id])
    bases.release_all(call, pipeline_id)


@operation(Effect.WRITES, not_from_models=("task_type",))
def pipeline_push(
    call: Call,
    pipeline_id: str,
    title: Annotated[str, doc("It becomes the patch's subject.", pattern=r"\S")],
    description: Text = "",
    tags: Annotated[
        tuple[str, ...], doc("target:ROLE, task:ID, attempt:N, or your own.", max_length=32)
    ] = (),
    task_type: TaskType | None = None,
) -> Visit:
    """Put a task on the board, for the entry role or the one that a `target:` tag names."""
    board, definition = call.part(Board), _not_archived(call, pipeline_id)
    given = dict(tag.partition(":")[::2] for tag in tags)
    role = given.get("target", definition.first)
    definition.require_role(role, phrase("The `target:` tag"))
    visit = Visit(
        pipeline_id=pipeline_id,
        role=role,
        stage=role if role in definition.chain else definition.first,
        attempt=_number(given, "attempt") or 1,
        title=first_line(title, 200),
        description=description,
        tags=list(tags),
        task_type=task_type,
        base=call.project.main.part(Git).resolve("HEAD", "commit"),
    )
    earlier = _number(given, "task")
    bases.pin(call, visit)
    visit = routing.take_up(board, earlier, visit) if earlier else board.add(visit)
    call.part(Conductor).wake(call)
    return visit


@operation(Effect.READS)
def pipeline_list(
    call: Call,
    pipeline_id: str,
    states: Annotated[tuple[VisitState, ...], doc("By default, all that are unfinished.")] = LIVE,
    role: str | None = None,
    limit: Annotated[int, doc("How many.", ge=1, le=100_000)] = 100,
    newest_first: bool = False,
) -> Visits:
    """List a pipeline's tasks. An open one can be claimed."""
    board = call.part(Board)
    definition = board.pipeline(pipeline_id).definition
    if role:
        definition.require_role(role, "`role`")
    return Visits(board.visits(pipeline_id, states, role, limit, newest_first))


@operation(Effect.WRITES, CLIENTS)
def pipeline_claim(
    call: Call,
    task_id: TaskId,
    claimant: Annotated[str, doc("Your name. Claiming again under it renews the claim.")] = "",
) -> Claim:
    """Take an open task, so that nobody else can, and get its brief. To edit: pipeline_worktree."""
    board = call.part(Board)
    visit = board.claim(task_id, claimant or f"outside-{uuid.uuid4().hex[:8]}")
    definition = board.pipeline(visit.pipeline_id).definition
    call.part(Conductor).wake(call)
    parts = (
        roles.instructions(definition, visit.role),
        roles.request(definition, visit),
        roles.background(call, visit),
    )
    return Claim(task_id, "\n\n".join(parts).strip())


@operation(Effect.RUNS, CLIENTS)
def pipeline_worktree(call: Call, task_id: TaskId) -> str:
    """Give the folder in which to read and edit the files of a task that you have claimed."""
    return str(pool.lease(call, _claimed_outside(call, task_id)).project.root)


@operation(Effect.WRITES, CLIENTS)
def pipeline_done(
    call: Call,
    task_id: TaskId,
    result: Annotated[
        str,
        doc(
            "For the next role. route:ROLE sends it elsewhere; a ```commit block is the message.",
            max_length=100_000,
        ),
    ],
    artifacts: Annotated[tuple[str, ...], doc("Names or paths to pass on.", max_length=100)] = (),
) -> Visit:
    """Finish a claimed task, with the edits in its worktree, and route it on."""
    visit = call.part(Board).visit(task_id)
    if visit.state == "claimed":
        _claimed_outside(call, task_id)
    try:
        tree = pool.work_so_far(call, visit)
    except pool.WorkLost as error:
        step = phrase(
            "It is still claimed. Make them again in: khtui pipeline worktree {0}", task_id
        )
        raise KhtuiError("{0} {1}", error, step) from None
    visit = routing.finish(call, task_id, result, artifacts, pool.committed(call, visit), tree=tree)
    call.part(Conductor).wake(call)
    return visit


@operation(Effect.WRITES, PEOPLE)
def pipeline_approve(call: Call, task_id: TaskId, approve: bool = True, reason: Text = "") -> Visit:
    """Answer a task's approval gate. A refusal sends it back with the reason."""
    visit = gates.decide(call.part(Board), task_id, approve, reason)
    call.part(Conductor).wake(call)
    return visit


@operation(Effect.WRITES, CLIENTS)
def pipeline_retry(call: Call, task_id: TaskId) -> Visit:
    """Give a failed task one more attempt."""
    visit = routing.retry(call.part(Board), task_id)
    call.part(Conductor).wake(call)
    return visit


@operation(Effect.READS)
def pipeline_inspect(call: Call, task_id: TaskId) -> Inspection:
    """Show a task's route, attempts, gates, artifacts and diff."""
    board = call.part(Board)
    visits = board.route_of(board.visit(task_id).task)
    return Inspection(
        visits, roles.visible_diff(call, visits[-1]), board.sessions(visits[0].pipeline_id)
    )


@operation(Effect.READS)
def pipeline_status(call: Call, pipeline_id: str | None = None) -> Overview:
    """Show each pipeline's roles, tasks, figures and alerts."""
    board = call.part(Board)
    chosen = [board.pipeline(pipeline_id)] if pipeline_id else board.pipelines()
    call.part(Conductor).wake(call)
    return Overview([status_of(call, pipeline) for pipeline in chosen])


@operation(Effect.READS, PEOPLE)
def folder_list(call: Call, path: str = ".") -> list[str]:
    """List the folders in a folder of the tree, to pick a work folder from."""
    folder = call.project.root / tree_path(call.project.root, path)
    return sorted(each.name for each in folder.iterdir() if each.is_dir() and each.name[0] != ".")


def _not_archived(call: Call, pipeline_id: str) -> PipelineDefinition:
    pipeline = call.part(Board).pipeline(pipeline_id)
    if pipeline.state == "archived":
        raise KhtuiError("{0} is archived. Restore it first.", pipeline_id)
    return pipeline.definition


def _claimed_outside(call: Call, task_id: int) -> Visit:
    board = call.part(Board)
    visit = board.visit(task_id)
    if visit.state != "claimed":
        raise KhtuiError("Task {0} is {1}. Claim an open task first.", task_id, visit.state)
    if visit.claimant in board.sessions(visit.pipeline_id).values():
        raise KhtuiError("Task {0} is held by khtui's own {1}.", task_id, visit.role)
    return visit


def _number(tags: dict[str, str], name: str) -> int:
    if name in tags and not (tags[name].isdecimal() and 0 < int(tags[name]) < 2**62):
        raise KhtuiError("The tag {0}:{1} needs a positive number.", name, tags[name])
    return int(tags.get(name, 0))
