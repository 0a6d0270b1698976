"""From slots to cells: the size of each column and row, and the way that each wire takes."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate, count, islice
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text

from khtui.core.text import printable
from khtui.tui.panes.graph.layout import Slot
from khtui.tui.panes.graph.scene import Scene, Wire
from khtui.tui.widgets.lines import MEASURER

Cell = tuple[int, int]
_LANES, _MOST_LANES = 3, 6
_MOST_FITTED = 200
"""Measuring more nodes than this at each edit would be felt."""
_AROUND_TITLE, _AROUND_LABEL = 4, 4
_NARROWEST = 22
_MOST_STRETCH = 12
_MOST_LINES = 4


class Level(NamedTuple):
    """How many cells a slot takes, and how many of them its node takes."""

    width: float
    height: float
    box_width: int = 1
    box_height: int = 1


LEVELS = (
    Level(52, 5, 34, 4),
    Level(42, 2, 24),
    Level(28, 1, 22),
    *(Level(28, 1 / 1.5**step) for step in range(40)),
)
"""Boxes with text, titles with labelled lines, titles alone, then ever denser marks."""
TITLES = 1


class Route(NamedTuple):
    trunk: int
    """How far right of its first node's corner it turns up or down."""
    port: int
    """On which line of its second node's row it arrives."""
    labelled_first: bool = False
    """Its label stands by its first node, since many wires arrive at the second."""


