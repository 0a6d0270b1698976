"""A key means the same in every pane, and acts in the order it was typed."""

import time
from collections import defaultdict

import pytest

from khtui import api
from khtui.demo.server import Step, calling
from khtui.tui.keys import SHARED
from khtui.tui.panes.table import SIDE_PANES
from khtui.tui.selfcheck import screen_text, until, until_shown
from scripts.reference import bindings
from tests.support.agent import BUG, DONE, FIX
from tests.support.ide import burst, ide, keys, paste, say
from tests.support.terminal import Terminal

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
VI_MOTIONS = set("hjkl")


def test_a_letter_that_two_panes_use_has_one_meaning():
    users = defaultdict(dict)
    for module, binding in bindings():
        in_menu = binding.action.startswith("dismiss") or binding.id.startswith(
            ("composer.", "arrange.")
        )
        if module.startswith(("khtui.tui.panes.", "khtui.tui.widgets.navigable")) and not in_menu:
            for key in set(binding.key.split(",")) - VI_MOTIONS:
                if len(key) == 1 or key in {each.key for each in SHARED}:
                    users[key][binding.id] = binding.tooltip or binding.id
    assert {id.partition(".")[0] for id in users["x"]} >= {each.name for each in SIDE_PANES} - {
        "home"
    }
    assert {key: ids for key, ids in users.items() if len(set(ids.values())) > 1} == {}
    assert len({each.key for each in SHARED}) == len(SHARED)


@pytest.mark.parametrize("pane", [each.key for each in SIDE_PANES])
async def test_every_pane_has_vis_motions_a_search_and_help(agent, pane):
    async with ide(agent) as pilot:
        await pilot.press(pane)
        assert {*"jkgGyY", "ctrl+d", "ctrl+u", "slash"} <= set(pilot.app.screen.active_bindings)
        await keys(pilot, "?", shows="Keys here")


async def test_slash_searches_a_diff_and_n_goes_round(agent):
    agent.repo.write("long.c", "".join(f"int row{n};\n" for n in range(3000)))
    async with ide(agent) as pilot:
        await keys(pilot, "f3", "w", shows="row0;")
        await keys(pilot, "/", *"w299", "enter", shows="row299;")
        await keys(pilot, "n", shows="row2990;")
        await keys(pilot, "N", "N", shows="row2999;")
        await keys(pilot, "/", *"ROW", "enter", shows="Not found: ROW")


async def test_a_search_unfolds_a_tool_call_and_d_opens_its_file(agent):
    agent.run(calling("read_file", path="ring.c", start_line=12), Step("See ring.h:9 too."))
    async with ide(agent, (160, 48)) as pilot:
        await until_shown(pilot, "See ring.h:9")
        assert "ring_pop" not in screen_text(pilot)
        await keys(pilot, "tab", "/", *"ring_pop", "enter", shows="ring_pop(")
        await keys(pilot, "d", shows=" ring.c:12")
        await pilot.press("f2", "tab", "/", *"too.", "enter", "d")
        await until(pilot, lambda: pilot.app.side.spot[:2] == ("ring.h", 9), "the named line")


def test_keys_that_arrive_in_one_burst_go_where_they_were_meant(project, server):
    """Read as the diff pane's commands, these words would revert the hunk."""
    server.script = lambda body: [MEND, DONE][len(body["messages"]) > 3]
    with Terminal(project.root, server.environ, size=(160, 48)) as terminal:
        terminal.expect("Describe a change")
        terminal.press("Fix it", "Enter")
        terminal.expect("1 file · pass")
        terminal.press("F3", "]", "/", "xa fix", "Escape", "F2", "x axe", "F3", "]")
        terminal.expect("x axe")
        terminal.expect("Revert")
        assert "accepted" not in terminal.screen() and "Why?" not in terminal.screen()
        terminal.press("x", "a wart", "Enter")
        terminal.expect("(a wart)")
    assert BUG in project.read("ring.c")


@pytest.fixture
def slow_service(agent, monkeypatch):
    def invoke(*arguments, **options):
        time.sleep(0.1)
        return prompt(*arguments, **options)

    prompt = agent.client.invoke
    monkeypatch.setattr(agent.client, "invoke", invoke)


async def test_what_is_typed_ahead_waits_for_a_slow_dialog(agent, slow_service):
    agent.run(MEND, DONE)
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f5", shows="✓")
        burst(pilot, "Q", *"fixes", "enter")
        await until_shown(pilot, "The summary")
    assert [each["name"] for each in agent.client.call("series_list", list[dict])] == ["fixes"]


async def test_keys_typed_after_a_jump_act_where_it_lands(agent, slow_service):
    agent.client.invoke(api.context_graph_scan)
    async with ide(agent) as pilot:
        await keys(pilot, "f6", "f", shows="Find a file or symbol")
        burst(pilot, *"ring_is_full", "enter", "c")
        await until_shown(pilot, "callers of ring_is_full")


async def test_a_message_waits_for_the_session_and_the_mode_chosen_before_it(agent, slow_service):
    agent.run(DONE, text="first")
    async with ide(agent) as pilot:
        await say(pilot, "/new ")
        await until(pilot, lambda: pilot.app.session != agent.session, "the new session")
        burst(pilot, "ctrl+g", *"second", "enter")
        await until(pilot, lambda: len(agent.server.requests) == 2, "the request")
        assert "first" in agent.last_request


async def test_closing_a_tab_and_leaving_it_at_once_is_no_error(agent):
    async with ide(agent) as pilot:
        for count in (2, 3):
            await say(pilot, "/new ")
            await until(pilot, lambda: len(pilot.app.agent.tabs.titles) == count, "a tab")  # noqa: B023
        await paste(pilot, "/close ")
        burst(pilot, "enter", *["ctrl+g"] * 3, *"ok")
        await until(pilot, lambda: pilot.app.agent.prompt.text == "ok", "the keys")
        assert len(pilot.app.agent.tabs.titles) == 2


@pytest.mark.parametrize(
    ("width", "bar"),
    [
        (80, "F2Agent 3Diff 4Verify 5Ledger 6Code 7Context 8Graph 9Memory 10Board 12Home"),
        (83, "F2Agent F3Diff F4Verify F5Ledger F6Code F7Context F8Graph F9Memory F10Board F12Home"),
        (60, "F2Agent 3Diff 4Verify 5Ledger 6Code 7Context F8 F9 F10 F12"),
    ],
)
async def test_the_tab_bar_cuts_no_word_and_loses_no_tab(agent, width, bar):
    async with ide(agent, (width, 24)) as pilot:
        await until_shown(pilot, bar)
        await pilot.click("TabBar", offset=(len(bar) - 1, 0))
        await until(pilot, lambda: pilot.app.side and pilot.app.side.id == "home", "Home")
