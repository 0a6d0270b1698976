"""How the diff pane lays a patch out."""

import random
import re

import pytest
from rich.cells import cell_len

from khtui import api
from khtui.agent.records import PatchView
from khtui.demo.server import calling, in_order
from khtui.kernel.diffs import FileDiff, Hunk, split_diff
from khtui.tui.panes.diff.hunks import HunkLines, Look
from khtui.tui.panes.diff.rows import PatchLines
from khtui.tui.selfcheck import screen_text, until, until_shown
from khtui.verify.report import Finding
from tests.support.agent import BUG, DONE, FIX
from tests.support.ide import ide, keys, say


def lines_of(pilot):
    return list(pilot.app.side.query_one("LineView").lines)


async def test_files_are_listed_and_a_whole_line_fits_at_160_columns(agent):
    wide = "\t" + "x" * 71 + ";"
    agent.repo.write("a.c", "\n" * 10_000 + f"{wide}\n")
    agent.repo.commit("long")
    agent.repo.replace("a.c", "x;", "y;")
    agent.repo.replace("ring.c", BUG, FIX)
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f3", "w", shows="x" * 70 + "y;")
        view = pilot.app.side.query_one("LineView")
        await pilot.press("}", "}")
        assert view.lines[view.cursor].text == "ring.c +1 -1"
        await pilot.press("g", "j", "enter")
        assert (view.lines[view.cursor].text, view.cursor > 2) == ("a.c +1 -1", True)
        added = next(line for line in lines_of(pilot) if FIX.strip() in line.text)
        assert [text for text, role in added.spans if role == "new_word"] == ["=="]
        assert ("return", "accent on_added") in added.spans


async def test_a_wide_pane_shows_both_sides(agent):
    agent.repo.replace("ring.c", BUG, FIX)
    async with ide(agent, (200, 48)) as pilot:
        await keys(pilot, "f3", "w", shows=FIX.strip())
        await pilot.press("ctrl+o")
        beside = re.compile(".*│.*".join(re.escape(each.strip()) for each in (BUG, FIX)))
        await until(pilot, lambda: beside.search(screen_text(pilot)), "both sides")


async def test_a_long_line_is_wrapped_and_the_whole_tree_can_be_verified(agent):
    agent.repo.append("ring.c", f"/* {'word ' * 20}the end */\n")
    async with ide(agent, (80, 24)) as pilot:
        await keys(pilot, "f3", "w", shows="↪")
        await until_shown(pilot, "the end */")
        await keys(pilot, "v", shows="L3")
        await keys(pilot, "f3", shows="1 file · ")
        await until(pilot, lambda: "not verified" not in screen_text(pilot.app), "the verdict")


async def test_work_that_was_reworked_and_committed_is_not_the_agents(agent):
    agent.server.script = in_order(calling("edit_file", path="ring.c", old=BUG, new=FIX), DONE)
    async with ide(agent, (160, 48)) as pilot:
        await say(pilot, "Mend it")
        await keys(pilot, "f3", shows="1 file · pass")
        agent.repo.replace("ring.c", "== RING_SIZE", ">= RING_SIZE")
        agent.repo.commit("ring: mend")
        await until_shown(pilot, "Nothing has changed")


async def test_findings_and_compiled_lines_are_marked_in_place(agent):
    added = "\tint idle;\n\t/* Full. */\n#if 0\n\tnever();\n#endif\n"
    agent.repo.replace("ring.c", f"\treturn ring->{BUG.partition('->')[2]}", added + "\treturn 0;")
    agent.client.invoke(api.verify_and_record)
    async with ide(agent, (160, 48)) as pilot:
        await keys(pilot, "f3", "w", shows="unused variable")
        texts = [line.text for line in lines_of(pilot)]
        at = next(n for n, text in enumerate(texts) if "int idle" in text)
        assert (texts[at][0], "▲ cc" in texts[at + 1]) == ("•", True)
        assert [t[0] for t in texts if "Full." in t or "never()" in t] == [" ", "!"]


@pytest.mark.parametrize("seed", range(12))
def test_every_line_and_finding_shows_once_at_any_width(make_repo, seed):
    dice = random.Random(seed)
    old = [f"line{n} {'漢' * dice.randrange(30)}\n" for n in range(60)]
    new = [
        line if dice.random() < 0.8 else f"new{n}\n" * dice.randrange(3)
        for n, line in enumerate(old)
    ]
    repo = make_repo({"f.c": "".join(old)})
    repo.write("f.c", "".join(new).rstrip("\n" * (seed % 2)))
    findings = [
        Finding("L3", "cc", dice.choice(["f.c", "g.c", ""]), n, f"F{n};") for n in range(0, 70, 7)
    ]
    files = split_diff(repo.git("diff"))
    for width in (40, 90, 160, 200):
        lines = PatchLines("", PatchView("", "", "", findings=findings), files, width)
        shown = re.sub(r"\n *↪", "", "\n".join(line.text for line in lines))
        assert width > 100 or all(cell_len(e.text) <= width for e in lines if "@" not in e.text)
        changed = [t[1:] for hunk in files[0].hunks for t in hunk.lines if t[0] in "+-"]
        assert all(text.rstrip() in shown for text in changed)
        assert [shown.count(each.message) for each in findings] == [1] * len(findings)
        assert all(lines[at].text.startswith("@@") for at in lines.hunk_starts)


@pytest.mark.parametrize("width", [80, 200])
def test_a_hunk_has_as_many_lines_as_it_counted_before_making_them(width):
    draw, look = random.Random(1), Look(PatchView("", "", ""), width, 2)
    for _ in range(200):
        texts = [f"{sign}x" for sign in draw.choices(" +-\\", k=draw.randint(1, 12))]
        hunk = Hunk(1, 1, "", "@@", texts)
        made = HunkLines(look, FileDiff("a.c", "a.c", [], [hunk]), hunk, [])
        assert len(made) == len(made.lines), texts
