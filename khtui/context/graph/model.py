"""What the semantic graph is made of. Clients import this, so it imports nothing heavy."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, structs

from khtui.core.events import Event
from khtui.ledger.entries import TaskType

MAX_ITEMS = 200_000
MAX_TITLE = 200
MAX_TEXT = 100_000
MAX_COORDINATE = 1_000_000
TARGET_PREFIX = "node:"
INFERRED_PREFIX = "does."
"""Starts the id of a capability that inference can open into its parts."""

NodeKind = Literal["function", "task", "requirement", "constraint", "decision", "issue", "note"]
RelationKind = Literal[
    "depends_on", "contains", "applies_to", "targets", "related_to", "conflicts_with", "supersedes"
]
Mode = Literal["AUTO", "MANUAL", "FORCE_INCLUDE", "FORCE_EXCLUDE"]
Status = Literal["active", "resolved", "superseded"]
NodeId = Annotated[str, Meta(pattern=r"\A[\w.+-]+\Z", max_length=120)]
Coordinate = Annotated[int, Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]


class Point(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    column: Coordinate
    row: Coordinate


class Origin(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where a node's words come from: a file of the tree, or a message of a session."""

    path: str = ""
    session: str = ""
    turn: int = 0
    speaker: str = ""
    quote: str = ""


class _Item(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    mode: Mode = "MANUAL"
    proposed: bool = False
    """Whether it waits for a person to accept it. Until then it has no effect."""


class Node(_Item, frozen=True, tag="node"):
    id: NodeId
    kind: NodeKind
    title: Annotated[str, Meta(min_length=1, max_length=MAX_TITLE)]
    text: Annotated[str, Meta(max_length=MAX_TEXT)] = ""
    status: Status = "active"
    task_type: TaskType | None = None
    origin: Origin | None = None
    at: Point | None = None
    """Its place on the canvas. None leaves that to the pane."""

    @property
    def key(self) -> str:
        return self.id

    @property
    def ends(self) -> tuple[str, ...]:
        return ()

    @property
    def statement(self) -> str:
        """The title and the text, saying nothing twice."""
        if self.text.lstrip().startswith(self.title.removesuffix("…")):
            return self.text.strip()
        return f"{self.title}\n{self.text}".strip()


class Relation(_Item, frozen=True, tag="relation"):
    source: NodeId
    kind: RelationKind
    target: NodeId

    @property
    def key(self) -> str:
        return f"{self.source} {self.kind} {self.target}"

    @property
    def ends(self) -> tuple[str, ...]:
        return self.source, self.target

    def other(self, node: str) -> str:
        return self.target if node == self.source else self.source


class Mapping(_Item, frozen=True, tag="mapping"):
    """Ties a node to a folder, a file or a symbol: by name, since line numbers do not last."""

    node: NodeId
    path: Annotated[str, Meta(min_length=1, max_length=4096)]
    symbol: str | None = None
    digest: str = ""
    """A hash of the code when it was last confirmed. Folders have none."""
    commit: Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,64}\Z")] = ""
    """HEAD at that time, from which git can follow a renamed file."""

    @property
    def key(self) -> str:
        return f"{self.node} = {self.place}"

    @property
    def ends(self) -> tuple[str, ...]:
        return (self.node,)

    @property
    def place(self) -> str:
        return place_of(self.path, self.symbol)


GraphItem = Node | Relation | Mapping


class Edit(msgspec.Struct, frozen=True):
    """One item added (no `before`), changed, or removed (no `after`)."""

    key: str
    before: GraphItem | None
    after: GraphItem | None

    def reversed(self) -> "Edit":
        return Edit(self.key, self.after, self.before)

    def onto(self, current: GraphItem | None) -> GraphItem | None:
        """Change only the fields that this edit changed, so others' edits meanwhile are kept."""
        if not (current and self.before and self.after) or current == self.before:
            return self.after
        before, after = structs.asdict(self.before), structs.asdict(self.after)
        return structs.replace(current, **{k: v for k, v in after.items() if before[k] != v})


class Graph:
    """Items by key, with each node's relations and mappings at hand."""

    def __init__(self, items: Iterable[GraphItem] = ()) -> None:
        self.items: dict[str, GraphItem] = {}
        self.nodes: dict[str, Node] = {}
        self.links: dict[str, Relation] = {}
        self._attached: dict[str, dict[str, GraphItem]] = {}
        for item in items:
            self.put(item.key, item)

    def put(self, key: str, item: GraphItem | None) -> None:
        if item is not None:
            self.items[key] = item
            if isinstance(item, Node):
                self.nodes[key] = item
            elif isinstance(item, Relation):
                self.links[key] = item
            for end in item.ends:
                self._attached.setdefault(end, {})[key] = item
        elif old := self.items.pop(key, None):
            self.nodes.pop(key, None)
            self.links.pop(key, None)
            for end in old.ends:
                self._attached[end].pop(key, None)

    def attached(self, node: str) -> list[GraphItem]:
        return list(self._attached.get(node, {}).values())

    def relations(self, node: str | None = None) -> list[Relation]:
        return [each for each in self._of(node) if isinstance(each, Relation)]

    def mappings(self, node: str | None = None) -> list[Mapping]:
        return [each for each in self._of(node) if isinstance(each, Mapping)]

    def dangling(self) -> Iterator[GraphItem]:
        for node in self._attached.keys() - self.nodes.keys():
            yield from self.attached(node)

    def _of(self, node: str | None) -> Iterable[GraphItem]:
        return (self.items if node is None else self._attached.get(node, {})).values()


class Located(msgspec.Struct, frozen=True):
    """Where a mapping's code is now."""

    state: Literal["fresh", "changed", "moved", "gone"]
    path: str
    symbol: str | None = None
    line: int = 1

    @property
    def place(self) -> str:
        return place_of(self.path, self.symbol)


class Symbol(msgspec.Struct, frozen=True):
    name: str
    path: str
    line: int
    how: str
    """What it is; for a caller or a callee, how it is linked."""


class Surroundings(msgspec.Struct):
    """The implementation view: code relations, which are never stored in the semantic graph."""

    centre: Symbol
    callers: list[Symbol]
    callees: list[Symbol]
    note: str


class GraphView(msgspec.Struct):
    items: list[GraphItem]
    draft: list[Edit]


class Proposed(msgspec.Struct):
    items: list[GraphItem]
    """The new proposals, or the first of them."""
    total: int
    note: str = ""

    def render(self) -> str:
        heading = f"{self.total} new proposals wait for a person in the graph pane. {self.note}"
        return "\n".join([heading.strip(), *map(describe, self.items)])


class GraphChanged(Event, tag="graph"):
    revision: int


def place_of(path: str, symbol: str | None) -> str:
    return f"{path}:{symbol}" if symbol else path


def describe(item: GraphItem) -> str:
    if isinstance(item, Node):
        return f"{TARGET_PREFIX}{item.id} ({item.kind}) {item.title}"
    return item.key


def target_of(text: str) -> str:
    """The id in `node:ID`; empty for any other target."""
    return text.removeprefix(TARGET_PREFIX) if text.startswith(TARGET_PREFIX) else ""


def slug(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))[:48].strip("-") or "node"
