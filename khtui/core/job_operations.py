"""Watching and cancelling jobs."""

import os
from typing import Annotated, Any

from khtui.core.call import Call
from khtui.core.jobs import JobState, LogPage
from khtui.core.operations import CLIENTS, Effect, doc, operation
from khtui.core.text import decode, without_colour

_PAGE_BYTES = 256 * 1024


@operation(Effect.READS, CLIENTS)
def job_list(call: Call) -> list[JobState]:
    """List the running and recent jobs."""
    return call.project.jobs.states()


@operation(Effect.READS, CLIENTS)
def job_log(
    call: Call, job: str, after: Annotated[int, doc("The `end` of the last page.", ge=0)] = 0
) -> LogPage:
    """Read what a job has logged, or the last 256 KiB of it."""
    path = call.project.jobs.log_path(job)
    if not path.exists():
        return LogPage("", 0, 0)
    with path.open("rb") as log:
        start = log.seek(max(after, log.seek(0, os.SEEK_END) - _PAGE_BYTES))
        return LogPage(without_colour(decode(log.read())), log.tell(), start - after)


@operation(Effect.READS, CLIENTS)
def job_log_path(call: Call, job: str) -> str:
    """Name the file that holds all that a job has logged."""
    return str(call.project.jobs.log_path(job))


@operation(Effect.READS, CLIENTS)
def job_events(call: Call, job: str) -> list[dict[str, Any]]:
    """Read a job's latest event of each kind, to catch up with it."""
    return call.project.events.latest_about(job)


@operation(Effect.WRITES, CLIENTS)
def job_cancel(call: Call, job: str) -> None:
    """Stop a job and every program it started."""
    call.project.jobs.cancel(job)
