"""Following one session from outside the IDE."""

import time
from collections.abc import Iterator

from khtui import api
from khtui.agent.records import Record, RecordAdded, SessionView, Stopped
from khtui.core.errors import KhtuiError
from khtui.core.events import Missed, typed_events
from khtui.service.backend import Backend

_PAUSE_SECONDS = 0.05
"""Between batches that hold no record, or a streamed reply would cost a request for each word."""


def follow(backend: Backend, view: SessionView) -> Iterator[Record]:
    """Yield each record after those in `view`, up to and with the one that ends the run."""
    seen, cursor = len(view.records), view.last_event
    while True:
        batch = backend.events(cursor, wait=30)
        cursor, records = batch.last, []
        # After a silence, look for oneself.
        for event in typed_events(batch.events) if batch.events else [Missed()]:
            if isinstance(event, Missed):
                view = backend.invoke(api.session_open, view.id)
                cursor, records = view.last_event, view.records[seen:]
                if not records and not view.status.running:
                    raise KhtuiError("The session stopped without a record of how it ended.")
            elif isinstance(event, RecordAdded) and event.session == view.id:
                records.append(event.record)
        if not records:
            time.sleep(_PAUSE_SECONDS)
        for record in records:
            seen += 1
            yield record
            if isinstance(record, Stopped):
                return
