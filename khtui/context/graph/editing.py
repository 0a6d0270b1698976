"""Each way of changing a graph, as a list of edits that can be reversed. Clients import this."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from khtui.context.graph.model import (
    MAX_TEXT,
    Edit,
    Graph,
    GraphItem,
    Mapping,
    Mode,
    Node,
    NodeKind,
    Relation,
    slug,
)
from khtui.core.errors import KhtuiError
from khtui.core.text import first_line

TITLE_WIDTH = 100
_STRENGTH: Sequence[Mode] = ("AUTO", "MANUAL", "FORCE_INCLUDE", "FORCE_EXCLUDE")
_AnyItem = TypeVar("_AnyItem", bound=GraphItem)


def new_node(graph: Graph, kind: NodeKind, words: str, **fields: Any) -> Node:
    """A node whose title is the first line. Longer words are kept whole as its text."""
    title = first_line(words, TITLE_WIDTH)
    if not title:
        raise KhtuiError("A node needs a title.")
    name, number = slug(title), 1
    while name in graph.nodes:
        number += 1
        name = f"{slug(title)}-{number}"
    return Node(name, kind, title, _checked("" if words.strip() == title else words), **fields)


def add(graph: Graph, *items: GraphItem) -> list[Edit]:
    for item in items:
        if isinstance(item, Relation) and item.source == item.target:
            raise KhtuiError("A node cannot be linked to itself.")
    existing = [each for item in items if (each := graph.items.get(item.key))]
    added = [Edit(item.key, None, item) for item in items if item.key not in graph.items]
    return added + accept(graph, existing)


def change(graph: Graph, item: GraphItem, **fields: Any) -> list[Edit]:
    """Set fields. That accepts the item and makes it the person's, so analysis leaves it alone."""
    _checked(fields.get("text", ""))
    changed = replace(_by_hand(item), **fields)
    edits = [edit for edit in accept(graph, [item]) if edit.key != item.key]
    if changed.key != item.key:
        edits.append(Edit(item.key, item, None))
        changed = _stronger(changed, graph.items.get(changed.key))
    return [*edits, Edit(changed.key, graph.items.get(changed.key), changed)]


def toggle(graph: Graph, item: GraphItem, mode: Mode) -> list[Edit]:
    return change(graph, item, mode="MANUAL" if item.mode == mode else mode)


def remove(graph: Graph, item: GraphItem) -> list[Edit]:
    return [Edit(each.key, each, None) for each in (*graph.attached(item.key), item)]


def accept(graph: Graph, items: Iterable[GraphItem]) -> list[Edit]:
    """Accept proposals, with a link's ends, and a node's mappings and links to accepted nodes."""
    chosen = {item.key: item for item in items if item.proposed}
    nodes = [item for item in chosen.values() if isinstance(item, Node)]
    chosen |= {end: graph.nodes[end] for item in list(chosen.values()) for end in item.ends}
    for node in nodes:
        for item in graph.attached(node.id):
            if all(end in chosen or not graph.nodes[end].proposed for end in item.ends):
                chosen[item.key] = item
    return [
        Edit(k, each, replace(each, proposed=False)) for k, each in chosen.items() if each.proposed
    ]


def merge(graph: Graph, kept: Node, other: Node) -> list[Edit]:
    """Give `kept` the other's words, relations and mappings. The stronger mode wins each time."""
    if kept.id == other.id:
        raise KhtuiError("A node cannot be merged with itself.")
    if (kept.mode == "FORCE_EXCLUDE") != (other.mode == "FORCE_EXCLUDE"):
        raise KhtuiError("Only one of these nodes is excluded. Exclude both or neither first.")
    text = _checked(f"{kept.text}\n\n{other.statement}".strip())
    merged = replace(
        _stronger(_by_hand(kept), other), text=text, origin=kept.origin or other.origin
    )
    moved: dict[str, GraphItem] = {}
    for item in graph.attached(other.id):
        if kept.id not in item.ends:
            item = _rehomed(item, other.id, kept.id)
            moved[item.key] = _stronger(item, graph.items.get(item.key))
    edits = [Edit(key, graph.items.get(key), item) for key, item in moved.items()]
    return [*remove(graph, other), Edit(kept.id, kept, merged), *edits]


def split(graph: Graph, whole: Node, title: str, moving: Collection[str]) -> list[Edit]:
    """Move the items in `moving` to a new node, which the first edit adds."""
    kept = _by_hand(whole)
    part = new_node(
        graph, whole.kind, title, mode=kept.mode, task_type=whole.task_type, origin=whole.origin
    )
    edits = [Edit(part.id, None, part), Edit(whole.id, whole, kept)]
    for item in graph.attached(whole.id):
        moved = _rehomed(item, whole.id, part.id)
        if item.key in moving:
            edits += [Edit(item.key, item, None), Edit(moved.key, None, moved)]
        elif isinstance(item, Relation) and (item.kind, item.target) == ("applies_to", whole.id):
            edits.append(Edit(moved.key, None, moved))  # a rule for the whole binds both parts
    return edits


def attached_alike(items: Iterable[GraphItem], old: str, new: str) -> list[GraphItem]:
    """Copies for the rule `new` of the mappings, and the `applies_to`, of the rule `old`."""
    return [
        replace(_rehomed(each, old, new), mode="MANUAL", proposed=False)
        for each in items
        if isinstance(each, Mapping)
        or (isinstance(each, Relation) and (each.source, each.kind) == (old, "applies_to"))
    ]


def _by_hand(item: _AnyItem) -> _AnyItem:
    return replace(item, proposed=False, mode="MANUAL" if item.mode == "AUTO" else item.mode)


def _stronger(item: _AnyItem, rival: GraphItem | None) -> _AnyItem:
    if rival is None:
        return item
    mode = max(item.mode, rival.mode, key=_STRENGTH.index)
    return replace(item, mode=mode, proposed=item.proposed and rival.proposed)


def _rehomed(item: GraphItem, old: str, new: str) -> GraphItem:
    if isinstance(item, Mapping):
        return replace(item, node=new)
    return replace(item, **{"source" if item.ends[0] == old else "target": new})


def _checked(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise KhtuiError("A node's text holds at most {0:,} characters.", MAX_TEXT)
    return text
