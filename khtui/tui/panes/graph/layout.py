"""Giving each node a slot on a grid. The time taken grows in step with the graph."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from khtui.context.graph.model import Edit, Graph, Point

Slot = tuple[int, int]
"""A column and a row."""
_ROWS_PER_COLUMN = 8
"""A slot is wide and flat, so this many rows per column look about square."""
_PLACED_SINGLY, _PLACED_BESIDE = 5, 60


class OutlineRow(NamedTuple):
    node: str
    depth: int
    via: str
    """The key of the relation to its parent; empty for a root."""


def forest(graph: Graph, names: Iterable[str]) -> list[OutlineRow]:
    """These nodes as trees, parents first. A part hangs under its whole, as does a rule."""
    wanted = dict.fromkeys(names)
    children: dict[str, list[tuple[str, str]]] = {}
    led: set[str] = set()
    parts = {
        each.target
        for each in graph.links.values()
        if each.kind == "contains" and each.source in wanted
    }
    for key, relation in graph.links.items():
        parent, child = relation.source, relation.target
        if relation.kind in ("applies_to", "targets"):
            parent, child = child, parent
        if (
            parent in wanted
            and child in wanted
            and (relation.kind == "contains" or child not in parts)
        ):
            children.setdefault(parent, []).append((child, key))
            led.add(child)
    branches, seen = [], set()
    for root in sorted(wanted, key=led.__contains__):
        if root in seen:
            continue
        seen.add(root)
        pending = [OutlineRow(root, 0, "")]
        while pending:
            branches.append(branch := pending.pop())
            for child, via in reversed(children.get(branch.node, ())):
                if child not in seen:
                    seen.add(child)
                    pending.append(OutlineRow(child, branch.depth + 1, via))
    return branches


def lay_out(graph: Graph, names: Iterable[str], top: int = 0) -> dict[str, Slot]:
    """Return slots in which each tree grows to the right, and trees stack down in bands."""
    trees: list[list[tuple[str, int, int]]] = []
    row = depth = 0
    for branch in forest(graph, names):
        if not branch.depth:
            trees.append([])
        row = row + (branch.depth <= depth) if branch.depth else 0
        depth = branch.depth
        trees[-1].append((branch.node, depth, row))
    sizes = [(max(each[1] for each in tree) + 1, tree[-1][2] + 1) for tree in trees]
    tallest = max(16, (sum(width * height for width, height in sizes) * _ROWS_PER_COLUMN) ** 0.5)
    slots: dict[str, Slot] = {}
    left = right = down = 0
    for tree, (width, height) in zip(trees, sizes, strict=True):
        if down and down + height > tallest:
            left, down = right, 0
        slots.update((name, (left + column, top + down + row)) for name, column, row in tree)
        right, down = max(right, left + width), down + height
    return slots


def placing(graph: Graph, slots: dict[str, Slot]) -> list[Edit]:
    """Return the edits that move nodes. Their modes stay, since a place has no meaning."""
    points = ((graph.nodes[name], Point(*slot)) for name, slot in slots.items())
    return [Edit(node.id, node, replace(node, at=at)) for node, at in points if node.at != at]


def settle(graph: Graph, before: dict[str, Slot], near: Slot) -> dict[str, Slot]:
    """A slot for every node: its own, else the one that it had, else a free one nearby."""
    owners: dict[Slot, str] = {}
    loose = []
    for name, node in graph.nodes.items():
        if not node.at or owners.setdefault((node.at.column, node.at.row), name) != name:
            loose.append(name)
    if not owners and len(graph.nodes.keys() - before.keys()) > 1:
        before = {}  # nobody has placed anything, so several new nodes are worth a new layout
    if loose and not before:
        before = lay_out(graph, graph.nodes)
    new = [n for n in loose if n not in before or owners.setdefault(before[n], n) != n]
    slots = {name: slot for slot, name in owners.items()}
    has_neighbour = any(each.other(n) in slots for n in new[:1] for each in graph.relations(n))
    if len(new) > (_PLACED_BESIDE if has_neighbour else _PLACED_SINGLY) or not slots:
        return slots | lay_out(graph, new, max((row + 1 for _column, row in owners), default=0))
    for name in new:
        others = (slots.get(each.other(name)) for each in graph.relations(name))
        column, row = next(filter(None, others), (near[0] - 1, near[1]))
        slots[name] = next((column + 1, r) for r in count(row) if (column + 1, r) not in owners)
        owners[slots[name]] = name
    return slots
