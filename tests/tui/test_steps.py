"""From a pasted splat to an answered comment, by keys."""

from pathlib import Path

import pytest

from khtui import api
from khtui.tui.selfcheck import until, until_shown
from tests.support.agent import BUG, FIX
from tests.support.ide import ide, keys, paste, say
from tests.support.mail import reply_to


async def test_a_pasted_splat_becomes_a_debug_task(agent):
    async with ide(agent) as pilot:
        await say(pilot, "/report [ 1.5] BUG: bad [b]\n[ 1.5] RIP: 0010:ring_push+0x1/0x9")
        await until_shown(pilot, "Start the agent on it", 30)
        await keys(pilot, "enter", shows="Done.")
        assert "ring_push+0x1/0x9 ring.c:20" in agent.last_request


async def test_a_series_is_committed_signed_exported_and_answered(agent, tmp_path):
    repo = agent.repo
    agent.client.invoke(api.series_new, name="ring", switch=True)
    repo.replace("ring.c", BUG, FIX)
    async with ide(agent) as pilot:
        await keys(pilot, "f5", shows="checked out")
        await keys(pilot, "S", shows="Add your Signed-off-by")
        await keys(pilot, "C", shows="The summary")
        await keys(pilot, *"mend", "enter", "enter", shows="ring: mend")
        await keys(pilot, "ctrl+s", shows="1/1")
        await keys(pilot, "S", "s", shows="Certificate")
        await pilot.press("y")
        await until(pilot, lambda: "Signed-off-by" in repo.git("log", "-1"), "the sign-off")
        await keys(pilot, "S", "E", shows="The cover letter")
        await keys(pilot, "ctrl+s", shows="Exported")
        [patch] = Path(repo.root, ".git/khtui/outgoing/ring").glob("0001*")
        await keys(pilot, "escape", "S", "i", shows="Paste the replies")
        await paste(pilot, reply_to(patch, "Why [b]not[/b] a[i]?\n").decode())
        await keys(pilot, "ctrl+s", shows="Comments: Enter answers one")
        await until_shown(pilot, "Why [b]not[/b] a[i]?")
        await keys(pilot, *["down"] * 4, "enter", shows="Your answer")
        await keys(pilot, *"no", "enter", shows="next version")
        await keys(pilot, "n", shows="answer: no")
    assert agent.client.invoke(api.series_comments).replies[0].comments[0].state == "declined"


async def test_a_patch_is_reworded_and_looked_up_by_what_is_typed(agent):
    agent.client.invoke(api.series_new, name="ring", switch=True)
    agent.repo.replace("ring.c", BUG, FIX)
    agent.repo.git("commit", "-qam", "ring: mend")
    async with ide(agent, (160, 48)) as pilot:
        await say(pilot, "/reword 1")
        await until_shown(pilot, "The commit message")
        await keys(pilot, "escape", shows="Type a task")
        await say(pilot, "/reorder one")
        await until_shown(pilot, "Bad arguments")
        await say(pilot, "/history log ring.c")
        await until_shown(pilot, "ring: mend")


async def test_a_series_is_started_picked_split_and_arranged_with_keys(agent):
    repo = agent.repo

    def subjects():
        return repo.git("log", "--reverse", "--format=%s", "main..").splitlines()

    repo.append("ring.c", "\nint ring_a;\nint ring_b;\nint ring_c;\n")
    repo.replace("ring.c", BUG, FIX)
    async with ide(agent) as pilot:
        await say(pilot, "/pick")
        await until_shown(pilot, "Queue which lines?")
        await keys(pilot, "]", "space", shows="[~] ring.c")
        await keys(pilot, "enter", shows="No series is open yet")
        await keys(pilot, "s", "enter", *"mend", "enter", "enter", shows="ring: mend")
        await keys(pilot, "ctrl+s", shows="Queued as patch 1")
        assert repo.git("diff", "--numstat") == "4\t0\tring.c\n"
        repo.commit("ring: more")
        await keys(pilot, "f5", shows="2/2")
        await keys(pilot, "g", "j", "j", "j", "^", shows="earlier patch")
        await keys(pilot, "G", "space", "enter", shows="The commit message")
        await keys(pilot, *"last", "ctrl+s", shows="3/3 pass")
        assert subjects() == ["ring: mend", "ring: last", "ring: more"]
        await keys(pilot, "g", "j", "j", "%", shows="Arrange s")
        await keys(pilot, "J", "J", "k", "m", shows="squash")
        await keys(pilot, "enter", shows="2/2 pass")
        assert subjects() == ["ring: last", "ring: mend"]
        await keys(pilot, "g", "j", "j", "X", shows="Drop patch 1?")
        await keys(pilot, "y", shows="1/1 pass")
    assert (subjects(), repo.git("status", "-s")) == (["ring: mend"], "")


@pytest.mark.parametrize("takes_the_guess", [False, True])
async def test_a_commit_says_why_it_has_no_fixes_tag(agent, takes_the_guess):
    first = agent.repo.git("rev-parse", "HEAD")[:12]
    agent.client.invoke(api.series_new, name="ring", switch=True)
    agent.repo.replace("ring.c", BUG, FIX)
    async with ide(agent) as pilot:
        await say(pilot, "/commit --fixes auto mend")
        await until_shown(pilot, "The summary")
        await keys(pilot, "enter", shows="Why is it needed?")
        await keys(pilot, "enter", shows="history begins there")
        await keys(pilot, *["j"] * takes_the_guess, "enter", shows="The commit message")
        await keys(pilot, "ctrl+s", shows="Queued as patch 1")
    subject, *rest = agent.repo.git("log", "-1", "--format=%B").splitlines()
    assert (subject, f"Fixes: {first}" in str(rest)) == ("ring: mend", takes_the_guess)


async def test_what_was_typed_outlasts_a_mistyped_commit_and_a_panes_key(agent):
    agent.client.invoke(api.series_new, name="ring", switch=True)
    agent.repo.replace("ring.c", BUG, FIX)
    async with ide(agent) as pilot:
        await say(pilot, "/commit --fixes nosuch mend")
        await until_shown(pilot, "The summary")
        await keys(pilot, "enter", *"Because", "enter", shows="Go on without the tag")
        await keys(pilot, "f3", "enter", shows="The commit message")
        await until_shown(pilot, "Because")


@pytest.mark.parametrize(
    ("key", "shows"), [("e", "The commit message"), ("%", "Arrange ring"), ("^", "earlier patch")]
)
async def test_a_step_has_one_key_in_the_ledger_and_in_its_menu(agent, key, shows):
    agent.client.invoke(api.series_new, name="ring", switch=True)
    agent.repo.replace("ring.c", BUG, FIX)
    agent.repo.commit("ring: mend")
    async with ide(agent) as pilot:
        await keys(pilot, "f5", shows="1/1")
        await keys(pilot, "g", "j", "j", key, shows=shows)
        await pilot.press("escape")
        await until(pilot, lambda: len(pilot.app.screen_stack) == 1, "the ledger")
        await keys(pilot, "S", shows="From report to mail")
        await keys(pilot, key, shows=shows)
