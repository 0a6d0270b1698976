"""A role's session, and one visit's work in it."""

from typing import Any

import msgspec

from khtui.agent.changes.journal import Journal
from khtui.agent.changes.side_effects import account_for_changes
from khtui.agent.records import Assigned, ModelSaid, Stopped
from khtui.agent.requests.screening import chosen_exclusions
from khtui.agent.sending import send
from khtui.agent.session import Allowance, Session
from khtui.agent.sessions import Sessions
from khtui.context.exclusions import without_excluded_lines
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, explain
from khtui.core.phrases import joined, masked, phrase
from khtui.core.text import decode
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git
from khtui.pipeline import budget, pool, routing
from khtui.pipeline.board import Board
from khtui.pipeline.definition import PipelineDefinition, Role, with_preset
from khtui.pipeline.model import Visit
from khtui.settings.schema import AgentSettings

_DIFF_CHARACTERS = 20_000
_ASKING_FOR_A_MESSAGE = (
    " If you change code, put the whole patch's commit message in that reply, in a block that "
    "opens with ```commit on a line of its own."
)


def seed(call: Call, definition: PipelineDefinition) -> dict[str, str]:
    """Give each of khtui's own roles a session, if it has none."""
    board, sessions = call.part(Board), call.part(Sessions)
    known = board.sessions(definition.id)
    for name, role in definition.roles.items():
        if not role.external and name not in known:
            session = sessions.create(for_role=True)
            sessions.touch(session, f"{definition.id}: {name}")
            park(session)
            board.register(definition.id, name, session.id)
    return board.sessions(definition.id)


def collect(call: Call, visit: Visit, session: Session) -> str:
    """The task's tree as its role left it, ignored files that the role wrote included."""
    try:
        if inside := pool.leased(call, visit):
            account_for_changes(inside, session)
        return pool.work_so_far(call, visit, Journal(call, session).touched())
    except (KhtuiError, OSError) as error:
        raise KhtuiError(
            "Task {0} lost what {1} last did: {2}", visit.task, visit.role, explain(error)
        ) from None
    finally:
        park(session)


def park(session: Session) -> None:
    """Take a role's task away. A person may still question it, but it can change nothing."""
    session.assign(Assigned(), "read-only")


def visible_diff(call: Call, visit: Visit) -> str:
    files = split_diff(decode(call.part(Git).diff(visit.base, visit.tree))) if visit.tree else []
    return "".join(f.patch() for f in files if not any(map(call.hides, f.paths)))


def request(definition: PipelineDefinition, visit: Visit) -> str:
    where = (
        f"The work is in {definition.folder}. Attempt {visit.attempt} of {definition.max_attempts}."
    )
    return "\n\n".join(filter(None, [visit.title, visit.description, where]))


def background(call: Call, visit: Visit) -> str:
    diff = visible_diff(call, visit)
    cut = "\n[cut for length]" * (len(diff) > _DIFF_CHARACTERS)
    parts = [
        masked(
            lambda text: without_excluded_lines(text, chosen_exclusions(call)), visit.handed_over
        ),
        phrase("Artifacts: {0}", ", ".join(visit.artifacts)) * bool(visit.artifacts),
        visit.message and f"The commit message so far:\n{visit.message}",
        diff and f"The change so far, already applied:\n{diff[:_DIFF_CHARACTERS]}{cut}",
    ]
    return joined("\n\n", filter(None, parts))


def instructions(definition: PipelineDefinition, name: str) -> str:
    return (
        f"You are the {name} in the pipeline {definition.id}: {' → '.join(definition.chain)}.\n"
        f"{with_preset(definition.roles[name]).prompt}\n"
        "Your last reply is your result, and goes to the next role. To send the task elsewhere, "
        f"end it with route:ROLE, as in route:{definition.first}."
        + _ASKING_FOR_A_MESSAGE
        * (not with_preset(definition.roles[name]).read_only)
    )


def work(call: Call, definition: PipelineDefinition, visit: Visit) -> None:
    """Run a claimed visit in its role's session, then finish it or put it back."""
    board, session = call.part(Board), call.part(Sessions).get(visit.claimant)
    before = session.status.usage.total
    try:
        stopped = _run(call, definition, visit, session)
    except (KhtuiError, OSError) as error:
        stopped = Stopped("error", explain(error))
    try:
        tree = collect(call, visit, session)
    except KhtuiError as error:
        tree, stopped = visit.tree, Stopped("limit", str(error))
    used = session.status.usage.total - before
    saved: dict[str, Any] = {"tree": tree, "tokens": visit.tokens + used}
    held_up = stopped.outcome == "limit" and _held_up(call, definition)
    if stopped.outcome in ("error", "interrupted") or held_up:
        if held_up or call.cancel.requested:
            saved["woken"] = 0  # nothing went wrong, so it need not wait for the watchdog
        board.release(visit, routing.headline(stopped.summary), **saved)
        return
    try:
        if stopped.outcome == "limit":
            raise KhtuiError(stopped.summary)
        result = next(session.latest(ModelSaid)).reply.text
        verdict = f"\n[khtui] {stopped.summary}" * (stopped.outcome != "done")
        routing.finish(call, visit.task_id, result + verdict, **saved)
    except KhtuiError as error:
        with board.step(visit.pipeline_id):
            if (now := board.visit(visit.task_id)).state == "claimed":
                routing.send_back(
                    board, definition, board.save(now, **saved), visit.role, str(error)
                )


def _held_up(call: Call, definition: PipelineDefinition) -> str | None:
    pipeline = call.part(Board).pipeline(definition.id)
    if pipeline.state != "running":
        return phrase("the pipeline's being {0}", pipeline.state)
    return budget.overspent(call, pipeline.definition)


def _run(call: Call, definition: PipelineDefinition, visit: Visit, session: Session) -> Stopped:
    role = with_preset(definition.roles[visit.role])
    # A report to the supervisor has no stage and no work of its own.
    inside = pool.lease(call, visit) if visit.stage else call
    root = str(inside.project.root) if visit.stage else ""
    task = Assigned(root, instructions(definition, visit.role), list(role.tools), visit.title)
    allowance = _allowance(call, definition, role, spent=session.status.usage.total)
    session.assign(task, "read-only" if role.read_only or not visit.stage else "edit", allowance)
    text, so_far = request(definition, visit), background(call, visit)
    send(
        inside, session, text, visit.task_type, new_task=True, skills=role.skills, background=so_far
    )
    session.wait_for_end()
    return next(session.latest(Stopped))


def _allowance(call: Call, definition: PipelineDefinition, role: Role, spent: int) -> Allowance:
    usual, model = call.settings.agent, call.settings.model
    limits = AgentSettings(
        max_turns=role.max_turns or usual.max_turns,
        max_seconds=role.max_seconds or usual.max_seconds,
        max_tokens=role.max_tokens and spent + role.max_tokens,
    )
    model = msgspec.structs.replace(model, loop_model=role.model or model.loop_model)
    return Allowance(model, limits, lambda: _held_up(call, definition))
