"""The graph pane's task view, and what a pin or an exclusion does to the next request."""

import os
import re
import threading

import pytest

from khtui import api
from khtui.agent.changes.journal import Journal
from khtui.agent.sessions import enter
from khtui.context.graph import bearing
from khtui.context.graph.model import Mapping, Relation
from khtui.context.graph.places import resolve
from khtui.context.graph.store import GraphStore
from khtui.core.call import Call, Caller
from khtui.demo.server import Step, calling
from khtui.ledger.store import Ledger
from khtui.settings.schema import Settings
from khtui.tui.selfcheck import screen_text, until, until_shown
from khtui.verify.report import Report, SourceLine
from tests.support.agent import BUG, DONE, FIX, wait_for
from tests.support.graphs import HERON, node, store, titled
from tests.support.ide import ide, keys, paste, until_gone

READ_POP = calling("read_file", path="ring.c", start_line=33, end_line=37)
LOOK = calling("search", pattern="nothing like it")


@pytest.fixture
def call(agent):
    agent.client.invoke(api.context_graph_scan)
    return Call(agent.client.workspace.project, Caller.PERSON, Settings(), os.environ)


def paced(agent, *steps):
    """Script replies that each wait for the returned function. The run ends with the last."""
    allowed, remaining = threading.Semaphore(0), list(steps)
    agent.server.script = lambda _: remaining.pop(0) if allowed.acquire(timeout=60) else DONE
    agent.flags["agent.max_turns"] = len(steps)
    return allowed.release


async def find(pilot, title):
    await pilot.press("slash")
    await paste(pilot, title)
    await pilot.press("enter")


async def test_it_opens_on_the_task_and_follows_the_agent(agent, call):
    step = paced(agent, READ_POP, calling("edit_file", path="ring.c", old=BUG, new=FIX))
    agent.flags |= {"context.depth": 1, "context.budget": 150}
    agent.start(text="Mend @ring_is_full")
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f8", shows="sent─►[ƒ ring_is_full]")
        await until_shown(pilot, "[► Mend @ring_is_full]")
        await until_shown(pilot, "[■ ? ring offers ring_")
        assert "ring_pop]" not in screen_text(pilot)
        step()
        await until_shown(pilot, "read─►[ƒ ring_pop]")
        step()
        await until_shown(pilot, "changed─►[ƒ ring_is_full]")
        await find(pilot, "ring_is_full")
        await until_shown(pilot, "nothing shows that it was executed")
    agent.finish()
    assert not call.part(GraphStore).saved().items


async def test_a_pin_and_an_exclusion_change_the_very_next_request_by_the_tokens_shown(agent, call):
    step = paced(agent, READ_POP, LOOK, LOOK)
    agent.flags |= {"context.depth": 1, "context.budget": 150}
    agent.start(text="Mend @ring_is_full")
    step()
    wait_for(lambda: len(agent.server.requests) == 2)
    assert BUG in agent.last_request and "ring->count--" not in agent.last_request
    before = agent.client.invoke(api.graph_task, agent.session).sent

    def weight():
        return sum(agent.client.invoke(api.context_weigh, agent.session).values())

    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f8", shows="ring_pop]")
        await find(pilot, "ring_is_full")
        await keys(pilot, "x", shows="[ƒ x ring_is_full]")
        without_pin = weight()
        await find(pilot, "ring_pop")
        await keys(pilot, "p", shows="+ ring.c:ring_pop")
        gained, lost = re.search(r"request: \+(\d+) -(\d+)", screen_text(pilot)).groups()
        own = re.search(r"change: \+(\d+) -(\d+)", screen_text(pilot)).groups()
        assert int(own[0]) - int(own[1]) == weight() - without_pin
        pilot.app.clear_notifications()
        step(2)
        await until(pilot, lambda: "-" + own[1] + " tokens" not in screen_text(pilot), "no figure")
        await until_gone(pilot, "next request")
    agent.finish()
    assert BUG not in agent.last_request and "ring->count--" in agent.last_request
    after = agent.client.invoke(api.graph_task, agent.session).sent
    assert int(gained) - int(lost) == sum(after.values()) - sum(before.values())
    assert int(lost) >= before["ring.c:ring_is_full"]


async def test_suggestions_count_once_accepted_and_stay_away_once_rejected(agent, call):
    agent.repo.write("heron.c", HERON)
    agent.flags["context.depth"] = 1
    agent.run(DONE, text="Mend @heron_probe")
    assert "never call in atomic" not in agent.last_request
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f8", shows="[▲ ? May sleep: never call in atomic context]")
        await find(pilot, "May sleep")
        await keys(pilot, "p", shows="Only a saved node can be sent")
        await pilot.press("a")
        await find(pilot, "Context: Process")
        await pilot.press("x", "ctrl+s")
        await until(pilot, lambda: titled(call), "the save")
    assert not titled(call)["May sleep: never call in atomic context"].proposed
    assert "Process context" not in str(agent.client.invoke(api.graph_task, agent.session))
    agent.run(DONE, text="Look at @heron_probe again")
    assert "never call in atomic" in agent.last_request


