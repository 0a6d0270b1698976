"""Operations on the semantic graph. Models and programs read and propose; people decide."""

import os
from typing import Annotated

from khtui.context.graph import editing, places
from khtui.context.graph.exchange import Document, Exported
from khtui.context.graph.model import (
    INFERRED_PREFIX,
    MAX_TEXT,
    TARGET_PREFIX,
    Edit,
    Graph,
    GraphItem,
    GraphView,
    Located,
    Mapping,
    Node,
    NodeKind,
    Proposed,
    Relation,
    Surroundings,
    describe,
    target_of,
)
from khtui.context.graph.proposals import propose
from khtui.context.graph.reach import state_of
from khtui.context.graph.selection import guarded, visible
from khtui.context.graph.store import GraphStore
from khtui.context.graph.words import keywords
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation
from khtui.kernel.paths import tree_path
from khtui.ledger.entries import TaskType

_Target = Annotated[str, doc("node:ID, a path, path:symbol or a symbol.", max_length=1000)]
_LINKS_SHOWN = 12
_TEXT_SHOWN = 600
_OFFERS = 30


@operation(Effect.WRITES)
def functional_infer(
    call: Call, path: Annotated[str, doc("A folder or file, such as fs/ext4.", max_length=1000)]
) -> Proposed:
    """Propose a few capabilities and constraints, with their code, for a part of the tree."""
    from khtui.context.graph.inference import Inference  # slow to import

    scope = tree_path(call.project.root, path)
    return propose(call, list(Inference(guarded(call), scope).overview(scope)))


@operation(Effect.WRITES, PEOPLE)
def graph_detail(call: Call, node: Node) -> Proposed:
    """Propose the parts of an inferred capability, and their constraints."""
    from khtui.context.graph.inference import Inference

    if not node.origin or not node.id.startswith(INFERRED_PREFIX):
        raise KhtuiError("Only an inferred capability opens into detail.")
    return propose(call, Inference(guarded(call), node.origin.path).detail(node))


@operation(Effect.WRITES)
def graph_propose(
    call: Call,
    kind: NodeKind,
    text: Annotated[str, doc("A title line, then any detail.", max_length=4000)],
    about: _Target = "",
) -> Proposed:
    """Propose a node for the semantic graph. It counts only once a person accepts it."""
    graph = call.part(GraphStore).saved()
    if any(each.statement == text.strip() for each in visible(call, proposals=True).nodes.values()):
        return Proposed([], 0, "The graph already says this.")
    node = editing.new_node(graph, kind, text)
    return propose(call, [node, *_aimed(guarded(call), visible(call), node, about)])


@operation(Effect.READS)
def graph_search(
    call: Call,
    text: Annotated[str, doc("Words, or node:ID. Empty lists all.", max_length=1000)] = "",
    kind: NodeKind | None = None,
    limit: Annotated[int, doc("How many nodes.", ge=1, le=50)] = 10,
) -> str:
    """Find accepted capabilities, tasks, rules and decisions, with their relations and code."""
    graph, wanted = visible(call), keywords(text)
    scores = {
        node.id: 2 * len(wanted & keywords(node.title)) + len(wanted & keywords(node.text))
        for node in graph.nodes.values()
        if kind in (None, node.kind) and target_of(text) in ("", node.id)
    }
    found = [name for name in scores if scores[name] or not wanted or target_of(text)]
    lines = [f"nodes found: {len(found)}"]
    for name in sorted(found, key=lambda name: -scores[name])[:limit]:
        node, attached = graph.nodes[name], graph.attached(name)
        lines += [f"{describe(node)} [{node.status}]", node.text[:_TEXT_SHOWN]]
        for item in attached[:_LINKS_SHOWN]:
            lines.append(f"  {item.key}")
            if isinstance(item, Mapping):
                lines[-1] += f" ({state_of(graph, item, places.locate(call, item))})"
        if len(attached) > _LINKS_SHOWN:
            lines.append(f"  and {len(attached) - _LINKS_SHOWN} more")
    return "\n".join(filter(None, lines))


@operation(Effect.WRITES, PEOPLE)
def task_create(
    call: Call,
    text: Annotated[str, doc("What to do.", max_length=MAX_TEXT)],
    task_type: TaskType = "develop",
    target: _Target = "",
) -> Node:
    """Save a task in the graph, aimed at a node or at code."""
    store = call.part(GraphStore)
    node = editing.new_node(store.saved(), "task", text, task_type=task_type)
    links = _aimed(call, store.saved(), node, target)
    with store.editing() as graph:
        if node.id in graph.nodes:
            raise KhtuiError("The same task was created at the same moment. Try again.")
        for item in (node, *links):
            graph.put(item.key, item)
    return node


