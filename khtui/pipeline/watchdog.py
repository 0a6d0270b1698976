"""Finding work that has stopped moving. With no work on the board it does nothing."""

import time
from collections.abc import Collection

from khtui.agent.sessions import Sessions
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, explain
from khtui.core.phrases import joined, phrase
from khtui.pipeline import layout, pool, roles, routing
from khtui.pipeline.board import Board
from khtui.pipeline.definition import PipelineDefinition
from khtui.pipeline.model import LIVE, Alert, Visit

_STALLED = phrase("Nothing has moved")
_NAMED = 10


def patrol(call: Call, definition: PipelineDefinition, working: Collection[int]) -> None:
    """Free dead claims, wake waiting visits and report a stall. The conductor settles done ones."""
    board, settings, now = call.part(Board), call.settings.pipeline, time.time()
    for visit in board.visits(definition.id, ["claimed"]):
        if visit.task_id not in working:
            _free_if_dead(call, definition, visit, now)
    with board.step(definition.id):
        live = board.visits(definition.id, LIVE)
        for visit in live:
            if visit.state == "open" and 0 < visit.woken <= now - settings.wake_cooldown_seconds:
                board.save(visit, movement=False, woken=0)
    tasks = [visit for visit in live if visit.stage]
    if (
        tasks
        and settings.watchdog
        and now - _last_movement(call, tasks, working) >= settings.stall_seconds
    ):
        _report(call, definition, tasks, now)


def is_of_a_stall(alert: Alert) -> bool:
    return alert.text.startswith(_STALLED)


def is_still_stalled(call: Call, report: Alert) -> bool:
    board = call.part(Board)
    tasks = [visit for visit in board.visits(report.pipeline_id, LIVE) if visit.stage]
    own = board.sessions(report.pipeline_id).values()
    working = {visit.task_id for visit in tasks if visit.claimant in own}
    return bool(tasks) and _last_movement(call, tasks, working) < report.time


def _free_if_dead(call: Call, definition: PipelineDefinition, visit: Visit, now: float) -> None:
    board, tree = call.part(Board), visit.tree
    if visit.claimant in board.sessions(definition.id).values():
        try:
            tree = roles.collect(call, visit, call.part(Sessions).get(visit.claimant))
        except KhtuiError as error:  # it goes on from the last hand-over
            board.alert(definition.id, str(error))
        board.release(visit, phrase("Its session was stopped."), woken=0, tree=tree)
    elif now - visit.claimed >= call.settings.pipeline.claim_seconds:
        _expire(call, definition, visit)


def _expire(call: Call, definition: PipelineDefinition, visit: Visit) -> None:
    """End an outside claim. Its holder may yet write, so the worktree goes once it is stored."""
    board, tree, problem = call.part(Board), visit.tree, ""
    try:
        tree = pool.work_so_far(call, visit, ignored_too=True)
    except pool.WorkLost as error:
        problem = str(error)
    except (KhtuiError, OSError) as error:
        call.cancel.check()
        folder = pool.folder_of(call, visit)
        problem = phrase("Task {0}'s work was left in {1}: {2}", visit.task, folder, explain(error))
    with board.step(definition.id):
        if not (now := board.still_claimed(visit)):
            return
        folder = pool.retire(call, visit)
        routing.reissue(board, definition, now, tree)
        if problem:
            board.alert(definition.id, problem)
    if folder and not problem:
        layout.remove(folder)


def _last_movement(call: Call, tasks: list[Visit], working: Collection[int]) -> float:
    """When a task last moved on the board, or its role last had a reply."""
    sessions = (call.part(Sessions).get(v.claimant) for v in tasks if v.task_id in working)
    return max([*(visit.moved for visit in tasks), *(session.last_reply for session in sessions)])


def _report(call: Call, definition: PipelineDefinition, tasks: list[Visit], now: float) -> None:
    board, settings = call.part(Board), call.settings.pipeline
    reports = (each.time for each in board.alerts(definition.id) if is_of_a_stall(each))
    if now - next(reports, 0) < settings.report_cooldown_seconds:
        return
    title = phrase(
        "{0} in {1} for {2:g} minutes", _STALLED, definition.id, settings.stall_seconds / 60
    )
    details = "\n".join(visit.render() for visit in tasks[:_NAMED])
    with board.step(definition.id):
        count = phrase("{0}: {1} unfinished.", title, len(tasks))
        board.alert(definition.id, joined(" ", filter(None, [count, tasks[0].note])))
        role = definition.overseer
        if role and not board.visits(definition.id, ["open"], role, limit=1):
            board.add(
                Visit(
                    pipeline_id=definition.id,
                    role=role,
                    title=title,
                    description=details,
                    stage=None,
                    base=tasks[0].base,
                )
            )
