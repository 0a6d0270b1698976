"""The task view: the task, under it the nodes that bear on it, and under those its functions."""

from collections.abc import Iterable, Iterator, Sequence

from khtui.context.graph.model import TARGET_PREFIX, GraphItem
from khtui.context.graph.task_map import TaskMap, Touched
from khtui.core.text import first_line
from khtui.tui.i18n import _
from khtui.tui.panes.graph.layout import OutlineRow
from khtui.tui.panes.graph.scene import KINDS, RELATIONS, Box, Scene, SemanticScene, Wire, wrapped
from khtui.tui.widgets.lines import Line, Span

_UNSAVED_TASK = "the task"
"""No node's id holds a space."""
_TITLE_WIDTH = 200


class TaskScene(Scene):
    is_stacked = True

    def __init__(self, semantic: SemanticScene) -> None:
        self._semantic = semantic
        self.task = TaskMap()
        self.root = _UNSAVED_TASK
        self.slots = {}
        self.functions: dict[str, Touched] = {}
        self._rows: list[OutlineRow] = []
        self._wires: dict[str, list[Wire]] = {}

    def follow(self) -> None:
        """Take in the task, and the graph with its unsaved edits."""
        task, graph = self.task, self._semantic.graph
        self.root = task.node if task.node in graph.nodes else _UNSAVED_TASK
        self.functions = {f"ƒ {each.place}": each for each in task.functions}
        children: dict[str, list[str]] = {}
        for name, parent in self._parents().items():
            children.setdefault(parent, []).append(name)
        self._rows, self._wires = [], {self.root: []}
        pending = [OutlineRow(self.root, 0, "")] if task.text else []
        while pending:
            self._rows.append(row := pending.pop())
            for name in reversed(children.get(row.node, ())):
                wire = self._wire(row.node, name)
                self._wires[name] = [wire]
                self._wires[row.node].append(wire)
                pending.append(OutlineRow(name, row.depth + 1, wire.key))
        self.slots = {row.node: (row.depth, number) for number, row in enumerate(self._rows)}

    def source(self, name: str) -> str:
        """The name by which a session pins or drops it; "" for the task itself."""
        if name in self.functions:
            return self.functions[name].place
        return "" if name == self.root else TARGET_PREFIX + name

    def box(self, name: str) -> Box:
        mark, role = self._choice(name)
        if function := self.functions.get(name):
            title = f"{mark} {function.symbol}".lstrip()
            return Box("ƒ", title, function.path, role or "warn" * function.changed)
        if name == _UNSAVED_TASK:
            glyph, kind = KINDS["task"]
            return Box(glyph, first_line(self.task.text, _TITLE_WIDTH), kind, "heading")
        box = self._semantic.box(name)
        return box._replace(title=f"{mark} {box.title}".lstrip(), role=role or box.role)

    def wires(self, name: str) -> Iterable[Wire]:
        return self._wires[name]

    def branches(self) -> Sequence[OutlineRow]:
        return self._rows

    def attached(self, name: str) -> Sequence[GraphItem]:
        return self._semantic.attached(name)

    def heading(self, name: str, room: tuple[int, int]) -> list[Line]:
        tokens = self.task.sent.get(self.source(name))
        cost = (_(" · sent: {count} tokens").format(count=tokens) if tokens else "", "accent")
        if function := self.functions.get(name):
            place = f"{function.path}:{function.line}"
            title = Line((f"{function.symbol} ", "heading"), (place, "muted"), cost)
            facts = list(_history(function))
            if function.place in self.task.dropped:
                facts.append(_("out of snapshots; tools can still read its file"))
            facts.append(_("p pins · x excludes · i adds a constraint"))
            return [title, *wrapped(" · ".join(facts), room)]
        if name == _UNSAVED_TASK:
            hint = _("p pins · x excludes · i adds a constraint · . shows the whole graph")
            return [Line((self.box(name).title, "heading")), *wrapped(hint, room)]
        title, *text = self._semantic.heading(name, room)
        return [Line(*title.spans, cost), *text]

    def _parents(self) -> dict[str, str]:
        """What hangs under what, in the order drawn."""
        task, graph, root = self.task, self._semantic.graph, self.root
        pinned = (each.removeprefix(TARGET_PREFIX) for each in task.pinned)
        bearing = [name for name in (*task.nodes, *pinned) if name in graph.nodes and name != root]
        owners = {f.place: f.capability for f in task.functions if f.capability in bearing}
        capabilities = [
            *owners.values(),
            *(n for n in bearing if graph.nodes[n].kind == "function"),
        ]
        parents = dict.fromkeys(capabilities, root)
        parents |= {name: owners.get(each.place, root) for name, each in self.functions.items()}
        places = {each.place for each in task.functions}
        for mapping in graph.mappings() if places else ():
            node = graph.nodes[mapping.node]
            if mapping.place in places and node.kind not in ("function", "task"):
                # An inferred rule may be on many functions; a person's is on the one they chose.
                owner = owners.get(mapping.place, root) if node.origin else f"ƒ {mapping.place}"
                parents.setdefault(node.id, owner)
        for name in (*capabilities, root):
            for relation in graph.relations(name):
                is_rule = relation.kind == "applies_to" and relation.target == name
                # Its other proposed rules are on functions that the task leaves alone.
                if is_rule and (relation.source in bearing or not relation.proposed):
                    parents.setdefault(relation.source, name)
        parents |= {name: root for name in bearing if name not in parents}
        parents.pop(root, None)
        return parents

    def _wire(self, parent: str, name: str) -> Wire:
        key = f"{parent} > {name}"
        if function := self.functions.get(name):
            return Wire(key, parent, name, _label(function), "")
        if self._semantic.graph.nodes[name].kind == "function":
            return Wire(key, parent, name, _("touches"), "")
        label = RELATIONS["applies_to"] if parent != self.root else _("bears on")
        return Wire(key, name, parent, label, "")

    def _choice(self, name: str) -> Span:
        source = self.source(name)
        if source in self.task.dropped:
            return "x", "bad"
        return ("+", "good") if source in self.task.pinned else ("", "")


def _label(function: Touched) -> str:
    if function.executed:
        return _("partly executed") if function.not_executed else _("changed, executed")
    if function.changed:
        return _("changed")
    if function.sent:
        return _("sent, read") if function.read else _("sent")
    return _("read") if function.read else _("chosen")


def _history(function: Touched) -> Iterator[str]:
    steps = (
        (function.sent, _("sent")),
        (function.read, _("read")),
        (function.changed, _("changed")),
    )
    yield from (word for happened, word in steps if happened)
    if function.executed:
        counts = _("changed statements executed: {count} of {total}")
        yield counts.format(
            count=function.executed, total=function.executed + function.not_executed
        )
    elif function.changed:
        yield _("nothing shows that it was executed")
