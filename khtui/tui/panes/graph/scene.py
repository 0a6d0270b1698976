"""What the canvas and the outline show: the semantic graph, or the code around a symbol."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import chop_cells, set_cell_size

from khtui.context.graph.model import (
    TARGET_PREFIX,
    Graph,
    GraphItem,
    Located,
    Mapping,
    Node,
    Relation,
    Surroundings,
    Symbol,
)
from khtui.context.graph.reach import state_of, why_never_sent
from khtui.core.text import first_line
from khtui.tui.i18n import _, translated
from khtui.tui.panes.graph.layout import OutlineRow, Slot, forest, settle
from khtui.tui.widgets.lines import Line, Span
from khtui.tui.words import state_word

KINDS = {
    "function": ("■", _("function")),
    "task": ("►", _("task")),
    "requirement": ("●", _("requirement")),
    "constraint": ("▲", _("constraint")),
    "decision": ("◆", _("decision")),
    "issue": ("¤", _("issue")),
    "note": ("¶", _("note")),
}
"""Each kind of node's glyph and name."""
RELATIONS = {
    "depends_on": _("depends on"),
    "contains": _("contains"),
    "applies_to": _("applies to"),
    "targets": _("targets"),
    "related_to": _("related to"),
    "conflicts_with": _("conflicts"),
    "supersedes": _("supersedes"),
}
_STATES = {"changed": _("stale: changed"), "moved": _("stale: moved"), "gone": _("stale: gone")}
_LINK_GLYPHS = {"registers": "&", "through": "*"}
_FORCED = {"FORCE_INCLUDE": ("+", "good"), "FORCE_EXCLUDE": ("x", "bad")}


class Box(NamedTuple):
    glyph: str
    title: str
    note: str
    role: str


class Wire(NamedTuple):
    key: str
    source: str
    target: str
    label: str
    role: str


class Scene(ABC):
    slots: dict[str, Slot]
    is_stacked = False
    """Whether each node has a row to itself, so that its wires can drop from under it."""

    @abstractmethod
    def box(self, name: str) -> Box: ...

    @abstractmethod
    def wires(self, name: str) -> Iterable[Wire]: ...

    @abstractmethod
    def branches(self) -> Sequence[OutlineRow]: ...

    @abstractmethod
    def heading(self, name: str, room: tuple[int, int]) -> list[Line]:
        """What the details strip says about a node, with so many columns and rows for its text."""

    def attached(self, name: str) -> Sequence[GraphItem]:
        return []

    def outline_line(self, branch: OutlineRow) -> Line:
        box = self.box(branch.node)
        via = next((each for each in self.wires(branch.node) if each.key == branch.via), None)
        link = f"{'←' * (via.source == branch.node) or '→'} {via.label} " if via else ""
        return Line(
            ("  " * min(branch.depth, 12) + link, "muted"),
            (f"{box.glyph} {box.title}", box.role),
            data=branch.node,
        )


