"""The memory pane and skills at the prompt, driven by keys against a real workspace."""

import time
from pathlib import Path

from khtui import api
from khtui.memory.log import EventLog
from khtui.memory.model import Happening
from khtui.tui.app import KhtuiApp
from khtui.tui.selfcheck import screen_text, until_shown
from tests.support.ide import ide, keys, started, until_gone


async def test_candidates_are_reviewed_edited_promoted_and_discarded(agent):
    log = agent.client.workspace.project.part(EventLog)
    for session in "ab":
        for detail in ("error: [b]one[/b]", "error: two"):
            then = time.time() - 8 * 86_400
            log.record(Happening(then, "after_tool", session, failed=True, detail=detail))
    log.flush()
    folder = Path(agent.client.invoke(api.memory_path))
    app = KhtuiApp(agent.client)
    async with app.run_test(size=(80, 24)) as pilot:
        await started(pilot)
        await until_shown(pilot, "review due (F9)", 30)
        await keys(pilot, "f9", shows="A review is due")
        await keys(pilot, "r", shows="Seen 2 times in 2 sessions")
        await until_shown(pilot, "error: [b]one[/b]")
        await until_gone(pilot, "review due")
        await keys(pilot, "e", shows="What should be done")
        await keys(pilot, *"Mend", "enter", shows="Rule: Mend")
        await keys(pilot, "a", shows="Promote?")
        assert not (folder / ".agents/INDEX.md").exists()
        await keys(pilot, "y", shows="L3 pitfalls")
        assert "→ Mend →" in (folder / ".agents/INDEX.md").read_text()
        await keys(pilot, "x", shows="Discard failure-")
        await pilot.press("y")
        await until_gone(pilot, "Inbox")
        await keys(pilot, "slash", shows="Search memory")
        await keys(pilot, *"mend", "enter", shows="hold “mend")
        assert "L3 pitfalls" in screen_text(app) and "context-compiler" not in screen_text(app)
        await keys(pilot, "f7", shows="memory:.agents/INDEX.md")


async def test_a_skill_runs_as_a_slash_command(agent):
    app = KhtuiApp(agent.client)
    async with app.run_test(size=(80, 24)) as pilot:
        await started(pilot)
        await keys(pilot, *"/td", shows="test first")
        await keys(pilot, "tab", "enter", shows="Done.")
        assert "Follow the skill tdd" in agent.last_request


async def test_a_list_that_grows_shows_its_top_again(agent):
    async with ide(agent, (80, 12)) as pilot:
        await keys(pilot, "f9", shows="/context-compiler")
        await pilot.press("j", "j", "j")
        await until_gone(pilot, "Skills")
        await pilot.resize_terminal(80, 24)
        await until_shown(pilot, "i creates the memory folder")
