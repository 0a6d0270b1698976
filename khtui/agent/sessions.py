"""The sessions of one work tree."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from khtui.agent.records import Record, SessionRow
from khtui.agent.session import Session
from khtui.agent.transcript import Transcript
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, explain
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.kernel.worktree_key import worktree_key

_ROLE_PREFIX = "role-"


class Sessions:
    SHARED_BY_WORKTREES = True

    def __init__(self, project: Project) -> None:
        self._project = project
        self._worktree = project.part(worktree_key)
        self._open: dict[str, Session] = {}
        self._lock, self._choosing = threading.Lock(), threading.Lock()

    def create(self, fill: Callable[[Path], object] = str, for_role: bool = False) -> Session:
        """Start a session. `fill` may first put files in its folder."""
        session_id = (_ROLE_PREFIX if for_role else time.strftime("%Y%m%d-")) + uuid.uuid4().hex[:8]
        fill(self._folder(session_id))
        with self._project.store.transaction() as db:
            row = (session_id, self._worktree, "", time.time())
            db.execute("INSERT INTO sessions VALUES (?, ?, ?, ?)", row)
        return self.get(session_id)

    def get(self, session_id: str) -> Session:
        with self._lock:
            if session_id not in self._open:
                self._open[session_id] = self._load(session_id)
            return self._open[session_id]

    def records(self, session_id: str) -> list[Record]:
        """A session's records, without keeping it in memory. None, if they cannot be read."""
        with suppress(KhtuiError, OSError):
            return Transcript(self._folder(session_id)).records
        return []

    def latest(self) -> Session:
        """The session that is running or was last used, or else a new one."""
        with self._choosing:  # two that ask at once must not make two sessions
            if not (rows := self.rows()):
                return self.create()
            try:
                return self.get(rows[0].id)
            except (KhtuiError, OSError) as error:
                fresh = self.create()
                fresh.warn(phrase("Session {0} cannot be opened: {1}", rows[0].id, explain(error)))
                return fresh

    def rows(self) -> list[SessionRow]:
        """The sessions but for the roles': running ones first, then the most recently used."""
        found = self._project.store.query(
            "SELECT id, title, updated FROM sessions WHERE worktree = ? ORDER BY updated DESC",
            (self._worktree,),
        )
        running = {each.id for each in list(self._open.values()) if each.status.running}
        rows = [
            SessionRow(**row, running=row["id"] in running)
            for row in found
            if not row["id"].startswith(_ROLE_PREFIX)
        ]
        return sorted(rows, key=lambda row: not row.running)

    def touch(self, session: Session, title: str) -> None:
        with self._project.store.transaction() as db:
            row = (title, time.time(), session.id)
            db.execute("UPDATE sessions SET title = ?, updated = ? WHERE id = ?", row)
        session.rename(title)

    def close(self) -> None:
        """Give cancelled runs a moment to record how they ended."""
        for session in list(self._open.values()):
            session.wait_for_end(5)

    def _folder(self, session_id: str) -> Path:
        return self._project.state_dir / "sessions" / session_id

    def _load(self, session_id: str) -> Session:
        found = self._project.store.query("SELECT * FROM sessions WHERE id = ?", (session_id,))
        if not found:
            raise KhtuiError("There is no session {0!r}.", session_id)
        if (owner := found[0]["worktree"]) != self._worktree:
            name = "main" if owner == "." else Path(owner).name
            raise KhtuiError("Session {0} belongs to the work tree {1}.", session_id, name)
        session = Session(
            session_id, found[0]["title"], self._folder(session_id), self._project.events
        )
        session.recover()
        return session


def session_of(call: Call) -> Session:
    """The session in which the model made this call."""
    assert call.session
    return call.part(Sessions).get(call.session)


def enter(call: Call, session_id: str) -> tuple[Call, Session]:
    """A session, and the call moved to the worktree that it works in."""
    session = call.part(Sessions).get(session_id)
    if worktree := session.assignment.worktree:
        call = replace(call, project=call.project.beside(Path(worktree)))
    return call, session
