"""What the graph gives a turn, and how mappings follow the code."""

from dataclasses import replace

import pytest
from msgspec.structs import replace as changed

from khtui.context.compiler.compile import compile_context
from khtui.context.graph import binding
from khtui.context.graph.model import Mapping, Relation, target_of
from khtui.context.graph.operations import task_create
from khtui.context.graph.places import locate, resolve
from khtui.context.graph.reach import why_never_sent
from khtui.context.graph.selection import MAX_STATEMENTS, excluded_paths, relevant
from khtui.context.graph.store import GraphStore
from khtui.context.manifest import Selection
from khtui.core.errors import KhtuiError
from tests.support.graphs import QUEUE, node, store


def select(call, text="", target=None, depth=2, paths=()):
    return relevant(call, text, target=target, depth=depth, paths=paths)


def ids(*arguments, **options):
    return [target_of(each.source) for each in select(*arguments, **options).statements]


@pytest.fixture
def wired(call):
    store(
        call,
        node("wire", title="Wire transport"),
        node("seal", title="Sealing"),
        node("keys", title="Key ring"),
        node("fast", "constraint", "Never sleep"),
        node("other", "requirement", "Printers jam politely"),
        node("old", "task", "Rename the wire transport"),
        Relation("wire", "depends_on", "seal"),
        Relation("seal", "depends_on", "keys"),
        Relation("fast", "applies_to", "wire"),
        Relation("old", "targets", "wire"),
        Mapping("wire", "net/queue.c"),
        Mapping("seal", "net/seal.c", "seal_key"),
    )
    return call


def test_a_message_brings_its_capability_with_rules_and_code_and_nothing_sticks(wired):
    found = select(wired, "the wire transport drops items")
    assert [target_of(each.source) for each in found.statements] == ["wire", "fast", "seal", "keys"]
    assert [(each.path, each.symbol) for each in found.code] == [
        ("net/queue.c", None),
        ("net/seal.c", "seal_key"),
    ]
    assert ids(wired, "the wire transport", depth=1) == ["wire", "fast", "seal"]
    assert ids(wired, "rewire the transporter") == []


def test_ranked_files_bring_their_rules_but_no_more_code(wired):
    found = select(wired, paths=["net/queue.c"])
    assert [target_of(each.source) for each in found.statements] == ["wire", "fast"]
    assert found.code == []


def test_a_rule_for_the_whole_binds_a_part(wired):
    store(wired, node("stats", title="Traffic counters"), Relation("wire", "contains", "stats"))
    assert ids(wired, "traffic counters overflow") == ["stats", "fast"]


def test_a_rule_binds_all_that_depends_on_its_node_however_far(wired):
    store(wired, node("wipe", "constraint"), Relation("wipe", "applies_to", "keys"))
    assert "wipe" in ids(wired, target="node:wire", depth=1)
    assert "wipe" in ids(wired, paths=["net/queue.c"])
    assert "fast" not in ids(wired, target="node:keys")


def rule_goes_with(call, target):
    store(call, node("held", "constraint", "Hold it"), *resolve(call, "held", "wire_lock"))
    return is_sent(call, target)


def is_sent(call, target):
    chosen = Selection(target=target, depth=1, only_target=True)
    return "Hold it" in compile_context(call, "", chosen, wait=True).text


def test_a_rule_on_a_function_binds_its_callers_up_to_three_calls_away(call, repo):
    repo.write("lib/far.c", "int far_away(void)\n{\n\treturn seal_key();\n}\n")
    for caller in ("wire_pop", "stats_read", "seal_key"):
        assert rule_goes_with(call, caller)
    assert not rule_goes_with(call, "far_away")


def test_only_so_many_calls_are_followed(call, monkeypatch):
    monkeypatch.setattr(binding, "MOST_FOLLOWED", 2)
    assert rule_goes_with(call, "stats_read")
    assert not rule_goes_with(call, "seal_key")


def test_a_rule_follows_its_function_to_a_new_name(call, repo):
    assert rule_goes_with(call, "wire_lock")
    repo.replace("net/lock.c", "wire_lock", "wire_hold")
    assert is_sent(call, "net/lock.c:wire_hold")


@pytest.mark.parametrize(
    ("items", "said"),
    [
        ([], "attached to nothing"),
        ([Relation("r", "applies_to", "wire")], ""),
        ([Mapping("r", "net/lock.c")], ""),
        ([node("r", "constraint", mode="FORCE_INCLUDE")], ""),
        ([Mapping("r", "net/gone.c")], "nothing in force"),
        ([Relation("r", "depends_on", "wire")], "nothing in force"),
        ([Relation("r", "applies_to", "wire", proposed=True)], "nothing in force"),
        ([Relation("r", "applies_to", "wire"), node("wire", mode="FORCE_EXCLUDE")], "in force"),
        ([Relation("r", "applies_to", "wire"), Relation("fast", "supersedes", "r")], "superseded"),
    ],
)
def test_a_rule_says_that_it_is_never_sent_exactly_when_it_is_not(wired, items, said):
    store(wired, node("r", "constraint"), *items)
    graph = wired.part(GraphStore).saved()
    why = why_never_sent(graph, graph.nodes["r"], lambda each: locate(wired, each).state == "gone")
    assert said in why
    assert bool(why) != ("r" in ids(wired, target="node:wire", paths=["net/lock.c"]))


