"""One conversation: its transcript, and what is happening in it now."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from khtui.agent.records import (
    Asked,
    Assigned,
    Changing,
    Configured,
    Edited,
    ModeChosen,
    ModelSaid,
    Noted,
    OpenQuestion,
    Planned,
    Proposed,
    ProposedPatch,
    Rebased,
    Record,
    RecordAdded,
    RecordPage,
    SessionChanged,
    SessionConfig,
    SessionView,
    SkillLoaded,
    Spent,
    Started,
    Status,
    StatusChanged,
    Stopped,
    StreamDropped,
    Streamed,
    ToolAnswered,
    Undone,
    UserSaid,
)
from khtui.agent.transcript import LOST, Transcript
from khtui.core.call import Call
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError
from khtui.core.events import Events
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.engines.conforming import whole_characters
from khtui.engines.messages import Channel, Reply, ToolCall, Usage
from khtui.ledger.entries import TaskType
from khtui.settings.model import ModelSettings
from khtui.settings.schema import AgentSettings, Mode

Kind = TypeVar("Kind")
_SKILLS_AT_ONCE = 3


class Allowance(NamedTuple):
    """The model that a session works with, and its limits: the settings', or a pipeline's."""

    model: ModelSettings
    limits: AgentSettings
    held_up: Callable[[], str | None] = lambda: None
    """Names a limit outside the session that has been reached."""


class Session:
    """One conversation. Others read its fields, and change them only through its methods.

    Changes and their events happen under one lock, so a view and its cursor agree.
    """

    def __init__(self, session_id: str, title: str, folder: Path, events: Events) -> None:
        self.id = session_id
        self.title = title
        self.folder = folder
        self.lock = threading.Condition()
        self.status = Status()
        self.system = ""
        self.base = Rebased()
        self.config = SessionConfig()
        self.task_type: TaskType | None = None
        self.assignment = Assigned()
        self.edits_from = 0
        """Earlier edits were made for another task, in another worktree."""
        self.last_reply = 0.0
        self.run_cancel = Cancel()
        self.turn = 0
        """The turn that the agent is working on: that of the last message it was sent."""
        self._allowance: Allowance | None = None
        self._learnt_windows: dict[str, int] = {}
        self._events = events
        self._transcript = Transcript(folder)
        self._by_kind: dict[type, list[Any]] = {}
        self._streaming: dict[Channel, list[str]] = {}
        self._answers: dict[tuple[str, str], bool] = {}
        self._asking = threading.Lock()
        for index, record in enumerate(self.records):
            self._apply(record, index)
        for record in self._transcript.terms() if self._transcript.damaged_lines else ():
            self._apply(record, len(self.records))
        answered = self.records[: next(self.latest(ModelSaid), ModelSaid(Reply(), 0)).saw]
        self.turn = max((said.turn for said in answered if isinstance(said, UserSaid)), default=0)
        self.warning = self._damage_not_yet_told()
        """Shown with the session, until it is entered after the next message."""

    @property
    def records(self) -> list[Record]:
        return self._transcript.records

    def latest(self, kind: type[Kind]) -> Iterator[Kind]:
        """The records of one kind, newest first."""
        return reversed(cast(list[Kind], self._by_kind.get(kind, [])))

    def proposed(self) -> list[ProposedPatch]:
        """The patches that wait to be queued. Those that an undone turn proposed do not."""
        undone = {each.turn for each in self.latest(Undone)}
        latest = next(
            (each.patches for each in self.latest(Proposed) if each.turn not in undone), []
        )
        return [patch for patch in latest if patch.turn not in undone]

    def edits(self, expired_too: bool = False) -> list[Edited]:
        """The present task's edits, newest first. An expired one's content is no longer kept."""
        start = max(self.edits_from, 0 if expired_too else self._transcript.expired_before())
        return [each for each in self.records[start:][::-1] if isinstance(each, Edited)]

    def skills_in_use(self) -> list[SkillLoaded]:
        """The latest few skills, from the transcript, so that they outlast a restart."""
        latest: dict[str, SkillLoaded] = {}
        for loaded in self.latest(SkillLoaded):
            latest.setdefault(loaded.name, loaded)
        return list(latest.values())[:_SKILLS_AT_ONCE][::-1]

    def mode(self, call: Call) -> Mode:
        return self.status.mode or call.settings.agent.mode

    def allowance(self, call: Call) -> Allowance:
        return self._allowance or Allowance(call.settings.model, call.settings.agent)

    def assign(self, task: Assigned, mode: Mode, allowance: Allowance | None = None) -> None:
        """Put the session to a pipeline's task, or with an empty `task` take that away."""
        self._allowance = allowance
        self.add(task)
        self.add(ModeChosen(mode))

    def configure(self, **changes: Any) -> SessionConfig:
        if (config := msgspec.structs.replace(self.config, **changes)) != self.config:
            self.add(Configured(config))
        return config

    def rename(self, title: str) -> None:
        self.title = title
        self._events.emit(SessionChanged(self.id, title))

    def warn(self, warning: str) -> None:
        self.warning = warning

    def forget_edits(self) -> None:
        self._transcript.expire()

    def next_turn(self) -> int:
        """A number that no earlier edit has, even if its message was in a damaged line."""
        turns = [each.turn for each in self.latest(UserSaid)]
        return 1 + max([0, *turns, *(each.turn for each in self.latest(Edited))])

    def add(self, record: Record, ending: bool = False) -> None:
        """Store a record. One `ending` a run counts even on a full disk, so none stays open."""
        with self.lock:
            try:
                self._transcript.append(record)
            except OSError:
                if not ending:
                    raise
                self._transcript.hold(record)
            self._announce(len(self.records) - 1)
            if self.warning and isinstance(record, UserSaid):
                self.add(Noted(self.warning), ending=True)
                self.warning = ""

    def add_edits(self, edits: list[Edited]) -> None:
        """Store them with one wait for the disk, since a command may change thousands of files."""
        with self.lock:
            first = len(self.records)
            if edits:
                self._transcript.append(*edits)
            for index in range(first, len(self.records)):
                self._announce(index)

    def _announce(self, index: int) -> None:
        record = self.records[index]
        self._events.emit(RecordAdded(self.id, record))
        self.last_reply = time.time() if isinstance(record, ModelSaid) else self.last_reply
        if self._apply(record, index):
            self.update()

    def add_note(self, template: str, *values: object, for_model: bool = False) -> None:
        """Add a note of khtui's own for the person, and perhaps for the model too."""
        self.add(Noted(phrase(template, *values), for_model))

    def begin_run(self) -> Cancel:
        """Mark the session as running, and return the flag that stops this run."""
        self.run_cancel = Cancel()
        self.update(running=True, activity="starting")
        return self.run_cancel

    def end_run(self, stopped: Stopped) -> None:
        with self.lock:
            try:
                if partial := self.drop_stream():
                    self.add(Noted(phrase("The reply broke off after:\n{0}", partial)), ending=True)
                self._close(stopped, phrase("the run ended ({0})", stopped.outcome))
            finally:
                self.update(running=False, activity="")

    def wait_for_end(self, seconds: float | None = None) -> None:
        with self.lock:
            self.lock.wait_for(lambda: not self.status.running, seconds)

    def fit_window(self, model: str, offered: int, learnt: int | None = None) -> int:
        """Return the window to use: the one `offered`, or a smaller one that `model` has shown."""
        if learnt:
            self._learnt_windows[model] = min(offered, learnt)
        self.update(window=min(offered, self._learnt_windows.get(model, offered)))
        return self.status.window

    def update(self, **status: Any) -> None:
        with self.lock:
            self.status = msgspec.structs.replace(self.status, **status)
            self._events.emit(StatusChanged(self.id, self.status))
            self.lock.notify_all()

    def stream(self, channel: Channel, text: str) -> None:
        with self.lock:
            self._streaming.setdefault(channel, []).append(text)
            self._events.emit(Streamed(self.id, channel, whole_characters(text)))

    def drop_stream(self) -> str:
        """Forget what was streamed, and return its text."""
        with self.lock:
            dropped, self._streaming = self._streaming, {}
            self._events.emit(StreamDropped(self.id))
            return "".join(dropped.get("text", ()))

    def view(self, last: int | None = None) -> SessionView:
        with self.lock:
            page = self.page(len(self.records), last)
            return SessionView(
                self.id,
                self.title,
                page.records,
                {name: whole_characters("".join(parts)) for name, parts in self._streaming.items()},
                self.status,
                self._events.last,
                page.earlier,
                self.warning,
            )

    def page(self, before: int, count: int | None) -> RecordPage:
        """At least `count` records, from a reply on, so that no call is parted from its result."""
        before = min(before, len(self.records))
        start = max(0, before - count) if count else 0
        while start and not isinstance(self.records[start], ModelSaid):
            start -= 1
        return RecordPage(self.records[start:before], start)

    def ask(self, text: str, detail: str, about: ToolCall | None = None) -> bool:
        """Block until the person answers. The question outlasts an interrupt or a crash."""
        cancel, key = self.run_cancel, (text, detail)
        with self._asking, cancel.waking(self.update), self.lock:
            if key not in self._answers:
                self.add(Asked(OpenQuestion(uuid.uuid4().hex, text, detail, about)))
                self.lock.wait_for(lambda: key in self._answers or cancel.requested)
            allowed = self._answers.pop(key, False)
            cancel.check()
            return allowed

    def answer(self, question_id: str, allow: bool) -> OpenQuestion:
        """Answer the open question. The answer is good once, for that exact question."""
        with self.lock:
            if not (question := self.status.question) or question.id != question_id:
                raise KhtuiError("That question is no longer open.")
            if allow or self.status.running:
                self._answers[question.text, question.detail] = allow
            self.add(Asked(None))
            return question

    def withdraw_question(self) -> None:
        self._answers.clear()
        if self.status.question:
            self.add(Asked(None))

    def spend(self, usage: Usage, cost: float | None) -> None:
        self.add(Spent(usage, cost))

    def limit_reached(self, call: Call) -> str | None:
        _, limits, held_up = self.allowance(call)
        if limits.max_tokens and self.status.usage.total >= limits.max_tokens:
            return phrase("the limit of {0:,} tokens (`agent.max_tokens`)", limits.max_tokens)
        if limits.max_cost and (self.status.cost or 0) >= limits.max_cost:
            return phrase("the cost limit of {0:g} (`agent.max_cost`)", limits.max_cost)
        return held_up()

    def unseen_messages(self) -> dict[int, UserSaid]:
        """The person's messages that no request has been prepared for, by their indexes."""
        unseen = []
        for index in range(len(self.records) - 1, self.base.start - 1, -1):
            if isinstance(said := self.records[index], UserSaid):
                if said.turn <= self.turn:
                    break
                unseen.append((index, said))
        return dict(unseen[::-1])

    def take_up(self, said: UserSaid) -> None:
        self.turn = said.turn

    def recover(self) -> None:
        """Mark a run that a crash or a reboot ended. Nothing of it runs again."""
        steps = (r for r in reversed(self.records) if isinstance(r, UserSaid | ModelSaid | Stopped))
        if isinstance(next(steps, None), UserSaid | ModelSaid):
            summary = phrase("khtui was stopped. Send a message to go on.")
            self._close(Stopped("interrupted", summary), phrase("khtui was stopped"))

    def _close(self, stopped: Stopped, reason: str) -> None:
        """Answer the open calls, since providers refuse one with no result, and add `stopped`."""
        asked = self.status.question
        for call in self._open_calls():
            text = phrase("Not finished: {0}. Check what it did before you run it again.", reason)
            if asked and asked.about == call:
                text = phrase("Not allowed yet: {0} while the person was being asked.", reason)
            self.add(ToolAnswered(call.id, call.name, text, failed=True), ending=True)
        self.add(stopped, ending=True)

    def _open_calls(self) -> list[ToolCall]:
        answered = set()
        for record in reversed(self.records):
            if isinstance(record, ToolAnswered):
                answered.add(record.call_id)
            elif isinstance(record, ModelSaid):
                return [call for call in record.reply.calls if call.id not in answered]
        return []

    def _damage_not_yet_told(self) -> str:
        if not (lines := self._transcript.damaged_lines):
            return ""
        warning = phrase(
            "{0} is damaged near line {1}. It is kept as it is, and the session goes on "
            "without that part. If undo misses an edit, `khtui recover` has the earlier "
            "version.",
            self._transcript.path,
            some(map(str, lines)),
        )
        return "" if any(note.text == warning for note in self.latest(Noted)) else warning

    def _apply(self, record: Record, index: int) -> bool:
        """Fold a record into the session's state; true if that changed the status."""
        self._by_kind.setdefault(type(record), []).append(record)
        match record:
            case Noted() if record is LOST and Changing in self._by_kind:
                # It may have closed one. Left open, that would claim the person's later edits.
                self._by_kind[Changing].append(Changing())
            case Started():
                self.system = record.system
            case UserSaid():
                self.task_type = record.task_type or self.task_type
            case Configured():
                self.config = record.config
            case Assigned():
                self.assignment, self.edits_from = record, index
            case _:
                return self._apply_to_status(record)
        return False

    def _apply_to_status(self, record: Record) -> bool:
        status = self.status
        match record:
            case Rebased():
                if record.task_start != self.base.task_start:
                    self.task_type, status.plan = None, []
                self.base, status.window_used = record, 0
            case ModelSaid():
                self._streaming = {}
                self._count(record.reply.usage, record.cost)
                status.window_used = record.reply.usage.input or status.window_used
            case Spent():
                self._count(record.usage, record.cost)
            case ModeChosen():
                status.mode = record.mode
            case Planned():
                status.plan = record.steps
            case Asked():
                status.question = record.question
        return isinstance(record, (Rebased, ModelSaid, Spent, ModeChosen, Planned, Asked))

    def _count(self, usage: Usage, cost: float | None) -> None:
        self.status.usage += usage
        if cost is not None:
            self.status.cost = (self.status.cost or 0) + cost
