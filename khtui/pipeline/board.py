"""Pipelines and their tasks in the store. Each move is one transaction."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from khtui.core.errors import KhtuiError
from khtui.core.location import Location, locate
from khtui.core.phrases import from_phrased_json, phrase, to_json, to_phrased_json
from khtui.core.project import Project
from khtui.pipeline.definition import PipelineDefinition
from khtui.pipeline.model import LIVE, Alert, BoardChanged, PipelineState, Visit, VisitState

REVIEW_GATES = "review gates"
"""The name of the session that is charged for them. No role's name has a space."""
_OWN_TAGS = ("target:", "task:", "attempt:")


class Pipeline(NamedTuple):
    definition: PipelineDefinition
    state: PipelineState

    @property
    def id(self) -> str:
        return self.definition.id


class Board:
    SHARED_BY_WORKTREES = True

    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._events = project.events
        self._root = project.location.name  # unlike its path, this outlasts a renamed folder
        for (stored,) in self._store.query("SELECT DISTINCT root FROM pipelines"):
            if (owner := _owner(project.location, stored)) != stored:
                self._store.execute("UPDATE pipelines SET root = ? WHERE root = ?", (owner, stored))

    @contextmanager
    def step(self, pipeline_id: str) -> Iterator[sqlite3.Connection]:
        with self._store.transaction() as db:
            yield db
        self._events.emit(BoardChanged(pipeline_id))

    def pipelines(self) -> list[Pipeline]:
        rows = self._store.query("SELECT * FROM pipelines WHERE root = ? ORDER BY id", [self._root])
        return [_pipeline(row) for row in rows]

    def pipeline(self, pipeline_id: str) -> Pipeline:
        if not (rows := self._store.query("SELECT * FROM pipelines WHERE id = ?", [pipeline_id])):
            raise KhtuiError(
                "There is no pipeline {0!r}. `khtui pipeline` lists them.", pipeline_id
            )
        if rows[0]["root"] != self._root:
            name = Path(rows[0]["root"]).name or "that the repository was made with"
            raise KhtuiError("{0} belongs to the work tree {1}. Run this there.", pipeline_id, name)
        return _pipeline(rows[0])

    def define(self, definition: PipelineDefinition) -> None:
        with self.step(definition.id) as db:
            row = (definition.id, self._root, to_json(definition))
            db.execute("INSERT OR IGNORE INTO pipelines VALUES (?, ?, ?, 'defined')", row)
            self.pipeline(definition.id)
            for visit in self.visits(definition.id, LIVE):
                off_the_chain = visit.stage and visit.stage not in definition.chain
                if visit.role not in definition.roles or off_the_chain:
                    raise KhtuiError(
                        "Task {0} is still at {1}, so keep that role.", visit.task, visit.role
                    )
            db.execute("UPDATE pipelines SET definition = ? WHERE id = ?", (row[2], row[0]))

    def set_state(self, pipeline_id: str, state: PipelineState) -> None:
        with self.step(pipeline_id) as db:
            db.execute("UPDATE pipelines SET state = ? WHERE id = ?", (state, pipeline_id))

    def register(self, pipeline_id: str, name: str, session: str) -> None:
        with self.step(pipeline_id) as db:
            row = (pipeline_id, name, session)
            db.execute("INSERT OR IGNORE INTO pipeline_sessions VALUES (?, ?, ?)", row)

    def accounts(self, pipeline_id: str) -> dict[str, str]:
        """Every session whose spending is the pipeline's, by name."""
        query = "SELECT role, session FROM pipeline_sessions WHERE pipeline = ?"
        return {row[0]: row[1] for row in self._store.query(query, [pipeline_id])}

    def sessions(self, pipeline_id: str) -> dict[str, str]:
        """Each role's session."""
        accounts = self.accounts(pipeline_id)
        return {name: session for name, session in accounts.items() if name != REVIEW_GATES}

    def visit(self, task_id: int) -> Visit:
        if not (found := self._select("id = ?", [task_id])):
            raise KhtuiError("There is no task {0}.", task_id)
        return found[0]

    def route_of(self, task: int) -> list[Visit]:
        return self._select("task = ? ORDER BY id", [task])

    def latest(self, task_id: int) -> Visit:
        """Where a task is now, given any of its visits."""
        return self.route_of(self.visit(task_id).task)[-1]

    def visits(
        self,
        pipeline_id: str,
        states: Sequence[VisitState] = (),
        role: str | None = None,
        limit: int = -1,
        newest_first: bool = False,
    ) -> list[Visit]:
        where, values = "pipeline = ?", [pipeline_id]
        if states:
            where += f" AND state IN ({', '.join('?' * len(states))})"
            values += states
        if role:
            where += " AND role = ?"
            values.append(role)
        # The plus keeps SQLite from walking every finished row in id order to find a few live ones.
        key = "+id" if states and not role else "id"
        direction = "DESC" if newest_first else "ASC"
        return self._select(f"{where} ORDER BY {key} {direction} LIMIT ?", [*values, limit])

    def has_work(self, pipeline_id: str) -> bool:
        """Whether anything can move without a person."""
        query = "SELECT 1 FROM board WHERE pipeline = ? AND state IN ('open', 'claimed', 'done')"
        return bool(self._store.query(f"{query} LIMIT 1", [pipeline_id]))

    def counts(self, pipeline_id: str, states: Sequence[VisitState]) -> dict[tuple[str, str], int]:
        """How many visits there are, by state and role."""
        marks = ", ".join("?" * len(states))
        rows = self._store.query(
            "SELECT state, role, count(*) FROM board "
            f"WHERE pipeline = ? AND state IN ({marks}) GROUP BY state, role",
            [pipeline_id, *states],
        )
        return {(state, role): count for state, role, count in rows}

    def add(self, visit: Visit) -> Visit:
        with self.step(visit.pipeline_id) as db:
            row = (visit.pipeline_id, visit.role, visit.state)
            added = db.execute("INSERT INTO board VALUES (NULL, ?, NULL, ?, ?, '')", row)
            visit.task_id = added.lastrowid or 0
            visit.task, visit.created = visit.task or visit.task_id, time.time()
            own = (f"target:{visit.role}", f"task:{visit.task}", f"attempt:{visit.attempt}")
            visit.tags = [*own, *(tag for tag in visit.tags if not tag.startswith(_OWN_TAGS))]
            return self.save(visit)

    def save(self, visit: Visit, *, movement: bool = True, **changes: Any) -> Visit:
        """Store `visit` with `changes`, in the step that read it. A retry is no `movement`."""
        visit = msgspec.structs.replace(visit, **changes)
        visit.moved = time.time() if movement else visit.moved
        row = (visit.task, visit.state, to_phrased_json(visit), visit.task_id)
        with self._store.transaction() as db:
            db.execute("UPDATE board SET task = ?, state = ?, json = ? WHERE id = ?", row)
            if visit.state != "claimed":
                db.execute("UPDATE pooled_worktrees SET visit = NULL WHERE visit = ?", [row[3]])
        return visit

    def claim(self, task_id: int, claimant: str, *, movement: bool = True) -> Visit:
        with self.step(self.visit(task_id).pipeline_id):
            visit = self.visit(task_id)
            if (state := self.pipeline(visit.pipeline_id).state) != "running":
                raise KhtuiError("{0} is {1}. Deploy it first.", visit.pipeline_id, state)
            # The same claimant may ask again: its first answer may have been lost.
            if visit.state != "open" and (visit.state, visit.claimant) != ("claimed", claimant):
                holder = phrase(" by {0}", visit.claimant) * (visit.state == "claimed")
                raise KhtuiError("Task {0} is already {1}{2}.", task_id, visit.state, holder)
            now = time.time()
            changes = {"claimant": claimant, "claimed": now, "woken": now, "note": ""}
            return self.save(visit, movement=movement, state="claimed", **changes)

    def still_claimed(self, claimed: Visit) -> Visit | None:
        """The visit as it is now, unless that claim has ended."""
        now = self.visit(claimed.task_id)
        return now if (now.state, now.claimed) == ("claimed", claimed.claimed) else None

    def release(self, claimed: Visit, why: str, **changes: Any) -> None:
        """Put a task back on the board, unless it has moved on since."""
        with self.step(claimed.pipeline_id):
            if visit := self.still_claimed(claimed):
                self.save(visit, movement=False, state="open", claimant="", note=why, **changes)

    def alert(self, pipeline_id: str, template: str, *values: object) -> None:
        """Announce something that the board's state does not show, and store it."""
        alert = Alert(pipeline_id, time.time(), phrase(template, *values))
        with self.step(pipeline_id) as db:
            row = (pipeline_id, alert.time, alert.text)
            db.execute("INSERT INTO pipeline_alerts VALUES (NULL, ?, ?, ?)", row)
        self.announce(alert)

    def announce(self, alert: Alert) -> None:
        self._events.emit(alert)

    def forget_alerts(self, pipeline_id: str) -> None:
        self._store.execute("DELETE FROM pipeline_alerts WHERE pipeline = ?", [pipeline_id])

    def alerts(self, pipeline_id: str, limit: int = 100) -> list[Alert]:
        query = "SELECT time, text FROM pipeline_alerts WHERE pipeline = ? ORDER BY id DESC LIMIT ?"
        return [Alert(pipeline_id, *row) for row in self._store.query(query, [pipeline_id, limit])]

    def _select(self, where: str, values: Sequence[Any]) -> list[Visit]:
        rows = self._store.query(f"SELECT json FROM board WHERE {where}", values)
        return [from_phrased_json(row[0], Visit) for row in rows]


def _owner(here: Location, stored: str) -> str:
    """The work tree that a `stored` name, or 0.2.0's path, means: the main one if it is gone."""
    if not Path(stored).is_absolute():
        return stored if (here.common_dir / stored).is_dir() else "."
    with suppress(KhtuiError):
        if (there := locate(Path(stored))).common_dir == here.common_dir:
            return there.name
    return "."


def _pipeline(row: sqlite3.Row) -> Pipeline:
    return Pipeline(msgspec.json.decode(row["definition"], type=PipelineDefinition), row["state"])
