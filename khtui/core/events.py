"""Numbered events, so that a client can follow the work and catch up."""

import threading
import time
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec

from khtui.core.phrases import to_builtins

_KEPT = 20_000
_JOBS_KEPT = 100


class Event(msgspec.Struct, tag_field="event", kw_only=True):
    """Subclass with `tag="name"`, beside the feature that sends it."""

    number: int = 0
    """Its place among all events, once a client has it."""


class Missed(Event, tag="missed"):
    """The client fell too far behind, and must read the current state again."""


class EventBatch(msgspec.Struct):
    last: int
    events: list[dict[str, Any]]


def typed_events(sent: Iterable[dict[str, Any]]) -> list[Event]:
    """Return events as their classes. One whose class is not imported has no reader here."""
    kinds = {kind.__struct_config__.tag: kind for kind in Event.__subclasses__()}
    return [msgspec.convert(each, kinds[each["event"]]) for each in sent if each["event"] in kinds]


class Events:
    """Only recent events are kept: what must last is in the store and the transcripts."""

    def __init__(self) -> None:
        # A restarted service must not reuse numbers that a client has seen.
        self.last = self._first = time.time_ns() // 1000
        self._by_job: dict[str, dict[str, dict[str, Any]]] = {}
        self._recent: deque[dict[str, Any]] = deque(maxlen=_KEPT)
        self._arrived = threading.Condition()

    def emit(self, event: Event) -> None:
        fields = to_builtins(event)
        with self._arrived:
            self.last += 1
            self._recent.append(fields | {"number": self.last})
            if isinstance(job := fields.get("job"), str):
                self._by_job.setdefault(job, {})[fields["event"]] = fields
                if len(self._by_job) > _JOBS_KEPT:
                    del self._by_job[next(iter(self._by_job))]
            self._arrived.notify_all()

    def latest_about(self, job: str) -> list[dict[str, Any]]:
        """The last event of each kind that names this job."""
        with self._arrived:
            return list(self._by_job.get(job, {}).values())

    def after(self, number: int, wait: float = 0) -> EventBatch:
        """The events after `number` (0 for all), waiting up to `wait` seconds for the first."""
        number = number or self._first
        with self._arrived:
            self._arrived.wait_for(lambda: self.last != number, wait)
            count = self.last - number
            if not 0 <= count <= len(self._recent):
                return EventBatch(self.last, [to_builtins(Missed())])
            return EventBatch(self.last, list(islice(reversed(self._recent), count))[::-1])