def test_a_task_stands_for_its_target(wired):
    task = task_create(wired, "Stop the leak", "debug", "node:wire")
    found = select(wired, target=f"node:{task.id}", depth=1)
    assert [target_of(each.source) for each in found.statements] == [
        task.id,
        "wire",
        "fast",
        "seal",
    ]
    assert (found.task_type, found.statements[0].forced) == ("debug", True)
    at_code = task_create(wired, "Stop the leak", "del", "wire_pop")
    assert [e.symbol for e in select(wired, target=f"node:{at_code.id}").code] == ["wire_pop"]


@pytest.mark.parametrize("target", ["node:none", "net/none.c", "net/queue.c:none", "../x", "a b"])
def test_a_task_needs_a_real_target(wired, target):
    with pytest.raises(KhtuiError):
        task_create(wired, "Do it", "debug", target)


def test_a_missing_target_does_not_block(wired):
    assert "not in the saved graph" in select(wired, target="node:none").notes[0]


def test_proposed_resolved_and_superseded_rules_are_left_out(wired):
    rules = [
        node("a", "constraint", proposed=True, mode="FORCE_INCLUDE"),
        node("b", "issue", status="resolved"),
        node("newer", "constraint"),
    ]
    links = [Relation(each.id, "applies_to", "wire") for each in rules]
    store(wired, *rules, *links, Relation("newer", "supersedes", "fast"))
    assert ids(wired, target="node:wire", depth=1) == ["wire", "newer", "seal"]


def test_forced_modes_beat_the_walk(wired):
    store(
        wired,
        node("other", "requirement", mode="FORCE_INCLUDE"),
        Relation("fast", "applies_to", "wire", mode="FORCE_EXCLUDE"),
        Relation("seal", "depends_on", "keys", mode="FORCE_INCLUDE"),
    )
    assert ids(wired, "unrelated") == ["other"]
    assert set(ids(wired, target="node:wire", depth=1)) == {"wire", "other", "seal", "keys"}


def test_excluding_a_capability_hides_its_code_even_where_it_is_pinned(wired):
    store(
        wired,
        node("wire", mode="FORCE_EXCLUDE"),
        node("fast", "constraint", mode="FORCE_EXCLUDE"),
        Mapping("fast", "net/lock.c"),
        Mapping("seal", "net/queue.c", "wire_pop", mode="FORCE_INCLUDE"),
    )
    found = select(wired, "wire", target="node:seal")
    assert excluded_paths(wired) == ["net/queue.c"]
    assert {"node:wire", "node:fast"}.isdisjoint(each.source for each in found.statements)
    assert [each.path for each in found.code] == ["net/seal.c"]
    assert select(replace(wired, excluded=["net"]), target="node:seal").code == []


def test_many_rules_do_not_bloat_a_turn(wired):
    rules = [node(f"r{n}", "requirement") for n in range(300)]
    store(wired, *rules, *(Relation(each.id, "applies_to", "wire") for each in rules))
    assert len(ids(wired, target="node:wire")) == MAX_STATEMENTS + 1


def test_a_node_is_reached_by_its_shortest_way_and_a_circle_ends(wired):
    circle = [Relation(near, "depends_on", far) for near, far in ("ab", "bc", "ca", "cd", "ac")]
    store(wired, *map(node, "abcd"), *circle)
    assert ids(wired, target="node:a", depth=1) == ["a", "b", "c"]
    assert ids(wired, target="node:a", depth=2) == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("text", "state", "symbol"),
    [
        ("/* new */\n\n" + QUEUE.replace("+ 1", "+ 2"), "fresh", "wire_pop"),
        (QUEUE.replace("\n", "\r\n"), "fresh", "wire_pop"),
        (QUEUE.replace("- 1", "- 2"), "changed", "wire_pop"),
        (QUEUE.replace("wire_pop", "wire_take"), "moved", "wire_take"),
        (QUEUE.partition("\n\n")[0], "gone", "wire_pop"),
    ],
)
def test_a_symbol_mapping_follows_edits(call, repo, text, state, symbol):
    [mapping] = resolve(call, "n", "wire_pop")
    repo.write("net/queue.c", text)
    now = locate(call, mapping)
    assert (now.state, now.symbol) == (state, symbol)


def test_a_symbol_is_followed_into_another_file(call, repo):
    [mapping] = resolve(call, "n", "net/queue.c:wire_pop")
    push, pop = QUEUE.split("\n\n")
    repo.write("net/queue.c", push)
    repo.write("lib/pop.c", pop)
    assert locate(call, mapping).place == "lib/pop.c:wire_pop"


def test_an_exclusion_follows_a_renamed_file_or_folder(call, repo):
    mappings = [resolve(call, "n", place)[0] for place in ("net/queue.c", "./net/")]
    store(call, node("n"), *(changed(each, mode="FORCE_EXCLUDE") for each in mappings))
    repo.git("mv", "net", "link")
    repo.commit("move")
    assert excluded_paths(call) == ["link", "link/queue.c", "net", "net/queue.c"]
