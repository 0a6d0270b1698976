"""The conversation. Its place is a block and a line in it, so only what shows is ever laid out."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip

from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenLine
from khtui.tui.panes.agent.blocks import Block
from khtui.tui.panes.agent.flow import Flow
from khtui.tui.widgets.lines import Line, RoleStyled
from khtui.tui.widgets.navigable import Navigable
from khtui.tui.work import spawn, tell

_Place = tuple[int, int]
_WHEEL_LINES = 3
_READ_AHEAD_BLOCKS = 100
_PATH_AND_LINE = re.compile(
    r"(?P<path>[\w./+-]*[\w+-]\.[a-zA-Z]+|[\w./+-]*/[\w.-]+):(?P<line>\d{1,9})"
)


class TranscriptView(Navigable, RoleStyled, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "fold", _("Fold"), id="transcript.fold"),
        keys.CODE.does("code", _("Open the code"), "transcript.code"),
    ]

    def __init__(self, read_earlier: Callable[[bool], Awaitable[None]]) -> None:
        """`read_earlier` puts a page, or given True all that is unread, after the greeting."""
        super().__init__()
        self.blocks: list[Block] = []
        self.unread = 0
        self._read_earlier = read_earlier
        self._top: _Place | None = None
        """None while following the end."""
        self._cursor: _Place | None = None
        self._visible: list[tuple[_Place, Strip]] = []

    @property
    def block_index(self) -> int:
        last = len(self.blocks) - 1  # a question's block goes once it is answered
        return min(self._cursor[0], last) if self._cursor else last

    def follow_end(self) -> None:
        self._top = self._cursor = None
        self.redraw()

    def shift(self, count: int) -> None:
        """Keep the place, now that so many blocks have been put after the greeting."""
        self._top = self._top and (self._top[0] + count, self._top[1])
        self._cursor = self._cursor and (self._cursor[0] + count, self._cursor[1])
        self.redraw()

    def show_block(self, index: int) -> None:
        """Scroll to a block, with what led to it above."""
        self._top = self._step((index, 0), -(self.size.height * 2 // 3))
        self.redraw()

    async def entries(self) -> tuple[int, int]:
        await self._read_earlier(True)
        return self.block_index, len(self.blocks)

    def entry_text(self, index: int) -> str:
        return self.blocks[index].text if index < len(self.blocks) else ""

    def show_match(self, index: int) -> None:
        block = self.blocks[index]
        if block.folded and self.matches(block.whole_body):
            block.folded, block.drawn = False, None
        rows = (row for row, strip in enumerate(self._lines(index)) if self.matches(strip.text))
        self._move_to((index, next(rows, 0)))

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
            if self.unread and places[0][0] < _READ_AHEAD_BLOCKS:
                spawn(self, partial(self._read_earlier, False), replaces="read ahead")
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
        async def to_the_start() -> None:
            await self._read_earlier(True)
            self._move_to((0, 0))

        if self._visible and direction < 0:
            spawn(self, to_the_start)
        elif self._visible:
            self._move_to(self._end())

    def action_copy(self) -> None:
        if self._visible:
            self.copy([self.blocks[self.block_index].text])

    def action_copy_line(self) -> None:
        if self._visible:
            self.copy([self._cursor_text().strip()])

    def action_code(self) -> None:
        if not self._visible:
            return
        if named := _PATH_AND_LINE.search(self._cursor_text()):
            self.post_message(OpenLine(named["path"], int(named["line"])))
        elif place := self.blocks[self.block_index].place:
            self.post_message(place)
        else:
            tell(self, _("Move to a tool call on a file, or to a line that has PATH:LINE."))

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

    def _cursor_text(self) -> str:
        index, line = self._clamped(self._cursor or self._end())
        return self._lines(index)[line].text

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
        return self.under_cursor(strip.adjust_cell_length(self.size.width))

    def _lines(self, index: int) -> list[Strip]:
        block, width = self.blocks[index], self.size.width
        if not block.drawn or block.drawn[0] != width:
            gap = [Strip([])] * (block.spaced and index > 0)
            block.drawn = (width, gap + self._draw(block, width))
            block.flow, block.flowed = self._flow(block, block.drawn[1], width), 0
        if block.flow and block.flowed < len(block.arrived):
            block.flow.feed("".join(block.arrived[block.flowed :]))
            block.flowed = len(block.arrived)
        return block.drawn[1] or [Strip([])]

    def _flow(self, block: Block, lines: list[Strip], width: int) -> Flow | None:
        """Return the flow for an answer, or for open reasoning while it streams."""

        def plain(text: str) -> list[Strip]:
            rows = (Line((row, block.body_role)) for row in text.split("\n"))
            indent = "" if block.markdown else "  "
            return [strip for row in rows for strip in self._wrapped(row, width, indent)]

        if not block.markdown:
            return Flow(lines, plain) if block.arrived and not block.folded else None
        from khtui.tui.panes.agent.markdown import markdown_lines  # not for the first frame

        flow = Flow(lines, plain, partial(markdown_lines, width=width))
        flow.feed(block.body)
        return flow

    def _draw(self, block: Block, width: int) -> list[Strip]:
        marker = {None: "", True: "▸ ", False: "▾ "}[block.folded]
        strips = []
        for line in block.head:
            rows = self._wrapped(Line((marker, "muted"), *line.spans), width, "")
            strips += rows[:2] if block.folded else rows
        for line in block.body_lines():
            strips += self._wrapped(line, width, "  ")
        return strips

    def _wrapped(self, line: Line, width: int, indent: str) -> list[Strip]:
        """Return a line's rows, of which the later keep the line's own indent."""
        console, text = self.app.console, self.styled(line, limit=None)
        own = min(len(text.plain) - len(text.plain.lstrip(" ")), width // 4)
        rows = text[own:].wrap(console, max(1, width - len(indent) - own))
        return [Strip([Segment(indent + " " * own), *row.render(console)]) for row in rows]
