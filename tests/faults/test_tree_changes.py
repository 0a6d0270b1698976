"""The person uses git while the agent works."""

import os

import pytest

from khtui.agent.records import PatchView
from khtui.demo.server import calling, in_order
from tests.support.agent import BUG, DONE, FIX, end_pause, processes_naming, wait_for

EDIT = calling("edit_file", path="ring.c", old=BUG, new=FIX)
NEW_FILE = calling("write_file", path="NOTES", content="Why.\n")


@pytest.fixture
def other_branch(project):
    project.git("switch", "-qc", "other")
    project.append("README.md", "On the other branch.\n")
    project.write("OTHER", "Only there.\n")
    project.git("rm", "-q", "ring_test.c")
    project.replace("Makefile", "all: ring_test", "all: ring.o")
    project.commit("other")
    project.git("switch", "-q", "main")


def run_with_git_before_the_last_reply(agent, steps, *commands):
    play = in_order(*steps, DONE)

    def script(request):
        if (step := play(request)) is DONE:
            for command in commands:
                agent.repo.git(*command.split())
        return step

    agent.server.script = script
    return agent.run()


@pytest.mark.usefixtures("either_shell")
def test_a_branch_switch_during_a_command_is_neither_undone_nor_the_agents(
    other_branch, agent, project
):
    pause = f"sleep 62.{os.getpid()}"
    agent.start(EDIT, calling("shell", command=f"{pause}; echo made > MADE.log"), DONE)
    wait_for(lambda: pause in processes_naming(pause).values())
    project.git("switch", "-q", "other")
    end_pause(pause)
    assert agent.finish().summary.startswith("It builds")
    assert project.git("status", "--short") == " M ring.c\n?? MADE.log\n"
    assert agent.call("session_patch", PatchView).diff.count("diff --git") == 2


def test_edits_stashed_for_a_branch_switch_are_missed_and_come_back(other_branch, agent, project):
    stopped = run_with_git_before_the_last_reply(agent, [EDIT], "stash -q", "switch -q other")
    assert stopped.outcome == "incomplete"
    assert "ring.c" in stopped.summary
    assert not project.git("status", "--short")
    project.git("switch", "-q", "main")
    project.git("stash", "pop", "-q")
    assert agent.run(DONE).summary.startswith("It builds")


def test_git_clean_spares_the_session_and_what_it_took_is_named(agent):
    stopped = run_with_git_before_the_last_reply(agent, [EDIT, NEW_FILE], "clean -qfdx")
    assert stopped.outcome == "incomplete"
    assert "NOTES" in stopped.summary
    assert "ring.c" not in stopped.summary
    assert FIX in agent.call("session_patch", PatchView).diff


def test_committing_the_edits_in_mid_task_is_no_loss(agent):
    assert run_with_git_before_the_last_reply(agent, [EDIT], "commit -qam fix").outcome == "done"