def _aimed(call: Call, graph: Graph, node: Node, target: str) -> list[GraphItem]:
    if not (target := target.strip()):
        return []
    if name := target_of(target):
        if name not in graph.nodes or graph.nodes[name].proposed:
            raise KhtuiError("The saved graph has no accepted node {0!r}. Is it saved yet?", name)
        if graph.nodes[name].mode == "FORCE_EXCLUDE":
            raise KhtuiError("{0} is excluded. Lift that in the graph pane first.", target)
        return [Relation(node.id, "targets" if node.kind == "task" else "applies_to", name)]
    found = [each for each in places.resolve(call, node.id, target) if not call.hides(each.path)]
    if not found:
        raise KhtuiError("{0} is excluded.", target)
    if len(found) > 1:
        raise KhtuiError("Choose one of: {0}", ", ".join(each.place for each in found[:8]))
    return [*found]


@operation(Effect.READS, PEOPLE)
def graph_targets(call: Call, typed: _Target) -> list[tuple[str, str]]:
    """Complete a task's target: nodes by their words, then files and folders."""
    words = typed.lower().split()
    offers = [
        (TARGET_PREFIX + node.id, node.title)
        for node in visible(call).nodes.values()
        if node.kind != "task" and all(word in describe(node).lower() for word in words)
    ]
    folder, slash, start = typed.rpartition("/")
    inside = call.project.root / tree_path(call.project.root, folder)
    if typed and os.path.isdir(inside):  # noqa: PTH112
        entries = sorted(each for each in inside.iterdir() if each.name.startswith(start))
        names = [each.name + "/" * each.is_dir() for each in entries if each.name[0] != "."]
        offers[_OFFERS // 2 :] = [(folder + slash + name, "") for name in names]
    return offers[:_OFFERS]


@operation(Effect.READS, PEOPLE)
def graph_open(call: Call) -> GraphView:
    """Read the whole graph, and this work tree's unsaved edits."""
    store = call.part(GraphStore)
    return GraphView(list(store.saved().items.values()), store.draft())


@operation(Effect.WRITES, PEOPLE)
def graph_keep_draft(call: Call, edits: list[Edit]) -> None:
    """Keep unsaved edits safe. They have no effect until they are saved."""
    call.part(GraphStore).keep_draft(edits)


@operation(Effect.WRITES, PEOPLE)
def graph_save(call: Call, edits: list[Edit]) -> None:
    """Add, change, accept and remove nodes, relations and mappings, all or none."""
    for edit in edits:
        if any(item and item.key != edit.key for item in (edit.before, edit.after)):
            raise KhtuiError("The edit {0!r} holds an item with another key.", edit.key)
    call.part(GraphStore).save(edits)


@operation(Effect.READS, PEOPLE)
def graph_resolve(call: Call, node: str, place: _Target) -> list[Mapping]:
    """Make, without saving them, the mappings that a path or a symbol may mean."""
    return places.resolve(call, node, place)


@operation(Effect.READS, PEOPLE)
def graph_check(call: Call, mappings: list[Mapping]) -> list[Located]:
    """Say for each mapping whether its code is unchanged, changed, moved or gone."""
    found = []
    for mapping in mappings:
        call.cancel.check()
        found.append(places.locate(call, mapping))
    return found


@operation(Effect.READS, PEOPLE)
def graph_surroundings(call: Call, symbol: str, path: str = "") -> Surroundings:
    """Show a symbol between its callers and its callees."""
    from khtui.context.graph.surroundings import surroundings  # slow to import

    return surroundings(call, symbol, path)


@operation(Effect.READS, CLIENTS)
def graph_export(call: Call) -> Exported:
    """Give the saved graph as a document. Only a person gets what is excluded."""
    saved = call.part(GraphStore).saved()
    graph = saved if call.caller == Caller.PERSON else visible(call, proposals=True)
    return Exported(Document.of(graph), len(saved.items) - len(graph.items))


@operation(Effect.WRITES, CLIENTS)
def graph_import(call: Call, document: Document, replace: bool = False) -> str:
    """Add a document's items to the graph. From anyone but a person, they arrive as proposals."""
    store = call.part(GraphStore)
    items = document.checked_items(Graph() if replace else store.saved())
    if call.caller != Caller.PERSON:
        if replace:
            raise KhtuiError("Only a person at a terminal can replace the graph.")
        return f"{propose(call, items).total:,} new proposals wait in the graph pane."
    with store.editing() as graph:
        for key in list(graph.items) if replace else ():
            graph.put(key, None)
        for item in items:
            graph.put(item.key, item)
    return f"Imported {len(items):,} nodes, relations and mappings."