async def test_the_persons_nodes_are_drawn_and_a_new_rule_attaches(agent, call):
    store(
        call,
        node("buffer", title="Buffering"),
        node("order", "constraint", "Keep the order"),
        node("far", title="Something else"),
        Mapping("buffer", "ring.c"),
        Relation("order", "applies_to", "buffer"),
    )
    agent.run(DONE, text="Mend @ring_is_full")
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f8", shows="◄applies to─[▲ Keep the order]")
        assert "Something else" not in screen_text(pilot)
        for selected, title in (("Mend", "Be brief"), ("ring_is_full", "No division")):
            await add_constraint(pilot, selected, title)
        await keys(pilot, "ctrl+s", shows="next request: +")
        await keys(pilot, "full_stop", shows="Something else")
        await find(pilot, "Keep the order")
        await keys(pilot, "x", "ctrl+s", shows="- Keep the order")
    agent.run(Step("Yes."), text="Is @ring_is_full right?")
    assert "Be brief" in agent.last_request and "No division" in agent.last_request
    assert "Keep the order" not in agent.last_request


async def add_constraint(pilot, selected, title):
    await find(pilot, selected)
    await pilot.press("i", *"constr", "enter")
    await paste(pilot, title)
    await keys(pilot, "enter", shows=f"{title}]")


async def next_request(agent, pilot, step):
    count = len(agent.server.requests)
    step()
    await until(pilot, lambda: len(agent.server.requests) > count, "the next request")
    return agent.last_request


@pytest.mark.parametrize("selected", ["ring_is_full", "ring_pop", "ring offers"])
async def test_a_constraint_added_during_a_run_is_in_its_next_request(agent, call, selected):
    step = paced(agent, READ_POP, LOOK, LOOK, LOOK, LOOK)
    agent.flags |= {"context.depth": 1, "context.budget": 150}
    agent.start(text="Mend @ring_is_full")
    step()
    wait_for(lambda: len(agent.server.requests) == 2)
    before = agent.server.requests[-1]["messages"]
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f8", shows="ring offers")
        await add_constraint(pilot, selected, "No division")
        await keys(pilot, "ctrl+s", shows="+ No division")
        assert "No division" in await next_request(agent, pilot, step)
        assert agent.server.requests[-1]["messages"][: len(before)] == before
        assert (
            "No division" in agent.client.invoke(api.context_preview, agent.session).snapshot.text
        )
        assert (await next_request(agent, pilot, step)).count("No division") == 1
        await keys(pilot, "X", "ctrl+s", shows="- ")
        await until(pilot, lambda: "No division" not in titled(call), "the save")
        assert "No division" not in await next_request(agent, pilot, step)
        step()
    agent.finish()


def test_a_rule_is_sent_once_the_agent_comes_to_its_function(agent, call):
    agent.repo.write("heron.c", HERON)
    store(call, node("r", "constraint", "No division"), *resolve(call, "r", "heron_bus"))
    agent.flags |= {"context.depth": 1, "context.budget": 150}
    read = calling("read_file", path="heron.c", start_line=12, end_line=15)
    agent.results(LOOK, read, LOOK)
    assert ["No division" in str(each) for each in agent.server.requests] == [False, False, True]


async def test_a_constraint_outlasts_edits_and_is_stale_once_its_function_is_gone(agent, call):
    on_it = [each for name in ("r", "n") for each in resolve(call, name, "ring_is_full")]
    store(call, node("r", "constraint", "No division"), node("n", "note", "It is off"), *on_it)
    step = paced(agent, calling("edit_file", path="ring.c", old=BUG, new=FIX), LOOK)
    agent.start(text="Mend @ring_is_full")
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f8", shows="[▲ No division]")
        assert "No division" in await next_request(agent, pilot, step)
        await until_shown(pilot, "! It is off]")
        await until_shown(pilot, "1 stale")
        await until_shown(pilot, "[▲ No division]")
        step()
        agent.finish()
        agent.repo.write("ring.c", "int other;\n")
        await keys(pilot, "exclamation_mark", shows="2 stale")


