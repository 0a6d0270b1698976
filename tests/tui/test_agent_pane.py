"""The agent pane, by keyboard."""

import asyncio
import re

import pytest

from benchmarks.ide_scene import long_session
from khtui.demo.server import Step, calling, in_order
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.support.agent import BUG, DONE, FIX, processes_naming
from tests.support.ide import ide, keys, paste, say, settled, until_gone

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
AWKWARD = "[PATCH v2 1/3] [/b] a[i] [ 12.3] [-Wunused] __user Foo<T> \x1b[2J"
SHOWN = AWKWARD.replace("\x1b", "␛")


async def test_outside_text_stays_text_everywhere(agent):
    agent.repo.git("checkout", "-qb", "a/b")
    write = calling("write_file", path="[b]x.txt", content=AWKWARD)
    agent.server.script = in_order(write, Step(AWKWARD, reasoning=AWKWARD))
    agent.start(text=AWKWARD)
    agent.finish()
    async with ide(agent, (240, 60)) as pilot:
        await until_shown(pilot, f"+{SHOWN}")
        await until_shown(pilot, f"> {SHOWN}")
        await until_shown(pilot, f"\n {SHOWN}")
        await pilot.press("f2")
        await say(pilot, "/sessions")
        await until_shown(pilot, "Sessions")
        await until_shown(pilot, SHOWN)
        assert "\x1b" not in screen_text(pilot)


async def test_a_paste_is_not_sent_until_enter_and_history_recalls_it(agent):
    async with ide(agent) as pilot:
        await paste(pilot, "one\r\ntwo\r")
        await pilot.press("x", "ctrl+j", "y")
        assert agent.server.requests == []
        await pilot.press("enter")
        await until_shown(pilot, "Done.")
        assert agent.server.requests[0]["messages"][-1]["content"].endswith("one\ntwo\nx\ny")
        await pilot.press("z", "up")
        assert pilot.app.agent.prompt.text == "one\ntwo\nx\ny"
        await pilot.press("down")
        assert pilot.app.agent.prompt.text == "z"


async def test_reasoning_and_results_are_folded_until_opened(agent):
    agent.run(Step(reasoning="pondering", calls=[("read_file", {"path": "ring.h"})]), DONE)
    async with ide(agent) as pilot:
        await until_shown(pilot, "▸ read_file ring.h")
        assert "pondering" not in screen_text(pilot)
        row = screen_text(pilot).split("\n").index(" ▸ reasoning".ljust(80)) - 1
        await pilot.press("tab", "g", *"j" * row, "enter")
        await until_shown(pilot, "pondering")
        await pilot.press("j", "j", "enter")
        await until_shown(pilot, "#define RING_SIZE")


async def test_escape_interrupts_a_command(agent):
    agent.server.script = in_order(calling("shell", command="sleep 7234"))
    async with ide(agent) as pilot:
        await say(pilot, "Wait")
        await until(pilot, lambda: bool(processes_naming("sleep 7234")), "the command")
        await until_shown(pilot, "Type to steer")
        await pilot.press("escape")
        await until_shown(pilot, "Stopped: interrupted")


async def test_typing_cannot_answer_a_question_and_undo_takes_the_edit_back(agent):
    agent.server.script = in_order(MEND, DONE)
    async with ide(agent) as pilot:
        await say(pilot, "/mode ask")
        await until_shown(pilot, "· ask")
        await say(pilot, "Mend it")
        await until_shown(pilot, f"+{FIX}")
        await pilot.press("y", "backspace")
        assert BUG in agent.repo.read("ring.c")
        await pilot.press("ctrl+y")
        await until_shown(pilot, "It builds")
        await until(pilot, lambda: not pilot.app.agent.status.running, "the run's end")
        await pilot.press("/", "u", "n")
        await settled(pilot)
        await until_shown(pilot, "Undo the last")
        await pilot.press("enter")
        await until_shown(pilot, "Turn 1 was undone")
        await say(pilot, "/new")
        await until(pilot, lambda: pilot.app.session != agent.session, "a new session")
        assert pilot.app.agent.status.mode == "ask"
        assert BUG in agent.repo.read("ring.c")


async def test_without_a_key_it_explains_and_keeps_what_was_typed(agent):
    for name in agent.server.environ:
        del agent.environ[name]
    async with ide(agent) as pilot:
        await until(pilot, lambda: len(pilot.app.screen_stack) > 1, "the first-run screen")
        await pilot.press("escape")
        await until_shown(pilot, "DEEPSEEK_API_KEY")
        await say(pilot, "My long task")
        await until(pilot, lambda: pilot.app.agent.prompt.text == "My long task", "the text")


