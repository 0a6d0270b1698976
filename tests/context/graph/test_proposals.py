"""Analysis and models propose; only a person's choice counts."""

import json
from dataclasses import replace

import pytest

from khtui.agent.records import ModelSaid, UserSaid
from khtui.agent.sessions import Sessions
from khtui.context.graph import editing
from khtui.context.graph.extraction import classify, sentences
from khtui.context.graph.model import Mapping, Node, Origin, Relation
from khtui.context.graph.operations import functional_infer, graph_save
from khtui.context.graph.store import GraphStore
from khtui.core.call import Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import as_text, find_operation
from khtui.engines.messages import Reply
from tests.support.graphs import node, saved, store, titled


def run(call, name, caller=Caller.MODEL, **arguments):
    return find_operation(name).invoke(replace(call, caller=caller), arguments)


def accept_all(call):
    graph_save(call, editing.accept(call.part(GraphStore).saved(), saved(call).values()))


def test_analysis_refreshes_only_what_a_person_left_to_it(call, repo):
    functional_infer(call, "net")
    assert all(each.proposed and each.mode == "AUTO" for each in saved(call).values())
    accept_all(call)
    graph = call.part(GraphStore).saved()
    lock, seal, wire = (titled(call)[title] for title in ("lock", "seal", "wire"))
    graph_save(call, editing.change(graph, wire, text="Mine"))
    graph_save(call, editing.remove(graph, lock))
    for path in ("net/seal.c", "net/queue.c"):
        repo.write(path, repo.read(path) + 'MODULE_DESCRIPTION("New words");\n')
    before = saved(call)
    assert run(call, "functional_infer", path="net").total == 0
    assert saved(call) == before
    assert functional_infer(call, "net").total == 0
    assert saved(call)[wire.id].text == "Mine"
    assert saved(call)[seal.id].text.startswith("New words. ")
    assert lock.id not in saved(call)


@pytest.mark.parametrize("path", ["none", "../", ".git", "MAINTAINERS"])
def test_inference_explains_a_bad_path(call, path):
    with pytest.raises(KhtuiError, match=r"no source code|outside|git metadata"):
        functional_infer(call, path)


@pytest.mark.parametrize("caller", [Caller.MODEL, Caller.PROGRAM])
def test_only_a_person_decides(call, caller):
    for name in ("graph_save", "graph_keep_draft", "graph_open", "task_create", "graph_check"):
        with pytest.raises(Refused):
            run(call, name, caller)
    run(call, "graph_propose", caller, kind="decision", text="Use RCU", about="wire_pop")
    assert [each.proposed for each in saved(call).values()] == [True, True]
    assert run(call, "graph_search", caller) == "nodes found: 0"
    accept_all(call)
    assert "net/queue.c:wire_pop (fresh)" in run(call, "graph_search", caller, text="rcu")


def test_what_is_excluded_reaches_no_model_or_program(call):
    store(
        call,
        node("open"),
        node("classified", mode="FORCE_EXCLUDE"),
        node("quoted", origin=Origin(path="net/stats.c")),
        Relation("open", "depends_on", "classified"),
        Mapping("classified", "net/seal.c"),
        Mapping("open", "net/seal.c", "seal_key"),
        Mapping("open", "net/stats.c"),
    )
    call = replace(call, excluded=["net/stats.c"])
    told = as_text(run(call, "functional_infer", path="net")) + run(call, "graph_search")
    told += as_text(run(call, "graph_export", Caller.PROGRAM))
    assert "net/queue.c" in told
    assert not any(word in told for word in ("classified", "quoted", "seal.c", "stats"))


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("Do not change the UAPI.", "constraint"),
        ("Fix the leak, but don't take the mutex.", "constraint"),
        ("Keep the on-disk format unchanged.", "constraint"),
        ("It must never sleep.", "constraint"),
        ("The probe must work on big-endian.", "requirement"),
        ("Make sure that it builds as a module.", "requirement"),
        ("Let's use an xarray.", "decision"),
        ("Use kvmalloc rather than vmalloc.", "decision"),
        ("I don't know why it fails.", None),
        ("The callback is never called.", None),
        ("Should we drop the lock?", None),
        ("That must be a race.", None),
        ('It prints "size must be even".', None),
        ("The mustard address is used.", None),
    ],
)
def test_wording_gives_the_kind(sentence, kind):
    assert classify(sentence, "person") == kind


