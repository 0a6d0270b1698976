"""Drawing the part of a scene that is in view, as rows of characters with roles."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from khtui.core.text import printable
from khtui.tui.panes.graph.layout import Slot
from khtui.tui.panes.graph.scene import Scene, Wire
from khtui.tui.widgets.lines import Span, runs

_LEFT, _RIGHT, _UP, _DOWN = 1, 2, 4, 8
_LINES = " ───│╯╰┴│╮╭┬│┤├┼"
_MOST_WIRES = 150
"""Past this, more lines would only hide the selected node's."""
_LANES = 3
Cell = tuple[int, int]


class Level(NamedTuple):
    """How many cells a slot takes, and how many of them its node takes."""

    width: float
    height: float
    box_width: int = 1
    box_height: int = 1

    def corner(self, slot: Slot) -> Cell:
        return int(slot[0] * self.width // 1), int(slot[1] * self.height // 1)


LEVELS = (
    Level(50, 5, 34, 4),
    Level(40, 2, 24),
    Level(28, 1, 22),
    *(Level(28, 1 / 1.5**step) for step in range(40)),
)
"""Boxes with text, titles with labelled lines, titles alone, then ever denser marks."""
TITLES = 1


class Picture:
    def __init__(self, scene: Scene, level: Level, origin: Cell, size: Cell) -> None:
        self._scene, self._level, self._origin = scene, level, origin
        self._width, self._height = size
        self._cells = [[(" ", "")] * self._width for _ in range(self._height)]
        self._joins: dict[Cell, int] = {}
        self.hits: dict[Cell, tuple[str, str]] = {}
        """The node, and perhaps one of its relations, that a click on a cell selects."""

    def draw(self, node: str, relation: str) -> "Picture":
        seen = dict(self._in_view())
        wires: dict[str, Wire] = {}
        for name in seen if self._level.box_width > 1 else ():
            if (room := _MOST_WIRES - len(wires)) > 0:
                wires.update((each.key, each) for each in islice(self._scene.wires(name), room))
        own = list(self._scene.wires(node)) if node in self._scene.slots else []
        chosen = [each for each in own if each.key == relation]
        if len(own) > _MOST_WIRES:
            own = [each for each in own if each.source in seen and each.target in seen]
        lit = [each._replace(role=each.role or "accent") for each in chosen or own[:_MOST_WIRES]]
        dim = [each._replace(role=each.role or "muted") for each in wires.values()]
        labels = [self._wire(each) for each in (*dim, *lit)]
        for wire, (cell, text) in zip((*dim, *lit), labels, strict=True):
            role = "cursor" if wire.key == relation else wire.role
            self._write(cell, text, role, (wire.source, wire.key))
        if self._level.box_width == 1:  # many nodes share a cell, and only one can be seen
            seen = {name: cell for cell, name in {c: n for n, c in seen.items()}.items()} | (
                {node: seen.pop(node)} if node in seen else {}
            )
        for name, cell in seen.items():
            self._box(name, cell, name == node)
        return self

    def rows(self) -> list[list[Span]]:
        return [runs(row) for row in self._cells]

    def _in_view(self) -> Iterator[tuple[str, Cell]]:
        level, (left, top) = self._level, self._origin
        first, last = (left - level.box_width) / level.width, (left + self._width) / level.width
        high, low = (top - level.box_height) / level.height, (top + self._height) / level.height
        for name, slot in self._scene.slots.items():
            if high < slot[1] < low and first < slot[0] < last:
                yield name, self._cell(slot)

    def _cell(self, slot: Slot) -> Cell:
        x, y = self._level.corner(slot)
        return x - self._origin[0], y - self._origin[1]

    def _box(self, name: str, cell: Cell, selected: bool) -> None:
        box, width, (x, y) = self._scene.box(name), self._level.box_width, cell
        role, hit = "cursor" if selected else box.role, (name, "")
        title = f"{box.glyph} {box.title}"
        if width == 1:
            self._write(cell, box.glyph, role, hit)
        elif self._level.box_height == 1:
            self._write(cell, f"[{_fitted(title, width - 2)}]", role, hit)
        else:
            inside = (f"│{_fitted(text, width - 2)}│" for text in (title, box.note))
            rule = "─" * (width - 2)
            for down, text in enumerate((f"┌{rule}┐", *inside, f"└{rule}┘")):
                self._write((x, y + down), text, role, hit)

    def _wire(self, wire: Wire) -> tuple[Cell, str]:
        """Draw the line, and return its label, which stands on its last stretch."""
        level, slots = self._level, self._scene.slots
        start, end = sorted((slots[wire.source], slots[wire.target]))
        forwards = end == slots[wire.target]
        (x1, y1), (x2, y2) = self._cell(start), self._cell(end)
        middle, gap = min(1, level.box_height - 1), int(level.width) - level.box_width
        x1, y1, y2 = x1 + level.box_width, y1 + middle, y2 + middle
        if gap < _LANES + 2:
            return (0, 0), ""
        trunk = x1 + start[1] % _LANES * self._scene.parts_lines
        path = [(x1 - 1, y1), (trunk, y1)]
        if start[0] == end[0]:
            path += [(trunk, y2), (x1 - 1, y2)]
        elif start[0] + 1 == end[0]:
            path += [(trunk, y2), (x2, y2)]
        else:  # along the empty row under the far node's, so as not to seem to pass through others
            lane, turn = y2 - middle + int(level.height) - 1, x2 - gap + _LANES - 1
            path += [(trunk, lane), (turn, lane), (turn, y2), (x2, y2)]
        for a, b in pairwise(path):
            self._line(a, b, wire.role)
        label = _fitted(wire.label, gap - _LANES - 2).rstrip() if level.height > 1 else ""
        if start[0] == end[0]:
            return (x1 + _LANES, y2 - 1 if label else y2), f"{'↓' if forwards else '↑'}{label}"
        text = f"{label}─►" if forwards else f"◄{label}─"
        return (x2 - gap + _LANES, y2), text.rjust(gap - _LANES - cell_len(text) + len(text), "─")

    def _line(self, a: Cell, b: Cell, role: str) -> None:
        (x1, y1), (x2, y2) = sorted((a, b))
        for y in range(max(y1, 0), min(y2 + 1, self._height)):
            for x in range(max(x1, 0), min(x2 + 1, self._width)):
                joins = _LEFT * (x > x1) | _RIGHT * (x < x2) | _UP * (y > y1) | _DOWN * (y < y2)
                joins = self._joins[x, y] = joins | self._joins.get((x, y), 0)
                self._cells[y][x] = (_LINES[joins], role)

    def _write(self, cell: Cell, text: str, role: str, hit: tuple[str, str]) -> None:
        x, y = cell
        if not 0 <= y < self._height:
            return
        row = self._cells[y]
        for character in text:
            width = cell_len(character)
            whole = x >= 0 and x + width <= self._width
            if not width and 0 < x <= self._width:
                row[x - 1] = (row[x - 1][0] + character, role)
            for at in range(max(x, 0), min(x + width, self._width)):
                row[at] = (character * (at == x) if whole else " ", role)
                self.hits[at, y] = hit
            x += width


def _fitted(text: str, width: int) -> str:
    text = " ".join(printable(text).split())
    return (
        set_cell_size(text, width)
        if cell_len(text) <= width
        else set_cell_size(text, width - 1) + "…"
    )
