"""Drawing the part of a scene that is in view, as rows of characters with roles."""

from collections.abc import Iterator
from itertools import islice, pairwise

from rich.cells import cell_len, set_cell_size

from khtui.core.text import printable
from khtui.tui.panes.graph.grid import Cell, Grid
from khtui.tui.panes.graph.scene import Wire
from khtui.tui.widgets.lines import Span, runs

_LEFT, _RIGHT, _UP, _DOWN = 1, 2, 4, 8
_LINES = " ───│╯╰┴│╮╭┬│┤├┼"
_MOST_WIRES = 150
"""Past this, more lines would only hide the selected node's."""


class Picture:
    def __init__(self, grid: Grid, origin: Cell, size: Cell) -> None:
        self._grid, self._scene, self._level, self._origin = grid, grid.scene, grid.level, origin
        self._width, self._height = size
        self._cells = [[(" ", "")] * self._width for _ in range(self._height)]
        self._joins: dict[Cell, int] = {}
        self.hits: dict[Cell, tuple[str, str]] = {}
        """The node, and perhaps one of its relations, that a click on a cell selects."""

    def draw(self, node: str, relation: str) -> "Picture":
        seen = dict(self._in_view())
        wires: dict[str, Wire] = {}
        nearest_first = (
            sorted(seen, key=lambda name: not 0 <= seen[name][1] < self._height)
            if self._level.box_width > 1
            else []
        )
        for name in nearest_first:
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
        for name in self._grid.in_view(self._origin, (self._width, self._height)):
            yield name, self._cell(name)

    def _cell(self, name: str) -> Cell:
        x, y = self._grid.corner(self._scene.slots[name])
        return x - self._origin[0], y - self._origin[1]

    def _box(self, name: str, cell: Cell, selected: bool) -> None:
        width, (x, y) = self._grid.width(name), cell
        if not -self._grid.height(name) < y < self._height:
            return
        box = self._scene.box(name)
        role, hit = "cursor" if selected else box.role, (name, "")
        if width == 1:
            self._write(cell, box.glyph, role, hit)
            return
        indent = cell_len(box.glyph) + 1
        first, *rest = (_fitted(line, width - 2 - indent) for line in self._grid.title(name))
        lines = [f"{box.glyph} {first}", *(" " * indent + line for line in rest)]
        if self._level.box_height == 1:  # wires pass under the bracket, so later lines have none
            self._write(cell, f"[{lines[0]}{' ' if rest else ']'}", role, hit)
            for down, line in enumerate(rest, 1):
                text = line.rstrip() + "]" * (down == len(rest))
                self._write((x + 1 + indent, y + down), text, role, hit)
        else:
            inside = (f"│{line}│" for line in (*lines, _fitted(box.note, width - 2)))
            rule = "─" * (width - 2)
            for down, text in enumerate((f"┌{rule}┐", *inside, f"└{rule}┘")):
                self._write((x, y + down), text, role, hit)

    def _wire(self, wire: Wire) -> tuple[Cell, str]:
        """Draw the line, and return its label, which stands on a stretch that is its own."""
        grid = self._grid
        if self._level.box_width == 1:
            return (0, 0), ""
        (start, end), route = grid.ends(wire), grid.route(wire)
        (x1, y1), (x2, y2) = self._cell(start), self._cell(end)
        y1, trunk, port = y1 + grid.middle, x1 + route.trunk, y2 + route.port
        if max(y1, port) < 0 or min(y1, y2) >= self._height:
            return (0, 0), ""
        for a, b in pairwise(
            [(x1 + 1, y1), (trunk, y1), (trunk, port), (x2 + 1, port), (x2 + 1, y2)]
        ):
            self._line(a, b, wire.role)
        forwards = end == wire.target
        label = " ".join(printable(wire.label).split()) if self._level.height > 1 else ""
        if x1 == x2:  # it comes back under the lower node
            cell = (x2 + 2, port) if port > y2 else (x2 + grid.width(end), port)
            return cell, f"◄{label}" if forwards else f"{label}─►"
        text = f"{label}─►" if forwards else f"◄{label}─"
        if route.labelled_first:
            return (trunk - cell_len(text), y1), text
        return (x2 - cell_len(text), port), text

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
