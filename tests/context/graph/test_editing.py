"""Merging, splitting, undoing and laying out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.context.graph import editing
from khtui.context.graph.model import Edit, Graph, GraphView, Mapping, Point, Relation
from khtui.context.graph.operations import graph_save
from khtui.core.errors import KhtuiError
from khtui.tui.panes.graph.draft import Draft
from khtui.tui.panes.graph.layout import lay_out, settle
from tests.support.graphs import node, saved, store

ITEMS = [
    node("a"),
    node("b", text="More"),
    node("c"),
    node("rule", "constraint"),
    node("p", proposed=True, mode="AUTO"),
    Relation("a", "depends_on", "b"),
    Relation("a", "depends_on", "c"),
    Relation("b", "depends_on", "c", mode="FORCE_EXCLUDE"),
    Relation("rule", "applies_to", "a"),
    Relation("p", "contains", "a", proposed=True, mode="AUTO"),
    Mapping("a", "a.c"),
    Mapping("b", "b.c", mode="FORCE_INCLUDE"),
]


def drafted():
    draft = Draft()
    draft.load(GraphView(ITEMS, []))
    return draft, draft.graph


def test_a_merge_keeps_words_code_and_forced_modes():
    draft, graph = drafted()
    draft.do(editing.merge(graph, graph.nodes["a"], graph.nodes["b"]))
    assert graph.nodes["a"].text == "b\nMore"
    assert {each.key: each.mode for each in graph.attached("a") if not each.proposed} == {
        "a depends_on c": "FORCE_EXCLUDE",
        "rule applies_to a": "MANUAL",
        "a = a.c": "MANUAL",
        "a = b.c": "FORCE_INCLUDE",
    }


def test_a_merge_cannot_lift_or_spread_an_exclusion():
    with pytest.raises(KhtuiError, match="excluded"):
        editing.merge(Graph(), node("a"), node("b", mode="FORCE_EXCLUDE"))


def test_a_split_moves_what_is_chosen_and_rules_bind_both_parts():
    draft, graph = drafted()
    draft.do(editing.split(graph, graph.nodes["a"], "B", {"a = a.c"}))
    assert {each.key for each in graph.attached("b-2")} == {"b-2 = a.c", "rule applies_to b-2"}
    assert (len(graph.relations("a")), graph.mappings("a")) == (4, [])


def test_a_save_keeps_what_another_client_changed_meanwhile(call):
    store(call, node("a", mode="FORCE_EXCLUDE"))
    graph_save(call, [Edit("a", node("a"), node("a", at=Point(1, 2)))])
    assert saved(call)["a"] == node("a", mode="FORCE_EXCLUDE", at=Point(1, 2))


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 99), st.integers(0, 99)), max_size=12))
def test_any_edits_leave_a_sound_graph_and_can_be_undone_and_redone(steps):
    draft, graph = drafted()
    for action, i, j in steps:
        nodes, items = list(graph.nodes.values()), list(graph.items.values())
        if not nodes:
            break
        a, b, item = nodes[i % len(nodes)], nodes[j % len(nodes)], items[j % len(items)]
        edit, *arguments = [
            (editing.add, Relation(a.id, "contains", b.id)),
            (editing.remove, item),
            (editing.merge, a, b),
            (editing.split, a, "part", {item.key}),
            (editing.toggle, item, "FORCE_EXCLUDE"),
            (editing.accept, [item]),
            (editing.add, editing.new_node(graph, "note", "a")),
        ][action]
        try:
            draft.do(edit(graph, *arguments))
        except KhtuiError:
            continue
        assert all(key == each.key for key, each in graph.items.items())
        assert all(each.source != each.target for each in graph.relations())
        for slots in (lay_out(graph, graph.nodes), settle(graph, {"a": (0, 0)}, (0, 0))):
            assert (slots.keys(), len(set(slots.values()))) == (graph.nodes.keys(), len(slots))
    final, reopened = dict(graph.items), Draft()
    reopened.load(GraphView(ITEMS, draft.edits(draft.unsaved)))
    assert reopened.graph.items == final
    while draft.undo():
        pass
    assert (graph.items, draft.unsaved) == (Graph(ITEMS).items, set())
    while draft.redo():
        pass
    assert graph.items == final
