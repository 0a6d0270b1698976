"""The board, by keyboard, at 80x24."""

from khtui.demo.server import calling, in_order
from khtui.tui.selfcheck import until_shown
from tests.support.agent import BUG, DONE, FIX
from tests.support.ide import ide


async def test_from_the_form_to_the_queue_and_into_the_archive(agent):
    agent.repo.write("lib/a.txt", "")
    agent.server.script = in_order(calling("edit_file", path="ring.c", old=BUG, new=FIX), DONE)
    async with ide(agent) as pilot:

        async def press(*keys, then):
            await pilot.press(*keys)
            await until_shown(pilot, then)

        await press("f10", then="i makes one")
        await press("i", "enter", then="such as hwmon")
        await press(*"team", "enter", "j", "enter", then="lib/")
        await press("j", "enter", then="Use lib")
        await press("enter", then="Work folder      lib")
        await press("G", "k", "enter", then="needed")
        await press("j", "enter", then="(author)─[verify L3]─▶(reviewer)")
        await press("P", then="running")
        await press("t", then="The task's title")
        await press(*"[b]Fix", "enter", then="Describe it")
        await press("enter", then="? #1 [b]Fix")
        await press("1", then="waiting  #1 tester")
        await press("a", then="✓ verify L3")
        await press("y", then="Queued in the series team-1")
        await press("G", "enter", then="opens the role's session")
        await press("j", "j", "enter", then="team: author")
        await press("f10", "2", then="100% at the first attempt")
        await press("x", "4", then="team  1 tasks")
        await press("X", then="cannot be undone")
        await press(*"team", "enter", then="Nothing is archived")
        await until_shown(pilot, "10Board")
    assert FIX in agent.repo.git("show", "team-1:ring.c")
