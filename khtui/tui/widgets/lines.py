"""A list of lines with a cursor. Only the visible ones are drawn, so any length is quick."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from types import UnionType
from typing import Any, ClassVar, Protocol, cast, overload

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import BindingType
from textual.containers import Container
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from khtui.core.text import printable
from khtui.tui.i18n import _, translated
from khtui.tui.widgets.navigable import Navigable, motion
from khtui.tui.words import padded, state_word

Span = tuple[str, str]
"""Text, and the role that styles it: one of ROLES, or "" for none."""
ROLES = ("good", "bad", "warn", "muted", "accent", "heading", "added", "removed", "cursor")
_OF_A_DIFF = ("on_added", "new_word", "old_word")
"""The first is only a background, and may follow another role after a space."""
VERDICT_ROLES = {"pass": "good", "done": "good", "fail": "bad", "failed": "bad", "reject": "bad"}
_WIDEST = 2000
_SIDEWAYS = 8
MEASURER = Console()
_REVERSED = Style(color="default", bgcolor="default", reverse=True, dim=False)
"""The cursor where colours are few. Text that kept its own would turn into blocks."""


class Line:
    """Spans of text, and what they stand for. A span that is a phrase is translated here."""

    __slots__ = ("data", "spans")

    def __init__(self, *spans: str | Span, data: Any = None) -> None:
        self.spans = [
            (translated(span), "") if isinstance(span, str) else (translated(span[0]), span[1])
            for span in spans
        ]
        self.data = data

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.spans)


class LazyLines(Sequence[Line]):
    """Lines that are made only when they are drawn."""

    def __init__(self, count: int, make: Callable[[int], Line]) -> None:
        self._rows, self._make = range(count), make

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, row: int) -> Line: ...
    @overload
    def __getitem__(self, row: slice) -> Sequence[Line]: ...
    def __getitem__(self, row: int | slice) -> Line | Sequence[Line]:
        rows = self._rows[row]
        return self._make(rows) if isinstance(rows, int) else [*map(self._make, rows)]


def text_lines(text: str, role: str = "", data: Any = None) -> list[Line]:
    return [Line((row, role), data=data) for row in _rows(text)]


def diff_role(line: str) -> str:
    if line.startswith(("diff ", "--- ", "+++ ")):
        return "heading"
    return {"+": "added", "-": "removed", "@": "accent"}.get(line[:1], "")


def diff_lines(diff: str) -> list[Line]:
    return [Line((row, diff_role(row))) for row in _rows(diff)]


def _rows(text: str) -> list[str]:
    return translated(text).removesuffix("\n").split("\n")


def remark(text: str) -> Span:
    """Return a muted note to follow a line's subject."""
    return f"  {translated(text)}", "muted"


def time_span(seconds: float, shape: str = "%m-%d %H:%M ") -> Span:
    return time.strftime(shape, time.localtime(seconds)), "muted"


def runs(letters: Iterable[Span]) -> list[Span]:
    """Join the neighbours that have one role."""
    grouped = groupby(letters, lambda letter: letter[1])
    return [("".join(text for text, _role in run), role) for role, run in grouped]


def verdict_span(verdict: str, width: int = 0, evidence: str | None = None) -> Span:
    words = " ".join(state_word(word) for word in (verdict, evidence) if word)
    return padded(words, width), VERDICT_ROLES.get(verdict, "warn")


