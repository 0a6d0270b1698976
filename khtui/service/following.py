"""Following one session from outside the IDE."""

import time
from collections.abc import Iterator

import msgspec

from khtui.agent.records import Record, RecordAdded, SessionView, Stopped
from khtui.core.errors import KhtuiError
from khtui.service.backend import Backend

_PAUSE_SECONDS = 0.05
"""Between batches that hold no record, or a streamed reply would cost a request for each word."""


def follow(backend: Backend, view: SessionView) -> Iterator[Record]:
    """Each record after those in `view`, up to and with the one that ends the run."""
    seen, cursor = len(view.records), view.last_event
    while True:
        batch = backend.events(cursor, wait=30)
        cursor, records = batch.last, []
        for event in batch.events or [{"event": "missed"}]:  # after a silence, look for oneself
            if event["event"] == "missed":
                view = backend.call("session_open", SessionView, session=view.id)
                cursor, records = view.last_event, view.records[seen:]
                if not records and not view.status.running:
                    raise KhtuiError("The session stopped without a record of how it ended.")
            elif event["event"] == "record" and event["session"] == view.id:
                records.append(msgspec.convert(event, RecordAdded).record)
        if not records:
            time.sleep(_PAUSE_SECONDS)
        for record in records:
            seen += 1
            yield record
            if isinstance(record, Stopped):
                return
