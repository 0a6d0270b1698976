"""The event log. Recording only queues: a thread of its own writes, and failure is never raised."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

import msgspec

from khtui.core.errors import KhtuiError, explain
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.memory.folder import EVENTS, Memory
from khtui.memory.model import Happening
from khtui.memory.symptoms import command_step, digest, steps_of, symptom, telling_line

_log = logging.getLogger(__name__)
_BATCH_SECONDS = 0.5
_MOST_WAITING = 100_000
_LONGEST_SUBJECT, _LONGEST_DETAIL = 2000, 1500
_PAGE = 5000
_AS_JSON = """json_object('id', id, 'time', strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch'),
    'point', point, 'session', session, 'agent', agent, 'tool', tool, 'subject', subject,
    'failed', json(iif(failed, 'true', 'false')), 'detail', detail)"""


class EventLog:
    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._waiting: deque[Happening] = deque()
        self._writing = threading.Lock()
        self._arrived, self._closed = threading.Event(), threading.Event()
        self.problem = ""
        """Why the last write failed. What it held is tried again with the next."""
        threading.Thread(target=self._write_batches, daemon=True).start()

    def record(self, event: Happening) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(event)
        self._arrived.set()
        if self._closed.is_set():
            self.flush()

    def flush(self) -> None:
        with self._writing:
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if not batch:
                return
            try:
                with self._store.transaction() as db:
                    for event in batch:
                        _insert(db, event)
                self.problem = ""
            except KhtuiError as error:
                self.problem = phrase("Events are not being saved: {0}", explain(error))
                _log.warning(self.problem)
                self._waiting.extendleft(reversed(batch))

    def close(self) -> None:
        self._closed.set()
        self._arrived.set()
        self.flush()

    def count(self) -> int:
        """The number of events. No row is ever deleted, so it is the last one's id."""
        self.flush()
        return int(self._store.query("SELECT ifnull(max(id), 0) FROM memory_events")[0][0])

    def export(self, memory: Memory, month: str = "") -> list[str]:
        """Write each month (in UTC), or only one, as JSON lines under `events/`."""
        months: dict[str, bytearray] = {}
        for each, rows in groupby(self._rows(memory), lambda row: row[0]):
            if month in ("", each):
                lines = months.setdefault(f"{EVENTS}/{each}.jsonl", bytearray())
                lines += "".join(f"{row[1]}\n" for row in rows).encode()
        for name, lines in months.items():
            memory.write(name, bytes(lines))
        return sorted(months)

    def _rows(self, memory: Memory) -> Iterator[sqlite3.Row]:
        """Each event's month and JSON, a page at a time so that no turn waits for the store."""
        for after in range(0, self.count(), _PAGE):
            memory.call.cancel.check()
            yield from self._store.query(
                f"SELECT strftime('%Y-%m', time, 'unixepoch'), {_AS_JSON} FROM memory_events "
                "WHERE id > ? AND id <= ?",
                (after, after + _PAGE),
            )

    def _write_batches(self) -> None:
        while self._arrived.wait() and not self._closed.wait(_BATCH_SECONDS):
            self._arrived.clear()
            with suppress(sqlite3.Error):
                self.flush()


def _insert(db: sqlite3.Connection, event: Happening) -> None:
    failure = procedure = None
    detail, failed = event.detail, event.failed
    if event.point == "after_tool" and failed:
        said = symptom(event.tool, event.subject, detail)
        failure = digest(said) if said else None
    elif event.point == "stop":
        steps, ended_badly = _run_before(db, event.session)
        if steps:
            procedure, detail, failed = digest(*steps), "\n".join(steps), failed or ended_badly
    if len(detail) > _LONGEST_DETAIL and not procedure:
        detail = f"{telling_line(detail)}\n[…]\n{detail[-_LONGEST_DETAIL:]}"
    row = msgspec.structs.replace(
        event, subject=event.subject[:_LONGEST_SUBJECT], detail=detail, failed=failed
    )
    db.execute(
        "INSERT INTO memory_events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*msgspec.structs.astuple(row), failure, procedure),
    )


def _run_before(db: sqlite3.Connection, session: str) -> tuple[list[str], bool]:
    """The steps since the session last stopped, and whether one failed at its last try."""
    calls = []
    for row in db.execute(
        "SELECT point, tool, subject, failure FROM memory_events WHERE session = ? "
        "ORDER BY id DESC",
        (session,),
    ):
        if row["point"] == "stop":
            break
        if row["point"] == "after_tool":
            calls.append(row)
    calls.reverse()
    steps = steps_of((row["tool"], row["subject"]) for row in calls)
    last_tries = {command_step(row["subject"]): row["failure"] for row in calls}
    return steps, any(last_tries.get(step) for step in steps)