async def test_sessions_run_side_by_side_in_tabs(agent):
    agent.server.script = lambda asked: Step(f"Echo {asked['messages'][-1]['content'].split()[-1]}")
    async with ide(agent) as pilot:
        await say(pilot, "alpha")
        await until_shown(pilot, "Echo alpha")
        await say(pilot, "/new")
        await until(pilot, lambda: pilot.app.session != agent.session, "a new session")
        await say(pilot, "beta")
        await until_shown(pilot, "Echo beta")
        titles = ["alpha", "beta"]
        await until(pilot, lambda: screen_text(pilot).split("\n")[1].split() == titles, "both tabs")
        await pilot.press("ctrl+g")
        await until_shown(pilot, "Echo alpha")


async def test_a_second_terminal_sees_the_same_session_live(agent):
    async with ide(agent) as pilot:
        agent.start(Step("Said elsewhere."))
        await until_shown(pilot, "Said elsewhere.")


async def test_a_long_transcript_scrolls_to_both_ends(agent):
    agent.run(Step("\n\n".join(f"Paragraph {n}." for n in range(400))))
    async with ide(agent) as pilot:
        await until_shown(pilot, "Paragraph 399.")
        await pilot.press("pageup")
        await until_gone(pilot, "Paragraph 399.")
        await pilot.press("tab", "g")
        await until_shown(pilot, "Paragraph 0.")
        await pilot.resize_terminal(100, 30)
        await pilot.press("G")
        await until_shown(pilot, "Paragraph 399.")


@pytest.mark.parametrize(
    ("keys", "shown"),
    [(["f1"], "ctrl+q"), (["ctrl+p", *"audit_list"], "policy's decisions")],
)
async def test_help_and_the_palette(agent, keys, shown):
    async with ide(agent, (100, 40)) as pilot:
        await pilot.press(*keys)
        await until_shown(pilot, shown.replace("ctrl+", "^"))


async def test_earlier_messages_are_read_as_they_come_into_view(agent):
    agent.session = long_session(agent.client.location, 6000)
    async with ide(agent) as pilot:
        await until_shown(pilot, "Step 1500:")
        transcript = pilot.app.agent.transcript
        assert transcript.unread > 4000
        unread, seen, steps_left = transcript.unread, [], 60
        while steps_left := steps_left - (transcript.unread != unread):
            transcript.scroll_lines(-12)
            await pilot.pause(0)
            seen += map(int, re.findall(r"Look at case (\d+)", screen_text(pilot)))
        assert set(seen) == set(range(min(seen), max(seen) + 1))
        await keys(pilot, "tab", "/", *"case 17.", "enter", shows="Look at case 17.")
        await keys(pilot, "g", shows="Look at case 1.")
        assert not any(block.text.endswith("…") for block in transcript.blocks)


async def test_markdown_cannot_spell_an_escape_sequence(agent):
    agent.run(Step("See <http://example.org/%1B%5B2J> and &#x202e;x &#27;[2J"))
    async with ide(agent) as pilot:
        await until_shown(pilot, "example.org")
        assert not {"\x1b", "\u202e"} & set(screen_text(pilot))


async def test_a_question_is_allowed_only_in_view_and_may_go_from_under_the_cursor(agent):
    agent.server.script = in_order(calling("shell", command="sleep 7311"))
    async with ide(agent) as pilot:
        await say(pilot, "/mode ask")
        await pilot.press("ctrl+o")
        await say(pilot, "go")
        await until_shown(pilot, "Ctrl+Y allows")
        await keys(pilot, "f3", "ctrl+y", shows="Ctrl+Y allows")
        assert pilot.app.agent.status.question
        await pilot.press("f2", "tab", "ctrl+y")
        await until(pilot, lambda: not pilot.app.agent.status.question, "the answer")
        await keys(pilot, "enter", shows="command: sleep 7311")


async def test_an_edit_to_a_recalled_message_is_kept(agent):
    agent.run(DONE, text="alpha")
    async with ide(agent) as pilot:
        await pilot.press("up", *"more", "up", "down")
        assert pilot.app.agent.prompt.text == "alphamore"


async def test_events_that_arrive_while_it_quits_are_dropped(agent, monkeypatch):
    async def close_then_hear_of_a_run():
        await close_all()
        agent.run(DONE)
        await asyncio.sleep(0.3)

    async with ide(agent) as pilot:
        close_all = pilot.app._close_all
        monkeypatch.setattr(pilot.app, "_close_all", close_then_hear_of_a_run)
    assert not pilot.app.agent.transcript.blocks[1:]


async def test_what_undo_replaced_is_brought_back_by_keyboard(agent):
    agent.results(MEND)
    agent.call("session_undo")
    async with ide(agent) as pilot:
        await say(pilot, "/recover")
        await until_shown(pilot, "ring.c  undo of turn 1")
        await keys(pilot, "enter", shows="as before this step?")
        assert BUG in agent.repo.read("ring.c")
        await keys(pilot, "y", shows="Brought back ring.c")
        assert FIX in agent.repo.read("ring.c")
