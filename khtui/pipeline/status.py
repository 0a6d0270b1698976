"""A pipeline's state and figures."""

from collections import Counter
from statistics import fmean

from khtui.agent.sessions import Sessions
from khtui.core.call import Call
from khtui.pipeline import alerts, budget
from khtui.pipeline.board import Board, Pipeline
from khtui.pipeline.model import LIVE, Figures, PipelineStatus, RoleState, Visit

_RECENT_VISITS = 2000


def status_of(call: Call, pipeline: Pipeline) -> PipelineStatus:
    board, definition = call.part(Board), pipeline.definition
    counts = board.counts(pipeline.id, (*LIVE, "failed", "finished"))
    sessions = board.sessions(pipeline.id)
    latest = board.visits(pipeline.id, limit=_RECENT_VISITS, newest_first=True)
    recent = [visit for visit in latest if visit.stage]
    roles = []
    for name, role in definition.roles.items():
        session, waiting = sessions.get(name), counts.get(("open", name), 0)
        shown = RoleState(name, "idle", session, waiting, _mean_stay(recent, name))
        running = session and call.part(Sessions).get(session).status.running
        if running or counts.get(("claimed", name)):
            shown.state = "working"
        elif role.external or not session:
            shown.state = "external" if role.external else "unseeded"
        roles.append(shown)
    totals: Counter[str] = Counter()
    for (state, _role), count in counts.items():
        totals[state] += count
    figures = Figures(*_rates(recent), *budget.spending(call, definition))
    standing = alerts.standing(call, pipeline)
    return PipelineStatus(definition, pipeline.state, roles, dict(totals), figures, standing)


def _mean_stay(recent: list[Visit], role: str) -> float | None:
    ended = (visit for visit in recent if visit.role == role and visit.state not in LIVE)
    stays = [visit.moved - visit.claimed for visit in ended if visit.claimed]
    return fmean(stays) if stays else None


def _rates(recent: list[Visit]) -> tuple[float | None, float | None]:
    ended = [visit for visit in recent if visit.state in ("finished", "failed")]
    if not ended:
        return None, None
    finished = [visit for visit in ended if visit.state == "finished"]
    hours = (max(visit.moved for visit in ended) - recent[-1].created) / 3600
    return len(finished) / max(hours, 1 / 60), sum(v.attempt == 1 for v in finished) / len(ended)
