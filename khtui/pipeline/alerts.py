"""The alerts that stand. Each is read from its cause where it can be, and so goes with it."""

import time

from khtui.core.call import Call
from khtui.pipeline import budget, watchdog
from khtui.pipeline.board import Board, Pipeline
from khtui.pipeline.model import Alert

_MOST = 5


def standing(call: Call, pipeline: Pipeline) -> list[Alert]:
    """The newest first. One about a task's files stays until the pipeline is deployed again."""
    board = call.part(Board)
    stuck = board.visits(pipeline.id, ["failed", "waiting"], limit=_MOST, newest_first=True)
    stored = board.alerts(pipeline.id)
    stalls = [each for each in stored if watchdog.is_of_a_stall(each)]
    found = [each for each in stored if each not in stalls] + [visit.alert for visit in stuck]
    if stalls and pipeline.state == "running" and watchdog.is_still_stalled(call, stalls[0]):
        found.append(stalls[0])
    if pipeline.state == "paused" and (reached := budget.overspent(call, pipeline.definition)):
        found.append(Alert(pipeline.id, time.time(), budget.paused_at(reached)))
    once = {each.text: each for each in sorted(found, key=lambda each: each.time)}
    return sorted(once.values(), key=lambda each: -each.time)[:_MOST]
