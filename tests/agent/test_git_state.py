"""What the agent knows of git's state, and how the resolution of a conflict is judged."""

import pytest

from khtui.agent.records import Judged, PatchView
from khtui.demo.server import calling
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.support.agent import BUG, DONE
from tests.support.ide import ide

OURS, THEIRS = "ring->count >= RING_SIZE", "ring->count == RING_LIMIT"


@pytest.fixture
def diverged(agent):
    """The branch `theirs` changes ring.c, which conflicts, and ring.h, which it needs."""
    repo = agent.repo
    repo.git("checkout", "-qb", "theirs")
    repo.replace("ring.c", BUG, THEIRS)
    repo.replace("ring.h", "#define RING_SIZE", "#define RING_LIMIT RING_SIZE\n#define RING_SIZE")
    repo.commit("ring: name the limit")
    repo.git("checkout", "-q", "main")
    repo.replace("ring.c", BUG, OURS)
    repo.commit("ring: stop when full")
    return repo


def resolving(repo):
    text = repo.read("ring.c")
    marked = text[text.index("<<<<<<<") : text.index("\n", text.index(">>>>>>>"))]
    return calling("edit_file", path="ring.c", old=marked, new=f"\treturn {THEIRS};")


def test_a_change_of_state_is_appended_and_the_prefix_stays(agent, diverged):
    def script(request):
        if len(agent.server.requests) == 2:
            diverged.sh("! git cherry-pick theirs")
        return calling("read_file", path="ring.h") if len(agent.server.requests) < 4 else DONE

    agent.server.script = script
    agent.run()
    sent = [request["messages"] for request in agent.server.requests]
    assert "on branch main" in sent[0][1]["content"]
    assert [len(messages) for messages in sent] == [2, 4, 8, 10]
    assert all(sent[-1][: len(messages)] == messages for messages in sent)
    commit = diverged.git("rev-parse", "--short=12", "theirs").strip()
    told = sent[2][-1]["content"]
    assert f'`git cherry-pick` is under way, with {commit} ("ring: name the limit")' in told
    assert "Conflicts: ring.c." in told


def test_a_new_task_is_told_again_with_the_series_and_without_excluded_names(agent, diverged):
    agent.client.call("series_adopt", object, branch="theirs", base="main")
    diverged.sh("git checkout -q theirs; ! git merge main")
    agent.flags["context.exclude"] = ["ring.c"]
    for _ in range(2):
        agent.run(DONE, task_type="develop")
        told = agent.server.requests[-1]["messages"][1]["content"]
        assert 'theirs is a series on main, whose patches are "ring: name the limit"' in told
        assert "Conflicts: files that you may not read" in told


@pytest.mark.parametrize("command", ["cherry-pick theirs", "merge theirs", "rebase main theirs"])
def test_a_resolution_is_judged_against_head_and_can_be_undone(agent, diverged, command):
    diverged.sh(f"! git {command}")
    marked = diverged.read("ring.c")
    assert agent.run(resolving(diverged), DONE).passed
    (judged,) = (each for each in agent.records if isinstance(each, Judged))
    assert judged.base == diverged.git("rev-parse", "HEAD^{tree}").strip()
    for _ in range(2):
        view = agent.call("session_patch", PatchView)
        assert view.verdict == "pass"
        assert f"-\treturn {OURS};\n+\treturn {THEIRS};" in view.diff
        assert "+#define RING_LIMIT" in view.diff
        assert "<<<<<<<" not in view.diff
        diverged.git("add", "-u")
    assert diverged.git("write-tree").strip() == judged.tree
    agent.call("session_undo")
    assert diverged.read("ring.c") == marked
    assert agent.call("session_patch", PatchView).diff == ""


def test_a_warning_that_came_with_the_commit_is_new_and_other_work_stays_out(agent, diverged):
    diverged.git("checkout", "-q", "theirs")
    diverged.append("ring_test.c", "static int spare;\n")
    diverged.sh("git commit -qa --amend --no-edit; git checkout -q main; ! git cherry-pick theirs")
    diverged.append("README.md", "Mine.\n")
    assert agent.run(resolving(diverged), DONE).outcome == "failed"
    assert "spare" in agent.last_request
    assert "Mine." not in agent.call("session_patch", PatchView).diff


def test_a_marker_left_in_a_document_fails(agent, diverged):
    for branch in ("theirs", "main"):
        diverged.sh(f"git checkout -q {branch}; echo {branch} >>README.md; git commit -qam doc")
    diverged.sh("! git merge theirs")
    assert agent.run(resolving(diverged), DONE).outcome == "failed"
    assert "a conflict marker is left" in agent.last_request


@pytest.mark.parametrize("ending", ["add -u; git commit -q --no-edit", "cherry-pick --abort"])
def test_the_patch_is_gone_once_the_operation_ends(agent, diverged, ending):
    diverged.sh("! git cherry-pick theirs")
    agent.results(resolving(diverged))
    diverged.sh(f"git {ending}")
    assert agent.call("session_patch", PatchView).diff == ""


def test_an_edit_elsewhere_does_not_take_on_the_conflict(agent, diverged):
    diverged.sh("! git cherry-pick theirs")
    agent.results(calling("write_file", path="notes.md", content="Notes.\n"))
    assert "ring" not in agent.call("session_patch", PatchView).diff


async def test_the_status_line_follows_git(agent, diverged):
    async with ide(agent) as pilot:
        await until_shown(pilot, "· main ·")
        diverged.sh("! git rebase main theirs")
        await until_shown(pilot, "rebase 1/1, 1 conflict · scripted · 0 tokens · theirs")
        diverged.git("rebase", "--abort")
        await until(pilot, lambda: "rebase" not in screen_text(pilot), "the end of the rebase")
        agent.client.call("series_adopt", object, branch="theirs", base="main")
        await until_shown(pilot, "· series theirs ·")


def test_unstaged_work_in_a_file_that_applied_cleanly_stays_out(agent, diverged):
    diverged.sh("! git cherry-pick theirs")
    diverged.append("ring.h", "/* mine */\n")
    agent.results(resolving(diverged))
    diff = agent.call("session_patch", PatchView).diff
    assert "+#define RING_LIMIT" in diff and "mine" not in diff


def test_the_rest_of_a_stash_that_conflicts_stays_the_persons(agent, diverged):
    diverged.replace("ring.c", OURS, THEIRS)
    diverged.append("README.md", "Mine.\n")
    diverged.sh("git stash -q; git revert --no-edit HEAD; ! git stash pop")
    agent.results(resolving(diverged))
    diff = agent.call("session_patch", PatchView).diff
    assert f"+\treturn {THEIRS};" in diff and "Mine." not in diff and "<<<<<<<" not in diff
