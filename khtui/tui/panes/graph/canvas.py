"""The canvas: a scene seen through a window that pans and zooms."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from rich.segment import Segment
from textual import events
from textual.binding import BindingType
from textual.geometry import Offset, clamp
from textual.message import Message
from textual.strip import Strip

from khtui.tui.i18n import _
from khtui.tui.keys import anywhere
from khtui.tui.panes.graph.asking import Question
from khtui.tui.panes.graph.grid import LEVELS, TITLES, Cell, Grid, grid_for
from khtui.tui.panes.graph.layout import Slot
from khtui.tui.panes.graph.panel import Panel
from khtui.tui.panes.graph.picture import Picture
from khtui.tui.panes.graph.scene import Scene
from khtui.tui.widgets.lines import ROLES
from khtui.tui.widgets.navigable import motion, paging_bindings

_WAYS = (
    ("left", "h", "-1, 0", _("left")),
    ("right", "l", "1, 0", _("right")),
    ("up", "k", "0, -1", _("up")),
    ("down", "j", "0, 1", _("down")),
)


def _four_ways(keys: str, action: str, description: str) -> list[BindingType]:
    return [
        anywhere(
            keys.format(arrow=arrow, letter=letter, capital=letter.upper()),
            f"{action}({step})",
            description.format(way=way),
            f"graph.{action}_{arrow}",
        )
        for arrow, letter, step, way in _WAYS
    ]


class Host(Protocol):
    """The canvas's pane. It is called directly, so that a key acts before the next is read."""

    question: Question

    def select(self, node: str, item: str = "") -> None: ...

    def carry(self, node: str, slot: Slot) -> None: ...


