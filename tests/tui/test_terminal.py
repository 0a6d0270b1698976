"""The IDE as a process in a real terminal."""

import sys

from khtui.demo.server import Step, calling, in_order
from khtui.tui.selfcheck import until_shown
from khtui.tui.terminal.pacing import MeteredDriver
from tests.support.agent import BUG, FIX, end_pause, processes_naming, wait_for
from tests.support.ide import ide, say
from tests.support.terminal import Terminal


def test_work_goes_on_when_the_terminal_dies(project, server):
    waiting = "sleep 7414"
    server.script = in_order(calling("shell", command=waiting), Step("Still here."))
    with Terminal(project.root, server.environ) as terminal:
        terminal.expect("Describe a change")
        terminal.press("Wait", "Enter")
        wait_for(lambda: processes_naming(waiting))
    with Terminal(project.root, server.environ) as terminal:
        terminal.expect("Type to steer")
        end_pause(waiting)
        terminal.expect("Still here.")


def test_it_draws_on_the_terminal_when_stderr_is_a_file(project, server, tmp_path):
    log = tmp_path / "errors"
    program = ["sh", "-c", 'exec "$0" -P -m khtui 2>"$1"', sys.executable, str(log)]
    with Terminal(project.root, server.environ, program=program) as terminal:
        terminal.expect("Describe a change")
        assert log.read_text() == ""


def test_the_ide_outlives_its_service(project, server):
    with Terminal(project.root, server.environ) as terminal:
        terminal.expect("Describe a change")
        project.khtui("stop")
        terminal.press("Hellp", "BSpace", "o", "C-j", "again", "Enter")
        terminal.expect("There is no change")
    assert server.requests[0]["messages"][-1]["content"].endswith("\n\nHello\nagain")


def test_what_was_typed_but_not_sent_outlives_the_terminal(project, server):
    def kept():
        return [file.read_text() for file in project.root.glob(".git/khtui/unsent/[!.]*")]

    with Terminal(project.root, server.environ) as terminal:
        terminal.expect("Describe a change")
        terminal.press("Half a thought")
        wait_for(lambda: "Half a thought" in str(kept()))
    with Terminal(project.root, server.environ) as terminal:
        terminal.expect("Half a thought")
        terminal.press(", whole", "Enter")
        terminal.expect("There is no change")
        wait_for(lambda: not kept())
    assert server.requests[0]["messages"][-1]["content"].endswith("\n\nHalf a thought, whole")


async def test_the_result_of_a_command_does_not_wait_for_what_typing_it_drew(agent, monkeypatch):
    monkeypatch.setattr("khtui.tui.terminal.pacing.monotonic", lambda: 0.0)
    agent.results(calling("edit_file", path="ring.c", old=BUG, new=FIX))
    monkeypatch.setattr(MeteredDriver, "_awaited_until", 0.0)
    monkeypatch.setattr(MeteredDriver, "_paid_until", 0.5)
    async with ide(agent) as pilot:
        assert MeteredDriver.seconds_owed() == 0.5
        await say(pilot, "/undo ")
        await until_shown(pilot, "was undone")
        assert MeteredDriver.seconds_owed() == 0
