"""The graph pane and the composer, driven by keys and the mouse."""

import os
import re
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
from textual import events

from khtui.context.graph.model import Mapping, Relation
from khtui.context.graph.places import resolve
from khtui.context.graph.selection import excluded_paths
from khtui.context.graph.store import GraphStore
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError
from khtui.demo.server import ScriptedServer, Step, in_order
from khtui.service.local import LocalClient
from khtui.settings.schema import Settings
from khtui.tui.app import KhtuiApp
from khtui.tui.panes.graph import flows
from khtui.tui.panes.graph.pane import GraphPane
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.support.graphs import HERON, TREE, node, saved, store
from tests.support.ide import settled, started

WAIT = 30


class Unreliable(LocalClient):
    down = False

    def invoke(self, operation, /, *given, **named):
        if self.down:
            raise KhtuiError("The connection dropped.")
        return super().invoke(operation, *given, **named)


class Ide:
    def __init__(self, repo, workspace, server):
        self.repo, self.workspace, self.server = repo, workspace, server
        self.call = Call(workspace.project, Caller.PERSON, Settings(), os.environ)

    @asynccontextmanager
    async def open(self, size=(160, 48)):
        self.client = Unreliable(self.workspace, {**os.environ, **self.server.environ})
        self.app = KhtuiApp(self.client)
        async with self.app.run_test(size=size) as self.pilot:
            await started(self.pilot)
            await self.pilot.press("f8")
            self.pane = self.app.side
            await self.see("Semantic")
            yield

    async def keys(self, *keys):
        """A tuple is text to type, followed by Enter."""
        for key in keys:
            if isinstance(key, tuple):
                self.app.post_message(events.Paste(key[0]))
                await self.pilot.pause()
            await self.pilot.press("enter" if isinstance(key, tuple) else key)

    async def see(self, text):
        await until_shown(self.pilot, text, WAIT)

    async def wait(self, holds):
        await until(self.pilot, holds, "the state", WAIT)

    async def save(self):
        await self.keys("ctrl+s")
        await self.wait(lambda: not self.pane.work.unsaved)

    def cell(self, name):
        return min(cell for cell, hit in self.pane.canvas.picture.hits.items() if hit == (name, ""))


@pytest.fixture
def ide(make_repo, open_workspace):
    repo = make_repo(TREE)
    with ScriptedServer(in_order(Step("On it."))) as server:
        yield Ide(repo, open_workspace(repo), server)


@pytest.fixture
def wired(ide):
    store(
        ide.call,
        node("wire", title="Wire transport"),
        node("seal", title="Sealing"),
        node("rule", "constraint", "Never sleep"),
        Relation("wire", "depends_on", "seal"),
        Relation("rule", "applies_to", "wire"),
        *resolve(ide.call, "wire", "net/queue.c:wire_pop"),
    )
    return ide


async def test_a_graph_is_built_by_keyboard_on_a_small_screen(ide):
    async with ide.open((80, 24)):
        await ide.keys("i", ("func",), ("[b]漢字\x1b[2J",), "m", ("net/seal.c",))
        await ide.see("= net/seal.c")
        await ide.keys("x", "i", ("constr",), ("No sleep",), "p", "=")
        await ide.see("[■ [b]漢字␛[2J")
        await ide.see("◄applies to─[▲ + No sleep")
        assert (saved(ide.call), excluded_paths(ide.call)) == ({}, [])
        await ide.save()
    assert excluded_paths(ide.call) == ["net/seal.c"]
    assert saved(ide.call)["no-sleep"].mode == "FORCE_INCLUDE"


async def test_moving_deleting_undoing_and_cancelling(wired):
    async with wired.open():
        pane = wired.pane
        await wired.keys("right", "down")
        assert pane.node == "rule"
        await wired.keys("shift+down")
        assert pane.scene.slots["rule"] == (1, 2)
        await wired.keys("u", "tab", "delete")
        assert (pane.scene.slots["rule"], pane.graph.relations("rule")) == ((1, 1), [])
        await wired.keys("slash", ("wire_pop",), "delete")
        assert set(pane.graph.items) == {"seal", "rule"}
        await wired.keys("u", "u", "i", "enter", "z", "escape")
        assert (pane.graph.items, pane.canvas.has_focus) == (saved(wired.call), True)
        await wired.keys("U", "escape")
        assert (len(pane.graph.links), wired.app.agent.prompt.has_focus) == (1, True)