class Canvas(Panel, can_focus=True):
    """A picture of the scene or, given lines, its outline, so that switching moves no focus."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *_four_ways("{arrow},{letter}", "go", _("Go to the neighbour {way}")),
        *_four_ways("shift+{arrow},{capital}", "carry", _("Move the node {way}")),
        *_four_ways("ctrl+{arrow},alt+{arrow}", "pan", _("Pan {way}")),
        *paging_bindings(priority=True),
        motion("y", "copy_line", _("Copy the line"), "copy_line", priority=True),
        anywhere("plus", "zoom(-1)", _("More detail"), "graph.zoom_in"),
        anywhere("minus", "zoom(1)", _("Less detail"), "graph.zoom_out"),
        anywhere("z", "fit", _("Fit the graph in view"), "graph.fit"),
    ]

    @dataclass
    class Opened(Message):
        """A double click on the selection."""

    @dataclass
    class Joined(Message):
        source: str
        target: str

    def __init__(self, host: Host, scene: Scene) -> None:
        super().__init__()
        self._host, self.scene = host, scene
        self.node = self.relation = ""
        self.zoom = TITLES
        self.origin: Cell = (-1, 0)
        self._picture: Picture | None = None
        self._strips: list[Strip] = []
        self._bounded: tuple[dict[str, Slot], tuple[Slot, Slot]] = ({}, ((0, 0), (0, 0)))
        self._grids: tuple[object, dict[object, Grid]] = (None, {})
        """The grids made for these slots, by zoom and size."""
        self._grip: tuple[Offset, Cell, str] | None = None
        """While a mouse button is down: where it went down, the origin then, and on which node."""

    def show(self, scene: Scene, node: str, relation: str, *, reveal: bool) -> None:
        self.scene, self.node, self.relation = scene, node, relation
        if self._bounded[0] is not scene.slots:
            self._show_all()
        if reveal:
            self._reveal()
        self._repaint()

    def centre(self, scene: Scene, node: str) -> None:
        """Show titles, and the shorter ones if a node's neighbours would not fit otherwise."""
        self.scene, self.node = scene, node
        self.zoom = TITLES + (self._extent(TITLES)[1][0] > self.size.width)
        grid = self._grid(self.zoom)
        x, y = grid.corner(scene.slots[node])
        self.origin = (x - (self.size.width - grid.width(node)) // 2, y)
        self._show_all()

    @property
    def picture(self) -> Picture:
        if not self._picture:
            blank = Picture(self._grid(self.zoom), self.origin, self.size)
            self._picture, self._strips = blank.draw(self.node, self.relation), []
        return self._picture

    def render_line(self, y: int) -> Strip:
        if self.lines:
            return super().render_line(y)
        width, base, picture = self.size.width, self.rich_style, self.picture
        if not self._strips:
            styles = {role: base + self.role_style(role) for role in ("", *ROLES)}
            rows = ((Segment(text, styles[role]) for text, role in row) for row in picture.rows())
            self._strips = [Strip(row) for row in rows]
        if y >= len(self._strips):
            return Strip.blank(width, base)
        return self._strips[y].adjust_cell_length(width, base)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._picture = None

    def on_resize(self) -> None:
        self.show_lines(self.lines, self.cursor)
        self._show_all()
        self._reveal()
        self._repaint()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self._host.question.is_open

    def on_key(self, event: events.Key) -> None:
        if self._host.question.is_open:
            event.stop()
            self._host.question.take(event)

    def on_paste(self, event: events.Paste) -> None:
        self._host.question.paste(event.text)

    def action_go(self, across: int, down: int) -> None:
        """Go to the nearest node that way. Sideways, a linked one comes first."""
        slots = self.scene.slots
        if self.node not in slots:
            return
        if self.lines and down:
            self.show_lines(self.lines, (self.cursor or 0) + down)
            self._host.select(self.data)
            return
        column, row = slots[self.node]
        linked = {end for wire in self.scene.wires(self.node) for end in (wire.source, wire.target)}
        ahead = [
            (
                bool(across) and name not in linked,
                abs(c - column) * (1000 * (not self.scene.is_stacked) if down else 4)
                + abs(r - row),
                name,
            )
            for name, (c, r) in slots.items()
            if (c - column) * across + (r - row) * down > 0
        ]
        if ahead:
            self._host.select(min(ahead)[2])

    def action_carry(self, across: int, down: int) -> None:
        if not self.lines and (slot := self.scene.slots.get(self.node)):
            taken = set(self.scene.slots.values())
            while slot in taken:
                slot = (slot[0] + across, slot[1] + down)
            self._host.carry(self.node, slot)

    def action_page(self, way: int) -> None:
        self.action_go(0, way * self.size.height) if self.lines else self.action_pan(0, 3 * way)

    def action_edge(self, way: int) -> None:
        """Go to the outline's first or last node."""
        if branches := self.scene.branches():
            self._host.select(branches[0 if way < 0 else -1].node)

    def action_copy(self) -> None:
        outline = (self.scene.outline_line(branch).text for branch in self.scene.branches())
        self.app.copy_to_clipboard("\n".join(outline))

    def action_copy_line(self) -> None:
        if self.node:
            self.app.copy_to_clipboard(self.scene.box(self.node).title)

    def action_pan(self, across: int, down: int) -> None:
        steps = across * max(1, self.size.width // 4), down * max(1, self.size.height // 3)
        self.origin = (self.origin[0] + steps[0], self.origin[1] + steps[1])
        self._repaint()

    def action_zoom(self, step: int) -> None:
        """Zoom so that the selected node stays where it is on the screen."""
        slot, before = self.scene.slots.get(self.node, (0, 0)), self._grid(self.zoom)
        self.zoom = clamp(self.zoom + step, 0, max(self.zoom, self._fitting_zoom(), TITLES + 2))
        (x1, y1), (x2, y2) = before.corner(slot), self._grid(self.zoom).corner(slot)
        self.origin = (self.origin[0] + x2 - x1, self.origin[1] + y2 - y1)
        if LEVELS[self.zoom].box_width == 1:
            (left, _top), (width, _height) = self._extent(self.zoom)
            self.origin = (left - (self.size.width - width) // 2, self.origin[1])
        self._reveal()
        self._repaint()

    def action_fit(self) -> None:
        self.zoom = self._fitting_zoom()
        (left, top), (width, height) = self._extent(self.zoom)
        self.origin = (
            left - (self.size.width - width) // 2,
            top - (self.size.height - height) // 2,
        )
        self._repaint()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.lines:
            return
        node, relation = self._under(event.offset)
        self._grip = (event.offset, self.origin, "" if relation else node)
        self.capture_mouse()
        if node:
            self._host.select(node, relation)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._grip and not self._grip[2]:
            start, origin, _node = self._grip
            self.origin = (origin[0] + start.x - event.x, origin[1] + start.y - event.y)
            self._repaint()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        grip, self._grip = self._grip, None
        if not grip or grip[2] not in self.scene.slots:
            return
        (start, _origin, node), grid = grip, self._grid(self.zoom)
        under, relation = self._under(event.offset)
        if under and not relation:
            if under != node:
                self.post_message(self.Joined(node, under))
            return
        (column, row), moved = self.scene.slots[node], event.offset - start
        slot = (grid.across.moved(column, moved.x), grid.down.moved(row, moved.y))
        if slot not in self.scene.slots.values():
            self._host.carry(node, slot)

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and not self.lines and self._under(event.offset)[0]:
            self.post_message(self.Opened())

    def turn_wheel(self, step: int, ctrl: bool) -> None:
        if self.lines:
            super().turn_wheel(3 * step, ctrl)
        else:
            self.action_zoom(step) if ctrl else self.action_pan(0, step)

    def _under(self, offset: Offset) -> tuple[str, str]:
        return self.picture.hits.get(offset, ("", ""))

    def _repaint(self) -> None:
        self._picture = None
        self.refresh()

    def _reveal(self) -> None:
        if (slot := self.scene.slots.get(self.node)) and self.size.area:
            grid = self._grid(self.zoom)
            x, y = grid.corner(slot)
            if not self._grip and grid.level.box_width > 1:  # nothing moves under the mouse
                self.origin = grid.showing_neighbours(self.node, self.origin, self.size)
            spare = (
                max(0, self.size.width - grid.width(self.node)),
                self.size.height - grid.height(self.node),
            )
            across, down = min(1, spare[0] // 2), clamp(spare[1] // 2, 0, 2)
            top = max(y - spare[1] + down, min(self.origin[1], y - down * (slot[1] != 0)))
            self.origin = (clamp(self.origin[0], x - spare[0] + across, x - across), min(top, y))

    def _show_all(self) -> None:
        """Each way in which the scene fits, pan just enough to have all of it in view."""
        corner, size = self._extent(self.zoom)
        x, y = (
            clamp(at, start + length - room, start - margin) if length + margin <= room else at
            for at, start, length, room, margin in zip(
                self.origin, corner, size, self.size, (1, 0), strict=True
            )
        )
        self.origin = (x, y)

    def _grid(self, zoom: int) -> Grid:
        """Return a zoom's sizes. Marks spread across the whole width, so only their rows zoom."""
        slots, key, level = self.scene.slots, (zoom, self.size), LEVELS[zoom]
        if self._grids[0] is not slots:
            self._grids = slots, {}
        if key not in (grids := self._grids[1]):
            if level.box_width == 1:
                (left, _top), (right, _bottom) = self._bounds()
                width = max(1, self.size.width - 4) / max(1, right - left)
                level = level._replace(width=min(width, level.width))
            grids[key] = grid_for(self.scene, level, self.size)
        return grids[key]

    def _bounds(self) -> tuple[Slot, Slot]:
        if self._bounded[0] is not (slots := self.scene.slots):
            columns, rows = zip(*(slots.values() or [(0, 0)]), strict=True)
            self._bounded = slots, ((min(columns), min(rows)), (max(columns), max(rows)))
        return self._bounded[1]

    def _extent(self, zoom: int) -> tuple[Cell, Cell]:
        return self._grid(zoom).extent(self._bounds())

    def _fitting_zoom(self) -> int:
        for zoom in range(len(LEVELS)):
            width, height = self._extent(zoom)[1]
            if width <= self.size.width and height <= self.size.height:
                break
        return zoom
