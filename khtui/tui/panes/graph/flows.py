"""The edits that take a question or two, or an answer from the service."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import get_args

from msgspec.structs import replace

from khtui import api
from khtui.context.graph import editing
from khtui.context.graph.model import (
    MAX_TITLE,
    TARGET_PREFIX,
    Edit,
    GraphItem,
    Mapping,
    Mode,
    Node,
    Proposed,
    Relation,
    Status,
)
from khtui.context.graph.reach import RULE_KINDS
from khtui.core.errors import KhtuiError
from khtui.core.text import first_line
from khtui.ledger.entries import TaskType
from khtui.tui.i18n import _
from khtui.tui.panes.graph.asking import Pickable
from khtui.tui.panes.graph.scene import KINDS, RELATIONS
from khtui.tui.panes.graph.view import GraphViewer
from khtui.tui.widgets.dialogs import ask, ask_lines
from khtui.tui.words import state_word
from khtui.tui.work import tell

_KIND_HINTS = {
    "function": _("a capability"),
    "requirement": _("a rule: what it must do"),
    "constraint": _("a rule: what a change must respect"),
    "decision": _("a rule: what was settled"),
}
_KIND_CHOICES = [
    Pickable(kind, f"{glyph} {name}", _KIND_HINTS.get(kind, ""))
    for kind, (glyph, name) in KINDS.items()
]
_RELATION_CHOICES = [Pickable(kind, name) for kind, name in RELATIONS.items()]
_MODE_HINTS = (
    _("analysis may refresh it"),
    _("analysis leaves it alone"),
    _("pinned: always sent"),
    _("never sent"),
)
_MODE_CHOICES = [Pickable(m, m, hint) for m, hint in zip(get_args(Mode), _MODE_HINTS, strict=True)]


@contextmanager
def waiting(pane: GraphViewer, what: str) -> Iterator[None]:
    pane.question.put_away()
    pane.busy = f"{what}…"
    pane.show_header()
    try:
        yield
    finally:
        pane.busy = ""
        pane.show_header()


async def search(pane: GraphViewer) -> None:
    if pane.scene is not pane.semantic:
        boxes = {name: pane.scene.box(name) for name in pane.scene.slots}
        choices = [Pickable(name, box.title, box.note) for name, box in boxes.items()]
        pane.select(await pane.question.one(_("Search:"), choices))
    else:
        pane.select((await _pick_node(pane, _("Search:"))).id)


async def add(pane: GraphViewer) -> None:
    likely = "constraint" if pane.scene is pane.task_view else "function"
    choices = sorted(_KIND_CHOICES, key=lambda each: each.value != likely)
    kind = await pane.question.one(_("New node's kind:"), choices)
    if title := await pane.question.text(_("Title:")):
        node = editing.new_node(pane.graph, kind, title)
        node = replace(node, task_type="develop") if kind == "task" else node
        links = await _attachment(pane, node) if kind in RULE_KINDS else []
        ends = (pane.graph.nodes.get(end) for each in links for end in each.ends)
        edits = editing.accept(pane.graph, filter(None, ends))
        pane.do([*edits, *editing.add(pane.graph, node, *links)], node)


async def _attachment(pane: GraphViewer, rule: Node) -> list[GraphItem]:
    """Attach a new rule to the selection: a function, a node, or a task that has no node."""
    if function := pane.function:
        return [*await pane.link.invoke(api.graph_resolve, node=rule.id, place=function.place)]
    if selected := pane.graph.nodes.get(pane.node):
        if selected.kind not in RULE_KINDS:
            return [Relation(rule.id, "applies_to", selected.id)]
        # A rule on a rule means nothing, so it joins its neighbour.
        beside = (each for each in pane.graph.attached(selected.id) if each.mode != "FORCE_EXCLUDE")
        return editing.attached_alike(beside, selected.id, rule.id)
    if pane.scene is pane.task_view:
        source = TARGET_PREFIX + rule.id
        config = await pane.link.invoke(api.context_select, pane.session, pin=(source,))
        pane.task_view.task.pinned = pane.semantic.pinned = config.pinned
    return []


async def choose(pane: GraphViewer, name: str, *, pin: bool) -> None:
    """Pin or drop a part of the task for this session, or release it, and say what that weighs."""
    session, source = pane.session, pane.task_view.source(name)
    node = pane.graph.nodes.get(name)
    if not source:
        raise KhtuiError(_("Move to a function or a node first."))
    if node and (node.proposed or name in pane.work.unsaved):
        raise KhtuiError(_("Only a saved node can be sent. a accepts it, and Ctrl+S saves."))
    async with pane.choosing:
        task = pane.task_view.task
        if source in (task.pinned if pin else task.dropped):
            config = await pane.link.invoke(api.context_select, session, release=(source,))
        elif pin:
            config = await pane.link.invoke(api.context_select, session, pin=(source,))
        else:
            config = await pane.link.invoke(api.context_select, session, drop=(source,))
        pane.task_view.task.pinned, pane.task_view.task.dropped = config.pinned, config.dropped
        pane.redraw()
        with waiting(pane, _("weighing")):
            await pane.weigh(task.sent)


async def link(pane: GraphViewer) -> None:
    source = _node(pane, pane.node)
    await join(pane, source.id, (await _pick_node(pane, _("Link to:"), source.id)).id)


async def join(pane: GraphViewer, source: str, target: str) -> None:
    kind, title = _node(pane, source).kind, _node(pane, target).title
    likely = {"function": "depends_on", "task": "targets"}.get(kind, "applies_to")
    choices = [Pickable(each.value, each.label, title) for each in _RELATION_CHOICES]
    choices.sort(key=lambda each: each.value != likely)
    relation = Relation(source, await pane.question.one(_("Relation:"), choices), target)
    edits = editing.accept(pane.graph, [_node(pane, source), _node(pane, target)])
    pane.do([*edits, *editing.add(pane.graph, relation)])


async def map_to_code(pane: GraphViewer) -> None:
    node = _node(pane, pane.node)
    if not (place := await pane.question.text(_("Map to a path, symbol or path:symbol:"))):
        return
    with waiting(pane, _("reading the code")):
        found = await pane.link.invoke(api.graph_resolve, node=node.id, place=place)
    mapping = found[0]
    if len(found) > 1:
        mapping = await pane.question.one(_("Which?"), [Pickable(m, m.place) for m in found])
    edits = editing.accept(pane.graph, [_node(pane, node.id)])
    pane.do([*edits, *editing.add(pane.graph, mapping)], mapping)
    await pane.check_mappings()


async def confirm(pane: GraphViewer, stale: Sequence[Mapping]) -> None:
    """Renew mappings which the person has found to hold for the code as it is now."""
    edits: list[Edit] = []
    for old in stale:
        now = pane.semantic.located[old]
        if now.state == "gone":
            tell(pane, _("{place} is gone. X removes the mapping.").format(place=old.place))
            continue
        [new] = await pane.link.invoke(api.graph_resolve, node=old.node, place=now.place)
        new = replace(new, mode=old.mode, proposed=old.proposed)
        edits += [Edit(old.key, old, None), Edit(new.key, None, new)]
    pane.do(edits)
    await pane.check_mappings()


async def edit(pane: GraphViewer) -> None:
    item = pane.selected or _node(pane, "")
    properties = _properties(item)
    names = [
        Pickable(name, label, str(getattr(item, name) or "")[:60]) for name, label, _c in properties
    ]
    name = await pane.question.one(_("Edit:"), names)
    label, choices = next(each[1:] for each in properties if each[0] == name)
    if choices:
        value = await pane.question.one(f"{label}:", choices)
    else:
        pane.question.put_away()
        value = await (ask if name == "title" else ask_lines)(pane, label, getattr(item, name))
        if name == "title":
            value = first_line(value or "", MAX_TITLE) or None
    if value is not None and (current := pane.graph.items.get(item.key)):
        edits = editing.change(pane.graph, current, **{name: value})
        pane.do(edits, edits[-1].after)


async def merge(pane: GraphViewer) -> None:
    kept = _node(pane, pane.node)
    other = await _pick_node(pane, _("Merge into this node:"), kept.id)
    pane.do(editing.merge(pane.graph, _node(pane, kept.id), other), kept)


async def split(pane: GraphViewer) -> None:
    name = _node(pane, pane.node).id
    if not (title := await pane.question.text(_("Title of the new part:"))):
        return
    choices = [
        Pickable(item.key, pane.semantic.item_line(name, item).text)
        for item in pane.semantic.attached(name)
    ]
    moving = await pane.question.some(_("Tab ticks what moves to it; Enter splits:"), choices)
    edits = editing.split(pane.graph, _node(pane, name), title, moving)
    pane.do(edits, edits[0].after)


async def infer(pane: GraphViewer) -> None:
    if path := await pane.question.text(_("Propose capabilities for the folder:")):
        with waiting(pane, _("reading {path}").format(path=path)):
            await _offer(pane, await pane.link.invoke(api.functional_infer, path=path))


async def open_detail(pane: GraphViewer) -> None:
    node = _node(pane, pane.node)
    with waiting(pane, _("reading {path}").format(path=node.title)):
        await _offer(pane, await pane.link.invoke(api.graph_detail, node))


async def extract(pane: GraphViewer) -> None:
    with waiting(pane, _("reading the conversation")):
        await _offer(pane, await pane.link.invoke(api.context_extract, session=pane.session))


async def review_all(pane: GraphViewer) -> None:
    choices = [Pickable(True, _("accept them all")), Pickable(False, _("reject them all"))]
    items = [each for each in pane.in_view() if each.proposed]
    if await pane.question.one(_("{count} proposals:").format(count=len(items)), choices):
        pane.do(editing.accept(pane.graph, items))
    else:
        pane.do([Edit(each.key, each, None) for each in items])


async def _offer(pane: GraphViewer, proposed: Proposed) -> None:
    await pane.read_graph()
    if proposed.items:
        pane.prefers_task = False
        pane.redraw()
        pane.edited(proposed.items[0])
        tell(pane, _("a accepts · x rejects · ] skips · A takes all · Enter opens"))
    else:
        tell(pane, _("There is nothing new to propose."))


def _properties(item: GraphItem) -> list[tuple[str, str, Sequence[Pickable]]]:
    mode = ("mode", _("Mode"), _MODE_CHOICES)
    if isinstance(item, Mapping):
        return [mode]
    if isinstance(item, Relation):
        return [("kind", _("Kind"), _RELATION_CHOICES), mode]
    task_type = ("task_type", _("Task type"), [Pickable(t, t) for t in get_args(TaskType)])
    return [
        ("title", _("Title"), ()),
        ("text", _("Text"), ()),
        ("kind", _("Kind"), _KIND_CHOICES),
        ("status", _("Status"), [Pickable(s, state_word(s)) for s in get_args(Status)]),
        mode,
        *([task_type] if item.kind == "task" else []),
    ]


def _node(pane: GraphViewer, name: str) -> Node:
    """Return a node. Ask again after each question, since the graph may have changed."""
    if name not in pane.graph.nodes:
        raise KhtuiError(_("There is no node here. Press i to add one."))
    return pane.graph.nodes[name]


async def _pick_node(pane: GraphViewer, question: str, but: str = "") -> Node:
    code: dict[str, list[str]] = {}
    for mapping in pane.graph.mappings():
        code.setdefault(mapping.node, []).append(mapping.place)
    choices = [
        Pickable(
            name, f"{KINDS[n.kind][0]} {n.title}", " ".join([name, n.text, *code.get(name, ())])
        )
        for name, n in pane.graph.nodes.items()
        if name != but
    ]
    return _node(pane, await pane.question.one(question, choices) if choices else "")