class SemanticScene(Scene):
    def __init__(self) -> None:
        self.graph = Graph()
        self.slots = {}
        self._lent: dict[str, Slot] = {}
        """Where the pane put nodes that had no place of their own. Undoing a move returns there."""
        self.located: dict[Mapping, Located] = {}
        self.pinned: Sequence[str] = ()
        """The sources that the session has pinned."""

    def follow(self, graph: Graph, near: Slot) -> None:
        self.graph, self.slots = graph, settle(graph, self._lent, near)
        self._lent.update((n, slot) for n, slot in self.slots.items() if not graph.nodes[n].at)

    def is_stale(self, item: GraphItem) -> bool:
        if isinstance(item, Mapping) and (now := self.located.get(item)):
            return state_of(self.graph, item, now) != "fresh"
        return False

    def never_sent(self, node: Node) -> str:
        def is_gone(mapping: Mapping) -> bool:
            return mapping in self.located and self.located[mapping].state == "gone"

        if TARGET_PREFIX + node.id in self.pinned:
            return ""
        return translated(why_never_sent(self.graph, node, is_gone))

    def box(self, name: str) -> Box:
        node = self.graph.nodes[name]
        mark, role = _marked(node)
        if any(map(self.is_stale, self.graph.attached(name))):
            mark, role = f"{mark}!", role or "warn"
        if node.status != "active":
            role = "muted"
        elif self.never_sent(node):
            mark, role = f"{mark}∅", "warn"
        title = f"{mark} {node.title}".lstrip()
        glyph, kind = KINDS[node.kind]
        return Box(glyph, title, node.text[:200] or kind, role)

    def wires(self, name: str) -> Iterable[Wire]:
        for each in self.graph.relations(name):
            mark, role = _marked(each)
            yield Wire(each.key, each.source, each.target, mark + RELATIONS[each.kind], role)

    def branches(self) -> Sequence[OutlineRow]:
        return forest(self.graph, self.graph.nodes)

    def attached(self, name: str) -> Sequence[GraphItem]:
        return [*self.graph.relations(name), *self.graph.mappings(name)]

    def heading(self, name: str, room: tuple[int, int]) -> list[Line]:
        node = self.graph.nodes[name]
        glyph, kind = KINDS[node.kind]
        status = "" if node.status == "active" else state_word(node.status)
        facts = " · ".join(filter(None, [kind, node.task_type, status]))
        title = Line((f"{glyph} {node.title} ", "heading"), (facts, "muted"), _mode(node))
        said = " ".join(node.text[:400].removeprefix(f"{node.title}\n").split())
        if why := self.never_sent(node):
            return [title, *wrapped(f"{why} {_('R relates · m maps · p pins')}", room, "warn")]
        if node.origin and node.origin.session:
            turn = _("turn {turn}: ").format(turn=node.origin.turn)
            said = f"{turn}{first_line(node.origin.quote, 200)} {said}"
        return [title, *wrapped(said, room)]

    def item_line(self, name: str, item: GraphItem) -> Line:
        if isinstance(item, Relation):
            arrow = "→" if item.source == name else "←"
            title = self.graph.nodes[item.other(name)].title
            return Line(
                (f"{arrow} {RELATIONS[item.kind]} ", "muted"), title, _mode(item), data=item
            )
        assert isinstance(item, Mapping)
        stale = ""
        if self.is_stale(item):
            now = self.located[item]
            where = now.place if now.state == "moved" else ""
            stale = f" {_STATES[now.state]} {where}".rstrip()
        return Line(("= ", "muted"), item.place, (stale, "warn"), _mode(item), data=item)


class CodeScene(Scene):
    """Callers on the left, callees on the right."""

    def __init__(self, around: Surroundings) -> None:
        self.around = around
        self.centre = "centre"
        self.symbols: dict[str, Symbol] = {self.centre: around.centre}
        self.slots = {self.centre: (1, 0)}
        self._wires: dict[str, Wire] = {}
        for column, symbols in ((0, around.callers), (2, around.callees)):
            for row, symbol in enumerate(symbols):
                name = f"{column} {row}"
                ends = (self.centre, name) if column else (name, self.centre)
                self.symbols[name], self.slots[name] = symbol, (column, row)
                self._wires[name] = Wire(name, *ends, symbol.how, "")

    def box(self, name: str) -> Box:
        symbol = self.symbols[name]
        glyph = _LINK_GLYPHS.get(symbol.how.rstrip("?"), "ƒ") + "?" * symbol.how.endswith("?")
        return Box(glyph, symbol.name, symbol.path, "accent" if name == self.centre else "")

    def wires(self, name: str) -> Iterable[Wire]:
        return self._wires.values() if name == self.centre else [self._wires[name]]

    def branches(self) -> Sequence[OutlineRow]:
        return [
            OutlineRow(self.centre, 0, ""),
            *(OutlineRow(name, 1, name) for name in self._wires),
        ]

    def heading(self, name: str, room: tuple[int, int]) -> list[Line]:
        symbol = self.symbols[name]
        return [
            Line((f"{symbol.name} ", "heading"), f"{symbol.path}:{symbol.line} · {symbol.how}"),
            Line((_("Enter centres on it · d opens the code · c goes back"), "muted")),
        ]


def wrapped(text: str, room: tuple[int, int], role: str = "muted") -> list[Line]:
    width, height = room
    lines = textwrap.wrap(text, width, max_lines=height, placeholder=" …")
    rows = [part for row in lines for part in chop_cells(row, width)]  # wide characters
    if len(rows) > height:
        rows[height - 1 :] = [set_cell_size(rows[height - 1], width - 1) + "…"]
    return [Line((row, role)) for row in rows]


def _marked(item: Node | Relation) -> Span:
    return ("?", "accent") if item.proposed else _FORCED.get(item.mode, ("", ""))


def _mode(item: GraphItem) -> Span:
    if item.proposed:
        return _(" · proposed"), "accent"
    return f" · {item.mode}", _FORCED.get(item.mode, ("", "muted"))[1]