async def test_keys_that_arrive_all_at_once_act_in_order(wired):
    async with wired.open():
        for key in [*"lxinote", "enter", *"explx", "backspace", *"ain", "enter", "p"]:
            wired.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await wired.see("+ explain")
        modes = {name: each.mode for name, each in wired.pane.graph.nodes.items()}
    assert modes == {
        "wire": "MANUAL",
        "seal": "FORCE_EXCLUDE",
        "rule": "MANUAL",
        "explain": "FORCE_INCLUDE",
    }


async def test_properties_merge_and_split(wired):
    async with wired.open():
        await wired.keys(
            "e", ("title",), "end", (" layer",), "e", ("text",), "h", "enter", "i", "ctrl+s"
        )
        await wired.keys("M", ("sealing",), "|", ("Queue",), "down", "tab", "enter")
        await wired.save()
    items = saved(wired.call)
    assert items["wire"].statement == "Wire transport layer\nh\ni\n\nSealing"
    assert {"queue = net/queue.c:wire_pop", "rule applies_to queue"} <= items.keys()
    assert "seal" not in items


async def test_proposals_are_reviewed_one_by_one(ide):
    async with ide.open():
        await ide.keys("F", ("net",))
        await ide.see("proposed (])")
        await ide.keys("a", "x")
        await ide.save()
    nodes = ide.call.part(GraphStore).saved().nodes.values()
    assert [each.proposed for each in nodes] == [False, True, True, True, True]


async def test_a_capability_opens_into_detail(ide):
    for number in range(6):
        ide.repo.write(f"meters/heron{number}.c", HERON)
    async with ide.open():
        await ide.keys("F", ("meters",))
        await ide.see("meters handles interrupts")
        assert "heron3 hand" not in screen_text(ide.pilot)
        await ide.keys("slash", ("meters handles",), "enter")
        await ide.see("heron3 hand")


async def test_a_new_rule_attaches_to_the_selection_and_a_loose_one_says_so(wired):
    async with wired.open():
        await wired.keys("slash", ("Sealing",), "i", ("constr",), ("Wipe keys",))
        assert "wipe-keys applies_to seal" in wired.pane.graph.links
        assert "∅" not in screen_text(wired.pilot)
        await wired.keys("tab", "delete")
        await wired.see("∅ Wipe keys")
        await wired.see("Never sent unless named: it is attached to nothing.")


async def test_labels_are_whole_and_each_edge_has_its_own(ide):
    title = "A capability with a title of some length"
    store(
        ide.call,
        *(node(name) for name in "abc"),
        node("long", title=title),
        Relation("a", "depends_on", "long"),
        Relation("a", "conflicts_with", "long"),
        Relation("a", "contains", "b"),
        Relation("b", "supersedes", "long"),
        Relation("c", "related_to", "long"),
    )
    async with ide.open((80, 24)):
        await ide.see("Semantic · nodes: 4")
        canvas = ide.pane.canvas
        drawn = "\n".join("".join(text for text, _ in row) for row in canvas.picture.rows())
        assert {key for _, key in canvas.picture.hits.values()} >= ide.pane.graph.links.keys()
    for label in ("depends on", "conflicts", "contains", "supersedes", "related to", title):
        assert drawn.count(label) == 1, drawn


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_the_selection_and_its_neighbour_are_whole_in_a_graph_wider_than_the_pane(ide, size):
    titles = [f"Capability {number} of some length" for number in range(5)]
    nodes = [node(f"n{number}", title=title) for number, title in enumerate(titles)]
    store(ide.call, *nodes, *(Relation(a.id, "contains", b.id) for a, b in pairwise(nodes)))
    async with ide.open(size):
        for pair in (*pairwise(titles), titles[-2:]):
            whole = [f"[■ {title}]" for title in pair]
            await ide.wait(lambda: all(each in screen_text(ide.pilot) for each in whole))  # noqa: B023
            await ide.keys("right")


async def test_stale_code_shows_until_it_is_confirmed(wired):
    wired.repo.replace("net/queue.c", "wire_pop", "wire_take")
    async with wired.open():
        await wired.see("stale: moved net/queue.c:wire_take")
        await wired.keys("exclamation_mark")
        await wired.wait(lambda: wired.pane.item)
        await wired.keys("a")
        await wired.wait(lambda: "stale" not in screen_text(wired.pilot))
        await wired.save()
    assert [e.symbol for e in saved(wired.call).values() if isinstance(e, Mapping)] == ["wire_take"]