class Axis:
    """Where each column, or each row, starts. Those without a size of their own take `step`."""

    def __init__(self, step: float, sizes: dict[int, int]) -> None:
        self._step, self._sized = step, sorted(sizes)
        self._extra = list(accumulate((sizes[at] - step for at in self._sized), initial=0.0))

    def start(self, at: int) -> int:
        extra = self._extra[bisect_left(self._sized, at)] - self._extra[bisect_left(self._sized, 0)]
        return int((at * self._step + extra) // 1)

    def moved(self, at: int, cells: int) -> int:
        """The one that starts nearest to so many cells from this one."""
        goal, way = self.start(at) + cells, 1 if cells > 0 else -1
        if not self._sized:
            return at + round(cells / self._step)
        while abs(self.start(at + way) - goal) < abs(self.start(at) - goal):
            at += way
        return at


class Grid:
    """Slots of one size, which cost nothing to work out however large the scene."""

    def __init__(self, scene: Scene, level: Level) -> None:
        self.scene, self.level = scene, level
        self.across, self.down = Axis(level.width, {}), Axis(level.height, {})
        self.middle = min(1, level.box_height - 1)
        """The line of a box at which wires meet it."""

    def corner(self, slot: Slot) -> Cell:
        return self.across.start(slot[0]), self.down.start(slot[1])

    def width(self, name: str) -> int:
        return self.level.box_width

    def title(self, name: str) -> list[str]:
        """A node's title, on as many lines as it has."""
        return [" ".join(printable(self.scene.box(name).title).split())]

    def height(self, name: str) -> int:
        return self.level.box_height

    def in_view(self, origin: Cell, size: Cell) -> list[str]:
        level, (left, top) = self.level, origin
        first, last = (left - level.box_width) / level.width, (left + size[0]) / level.width
        high, low = (top - level.box_height) / level.height, (top + size[1]) / level.height
        slots = self.scene.slots.items()
        return [name for name, slot in slots if high < slot[1] < low and first < slot[0] < last]

    def extent(self, bounds: tuple[Slot, Slot]) -> tuple[Cell, Cell]:
        """The top left cell and the size of all that is drawn, given the outermost slots."""
        (left, top), (right, bottom) = map(self.corner, bounds)
        return (left, top), (
            right - left + self.level.box_width,
            bottom - top + self.level.box_height,
        )

    def showing_neighbours(self, name: str, origin: Cell, size: Cell) -> Cell:
        """The nearest origin that has a node's neighbours wholly in view, or as many as fit."""
        wires = islice(self.scene.wires(name), _MOST_FITTED)
        linked = (end for wire in wires for end in (wire.source, wire.target))
        corners = {each: self.corner(self.scene.slots[each]) for each in (name, *linked)}
        x, y = corners[name]
        # Its parts, on the right, come before its whole.
        across = sorted(
            ((c[0], c[0] + self.width(n)) for n, c in corners.items()),
            key=lambda s: (s[0] < x, abs(s[0] - x)),
        )
        down = sorted(
            ((c[1], c[1] + self.height(n)) for n, c in corners.items()),
            key=lambda s: abs(s[0] - y),
        )
        left, right = _joined([(x, x + self.width(name)), *across], size[0] - 2)
        top, bottom = _joined(down, size[1])
        is_shown = origin[0] <= left and right <= origin[0] + size[0]
        if not is_shown:  # from the start of a column, so that no box is cut on the left
            starts = {self.across.start(column) for column, _row in self.scene.slots.values()}
            left = min(each for each in (*starts, left) if each >= min(left, right + 2 - size[0]))
        return origin[0] if is_shown else left - 1, min(top, max(origin[1], bottom - size[1]))

    def ends(self, wire: Wire) -> tuple[str, str]:
        """The node on the left, or else the upper one, and then the other."""
        slots = self.scene.slots
        is_forwards = slots[wire.source] < slots[wire.target]
        return (wire.source, wire.target) if is_forwards else (wire.target, wire.source)

    def route(self, wire: Wire) -> Route:
        start, end = map(self.scene.slots.get, self.ends(wire))
        assert start and end
        trunk = self.level.box_width + start[1] % _LANES
        return Route(trunk, self.middle if end[0] == start[0] + 1 else int(self.level.height) - 1)


class FittedGrid(Grid):
    """Columns as wide as their titles and labels, and rows with a line for each label."""

    def __init__(self, scene: Scene, level: Level, room: Cell) -> None:
        super().__init__(scene, level)
        self._room = room
        self._wires = {wire.key: wire for name in scene.slots for wire in scene.wires(name)}
        if level.height == 1:  # titles alone
            self._wires = {key: wire._replace(label="") for key, wire in self._wires.items()}
        self._widths = {name: self._natural_width(name) for name in scene.slots}
        self._ports: dict[str, int] = {}
        self._trunks: dict[str, int] = {}
        self._labelled_first = self._fanning_in()
        self._fit_stack() if scene.is_stacked else self._fit_columns()
        self._titles = {name: self._wrapped(name) for name in scene.slots}
        self._fit_rows()

    def width(self, name: str) -> int:
        return self._widths[name]

    def title(self, name: str) -> list[str]:
        return self._titles[name]

    def height(self, name: str) -> int:
        return self.level.box_height + len(self._titles[name]) - 1

    def in_view(self, origin: Cell, size: Cell) -> list[str]:
        return list(self.scene.slots)

    def extent(self, bounds: tuple[Slot, Slot]) -> tuple[Cell, Cell]:
        (left, top), slots = self.corner(bounds[0]), self.scene.slots
        ends = (self.across.start(slot[0]) + self._widths[name] for name, slot in slots.items())
        bottom = self.down.start(bounds[1][1] + 1)
        return (left, top), (max(ends, default=left) - left, bottom - top)

    def route(self, wire: Wire) -> Route:
        key = wire.key
        return Route(self._trunks[key], self._ports[key], key in self._labelled_first)

    def _natural_width(self, name: str) -> int:
        box = self.scene.box(name)
        width = cell_len(printable(box.title)) + cell_len(box.glyph) + _AROUND_TITLE - 1
        return max(width, self.level.box_width * (self.level.box_height > 1))

    def _wrapped(self, name: str) -> list[str]:
        """What the last line cannot hold is cut when it is drawn."""
        [title] = super().title(name)
        room = self._widths[name] - cell_len(self.scene.box(name).glyph) - _AROUND_TITLE + 1
        if cell_len(title) <= room or self.level.height == 1:
            return [title]
        lines = [line.plain.strip() for line in Text(title).wrap(MEASURER, room)]
        return [*lines[: _MOST_LINES - 1], " ".join(lines[_MOST_LINES - 1 :])][: len(lines)]

    def _span(self, wire: Wire) -> int:
        return abs(self.scene.slots[wire.source][0] - self.scene.slots[wire.target][0])

    def _fanning_in(self) -> set[str]:
        leaving = Counter(self.ends(wire)[0] for wire in self._wires.values())
        short = {key: self.ends(w) for key, w in self._wires.items() if self._span(w) == 1}
        arriving = Counter(end for start, end in short.values() if leaving[start] == 1)
        return {key for key, (a, b) in short.items() if leaving[a] == 1 and arriving[b] > 1}

    def _fit_rows(self) -> None:
        slots, level = self.scene.slots, self.level
        heights: dict[int, int] = {}
        for name, (_column, row) in slots.items():
            heights[row] = max(heights.get(row, 0), self.height(name))
        taken = Counter({self.ends(self._wires[key])[1] for key in self._labelled_first})
        # Any other wire would cross boxes, so it gets a line below those of the short ones.
        for key, wire in sorted(self._wires.items(), key=lambda pair: self._span(pair[1]) != 1):
            end = self.ends(wire)[1]
            row = slots[end][1]
            if key in self._labelled_first:
                self._ports[key] = self.middle
            elif self._span(wire) == 1:
                self._ports[key] = self.middle + taken[end]
                taken[end] += 1
            else:
                self._ports[key] = heights[row]
            heights[row] = max(heights[row], self._ports[key] + 1)
        airy = {row: max(height, int(level.height)) for row, height in heights.items()}
        fits = sum(airy.values()) <= self._room[1] + 1
        self.down = Axis(level.height, airy) if fits else Axis(level.box_height, heights)

    def _fit_stack(self) -> None:
        """Each node has a row to itself, so a column is only as wide as its wires' labels."""
        sizes: dict[int, int] = {}
        for wire in self._wires.values():
            column = self.scene.slots[self.ends(wire)[0]][0]
            sizes[column] = max(sizes.get(column, 0), cell_len(wire.label) + _AROUND_LABEL + 1)
            self._trunks[wire.key] = 1
        self.across = Axis(self.level.width, sizes)
        for name, (column, _row) in self.scene.slots.items():
            room = self._room[0] - self.across.start(column) - 2
            self._widths[name] = min(self._widths[name], max(_NARROWEST, room))

    def _fit_columns(self) -> None:
        slots = self.scene.slots
        boxes, free = (
            dict.fromkeys((column for column, _row in slots.values()), 0),
            self._unhemmed(),
        )
        last = max(boxes, default=0)
        for name, (column, _row) in slots.items():
            if column == last or name not in free:
                boxes[column] = max(boxes[column], self._widths[name])
        before, after = Counter[int](), Counter[int]()  # room for labels on each side of the lanes
        for key, wire in self._wires.items():
            start, end = (slots[each][0] for each in self.ends(wire))
            side, column = (before, start) if key in self._labelled_first else (after, end - 1)
            if start == end:  # its label stands under the box
                boxes[start] = max(boxes[start], cell_len(wire.label) + _AROUND_LABEL)
            else:
                side[column] = max(side[column], cell_len(wire.label) + _AROUND_LABEL - 1)
        lanes = self._lanes()
        gaps = {
            c: before[c] + max(lanes.get(c, {"": 0}).values()) + 2 + max(2, after[c]) for c in boxes
        }
        self._cut_titles(boxes, gaps)
        for name, (column, _row) in slots.items():
            most = max(_NARROWEST, self._room[0] - 2) if name in free else boxes[column]
            self._widths[name] = min(self._widths[name], most)
        self.across = Axis(self.level.width, {c: boxes[c] + gaps[c] for c in boxes})
        width = self.extent(((min(boxes, default=0), 0), (last, 0)))[1][0]
        stretch = min(_MOST_STRETCH, max(0, self._room[0] - 2 - width) // max(1, len(boxes) - 1))
        self.across = Axis(self.level.width, {c: boxes[c] + gaps[c] + stretch for c in boxes})
        for key, wire in self._wires.items():
            column = slots[self.ends(wire)[0]][0]
            self._trunks[key] = (
                boxes[column] + before[column] + 1 + lanes[column][self._bundle(wire)]
            )

    def _cut_titles(self, boxes: dict[int, int], gaps: dict[int, int]) -> None:
        """Narrow the columns, but only so that a node fits in the pane beside its neighbour."""
        slots, widths = self.scene.slots, self._widths
        pairs = [self.ends(wire) for wire in self._wires.values() if self._span(wire) == 1]
        for column in sorted(boxes):
            linked = [pair for pair in pairs if slots[pair[0]][0] == column]
            room = self._room[0] - 2 - gaps[column] * bool(linked)
            left, right = (max((widths[p[side]] for p in linked), default=0) for side in (0, 1))
            most = max(_NARROWEST, min(left, room // 2), room - right)
            boxes[column] = min(boxes[column], most)
            for _start, end in linked:
                widths[end] = min(widths[end], max(_NARROWEST, room - boxes[column]))

    def _unhemmed(self) -> set[str]:
        """The nodes with nothing to their right, which may overrun their column."""
        slots = self.scene.slots
        rightmost = {row: column for column, row in sorted(slots.values())}
        rows = sorted(rightmost)
        for wire in self._wires.values():
            start, end = (slots[each] for each in self.ends(wire))
            top, bottom = sorted((start[1], end[1]))
            for row in rows[bisect_left(rows, top) : bisect_left(rows, bottom + 1)]:
                rightmost[row] = max(rightmost[row], start[0] + 1)
        return {name for name, (column, row) in slots.items() if rightmost[row] == column}

    def _bundle(self, wire: Wire) -> str:
        """The node whose wires share this one's trunk."""
        return self.ends(wire)[wire.key in self._labelled_first]

    def _lanes(self) -> dict[int, dict[str, int]]:
        """For each column, a lane for each bundle. Those that pass the same row keep apart."""
        slots = self.scene.slots
        rows: dict[tuple[int, str], list[int]] = {}
        for wire in self._wires.values():
            start, end = (slots[each] for each in self.ends(wire))
            rows.setdefault((start[0], self._bundle(wire)), []).extend((start[1], end[1]))
        lanes: dict[int, dict[str, int]] = {}
        busy_until: dict[tuple[int, int], int] = {}
        for (column, name), passed in sorted(rows.items(), key=lambda pair: min(pair[1])):
            top = min(passed)
            lane = next(n for n in count() if busy_until.get((column, n), top - 1) < top)
            busy_until[column, lane] = max(passed)
            lanes.setdefault(column, {})[name] = lane % _MOST_LANES
        return lanes


def _joined(spans: list[tuple[int, int]], room: int) -> tuple[int, int]:
    """The first span, widened by each of the others that leaves it within `room`."""
    low, high = spans[0]
    for start, end in spans:
        if max(high, end) - min(low, start) <= room:
            low, high = min(low, start), max(high, end)
    return low, high


def grid_for(scene: Scene, level: Level, room: Cell) -> Grid:
    is_fitted = level.box_width > 1 and len(scene.slots) <= _MOST_FITTED
    return FittedGrid(scene, level, room) if is_fitted else Grid(scene, level)
