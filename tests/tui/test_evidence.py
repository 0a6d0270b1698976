"""Trials, sweeps and executed lines in the IDE, by keys at 80x24."""

from khtui.demo.server import Step, calling
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.support.agent import BUG, DONE, FIX
from tests.support.ide import ide, keys
from tests.support.lab import TRIAL, Lab

RING_TRIAL = TRIAL.replace("a.c", "ring.c")


async def test_a_trial_is_chosen_run_marked_in_the_diff_and_confirmed(agent, monkeypatch):
    lab = Lab(monkeypatch)
    lab.tried = {"look": "ring.c:9 no longer runs", "unneeded": ["ring.c:40-41"]}
    agent.repo.append("ring.c", "int cured = 1;\nint rare;\n")
    agent.repo.write("trial.c", RING_TRIAL)
    async with ide(agent) as pilot:
        await keys(pilot, "f4", "r", shows="Run which trial?")
        await pilot.press("enter")
        await until(pilot, lambda: "failed before, passes after" in screen_text(pilot), "it", 60)
        await until_shown(pilot, "pass built")
        await until_shown(pilot, "does not need the hunk at ring.c:40-41")
        await keys(pilot, "G", shows="[b]change says pass")
        await until_shown(pilot, "[b]base says fail")
        await until_shown(pilot, "not executed ring.c:")
        await keys(pilot, "f5", shows="a Confirm")
        await keys(pilot, "a", shows="cure the cause?")
        await keys(pilot, *"so", "enter", shows="a person looked: so")
        await keys(pilot, "f3", "w", shows="✓ 1 executed  ✗ 1 not executed")
        rows = screen_text(pilot).split("\n")
        await until_shown(pilot, "pass proved")
        assert "✓" in next(row for row in rows if "+int cured" in row)
        assert "✗" in next(row for row in rows if "+int rare" in row)
        agent.repo.append("ring.c", "int later;\n")
        await keys(pilot, "r", shows="not verified")
        assert not {"✓", "✗"} & set(screen_text(pilot))


async def test_a_sweep_has_a_key_and_a_file_that_is_no_trial_is_refused(agent, monkeypatch):
    lab = Lab(monkeypatch)
    agent.repo.append("ring.c", "int more;\n")
    async with ide(agent) as pilot:
        await keys(pilot, "f4", "r", shows="The trial's file")
        await keys(pilot, *"ring.h", "enter", shows="The first line of")
        await keys(pilot, "!", shows="pass ran")
        assert [run[2:] for run in lab.runs] == [("", True)]


async def test_a_trial_that_the_agent_writes_or_edits_is_not_its_patch(agent):
    agent.repo.write("mine.c", RING_TRIAL)
    agent.run(
        calling("write_file", path="trial.c", content=RING_TRIAL),
        calling("read_file", path="mine.c"),
        calling("edit_file", path="mine.c", old="it_is_cured", new="it_works"),
        calling("edit_file", path="ring.c", old=BUG, new=FIX),
        DONE,
        Step("Done."),
    )
    assert "it_works" in (agent.repo.root / "mine.c").read_text()
    assert (agent.repo.root / "trial.c").read_text() == RING_TRIAL
    async with ide(agent) as pilot:
        await keys(pilot, "f3", shows="1 file · pass built")
