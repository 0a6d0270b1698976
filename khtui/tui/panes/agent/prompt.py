"""Where the person types: several lines, history, completion and safe paste."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import events
from textual.actions import SkipAction
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import TextArea

from khtui.core.text import printable
from khtui.tui.i18n import _
from khtui.tui.terminal.editor import edited
from khtui.tui.work import spawn, spawned

Completer = Callable[[str], Awaitable[list[tuple[str, str]]]]
"""Takes what follows its sigil. Gives candidates, without the sigil, each with a hint."""


class Prompt(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", _("Send"), id="prompt.send"),
        Binding("ctrl+j,shift+enter", "newline", _("New line"), id="prompt.newline"),
        Binding("ctrl+x", "editor", _("Write it in your editor"), False, id="prompt.editor"),
        Binding("ctrl+s", "note", _("Save it to memory"), False, id="prompt.note"),
        Binding("tab", "complete", _("Complete"), show=False, id="prompt.complete"),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    @dataclass
    class NoteTyped(Message):
        text: str

    @dataclass
    class Offered(Message):
        candidates: list[tuple[str, str]]
        chosen: int

    def __init__(self) -> None:
        super().__init__(compact=True, highlight_cursor_line=False, placeholder=_("Type a task"))
        self.cursor_blink = False  # an idle screen sends nothing
        self.completers: dict[str, Completer] = {}
        self.sent: list[str] = []
        self._recalled = 0
        self._draft = ""
        self._candidates: list[tuple[str, str]] = []
        self._chosen = 0
        self._offered_for = ""

    def put(self, text: str) -> None:
        self.text = printable(text)
        self.move_cursor(self.document.end)

    def action_submit(self) -> None:
        if self._enter_completes():
            whole_line = self._word() == self.text and self.text.startswith("/")
            self._take_offer()
            if not whole_line:
                return
        if text := self.text.rstrip():
            self.sent.append(text)
            self._recalled = 0
            self.text = ""
            self._offer([])
            self.post_message(self.Submitted(text))

    def action_editor(self) -> None:
        if self.selected_text:
            self.action_cut()
        else:
            self._edit_outside()

    @spawned()
    async def _edit_outside(self) -> None:
        self.put(edited(self.app, self.text))

    def action_note(self) -> None:
        text, self.text = self.text, ""
        self.post_message(self.NoteTyped(text))

    def action_newline(self) -> None:
        self.insert("\n")

    def action_complete(self) -> None:
        if self._completable() not in ("", self._offered_for):
            self._complete_when_offered()
        elif self._candidates and self._completable():
            self._take_offer()
        else:
            raise SkipAction  # Tab then moves the focus

    @spawned(asks=True)
    async def _complete_when_offered(self) -> None:
        """Tab came before the offer for the last letters."""
        word = self._completable()
        await self._ask_for_offer(word)
        if self._candidates and self._word() == word:
            self._take_offer()

    def _take_offer(self) -> None:
        row, column = self.cursor_location
        start = (row, column - len(self._word()) + 1)
        self.replace(f"{self._candidates[self._chosen][0]} ", start, (row, column))
        self._offer([])

    def action_cursor_up(self, select: bool = False) -> None:
        if self._candidates:
            self._offer(self._candidates, self._chosen - 1)
        elif self.navigator.is_first_wrapped_line(self.cursor_location) and not select:
            self._recall(1)
        else:
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if self._candidates:
            self._offer(self._candidates, self._chosen + 1)
        elif self.navigator.is_last_wrapped_line(self.cursor_location) and not select:
            self._recall(-1)
        else:
            super().action_cursor_down(select)

    def withdraw_offer(self) -> bool:
        offered = bool(self._candidates)
        self._offer([])
        return offered

    async def on_key(self, event: events.Key) -> None:
        """Run a bound key at once. Left to Textual, one in a burst would act out of order."""
        bound = None if event.is_printable else self.screen.active_bindings.get(event.key)
        if bound and bound.node is self and await self.app.run_action(bound.binding.action, self):
            event.prevent_default()
            event.stop()

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        text = printable(re.sub(r"\r\n?", "\n", event.text))
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def on_text_area_changed(self) -> None:
        if self._recalled and self.text != printable(self.sent[-self._recalled]):
            self._recalled = 0  # once edited, it is the draft
        if word := self._completable():
            spawn(self, partial(self._ask_for_offer, word), replaces="complete")
        else:
            self._offered_for = ""
            self._offer([])

    def _completable(self) -> str:
        word = self._word()
        # A slash starts a command only at the very start; elsewhere it starts a path.
        is_path = word.startswith("/") and word != self.text
        return "" if self._recalled or is_path or word[:1] not in self.completers else word

    async def _ask_for_offer(self, word: str) -> None:
        candidates = await self.completers[word[0]](word[1:]) if word else []
        if self._word() == word:
            self._offered_for = word
            self._offer(candidates)

    def _enter_completes(self) -> bool:
        """Whether Enter takes the offer. A mere likeness needs Tab: the typed word may be right."""
        if not self._candidates or not self._completable():  # the cursor may have left the word
            return False
        typed, offered = self._word()[1:], self._candidates[self._chosen][0]
        return typed != offered and (typed in offered or self._chosen > 0)

    def _word(self) -> str:
        row, column = self.cursor_location
        return re.split(r"\s", self.document[row][max(0, column - 300) : column])[-1]

    def _offer(self, candidates: list[tuple[str, str]], chosen: int = 0) -> None:
        if candidates or self._candidates:
            self._candidates, self._chosen = candidates, chosen % max(1, len(candidates))
            self.post_message(self.Offered(candidates, self._chosen))

    def _recall(self, step: int) -> None:
        if 0 <= self._recalled + step <= len(self.sent):
            if not self._recalled:
                self._draft = self.text
            self._recalled += step
            self.put(self.sent[-self._recalled] if self._recalled else self._draft)
