"""Lines that change on every key press. Unlike a scrolling list, they never cause a new layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rich.segment import Segment
from textual import events
from textual.geometry import clamp
from textual.message import Message
from textual.strip import Strip

from khtui.tui.widgets.lines import Line, RoleStyled


class Panel(RoleStyled):
    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        panel: "Panel"
        row: int
        twice: bool

        @property
        def control(self) -> "Panel":
            return self.panel

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: Sequence[Line] = []
        self.cursor: int | None = None
        self._top = 0

    @property
    def data(self) -> Any:
        return self.lines[self.cursor].data if self.cursor is not None else None

    def show_lines(self, lines: Sequence[Line], cursor: int | None = None) -> None:
        self.lines = lines
        self.cursor = clamp(cursor, 0, len(lines) - 1) if lines and cursor is not None else None
        row, height = self.cursor or 0, max(1, self.size.height)
        self._top = clamp(min(self._top, len(lines) - height), max(0, row - height + 1), row)
        self.refresh()

    def turn_wheel(self, step: int, ctrl: bool) -> None:
        self._top = clamp(self._top + step, 0, max(0, len(self.lines) - self.size.height))
        self.refresh()

    def render_line(self, y: int) -> Strip:
        row, width, base = self._top + y, self.size.width, self.rich_style
        if row >= len(self.lines):
            return Strip.blank(width, base)
        below = len(self.lines) - row - 1 if y == self.size.height - 1 else 0
        more = f" ↓{below}" if below else ""
        text = self.styled(self.lines[row])
        text.truncate(max(1, width - len(more)), overflow="ellipsis", pad=True)
        text.append(more, self.role_style("muted"))
        strip = Strip(Segment.apply_style(text.render(self.app.console), base))
        return self.under_cursor(strip) if row == self.cursor else strip

    def on_click(self, event: events.Click) -> None:
        if (row := self._top + event.y) < len(self.lines):
            self.post_message(self.Clicked(self, row, event.chain == 2))

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        self.turn_wheel(1, event.ctrl)

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        self.turn_wheel(-1, event.ctrl)
