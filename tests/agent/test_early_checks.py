"""Edits are checked while the model thinks, and saves while the person works."""

import threading

import pytest

from khtui import api
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled
from khtui.core.process import run_process
from khtui.core.spare import Spare
from khtui.demo.server import calling
from khtui.tui.selfcheck import screen_text, until, until_shown
from khtui.verify.host.ahead import Ahead
from khtui.verify.host.checkout import Checkout
from tests.support.agent import BUG, DONE, FIX, wait_for
from tests.support.ide import ide

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
BREAK = calling("edit_file", path="ring.c", old=BUG, new="ring->cuont == RING_SIZE")
REPAIR = calling("edit_file", path="ring.c", old="cuont", new="count")
READ = calling("read_file", path="ring.h")


@pytest.fixture
def slow_model(agent):
    """Plays steps, each once no check is left, as a model that takes its time does."""
    agent.flags["verify.ahead"] = True
    ahead = agent.client.workspace.project.part(Ahead)

    def play(*steps):
        def script(_request):
            wait_for(lambda: not ahead._running)
            return steps[len(agent.server.requests) - 1]

        agent.server.script = script
        return agent.run()

    return play


def kinds_of_jobs(agent):
    return [job.kind for job in agent.client.invoke(api.job_list) if job.kind != "agent"]


def test_the_verdict_reuses_the_check_and_only_the_verdict_is_recorded(agent, slow_model):
    assert slow_model(MEND, DONE).passed
    assert kinds_of_jobs(agent) == ["check"]
    assert [row.verdict for row in agent.client.invoke(api.ledger_list, kind="attempt")] == ["pass"]


def test_a_compile_error_comes_with_the_next_result_and_only_once(agent, slow_model):
    assert slow_model(BREAK, READ, READ, REPAIR, DONE).passed
    sent = [str(request["messages"]) for request in agent.server.requests]
    assert [each.count("these findings fail them") for each in sent] == [0, 0, 1, 1, 1]
    assert "has no member named" in sent[2]
    assert [row.verdict for row in agent.client.invoke(api.ledger_list, kind="attempt")] == ["pass"]


def test_an_error_from_before_the_latest_edit_says_so(agent, slow_model):
    assert slow_model(BREAK, REPAIR, DONE).passed
    assert "Your edits before the latest were checked" in agent.last_request


def test_a_check_of_earlier_content_does_not_pass_what_came_later(agent, slow_model):
    spoil = calling("edit_file", path="ring.c", old=FIX, new="ring->cuont")
    assert slow_model(MEND, spoil, DONE, DONE).outcome == "failed"


def test_a_finding_in_an_excluded_file_is_not_told(agent, slow_model):
    agent.flags["context.exclude"] = ["ring_test.c"]
    agent.repo.append("ring_test.c", "int hidden_size = RING_SIZE;\n")
    agent.repo.commit("test: use the size")
    rename = calling("edit_file", path="ring.h", old="#define RING_SIZE", new="#define RING_ROOM")
    slow_model(rename, READ, DONE, DONE)
    assert "findings fail them" in agent.last_request
    assert "ring_test.c" not in str(agent.server.requests[2]["messages"][-1])


def test_a_model_that_is_done_at_once_gets_the_same_verdict(agent):
    agent.flags["verify.ahead"] = True
    assert agent.run(BREAK, REPAIR, DONE).passed


def test_work_ahead_gives_way_and_is_done_afterwards(project, call_in):
    call, began, runs = call_in(project), threading.Event(), []

    def work(own):
        with Checkout.open(own):
            runs.append("began")
            if not began.is_set():
                began.set()
                own.cancel.sleep(60)
            runs.append("ended")

    call.part(Ahead).do("test", call, work)
    began.wait()
    with Checkout.open(call):
        runs.append("awaited")
    wait_for(lambda: "ended" in runs)
    assert runs == ["began", "awaited", "began", "ended"]


def test_a_step_that_has_begun_may_end():
    spare = Spare()
    with spare.step():
        spare.dismiss()
        assert not spare.cancel.requested
    with pytest.raises(Cancelled), spare.step():
        pytest.fail("another step began")


def test_a_spare_program_runs_at_low_priority(tmp_path):
    def niceness(**how):
        command = ["/bin/sh", "-c", "sleep 0.3; nice"]
        return int(run_process(command, cwd=tmp_path, env={}, cancel=Cancel(), **how).output)

    assert niceness(low_priority=True) == max(10, niceness())


async def test_saves_are_checked_if_the_person_wants(agent):
    agent.flags["verify.saves"] = True
    async with ide(agent) as pilot:
        agent.repo.replace("ring.c", BUG, "ring->cuont")
        await until_shown(pilot, "saves: fail")
        await pilot.press("f4")
        await until_shown(pilot, "cuont")
        agent.repo.replace("ring.c", "ring->cuont", FIX)
        await until_shown(pilot, "saves: pass")
        agent.repo.git("checkout", "ring.c")
        await until(pilot, lambda: "saves:" not in screen_text(pilot), "no change")
    assert agent.client.invoke(api.ledger_list, kind="attempt") == []


async def test_the_verdict_on_saves_is_withdrawn_while_the_agent_works(agent):
    agent.flags["verify.saves"] = True
    async with ide(agent) as pilot:
        agent.repo.replace("ring.c", BUG, FIX)
        await until_shown(pilot, "saves: pass")
        agent.start(calling("shell", command="sleep 60"))
        await until(pilot, lambda: "saves:" not in screen_text(pilot), "its withdrawal")
        agent.call("session_interrupt")
        await until_shown(pilot, "saves: pass")
