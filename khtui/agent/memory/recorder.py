"""The six points at which khtui's own agent is recorded. Nothing here raises or waits."""

import logging
import time
from contextlib import suppress

import msgspec

from khtui.agent.records import Noted, Outcome, ToolAnswered
from khtui.agent.session import Session
from khtui.agent.sessions import Sessions
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.errors import explain
from khtui.core.phrases import phrase
from khtui.core.project import Project
from khtui.engines.messages import ToolCall
from khtui.memory.folder import Memory
from khtui.memory.hooks import UsersCommands
from khtui.memory.log import EventLog
from khtui.memory.model import Happening, Point
from khtui.memory.symptoms import BAD_EXIT

_log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._log, self._commands = project.part(EventLog), project.part(UsersCommands)
        self._open: dict[str, Call] = {}

    def run_started(self, call: Call, session: Session) -> None:
        known, self._open[session.id] = session.id in self._open, call
        if not known:
            self._record(call, "session_start", subject="resume" if session.turn else "startup")

    def before_tool(self, call: Call, asked: ToolCall) -> None:
        self._record(call, "before_tool", asked.name, _subject(asked))

    def after_tool(self, call: Call, asked: ToolCall, answer: ToolAnswered) -> None:
        failed = answer.failed or (asked.name == "shell" and bool(BAD_EXIT.search(answer.text)))
        self._record(
            call, "after_tool", asked.name, _subject(asked), failed, answer.text if failed else ""
        )

    def before_compaction(self, call: Call, session: Session) -> str:
        """Save a checkpoint of current/, and return what the model should be told of it."""
        saved = ""
        try:
            saved = Memory(call).checkpoint(session.id)
        except OSError as error:
            note = phrase("current/ was not saved as a checkpoint: {0}", explain(error))
            session.add(Noted(note))
        self._record(call, "before_compaction", subject=saved)
        return "\nWork in progress is noted in current/: see memory_read." if saved else ""

    def stopped(self, call: Call, outcome: Outcome, summary: str) -> None:
        self._record(call, "stop", "", outcome, outcome != "done", summary)

    def ended(self, session: str, why: str) -> None:
        if call := self._open.pop(session, None):
            self._record(call, "session_end", subject=why)

    def close(self) -> None:
        self._project.part(Sessions).close()  # so that each stop comes before its end
        for session in list(self._open):
            self.ended(session, "khtui stopped")

    def _record(
        self,
        call: Call,
        point: Point,
        tool: str = "",
        subject: str = "",
        failed: bool = False,
        detail: str = "",
    ) -> None:
        try:
            tool, subject, detail = (clean(call, each) for each in (tool, subject, detail))
            session = call.session or ""
            event = Happening(time.time(), point, session, "khtui", tool, subject, failed, detail)
            self._log.record(event)
            self._commands.start(call, event)
        except Exception:
            _log.exception("recording an event failed")


def _subject(asked: ToolCall) -> str:
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        given = msgspec.json.decode(asked.arguments, type=dict)
        names = ("command", "path", "name", "pattern")
        return str(next(filter(None, map(given.get, names)), ""))
    return ""