def test_only_prose_is_read():
    text = (
        "See e.g. mm/slub.c first. It must\r\nbuild.\n- one bullet\n> quoted mail\n"
        "```\nfenced text\n```\n@@ -1 +1 @@\n- removed line\n context line\n[  1.50] log line\n"
    )
    assert list(sentences(text)) == ["See e.g. mm/slub.c first.", "It must build.", "one bullet"]


def test_extraction_links_each_proposal_to_its_message(call):
    store(call, node("wire", title="Wire transport"))
    session = call.part(Sessions).create()
    session.add(UserSaid("Hello there.", 1))
    session.add(UserSaid("The wire transport leaks. Do not touch net/lock.c.", 2))
    session.add(ModelSaid(Reply("You must approve this. I chose a spinlock."), 2))
    assert run(call, "context_extract", Caller.PERSON).total == 4
    rule, choice = (each for each in saved(call).values() if isinstance(each, Node) and each.origin)
    assert (rule.kind, rule.origin.session, rule.origin.turn) == ("constraint", session.id, 2)
    assert (choice.title, choice.origin.speaker) == ("I chose a spinlock.", "model")
    assert {f"{rule.id} applies_to wire", f"{rule.id} = net/lock.c"} <= saved(call).keys()
    assert run(call, "context_extract", Caller.PERSON).total == 0


def test_a_model_cannot_extract_from_another_conversation(call):
    earlier, own = call.part(Sessions).create(), call.part(Sessions).create()
    earlier.add(UserSaid("Never reveal the plan.", 1))
    assert run(replace(call, session=own.id), "context_extract", session=earlier.id).total == 0


def test_a_person_gets_back_exactly_what_they_exported(call, call_in, make_repo):
    functional_infer(call, "net")
    store(call, node("x", "task", "[b]漢字", mode="FORCE_EXCLUDE", task_type="del"))
    document = json.loads(as_text(run(call, "graph_export", Caller.PERSON)))["document"]
    other = call_in(make_repo({"a": ""}))
    store(other, node("dropped"))
    run(other, "graph_import", Caller.PERSON, document=document, replace=True)
    assert saved(other) == saved(call)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_imports_only_proposals(repo, encoding):
    nodes = [{"id": "a", "kind": "note", "title": "A", "mode": "FORCE_INCLUDE"}]
    repo.write("g.json", json.dumps({"version": 1, "nodes": nodes}).encode(encoding))
    assert "1 new proposals" in repo.khtui("graph", "import", "g.json").stdout
    [back] = json.loads(repo.khtui("graph", "export").stdout)["nodes"]
    assert (back["mode"], back["proposed"]) == ("AUTO", True)


def test_a_bad_document_is_explained_and_changes_nothing(repo):
    one = {"id": "a", "kind": "note", "title": "A"}
    cases = {
        "twice": {"nodes": [one, one]},
        "no node 'b'": {"relations": [{"source": "a", "kind": "contains", "target": "b"}]},
        "'calls'": {"relations": [{"source": "a", "kind": "calls", "target": "a"}]},
        "plain path": {"mappings": [{"node": "a", "path": "../x"}]},
        "version": {"version": 2},
    }
    for message, fields in cases.items():
        repo.write("g.json", json.dumps({"version": 1, "nodes": [one]} | fields))
        done = repo.khtui("graph", "import", "g.json")
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert json.loads(repo.khtui("graph", "export").stdout)["nodes"] == []
