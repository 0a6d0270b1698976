"""The diff, verify and context panes, by keyboard."""

from khtui import api
from khtui.demo.server import calling
from khtui.pipeline.model import Alert
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.support.agent import BUG, DONE, FIX
from tests.support.ide import ide, keys, paste, say

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
NEEDLESS = calling("edit_file", path="ring.c", old="count--", new="count -= 1")


async def test_hunks_are_accepted_reverted_and_commented_on(agent):
    agent.run(MEND, NEEDLESS, DONE)
    async with ide(agent, (160, 48)) as pilot:
        await pilot.press("f3")
        await until_shown(pilot, "1 file · pass")
        await pilot.press("]", "a")
        await until_shown(pilot, "✓ accepted")
        await pilot.press("x", *"noise", "enter")
        await until_shown(pilot, "1 file · not verified")
        assert "count--" in agent.repo.read("ring.c")
        await pilot.press("g", "]", "t", *"why", "enter")
        await until(pilot, lambda: "ring.c:16: why" in agent.last_request, "the comment")
        assert "@@ -13,7 +13,7 @@" in agent.last_request
        assert "(noise)" in agent.last_request


async def test_the_persons_own_work_shows_only_under_whole_tree(agent):
    agent.repo.append("ring.h", "/* mine */\n")
    async with ide(agent) as pilot:
        await pilot.press("f3")
        await until_shown(pilot, "Nothing has changed")
        await pilot.press("w")
        await until_shown(pilot, "+/* mine */")


async def test_a_finding_has_its_log_and_opens_at_its_line(agent):
    agent.repo.replace("ring.c", f"\treturn {BUG}", f"\tint spare;\n\n\treturn {BUG}")
    async with ide(agent) as pilot:
        await pilot.press("f4")
        await until_shown(pilot, "v verifies")
        await pilot.press("v")
        await until_shown(pilot, "fail ·")  # a finding shows before the report is whole
        await until_shown(pilot, "L3 cc ring.c:16")
        await pilot.press("o")
        await until_shown(pilot, "^~~~~")
        await pilot.press("o", "t")
        await until(pilot, lambda: pilot.app.agent.prompt.has_focus, "the prompt")
        assert pilot.app.agent.prompt.text.startswith("Fix this:\nring.c:16: cc: ")
        await pilot.press("f4", "c")
        await until(pilot, lambda: pilot.app.side.id == "code", "the code pane")
        await until_shown(pilot, "int spare;")
        await until_shown(pilot, "callers of ring_is_full")


async def test_the_preview_follows_typing_and_the_audit_opens_the_body(agent):
    agent.client.invoke(api.context_graph_scan)
    async with ide(agent, (160, 48)) as pilot:
        await pilot.press("f7", "escape")
        await paste(pilot, "Fix ring_is_full()")
        await until_shown(pilot, "ring.c:ring_is_full")
        await pilot.press("f7", "j", "p")
        await until_shown(pilot, "pinned ring.c:ring_is_full")
        await pilot.press("x")
        await until_shown(pilot, "excluded ring.c")
        await pilot.press("escape")
        await say(pilot, " now")
        await until_shown(pilot, "turn scripted at")
        await until(pilot, lambda: agent.server.requests, "the request")
        assert BUG not in agent.last_request
        await pilot.press("f7", "w", "j", "enter")
        await until_shown(pilot, '"model": "scripted"')
        await pilot.press("escape", "w", "G", "x", "y")
        await until(pilot, lambda: "excluded ring.c" not in screen_text(pilot), "the lifting")


async def test_the_persons_edit_takes_the_pass_away_and_the_cursor_keeps_its_hunk(agent):
    agent.run(NEEDLESS, DONE)
    async with ide(agent, (160, 48)) as pilot:
        await pilot.press("f3")
        await until_shown(pilot, "1 file · ")
        await pilot.press("w")
        await until_shown(pilot, "All uncommitted")
        await pilot.press("]")
        agent.repo.append("README.md", "More.\n")
        await pilot.press("r")
        await until_shown(pilot, "2 files")
        assert pilot.app.focused.data.path == "ring.c"
    agent.run(MEND, DONE)
    async with ide(agent, (160, 48)) as pilot:
        await until_shown(pilot, "1 file · pass")
        agent.repo.append("ring.c", "syntax error\n")
        await until_shown(pilot, "1 file · not verified")


async def test_an_old_failure_is_still_a_failure(agent):
    for number in range(11):
        agent.repo.append("ring.c", f"syntax error{number}\n")
        agent.client.invoke(api.verify_and_record, levels=["L3"])
    async with ide(agent, (160, 48)) as pilot:
        await pilot.press("f4")
        jobs = pilot.app.query_one("#jobs")
        await until(pilot, lambda: sum(" fail " in j.text for j in jobs.lines) == 11, "verdicts")


async def test_verdicts_outlast_the_service_and_a_remembered_one_is_shown(agent, open_workspace):
    agent.repo.append("ring.c", "syntax error\n")
    agent.client.invoke(api.verify_and_record)
    agent.client.workspace = open_workspace(agent.repo)
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f4", shows="L3 cc ring.c:41")
        await keys(pilot, "v", shows="verified before")
        assert len(pilot.app.query_one("#jobs").lines) == 1


async def test_tabs_take_clicks_and_typed_numbers_are_checked_by_the_service(agent):
    async with ide(agent, (160, 48)) as pilot:
        await pilot.click("TabBar", offset=(screen_text(pilot).index("Context"), 0))
        await until_shown(pilot, "as you type")
        await keys(pilot, "$", "ctrl+u", *"many", "enter", shows="Bad arguments")
        await keys(pilot, "$", "ctrl+u", *"7000", "enter", shows="/7,000")


async def test_an_alert_and_the_audit_are_shown(agent):
    agent.run(NEEDLESS, DONE)
    async with ide(agent, (160, 48)) as pilot:
        agent.client.workspace.project.events.emit(Alert("hwmon", 0, "It is stuck."))
        await until_shown(pilot, "hwmon: It is stuck.")
        await say(pilot, "/audit")
        await until_shown(pilot, "allowed edit_file ring.c")
