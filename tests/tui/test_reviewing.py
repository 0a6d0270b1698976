"""A review and a backport, by keys alone."""

from khtui import api
from khtui.demo.server import Step
from khtui.tui.selfcheck import until, until_shown
from tests.support.agent import BUG, FIX
from tests.support.ide import ide, keys, say, until_gone
from tests.support.mail import parsed
from tests.support.reviews import reviewer


async def test_a_mailed_series_is_read_commented_on_and_answered(agent, tmp_path):
    repo = agent.repo
    for version, limit in enumerate((98, 99), 1):
        repo.replace("ring.c", BUG, f"ring->count >= {limit}")
        repo.commit("ring: raise the limit")
        with (tmp_path / "mbox").open("a") as mbox:
            mbox.write(repo.git("format-patch", "-1", f"-v{version}", "--stdout") + "\n")
        repo.git("reset", "-q", "--hard", "HEAD^")
    finding = {"line": 17, "code": "count >= 99", "message": "It [b]overflows."}
    agent.server.script = reviewer(arithmetic=[finding], asked=[Step("At the ninth push.")])
    async with ide(agent) as pilot:
        await say(pilot, f"/review {tmp_path}/mbox")
        await until_shown(pilot, "It [b]overflows.", 60)
        await keys(pilot, "]", "enter", shows="ring.c, with patch 1")
        await until_shown(pilot, "count >= 99")
        await keys(pilot, "q", "t", *"when?", "enter", shows="At the ninth push.")
        await keys(pilot, "w", shows="≠")
        await keys(pilot, "q", "x", "enter", shows="v2 [1]  pass")
        await until_gone(pilot, "overflows")
        await keys(pilot, "k", "i", *"Macro?", "ctrl+s", shows="your comment")
        await keys(pilot, "a", "enter", shows="Reviewed-by: ")
        await keys(pilot, "E", shows="send it yourself")
        await keys(pilot, "q", "q", shows="Type a task")
        await say(pilot, "/reviews 1")
        await until_shown(pilot, "Macro?")
    text = parsed(agent.client.invoke(api.review_reply)[0]).get_content()
    assert "count >= 99;\n\nMacro?\n\nReviewed-by: " in text


async def test_a_conflict_is_resolved_and_shown_beside_its_original(agent):
    repo = agent.repo
    repo.git("branch", "stable")
    for old, new in ((BUG, "ring->count > 8"), ("count > 8", "count >= 8")):
        repo.replace("ring.c", old, new)
        repo.commit(f"ring: use {new}")
    repo.git("switch", "-q", "stable")
    resolved = repo.read("ring.c").replace(BUG, FIX)
    async with ide(agent) as pilot:
        await say(pilot, "/backport main")
        await until_shown(pilot, "The branch lacks this", 30)
        await pilot.press("j", "enter")
        await until(pilot, lambda: "<<<<<<< this branch" in repo.read("ring.c"), "the markers")
        repo.write("ring.c", resolved)
        await say(pilot, "/backport")
        await until_shown(pilot, "It is resolved")
        await keys(pilot, "enter", *"by size", "enter", shows="the backport")
        await keys(pilot, "G", shows="≠")
    assert "[ Backport: by size. ]" in repo.git("log", "-1")