async def test_calls_appear_only_in_the_implementation_view(wired):
    async with wired.open():
        assert "wire_lock" not in screen_text(wired.pilot)
        await wired.keys("c")
        await wired.see("ƒ stats_read")
        await wired.see("ƒ wire_lock")
        await wired.keys("delete", "left", "enter")
        await wired.see("ƒ seal_key")
        await wired.keys("escape", "w", "down")
        await wired.see("  → depends on ■ Sealing")
        assert (wired.pane.node, wired.pane.work.unsaved) == ("seal", set())


async def test_unsaved_edits_outlast_the_connection_and_the_terminal(wired):
    async with wired.open():
        wired.client.down = True
        await wired.keys("p")
        await wired.see("offline")
        with pytest.raises(KhtuiError, match="dropped"):
            await wired.pane.save()
        wired.client.down = False
        store(wired.call, node("late", title="From elsewhere"))
        await wired.see("From elsewhere")
        await wired.wait(lambda: wired.call.part(GraphStore).draft())
    assert saved(wired.call)["wire"].mode == "MANUAL"
    async with wired.open():
        await wired.see("+ Wire transport")
        await wired.save()
    assert saved(wired.call)["wire"].mode == "FORCE_INCLUDE"
    assert wired.call.part(GraphStore).draft() == []


async def test_the_mouse_selects_moves_links_and_pans(wired):
    async def drag(start, end):
        await wired.pilot.mouse_down(canvas, start)
        await wired.pilot.hover(canvas, end)
        await wired.pilot.mouse_up(canvas, end)
        await wired.pilot.pause()

    async with wired.open():
        pane, canvas = wired.pane, wired.pane.canvas
        await wired.see("Never sleep")
        x, y = wired.cell("rule")
        await drag((x, y), (x, y + 6))
        await wired.wait(lambda: (pane.node, pane.scene.slots["rule"]) == ("rule", (1, 4)))
        await drag(wired.cell("rule"), wired.cell("seal"))
        await wired.see("Relation:")
        await wired.keys(("",))
        assert "rule applies_to seal" in pane.graph.links
        await wired.pilot.click("#details", offset=(3, 1))
        await wired.wait(lambda: pane.item == "rule applies_to seal")
        await drag((5, 20), (9, 23))
        await wired.wait(lambda: wired.cell("seal") == (x + 4, y + 1))
        await wired.keys("w")
        await wired.pilot.click(canvas, offset=(3, 0))
        await wired.wait(lambda: pane.node == "wire")


async def test_two_thousand_nodes_fit_zoom_and_are_found(ide):
    nodes = [node(f"n{n}", title=f"Feature {n}.") for n in range(2000)]
    store(ide.call, *nodes, *(Relation(f"n{n // 5}", "contains", f"n{n}") for n in range(1, 2000)))
    async with ide.open((80, 24)):
        await ide.keys("z")
        canvas = ide.pane.canvas
        assert len(dict(canvas.picture._in_view())) == 2000
        await ide.keys("slash", ("1234.",), *["plus"] * canvas.zoom)
        await ide.see("│■ Feature 1234.")


async def test_the_composer_creates_a_task_and_sends_it_with_its_rules(wired):
    async with wired.open():
        await wired.keys("t", *"mend", "tab", "right", "enter")
        await wired.see("On it.")
    assert saved(wired.call)["mend"].task_type == "debug"
    assert "mend targets wire" in saved(wired.call)
    assert "Never sleep" in str(wired.server.requests[0]["messages"])


async def test_the_composer_keeps_the_text_on_an_error_and_adds_it_to_the_input(wired):
    async with wired.open((80, 24)):
        await wired.keys("ctrl+t", *"mend", "tab", "left", "tab", ("net/none.c:f",))
        await wired.wait(
            lambda: any("no net/none.c" in n.message for n in wired.app._notifications)
        )
        await wired.keys("ctrl+u", *"seal")
        await settled(wired.pilot)  # the offers for fewer letters hold it too
        await wired.see("node:seal")
        await wired.keys("down", "ctrl+g")
        assert wired.app.agent.prompt.text == "/task del mend\nTarget: node:seal"
        assert wired.app.agent.prompt.has_focus
    assert "mend" not in saved(wired.call)


def test_each_key_that_names_a_flow_has_one():
    names = re.findall(r"flow\('(\w+)'\)", " ".join(each.action for each in GraphPane.BINDINGS))
    assert names
    assert [name for name in names if not hasattr(flows, name)] == []