class PaneArea(Container):
    """The holder of the panes, and of each role's colour from `styles/lines.tcss`."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {f"role--{role}" for role in (*ROLES, *_OF_A_DIFF)}


class _HasPanes(Protocol):
    body: PaneArea


class RoleStyled(Widget):
    def role_style(self, role: str) -> Style:
        """Return a role's style: the widget's own, or a common one, styled once on the PaneArea."""
        if not role:
            return Style.null()
        if " " in role:
            return Style.chain(*map(self.role_style, role.split()))
        name = f"role--{role}"
        holder = self if name in self.COMPONENT_CLASSES else cast(_HasPanes, self.app).body
        style = holder.get_component_rich_style(name)
        if role == "cursor":
            return _REVERSED if style.reverse else style.background_style
        if role == "on_added":
            return style.background_style
        return style.without_color + Style(color=style.color)

    def under_cursor(self, strip: Strip) -> Strip:
        segments = Segment.apply_style(strip, post_style=self.role_style("cursor"))
        return Strip(segments, strip.cell_length)

    def styled(self, line: Line, limit: int | None = _WIDEST) -> Text:
        """Return a line in its colours. Tabs count from their span's start, not the gutter's."""
        text = Text(end="")
        for words, role in line.spans:
            shown = printable(words[:limit].removesuffix("\r")).replace("\n", "␊")
            text.append(shown.expandtabs(), self.role_style(role))
        return text


class LineView(Navigable, ScrollView, RoleStyled, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        motion("left,h", "sideways(-1)", _("Left"), "left"),
        motion("right,l", "sideways(1)", _("Right"), "right"),
        motion("enter", "choose", _("Open"), "open"),
    ]

    @dataclass
    class Moved(Message):
        view: "LineView"

        @property
        def control(self) -> "LineView":
            return self.view

    class Chosen(Moved):
        """Enter, or a click on the cursor's line."""

    def __init__(
        self,
        id: str | None = None,
        *,
        wrap: bool = False,
        searchable: bool = True,
        focusable: bool = True,
    ) -> None:
        """`wrap` suits prose and findings; code and logs scroll sideways instead."""
        super().__init__(id=id)
        self.lines: Sequence[Line] = []
        self.cursor = 0
        self.searchable, self.can_focus = searchable, focusable
        self._given: Sequence[Line] = []
        self._wrap = wrap
        self._shift = 0

    @property
    def data(self) -> Any:
        """What the line under the cursor stands for."""
        return self.lines[self.cursor].data if self.lines else None

    def show(self, lines: Sequence[Line], cursor: int | None = None) -> None:
        self._given, self.lines = lines, self._as_rows(lines)
        self.virtual_size = Size(0, len(self.lines))
        self.cursor = max(0, min(self.cursor if cursor is None else cursor, len(self.lines) - 1))
        self.refresh()
        if cursor is not None:
            self.call_after_refresh(self._reveal)

    def update(self, lines: Sequence[Line], identity: Callable[[Any], object]) -> None:
        """Show lines. The cursor keeps its item, so that no key acts on one that slid under it."""
        rows = enumerate(self._as_rows(lines))
        items = [(at, identity(row.data)) for at, row in rows if row.data is not None]
        now = None if self.data is None else identity(self.data)
        same = [at for at, item in items if item == now]
        nearest = min(same, key=lambda at: abs(at - self.cursor), default=None)
        self.show(lines, None if nearest == self.cursor else nearest)

    def move_to_an_item(self, kind: type | UnionType) -> None:
        """Move from a heading or a hint to the first line that stands for a `kind`."""
        if not isinstance(self.data, kind):
            items = (at for at, line in enumerate(self.lines) if isinstance(line.data, kind))
            self.show(self._given, next(items, 0))

    def move_to(self, index: int) -> None:
        before, self.cursor = self.cursor, max(0, min(index, len(self.lines) - 1))
        if self.cursor != before:
            self.refresh_line(before)
            self.refresh_line(self.cursor)
            self.post_message(self.Moved(self))
        self._reveal()

    def bring_to_top(self, index: int) -> None:
        """Move to a line, and show what follows it."""
        self.move_to(index + self.size.height - 2)
        self.move_to(index)

    def bring_to_the_middle(self, index: int) -> None:
        self.scroll_to(y=index - self.size.height // 2, animate=False, force=True, immediate=True)
        self.move_to(index)

    async def entries(self) -> tuple[int, int]:
        return self.cursor, len(self.lines)

    def entry_text(self, index: int) -> str:
        return self.lines[index].text if index < len(self.lines) else ""

    def show_match(self, index: int) -> None:
        self.move_to(index)

    def render_line(self, y: int) -> Strip:
        index, base = y + self.scroll_offset.y, self.rich_style
        width = self.size.width - self.scrollbar_size_vertical
        if index >= len(self.lines):
            return Strip.blank(width, base)
        text = self.styled(self.lines[index])
        if self.sought:
            text.highlight_words(
                [self.sought], "reverse underline", case_sensitive=not self.sought.islower()
            )
        segments = Segment.apply_style(text.render(self.app.console), base)
        whole = Strip(segments)
        strip = whole.crop_extend(self._shift, self._shift + width, base)
        if whole.cell_length > self._shift + width > self._shift:
            strip = Strip(
                [*strip.crop(0, width - 1), Segment("…", base + self.role_style("muted"))]
            )
        has_cursor = self.has_focus or self.has_class("keeps-cursor")
        return self.under_cursor(strip) if has_cursor and index == self.cursor else strip

    def action_move(self, step: int) -> None:
        self.move_to(self.cursor + step)

    def action_page(self, direction: int) -> None:
        self.move_to(self.cursor + direction * max(1, self.size.height - 1))

    def action_edge(self, direction: int) -> None:
        self.move_to(direction * len(self.lines))

    def action_sideways(self, direction: int) -> None:
        self._shift = max(0, min(self._shift + direction * _SIDEWAYS, _WIDEST))
        self.refresh()

    def action_copy(self) -> None:
        self.copy(line.text for line in self._given)

    def action_copy_line(self) -> None:
        self.copy([self.entry_text(self.cursor)])

    def action_choose(self) -> None:
        self.post_message(self.Chosen(self))

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            index = offset.y + self.scroll_offset.y
            self.action_choose() if index == self.cursor else self.move_to(index)

    def on_resize(self) -> None:
        self.show(self._given, self.cursor)
        if self.cursor < self.size.height:  # it may have scrolled while it was smaller
            self.scroll_to(y=0, animate=False, force=True, immediate=True)

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.refresh()

    def _as_rows(self, lines: Sequence[Line]) -> Sequence[Line]:
        width = self.size.width - 1
        wraps = self._wrap and width > _SIDEWAYS
        return [row for line in lines for row in wrapped(line, width)] if wraps else lines

    def _reveal(self) -> None:
        line = Region(0, self.cursor, 1, 1)
        self.scroll_to_region(line, animate=False, force=True, immediate=True)


def wrapped(line: Line, width: int) -> list[Line]:
    if cell_len(line.text.expandtabs()) <= width:
        return [line]
    text = Text.assemble(*((printable(words[:_WIDEST]), role) for words, role in line.spans))
    text.expand_tabs(8)
    rows = []
    for number, row in enumerate(text.wrap(MEASURER, width - 2)):
        row.rstrip()
        cuts = sorted({0, len(row), *(edge for span in row.spans for edge in span[:2])})
        roles = {span.start: str(span.style) for span in row.spans}
        spans = [(row.plain[a:b], roles.get(a, "")) for a, b in pairwise(cuts)]
        rows.append(Line("  " * bool(number), *spans, data=line.data))
    return rows
