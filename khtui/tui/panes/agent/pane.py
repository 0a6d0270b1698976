"""The agent pane: the conversation above, the prompt below."""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Static

from khtui import api
from khtui.agent import records
from khtui.core.errors import KhtuiError
from khtui.core.events import Event
from khtui.ledger.entries import TaskType
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenSession
from khtui.tui.keys import anywhere
from khtui.tui.panes.agent.blocks import Block
from khtui.tui.panes.agent.conversation import PAGE, Conversation
from khtui.tui.panes.agent.prompt import Prompt
from khtui.tui.panes.agent.tabs import SessionTabs
from khtui.tui.panes.agent.transcript import TranscriptView
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.widgets.dialogs import confirm
from khtui.tui.widgets.lines import Line, LineView
from khtui.tui.work import spawn, spawned

_STEP_MARKS = {"todo": ("· ", "muted"), "doing": ("▸ ", "accent"), "done": ("✓ ", "good")}
_SessionEvent = (
    records.RecordAdded | records.Streamed | records.StreamDropped | records.StatusChanged
)


class AgentPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "interrupt", _("Interrupt"), id="agent.interrupt"),
        anywhere("pageup", "page(-1)", _("Scroll up"), "agent.up"),
        anywhere("pagedown", "page(1)", _("Scroll down"), "agent.down"),
        Binding("ctrl+g", "next_session", _("Next session"), id="agent.next_session"),
        keys.UNDO.does("undo_here", _("Undo this turn"), "agent.undo"),
    ]

    @dataclass
    class StatusChanged(Message):
        status: records.Status

    def __init__(self, ide: Ide, rebound: Mapping[str, str]) -> None:
        super().__init__(ide, "agent")
        self.session_id = ""
        self.status = records.Status()
        self.tabs = SessionTabs()
        self.transcript = TranscriptView(self._read_earlier)
        self._plan = LineView("plan", focusable=False)
        self.prompt = Prompt()
        self._offers = LineView("offers", focusable=False).add_class("keeps-cursor")
        yes, no = rebound.get("app.allow", "Ctrl+Y"), rebound.get("app.refuse", "Ctrl+N")
        choices = _(" {yes} allows · {no} refuses").format(yes=yes, no=no)
        self._asking = Static(choices, markup=False, id="asking")
        self._conversation = Conversation(self.transcript.blocks)
        self._last_event = self._commands = 0
        self._recent: deque[_SessionEvent] = deque(maxlen=5000)
        self._opened = asyncio.Event()
        self.in_order = asyncio.Lock()
        """Held to send a message, and to change the session or its terms before the next one."""
        self._paging = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield from (self.tabs, self.transcript, self._plan, self._asking, self._offers, self.prompt)

    def open(self, view: records.SessionView, greeting: Block) -> None:
        self.session_id, self._last_event = view.id, view.last_event
        self.tabs.select(view.id, view.title)
        self.tabs.mark(view.id, view.status)
        self.transcript.blocks[:] = [greeting]
        self.transcript.unread = view.earlier
        self._conversation = Conversation(self.transcript.blocks)
        for record in view.records:
            self._conversation.add(record)
        for channel, text in view.streaming.items():
            self._conversation.stream(channel, text)
        said = [record.text for record in view.records if isinstance(record, records.UserSaid)]
        self.prompt.sent = list(dict.fromkeys([*self.prompt.sent, *said]))
        self._show_status(view.status, force=True)
        for event in self._recent:  # these may have arrived while the view was on its way
            self._apply(event)
        self.transcript.follow_end()
        self._opened.set()

    def receive(self, event: Event) -> None:
        match event:
            case records.SessionChanged():
                self.tabs.rename(event.session, event.title)
            case records.StatusChanged():
                self.tabs.mark(event.session, event.status)
        if isinstance(event, _SessionEvent):
            self._recent.append(event)
            self._apply(event)

    @spawned()
    async def say(self, text: str, kind: TaskType | None = None, target: str | None = None) -> None:
        async with self.in_order:
            await self._opened.wait()
            try:
                await self.link.invoke(api.session_send, self.session_id, text, kind, target)
            except KhtuiError:
                self.add_to_prompt(text)  # nothing typed is lost
                raise
        self.transcript.follow_end()

    @spawned()
    async def run_command(self, typed: str) -> None:
        """Run what follows `!`. Only after `!+` does the model get its output."""
        if not (command := typed.removeprefix("!").removeprefix("+").strip()):
            raise KhtuiError(_("Write a command after the !."))
        await self._opened.wait()
        self._commands += 1
        self.refresh_bindings()
        try:
            share = typed.startswith("!+")
            await self.link.invoke(api.session_command, self.session_id, command, share)
        finally:
            self._commands -= 1
            self.refresh_bindings()
        self.transcript.follow_end()

    @property
    def is_busy(self) -> bool:
        return self.status.running or self._commands > 0

    @on(Prompt.NoteTyped)
    @spawned()
    async def _save_note(self, typed: Prompt.NoteTyped) -> None:
        await self._opened.wait()
        try:
            await self.link.invoke(api.memory_note, typed.text, self.session_id)
        except KhtuiError:
            self.add_to_prompt(typed.text)
            raise

    def add_to_prompt(self, text: str) -> None:
        self.prompt.put(f"{text}\n{self.prompt.text}".rstrip())

    async def show_entry(self, entry: int) -> None:
        await self._read_earlier(whole=True)
        for index, block in enumerate(self.transcript.blocks):
            if block.entry == entry:
                self.transcript.show_block(index)

    def answer(self, allow: bool) -> None:
        if question := self.status.question:
            reply = self.session_id, question.id, allow
            spawn(self, lambda: self.link.invoke(api.session_answer, *reply))

    def focus_first(self) -> None:
        self.prompt.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "interrupt":
            return self.is_busy or self._offers.display or self.transcript.has_focus
        if action == "next_session":
            return len(self.tabs.titles) > 1
        return self.transcript.has_focus if action == "undo_here" else True

    def action_interrupt(self) -> None:
        if self.transcript.has_focus:
            self.prompt.focus()
        elif not self.prompt.withdraw_offer():
            self.interrupt()

    def interrupt(self) -> None:
        spawn(self, lambda: self.link.invoke(api.session_interrupt, self.session_id))

    def action_next_session(self) -> None:
        self.post_message(OpenSession(self.tabs.following()))

    def action_page(self, direction: int) -> None:
        if self.transcript.has_focus:
            self.transcript.action_page(direction)
        else:
            self.transcript.scroll_lines(direction * max(1, self.transcript.size.height - 2))

    @spawned(asks=True)
    async def action_undo_here(self) -> None:
        await self._read_earlier(whole=True)  # the turn may have begun long ago
        above = self.transcript.blocks[: self.transcript.block_index + 1]
        turn = next((block.turn for block in reversed(above) if block.turn), 0)
        if turn and await confirm(self, _("Undo the edits of turn {turn}?").format(turn=turn)):
            await self.link.invoke(api.session_undo, self.session_id, turn)

    @on(Prompt.Offered)
    def _show_offers(self, offered: Prompt.Offered) -> None:
        width = max((len(name) for name, _hint in offered.candidates), default=0) + 2
        lines = [Line(name.ljust(width), (hint, "muted")) for name, hint in offered.candidates]
        self._offers.display = bool(lines)
        self._offers.show(lines, offered.chosen)

    async def _read_earlier(self, whole: bool) -> None:
        async with self._paging:
            conversation = self._conversation
            if not self.transcript.unread:
                return
            before, last = self.transcript.unread, None if whole else PAGE
            page = await self.link.invoke(api.session_records, self.session_id, before, last)
            if conversation is self._conversation:  # else another session has been opened
                self.transcript.unread = page.earlier
                self.transcript.shift(conversation.prepend(page.records, at=1))

    def _apply(self, event: _SessionEvent) -> None:
        if event.session != self.session_id or event.number <= self._last_event:
            return
        self._last_event = event.number
        match event:
            case records.RecordAdded():
                self._conversation.add(event.record)
            case records.Streamed():
                self._conversation.stream(event.channel, event.text)
            case records.StreamDropped():
                self._conversation.drop_stream()
            case records.StatusChanged():
                self._show_status(event.status)

    def _show_status(self, status: records.Status, force: bool = False) -> None:
        before, self.status = self.status, status
        if force or status.question != before.question:
            self._conversation.ask(status.question)
            self._asking.display = bool(status.question)
            if status.question:
                self.app.bell()
                self.transcript.follow_end()
        if force or status.plan != before.plan:
            steps = [Line(_STEP_MARKS[step.state], step.text) for step in status.plan]
            open_steps = [n for n, step in enumerate(status.plan) if step.state != "done"]
            self._plan.display = bool(open_steps)
            self._plan.show(steps, open_steps[0] if open_steps else 0)
        if force or (status.running, status.question) != (before.running, before.question):
            self.prompt.placeholder = _("Type to steer") if status.running else _("Type a task")
            self.refresh_bindings()
        self.post_message(self.StatusChanged(status))
