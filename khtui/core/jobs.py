"""Long work that people can watch and cancel, and the CPUs it shares."""

import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from khtui.core.activity import Activity
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.events import Event, Events

_FINISHED_JOBS_KEPT = 50
_LOG_EVENT_SECONDS = 0.2


class JobState(msgspec.Struct):
    id: str
    kind: str
    title: str
    started: float
    session: str | None = None
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    progress: str = ""
    ended: float | None = None
    part_of: str = ""
    """The job that started it, as a review starts each patch's verification."""


class LogPage(msgspec.Struct):
    text: str
    end: int
    skipped: int


class JobChanged(Event, tag="job"):
    job: JobState


class JobLogGrew(Event, tag="job_log"):
    job: str


class Job:
    def __init__(self, state: JobState, log_path: Path, cancel: Cancel, events: Events) -> None:
        self.state = state
        self.cancel = cancel
        self.is_spare = False
        self._log_path = log_path
        self._events = events
        self._announced = 0.0

    def progress(self, text: str) -> None:
        self.state.progress = text
        self._events.emit(JobChanged(self.state))

    def log(self, text: str) -> None:
        with self._log_path.open("a", encoding="utf-8", errors="replace") as log:
            log.write(text)
        if (now := time.monotonic()) - self._announced > _LOG_EVENT_SECONDS:
            self._announced = now
            # Announced when the interval ends, so a build's last words before a hang are shown.
            grew = JobLogGrew(self.state.id)
            later = threading.Timer(_LOG_EVENT_SECONDS, self._events.emit, [grew])
            later.daemon = True
            later.start()


class Jobs:
    def __init__(self, log_dir: Path, events: Events) -> None:
        self.cpus = len(os.sched_getaffinity(0))
        self.activity = Activity(log_dir.parent)
        self._log_dir = log_dir
        self._events = events
        self._jobs: dict[str, Job] = {}
        self._free_cpus = self.cpus
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    def states(self) -> list[JobState]:
        return [job.state for job in list(self._jobs.values())]

    @property
    def busy(self) -> bool:
        """Whether any work is under way that someone asked for."""
        jobs = list(self._jobs.values())
        return any(job.state.state == "running" and not job.is_spare for job in jobs)

    def log_path(self, job_id: str) -> Path:
        if not job_id.isalnum():
            raise KhtuiError("{0!r} is not a job id.", job_id)
        return self._log_dir / f"{job_id}.log"

    def cancel(self, job_id: str) -> None:
        if job_id not in self._jobs:
            raise KhtuiError("There is no job {0}.", job_id)
        self._jobs[job_id].cancel.request()

    @contextmanager
    def start(
        self, kind: str, title: str, parent: Cancel, session: str | None, part_of: str = ""
    ) -> Iterator[Job]:
        self._log_dir.mkdir(parents=True, exist_ok=True)
        state = JobState(uuid.uuid4().hex[:12], kind, title, time.time(), session, part_of=part_of)
        with self.activity.working(), parent.child() as cancel:
            job = Job(state, self.log_path(state.id), cancel, self._events)
            self._remember(job)
            self._events.emit(JobChanged(state))
            try:
                yield job
                state.state = "done"
            except BaseException as error:
                state.state = "cancelled" if isinstance(error, Cancelled) else "failed"
                state.progress = explain(error)
                raise
            finally:
                state.ended = time.time()
                self._events.emit(JobChanged(state))

    @contextmanager
    def holding_cpus(self, wanted: int, cancel: Cancel) -> Iterator[None]:
        """Wait for CPUs in order of arrival, so that a wide build is not starved."""
        wanted, ticket = min(wanted, self.cpus), object()
        if not wanted:
            yield
            return
        with cancel.waking(self._wake), self._changed:
            self._queue.append(ticket)
            self._changed.wait_for(
                lambda: cancel.requested or (self._queue[0] is ticket and self._free_cpus >= wanted)
            )
            self._queue.remove(ticket)
            self._changed.notify_all()
            cancel.check()
            self._free_cpus -= wanted
        try:
            yield
        finally:
            with self._changed:
                self._free_cpus += wanted
                self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _remember(self, job: Job) -> None:
        self._jobs[job.state.id] = job
        # By kind, or a pipeline's many rounds would push the verifications out.
        finished = [each.id for each in self.states() if each.ended and each.kind == job.state.kind]
        for old in finished[:-_FINISHED_JOBS_KEPT]:
            with suppress(KeyError):
                del self._jobs[old]