async def test_the_keys_and_the_facts_are_whole_at_80_columns(agent, call):
    on_it = resolve(call, "n", "ring_is_full")
    store(call, node("n", "note", "It is off"), *on_it)
    agent.repo.replace("ring.c", BUG, FIX)
    agent.run(DONE, text="Mend @ring_is_full")
    async with ide(agent, (80, 24)) as pilot:
        await keys(pilot, "f8", shows="proposed (]) · 1 stale (!)")
        await find(pilot, "ring_is_full")
        await keys(pilot, "x", shows="next request")
        await until_shown(pilot, "tokens · 1 proposed (]) · 1 stale (!)")
        footer = re.compile(r"p Pin.*x Exclude.*\^s Save.*\Z")
        await until(pilot, lambda: footer.search(screen_text(pilot)), "the keys")
        await pilot.press("i", "enter")
        await paste(pilot, "No division")
        await keys(pilot, "enter", shows="▲ No division")


async def test_keys_act_on_the_task_before_inference_has_ended(agent, call, monkeypatch):
    go_on, inferred = threading.Event(), bearing._inferred
    monkeypatch.setattr(bearing, "_inferred", lambda *given: go_on.wait(60) and inferred(*given))
    agent.run(DONE, text="Mend @ring_is_full")
    async with ide(agent, (160, 48)) as pilot:
        await pilot.press("f8", "slash", *"is_full", "enter", "p")
        await until_shown(pilot, "[ƒ + ring_is_full]")
        go_on.set()
        await until_shown(pilot, "ring offers")
        assert pilot.app.side.function.symbol == "ring_is_full"


@pytest.mark.parametrize(
    ("ran", "label"), [(0, "changed"), (1, "partly executed"), (2, "changed, executed")]
)
async def test_a_function_is_executed_only_if_all_its_changed_statements_ran(
    agent, call, ran, label
):
    new = f"ring->count ? 1 : 0;\n\treturn {FIX}"
    agent.results(calling("edit_file", path="ring.c", old=BUG, new=new))
    first = (call.project.root / "ring.c").read_text().partition(new)[0].count("\n") + 1
    lines = [SourceLine("ring.c", first), SourceLine("ring.c", first + 1)]
    base, tree = Journal(*enter(call, agent.session)).changed()
    report = Report(verdict="pass", base=base, tree=tree, levels=["L4"])
    report.executed, report.not_executed = lines[:ran], lines[ran:]
    call.part(Ledger).append("attempt", "Mend", "pass", base=base, tree=tree, report=report)
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f8", shows=f"─{label}─►[ƒ ring_is_full]")
        await find(pilot, "ring_is_full")
        await until_shown(pilot, f"executed: {ran} of 2" if ran else "nothing shows that it was")


@pytest.mark.parametrize("tie", ["applies to", "= ring.c"])
async def test_a_rule_that_is_detached_during_a_run_leaves_its_next_request(agent, call, tie):
    store(call, node("buffer", title="Buffering"), Mapping("buffer", "ring.c"))
    ties = [Relation("r", "applies_to", "buffer")]
    ties = ties if tie == "applies to" else resolve(call, "r", "ring_is_full")
    store(call, node("r", "constraint", "No division"), *ties)
    step = paced(agent, LOOK, LOOK, LOOK)
    agent.start(text="Mend @ring_is_full")
    wait_for(lambda: agent.server.requests)
    assert "No division" in agent.last_request
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f8", shows="[▲ No division]")
        await find(pilot, "No division")
        await until_shown(pilot, "▲ No division constraint")
        await pilot.press("tab", "X", "ctrl+s")
        await until(pilot, lambda: not call.part(GraphStore).saved().attached("r"), "the save")
        assert "No division" in titled(call)
        assert "No division" not in await next_request(agent, pilot, step)
        step(2)
    agent.finish()


@pytest.mark.parametrize("view", ["task", "whole graph"])
async def test_a_long_title_wraps_at_80_columns(agent, call, view):
    title = (
        "Keep [b]each 漢字 byte in the order in which it came, also if the writer is interrupted"
    )
    store(
        call,
        node("buffer", title="Buffering of the bytes between a writer and a reader"),
        node("order", "constraint", title),
        Mapping("buffer", "ring.c"),
        Relation("order", "applies_to", "buffer"),
    )
    agent.run(DONE, text="Mend @ring_is_full")
    async with ide(agent) as pilot:
        await keys(pilot, "f8", "ctrl+o", shows="Buffering")
        if view != "task":
            await keys(pilot, "full_stop", shows="Semantic")
        canvas = pilot.app.side.canvas

        def drawn():
            rows = ["".join(text for text, _role in row) for row in canvas.picture.rows()]
            cells = [cell for cell, hit in canvas.picture.hits.items() if hit == ("order", "")]
            left = min((x for x, _y in cells), default=0)
            return " ".join(
                " ".join(rows[y][left:] for y in sorted({y for _x, y in cells})).split()
            )

        await until(pilot, lambda: drawn() == f"[▲ {title}]", "the whole title")
