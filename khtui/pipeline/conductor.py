"""Starting what can run. It sleeps until the board changes, so idle roles cost nothing."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from khtui.agent.requests.screening import with_exclusions
from khtui.agent.sessions import Sessions
from khtui.core.call import Call, Caller
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.project import Project
from khtui.engines.endpoint import usable_endpoint
from khtui.pipeline import budget, gates, pool, roles, routing, watchdog
from khtui.pipeline.board import Board, Pipeline
from khtui.pipeline.model import Alert, Visit

_log = logging.getLogger(__name__)
_SETTLING_AT_ONCE = 4
_LOOKED_AT = 50


class Conductor:
    """Gives open visits to roles, and done ones to their gates, from one thread."""

    SHARED_BY_WORKTREES = True

    def __init__(self, project: Project) -> None:
        self._project = project
        self._board = project.part(Board)
        self._calls: dict[str, Call] = {}
        self._working: dict[int, Visit] = {}
        self._settling: set[int] = set()
        self._changed = threading.Event()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def wake(self, call: Call, deploying: str | None = None) -> None:
        """Look at the board again. Keys are never stored, so after a restart `call`'s take over."""
        own = Call(
            self._project, Caller.PROGRAM, call.settings, call.environ, self._project.closing
        )
        with self._lock:
            for pipeline in self._board.pipelines():
                known = self._calls.get(pipeline.id)
                has_engine = known and usable_endpoint(known.settings.model, known.environ)
                if pipeline.id == deploying or not has_engine:
                    self._calls[pipeline.id] = own
            self._changed.set()
            if not self._thread and self._calls:
                self._thread = threading.Thread(target=self._main, daemon=True)
                self._thread.start()

    def busy_with(self, pipeline_id: str) -> bool:
        return any(visit.pipeline_id == pipeline_id for visit in list(self._working.values()))

    def close(self) -> None:
        """Let the round end, and interrupted roles put their work back, before the store closes."""
        deadline = time.monotonic() + 5
        if thread := self._thread:
            thread.join(5)
        while (self._working or self._settling) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _main(self) -> None:
        """Attend the pipelines while there is work, as a job, which keeps the service alive."""
        closing, patrolled = self._project.closing, dict[str, float]()
        with (
            closing.waking(self._changed.set),
            self._project.jobs.start("agent", "pipelines", closing, None),
        ):
            while not closing.requested:
                self._changed.clear()
                pause = min(
                    call.settings.pipeline.watchdog_seconds for call in self._calls.values()
                )
                has_work = [self._attend_safely(name, patrolled) for name in list(self._calls)]
                with self._lock:
                    if not (any(has_work) or self._working or self._changed.is_set()):
                        self._thread = None
                        return
                self._changed.wait(pause)

    def _attend_safely(self, pipeline_id: str, patrolled: dict[str, float]) -> bool:
        try:
            found = (each for each in self._board.pipelines() if each.id == pipeline_id)
            return any(self._attend(pipeline, patrolled) for pipeline in found)
        except Exception:
            _log.exception("the pipeline %s could not be attended", pipeline_id)
            return True

    def _attend(self, pipeline: Pipeline, patrolled: dict[str, float]) -> bool:
        if pipeline.state != "running":
            return False
        call, board = with_exclusions(self._calls[pipeline.id]), self._board
        settings, last = call.settings.pipeline, patrolled.get(pipeline.id)
        if last is None or (settings.watchdog and time.time() - last >= settings.watchdog_seconds):
            patrolled[pipeline.id] = time.time()
            watchdog.patrol(call, pipeline.definition, set(self._working))
        for visit in board.visits(pipeline.id, ["done"], limit=_LOOKED_AT):
            if visit.task_id not in self._settling and len(self._settling) < _SETTLING_AT_ONCE:
                self._settling.add(visit.task_id)
                settle = partial(self._settle, call, visit)
                self._spawn(visit, settle, partial(self._settling.discard, visit.task_id))
        if reached := budget.overspent(call, pipeline.definition):
            board.set_state(pipeline.id, "paused")
            board.announce(Alert(pipeline.id, time.time(), budget.paused_at(reached)))
            return False
        self._wake_roles(call, pipeline)
        return board.has_work(pipeline.id)

    def _wake_roles(self, call: Call, pipeline: Pipeline) -> None:
        definition, board, settings = pipeline.definition, self._board, call.settings.pipeline
        sessions = board.sessions(pipeline.id)
        # The last role first, so that tasks leave the pipeline before new ones enter it.
        for role in dict.fromkeys([*reversed(definition.chain), *definition.roles]):
            working = list(self._working.values())
            own = [visit for visit in working if visit.pipeline_id == pipeline.id]
            if (
                len(working) >= min(settings.max_sessions, settings.worktrees)
                or len(own) == definition.max_sessions
            ):
                return
            if role not in sessions or definition.roles[role].external or not pool.free_slots(call):
                continue
            if (
                role in (v.role for v in own)
                or call.part(Sessions).get(sessions[role]).status.running
            ):
                continue
            waiting = board.visits(pipeline.id, ["open"], role, limit=_LOOKED_AT)
            if visit := next((each for each in waiting if not each.woken), None):
                with suppress(KhtuiError):  # an outside agent was quicker
                    visit = board.claim(visit.task_id, sessions[role], movement=not visit.claimed)
                    self._working[visit.task_id] = visit
                    work = partial(roles.work, call, definition, visit)
                    self._spawn(visit, work, partial(self._working.pop, visit.task_id))

    def _settle(self, call: Call, visit: Visit) -> None:
        session = self._board.sessions(visit.pipeline_id).get(visit.role)
        try:
            gates.settle(replace(call, session=session), visit.task_id)
        except Exception as error:
            call.cancel.check()
            with self._board.step(visit.pipeline_id):
                routing.fail(self._board, self._board.visit(visit.task_id), explain(error))

    def _spawn(self, visit: Visit, work: Callable[[], None], after: Callable[[], object]) -> None:
        def guarded() -> None:
            try:
                work()
            except Cancelled:
                pass
            except Exception:
                _log.exception("task %s failed", visit.task_id)
                self._project.closing.sleep(5)  # the store is failing, so do not spin on it
            finally:
                after()
                self._changed.set()

        threading.Thread(target=guarded, daemon=True).start()
