"""The pane's questions: a line to type in under a list that narrows."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len
from textual import events, on
from textual.app import ComposeResult
from textual.containers import Vertical

from khtui.tui.panes.graph.panel import Panel
from khtui.tui.widgets.lines import LazyLines, Line

_ROWS = 8
_LONGEST_ANSWER = 1000
_STEPS = {"up": -1, "down": 1, "tab": 1, "shift+tab": -1, "pageup": -_ROWS, "pagedown": _ROWS}
_ERASES = {"backspace": r".$", "ctrl+w": r"\w*\W*$", "ctrl+u": r".+"}


class Pickable(NamedTuple):
    value: Any
    label: str
    hint: str = ""


class Question(Vertical):
    """A question over the foot of the pane. Esc cancels the task that waits for the answer.

    It never takes the focus, which would lay the pane out again: the canvas hands it keys.
    """

    def __init__(self) -> None:
        super().__init__()
        self._list, self._entry = Panel(), Panel("entry")
        self._question = self._typed = ""
        self._choices: Sequence[Pickable] = ()
        self._ticked: set[Any] | None = None
        self._answer: asyncio.Future[Any] | None = None

    @property
    def is_open(self) -> bool:
        return bool(self._answer and not self._answer.done())

    def compose(self) -> ComposeResult:
        yield from (self._list, self._entry)

    async def text(self, question: str) -> str:
        return str(await self._ask(question, ())).strip()

    async def one(self, question: str, choices: Sequence[Pickable]) -> Any:
        return await self._ask(question, choices)

    async def some(self, question: str, choices: Sequence[Pickable]) -> set[Any]:
        ticked: set[Any] = set()
        if choices:
            await self._ask(question, choices, ticked)
        return ticked

    def put_away(self) -> None:
        self.display = self.is_open

    def take(self, key: events.Key) -> None:
        if self._answer and self.is_open:
            self._press(key, self._answer)

    def paste(self, text: str) -> None:
        if self.is_open:
            self._retype(self._typed + " ".join(text.split()))

    @on(Panel.Clicked)
    def _clicked(self, clicked: Panel.Clicked) -> None:
        if clicked.panel is self._list:
            self._list.cursor = clicked.row
            self.take(events.Key("enter" if self._ticked is None else "tab", None))

    async def _ask(self, question: str, choices: Sequence[Pickable], ticked: Any = None) -> Any:
        if self._answer:
            self._answer.cancel()
        answer = self._answer = asyncio.get_running_loop().create_future()
        self._question, self._choices, self._ticked = question, choices, ticked
        self._list.display, self.display = bool(choices), True
        self._list.styles.height = min(len(choices), _ROWS)
        self._retype("")
        return await answer

    def _press(self, key: events.Key, answer: asyncio.Future[Any]) -> None:
        if key.key == "escape":
            answer.cancel()
        elif key.key == "enter" and (not self._choices or self._ticked is not None):
            answer.set_result(self._typed)
        elif key.key == "enter" and self._list.lines:
            answer.set_result(self._list.data)
        elif key.key in _STEPS:
            if key.key == "tab" and self._ticked is not None and self._list.lines:
                self._ticked ^= {self._list.data}
            self._list.show_lines(self._list.lines, (self._list.cursor or 0) + _STEPS[key.key])
        elif key.key in _ERASES:
            self._retype(re.sub(_ERASES[key.key], "", self._typed))
        elif key.is_printable and key.character:
            self._retype(self._typed + key.character)

    def _retype(self, typed: str) -> None:
        self._typed, wanted = typed[:_LONGEST_ANSWER], typed.lower()
        room = max(10, (self.size.width or _LONGEST_ANSWER) - cell_len(self._question) - 5)
        entry = Line((f"{self._question} ", "heading"), self._typed[-room:], ("█", "accent"))
        self._entry.show_lines([entry])
        found = list(self._choices)
        for word in wanted.split():
            found = [each for each in found if word in f"{each.label} {each.hint}".lower()]
        if wanted:  # the earlier in a label the better, and only in a hint is last
            found.sort(key=lambda each: each.label.lower().find(wanted) % _LONGEST_ANSWER)
        self._list.show_lines(LazyLines(len(found), lambda row: self._line(found[row])), 0)

    def _line(self, choice: Pickable) -> Line:
        tick = "" if self._ticked is None else "[x] " if choice.value in self._ticked else "[ ] "
        return Line(tick + choice.label, (f"  {choice.hint}", "muted"), data=choice.value)
