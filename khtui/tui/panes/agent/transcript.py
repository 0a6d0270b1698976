"""The conversation. Its place is a block and a line in it, so only what shows is ever laid out."""

from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip

from khtui.core.i18n import _
from khtui.core.text import printable
from khtui.tui.panes.agent.blocks import Block
from khtui.tui.widgets.lines import Line, RoleStyled, motion_bindings

_Place = tuple[int, int]
_WHEEL_LINES = 3


class TranscriptView(RoleStyled, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        *motion_bindings(),
        Binding("enter", "fold", _("Fold"), id="transcript.fold"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self._top: _Place | None = None
        """None while following the end."""
        self._cursor: _Place | None = None
        self._visible: list[tuple[_Place, Strip]] = []

    @property
    def block_index(self) -> int:
        return self._cursor[0] if self._cursor else len(self.blocks) - 1

    def follow_end(self) -> None:
        self._top = self._cursor = None
        self.redraw()

    def redraw(self) -> None:
        """Repaint only the rows that changed."""
        before, height = self._visible, self.size.height
        if not self.blocks or not height or self.size.width < 4:
            self._visible = []
        else:
            place = (
                min(self._clamped(self._top), self._last_top()) if self._top else self._last_top()
            )
            places = [place]
            while len(places) < height and (place := self._step(place, 1)) != places[-1]:
                places.append(place)
            self._visible = [(place, self._strip(place)) for place in places]
        for y in range(height):
            if before[y : y + 1] != self._visible[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        strip = self._visible[y][1] if y < len(self._visible) else Strip([])
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def scroll_lines(self, count: int) -> None:
        if self._visible:
            top = self._step(self._visible[0][0], count)
            self._top = top if top < self._last_top() else None
            self.redraw()

    def action_move(self, count: int) -> None:
        if self._visible:
            self._move_to(self._step(self._clamped(self._cursor or self._visible[-1][0]), count))

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def action_edge(self, direction: int) -> None:
        if self._visible:
            self._move_to((0, 0) if direction < 0 else self._end())

    def action_copy(self) -> None:
        if self._visible:
            block = self.blocks[self.block_index]
            text = "\n".join([*(line.text for line in block.head), block.body]).strip()
            self.app.copy_to_clipboard(printable(text))

    def action_fold(self) -> None:
        block = self.blocks[self.block_index] if self._visible else None
        if block and block.folded is not None:
            self._top = self._visible[0][0]
            block.folded, block.drawn = not block.folded, None
            self._cursor = (self.block_index, int(block.spaced and self.block_index > 0))
            self._top = min(self._top, self._cursor)
            shown = min(len(self._lines(self.block_index)), self.size.height) - 1
            last = self._step(self._cursor, shown)
            self._top = max(self._top, self._step(last, 1 - self.size.height))
            self.redraw()

    def on_focus(self) -> None:
        self._cursor = self._visible[-1][0] if self._visible else None
        self.redraw()

    def on_blur(self) -> None:
        self._cursor = None
        self.scroll_lines(0)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < len(self._visible):
            self._cursor = self._visible[offset.y][0]
            self.action_fold()
            self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-_WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(_WHEEL_LINES)

    def on_resize(self) -> None:
        self.redraw()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _theme: self.call_next(self._restyle))

    def _restyle(self) -> None:
        for block in self.blocks:
            block.drawn = None
        self.call_after_refresh(self.redraw)

    def _move_to(self, place: _Place) -> None:
        self._cursor = place
        top = max(min(self._visible[0][0], place), self._step(place, 1 - self.size.height))
        self._top = None if place == self._end() else top
        self.redraw()

    def _end(self) -> _Place:
        last = len(self.blocks) - 1
        return last, len(self._lines(last)) - 1

    def _last_top(self) -> _Place:
        return self._step(self._end(), 1 - self.size.height)

    def _clamped(self, place: _Place) -> _Place:
        index = min(place[0], len(self.blocks) - 1)
        return index, min(place[1], len(self._lines(index)) - 1)

    def _step(self, place: _Place, count: int) -> _Place:
        index, line = place[0], place[1] + count
        while line < 0 and index > 0:
            index -= 1
            line += len(self._lines(index))
        while line >= len(self._lines(index)) and index < len(self.blocks) - 1:
            line -= len(self._lines(index))
            index += 1
        return self._clamped((index, max(0, line)))

    def _strip(self, place: _Place) -> Strip:
        strip = self._lines(place[0])[place[1]]
        if place != self._cursor:
            return strip
        return strip.adjust_cell_length(self.size.width).apply_style(self.role_style("cursor"))

    def _lines(self, index: int) -> list[Strip]:
        block, width = self.blocks[index], self.size.width
        if not block.drawn or block.drawn[0] != width:
            gap = [Strip([])] * (block.spaced and index > 0)
            block.drawn = (width, gap + self._draw(block, width) or [Strip([])])
        return block.drawn[1]

    def _draw(self, block: Block, width: int) -> list[Strip]:
        if block.markdown:
            from khtui.tui.panes.agent.markdown import (
                markdown_lines,  # not needed for the first frame
            )

            return markdown_lines(block.body, width)
        marker = {None: "", True: "▸ ", False: "▾ "}[block.folded]
        strips = []
        for line in block.head:
            rows = self._wrapped(Line((marker, "muted"), *line.spans), width, "")
            strips += rows[:2] if block.folded else rows
        for line in block.body_lines():
            strips += self._wrapped(line, width, "  ")
        return strips

    def _wrapped(self, line: Line, width: int, indent: str) -> list[Strip]:
        console = self.app.console
        rows = self.styled(line, limit=None).wrap(console, width - len(indent))
        return [Strip([Segment(indent), *row.render(console)]) for row in rows]
