"""A series that the agent proposes, and that the person queues."""

import pytest

from khtui import api
from khtui.core.errors import KhtuiError
from khtui.demo.server import calling
from khtui.demo.story import TRIAL
from khtui.tui.selfcheck import until_shown
from tests.support.agent import BUG, DONE, FIX
from tests.support.ide import ide

SKILL = calling("skill", name="write-a-series")
NAME = calling(
    "edit_file", path="ring.h", old="#define RING_SIZE", new="enum { ROOM = 8 };\n#define RING_SIZE"
)
MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
USE = calling("edit_file", path="ring.c", old=FIX, new="ring->count == ROOM")


def proposing(summary, **more):
    return calling("propose_patch", summary=f"ring: {summary}", why="It is needed.", **more)


THREE = (SKILL, MEND, proposing("mend"), NAME, proposing("name"), USE, proposing("use"))


def proposal(agent):
    return agent.client.invoke(api.session_proposal, agent.session)


def subjects(agent):
    return [row.subject for row in proposal(agent).patches]


@pytest.mark.parametrize("switch", [True, False])
def test_each_patch_is_judged_alone_and_queued_in_order(agent, switch):
    agent.repo.append("README.md", "Mine.\n")
    stopped = agent.run(SKILL, MEND, proposing("mend", trial=TRIAL), *THREE[3:], DONE)
    assert stopped.passed and "Patches proposed: 3" in stopped.summary
    rows = [(row.files, row.verdict, row.evidence) for row in proposal(agent).patches]
    assert rows[:2] == [(["ring.c"], "pass", "proved"), (["ring.h"], "pass", "built")]
    assert agent.repo.git("log", "--all", "--oneline").count("\n") == 1
    agent.client.invoke(api.series_new, "three", switch=switch)
    outcomes = agent.client.invoke(api.session_queue, agent.session)
    assert [each.verdict for each in outcomes] == ["queued"] * 3
    assert outcomes[0].attempt.evidence == "proved"
    assert not any("lack" in each.message for each in outcomes)
    log = agent.repo.git("log", "--reverse", "--format=%s", "main..three")
    assert log.splitlines() == ["ring: mend", "ring: name", "ring: use"]
    assert agent.repo.git("diff", "--name-only", "three") == "README.md\n"
    assert subjects(agent) == []


def test_the_model_hears_why_its_patch_has_no_fixes_tag(agent):
    *_, said = agent.results(SKILL, MEND, proposing("mend", fixes="auto"))
    assert "has no Fixes: tag" in said.text and "history begins there" in said.text


def test_a_patch_that_builds_only_with_a_later_one_is_not_proposed(agent):
    *_, early, first, second = agent.results(
        *(SKILL, MEND, USE, NAME),
        proposing("use", paths=["ring.c"]),
        proposing("name", paths=["ring.h"]),
        proposing("use"),
    )
    assert "patch 1 does not pass by itself" in early.text and "ROOM" in early.text
    assert "Edits in no patch: ring.c" in first.text
    assert "Edits in no patch" not in second.text
    assert subjects(agent) == ["ring: name", "ring: use"]


def test_an_edit_is_folded_into_an_earlier_patch_unless_it_conflicts(agent):
    widen = calling("edit_file", path="ring.h", old="ROOM = 8", new="ROOM = 010")
    change = calling("edit_file", path="ring.c", old="== ROOM", new=">= ROOM")
    *_, clash = agent.results(
        *THREE, widen, proposing("name it", into=2), change, proposing("mend", into=1)
    )
    assert clash.failed and "would conflict in ring.c" in clash.text
    assert subjects(agent) == ["ring: mend", "ring: name it", "ring: use"]
    entries = [agent.client.invoke(api.ledger_entry, row.entry) for row in proposal(agent).patches]
    assert "+enum { ROOM = 010 };" in entries[1].diff and entries[2].base == entries[1].tree
    assert proposal(agent).left_over == ["ring.c"]


def test_no_tag_of_a_person_gets_into_a_message(agent):
    why = "So.\n\nSigned-off-by: khtui tests <tests@example.org>"
    agent.results(SKILL, MEND, calling("propose_patch", summary="mend", why=why))
    assert "Signed-off-by" not in proposal(agent).patches[0].message


def test_undoing_a_turn_takes_back_what_it_proposed(agent):
    agent.run(*THREE[:3], DONE)
    agent.run(*THREE[3:], DONE)
    agent.call("session_undo")
    assert subjects(agent) == ["ring: mend"]
    agent.call("session_undo")
    with pytest.raises(KhtuiError, match="proposed no patch"):
        agent.client.invoke(api.session_queue, agent.session)


def test_queueing_stops_at_a_refusal_and_keeps_the_rest(agent):
    agent.run(*THREE, DONE)
    agent.repo.git("branch", "other")
    agent.repo.sh("git worktree add -q ../$(basename $PWD)-other other")
    other = agent.repo.root.with_name(f"{agent.repo.root.name}-other")
    agent.repo.sh(f"cd {other}; sed -i 's/SIZE 8/SIZE (8)/' ring.h; git commit -qam moved")
    agent.client.invoke(api.series_new, "three", "other")
    outcomes = agent.client.invoke(api.session_queue, agent.session)
    assert [each.verdict for each in outcomes] == ["queued", "conflict"]
    assert subjects(agent) == ["ring: name", "ring: use"]


def test_the_command_shows_and_queues_the_newest_sessions(agent):
    agent.run(*THREE, DONE)
    agent.client.workspace.project.close()
    assert "2. ring: name [pass built" in agent.repo.khtui("series", "proposal").stdout
    agent.repo.khtui("series", "new", "three")
    done = agent.repo.khtui("series", "proposal", "--queue")
    assert (done.returncode, done.stdout.count("Queued as patch")) == (0, 3)


async def test_the_ide_shows_each_patch_and_queues_them(agent):
    agent.run(*THREE, DONE)
    async with ide(agent) as pilot:
        await pilot.press(*"/proposal", "enter")
        await until_shown(pilot, "Queue them all")
        await until_shown(pilot, "ring: name")
        await pilot.press("down", "down", "down", "enter")
        await until_shown(pilot, "+enum { ROOM = 8 };")
        await pilot.press("escape")
        await until_shown(pilot, "Queue them all")
        await pilot.press("enter")
        await until_shown(pilot, "A name for the new series")
        await pilot.press(*"three", "enter")
        await until_shown(pilot, "Queued as patch 3 of three")


def test_what_was_undone_or_reverted_is_never_queued(agent):
    agent.run(*THREE[:3], DONE)
    agent.run(NAME, proposing("name"), DONE)
    agent.call("session_undo", turn=1)
    assert subjects(agent) == ["ring: name"]
    agent.repo.git("checkout", "ring.h")
    agent.client.invoke(api.series_new, "one")
    with pytest.raises(
        KhtuiError, match=r"edits to ring\.h that were proposed have been taken back"
    ):
        agent.client.invoke(api.session_queue, agent.session)


def test_a_patch_whose_edits_are_taken_back_is_dropped(agent):
    back = calling("edit_file", path="ring.c", old=FIX, new=BUG)
    agent.results(*THREE[:5], back, proposing("none", into=1))
    assert subjects(agent) == ["ring: name"]
