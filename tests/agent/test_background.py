"""Background commands: their output, their writes, and every way in which they end."""

import re
import uuid

import pytest

from khtui.agent.records import Noted, PatchView
from khtui.demo.server import calling
from tests.support.agent import BUG, DONE, FIX, end_pause, processes_naming, wait_for


@pytest.fixture
def pause():
    return f"sleep 600.{uuid.uuid4().int % 10**9}"


def start(agent, command, **more):
    (answer,) = agent.results(calling("shell", command=command, background=True, **more))
    return re.search(r'id="(\w+)"', answer.text)[1]


def output(agent, job, **more):
    return agent.results(calling("shell_output", id=job, **more))[0].text


def state(agent, job):
    return next(each for each in agent.client.call("job_list", list) if each["id"] == job)


def logged(agent, job, text):
    wait_for(lambda: text in agent.client.call("job_log", dict, job=job)["text"])


def notes(agent):
    return "\n".join(each.text for each in agent.records if isinstance(each, Noted))


@pytest.mark.parametrize("either_shell", ["bwrap", "copy"], indirect=True)
def test_output_comes_in_pieces_and_writes_come_at_the_end(agent, either_shell, pause):
    job = start(agent, f"echo new > new.txt; printf 'one\\ntw'; {pause} 2>&-; echo o; exit 3")
    assert "Still in the background" in notes(agent)
    logged(agent, job, "tw")
    assert output(agent, job) == "one\n[Still running.]"
    assert agent.results(calling("shell", command="echo meanwhile"))[0].text.startswith("meanwhile")
    end_pause(pause)
    wait_for(lambda: "ended" in state(agent, job)["progress"])
    assert not (agent.repo.root / "new.txt").exists()
    agent.results(calling("read_file", path="new.txt"))
    assert re.search(r"has ended: .*\ntw.*o\n\[exit status 3\]", notes(agent), re.S)
    assert "+new" in agent.call("session_patch", PatchView).diff
    assert state(agent, job)["state"] == "done"
    assert "not in the background" in output(agent, job)
    agent.call("session_undo")
    assert not agent.repo.git("status", "--short")


def test_edits_made_meanwhile_are_kept(agent, pause):
    job = start(agent, f"echo x | tee ring.c ring.h new.txt; {pause}")
    logged(agent, job, "x")
    agent.results(calling("edit_file", path="ring.c", old=BUG, new=FIX))
    agent.repo.append("ring.h", "/* mine */\n")
    agent.repo.write("CLAUDE.md", "Mine.\n")
    end_pause(pause)
    wait_for(lambda: "ended" in state(agent, job)["progress"])
    agent.results(calling("read_file", path="new.txt"))
    assert "kept: ring.c, ring.h" in notes(agent)
    assert FIX in agent.repo.read("ring.c") and "mine" in agent.repo.read("ring.h")
    assert (agent.repo.read("new.txt"), agent.repo.read("CLAUDE.md")) == ("x\n", "Mine.\n")


def test_a_command_that_ends_during_the_last_reply_is_verified(agent, pause):
    job = start(agent, f"echo broken >> ring.c; {pause}")

    def script(_request):
        if processes_naming(pause):
            end_pause(pause)
            wait_for(lambda: "ended" in state(agent, job)["progress"])
        return DONE

    wait_for(lambda: processes_naming(pause))
    agent.server.script = script
    assert agent.run().outcome == "failed"


@pytest.mark.parametrize("how", ["stop", "job_cancel", "session_end", "exclusion", "interrupt"])
def test_a_stopped_command_leaves_nothing(agent, pause, how):
    job = start(agent, f"echo new > new.txt; cat ring.h; {pause}")
    logged(agent, job, "RING_SIZE")
    if how == "stop":
        assert "Stopped" in output(agent, job, stop=True)
    elif how == "job_cancel":
        agent.client.call(how, object, job=job)
    elif how == "session_end":
        agent.call(how)
    elif how == "exclusion":
        agent.client.call("exclusion_add", object, pattern="ring.h")
        agent.run(DONE)
        assert "RING_SIZE" not in notes(agent)
    else:
        agent.start(calling("shell_output", id=job, wait=600))
        wait_for(lambda: agent.view().status.activity == "shell_output")
        agent.call("session_interrupt")
        assert agent.finish().outcome == "interrupted"
    wait_for(lambda: not processes_naming(pause) and state(agent, job)["state"] == "cancelled")
    agent.run(DONE)
    assert "Nothing that it wrote was kept" in str(agent.view().records)
    assert not agent.repo.git("status", "--short")


def test_they_end_with_the_workspace(agent, pause, open_workspace):
    agent.attach(workspace := open_workspace(agent.repo))
    start(agent, pause)
    wait_for(lambda: processes_naming(pause))
    workspace.project.close()
    wait_for(lambda: not processes_naming(pause))
    assert not any((workspace.project.cache_dir / "layers").iterdir())


def test_writes_are_dropped_once_the_session_is_read_only(agent, pause):
    job = start(agent, f"echo new > new.txt; {pause}")
    agent.call("session_mode", mode="read-only")
    end_pause(pause)
    output(agent, job, wait=60)
    assert "writes are dropped" in str(agent.records)
    assert not agent.repo.git("status", "--short")


def test_limits_and_policy_hold(agent, pause, monkeypatch):
    monkeypatch.setattr("khtui.agent.tools.background.MOST_AT_ONCE", 1)
    monkeypatch.setattr("khtui.agent.tools.background.MOST_OUTPUT", 1000)
    for command, why in (("yes", "printed over"), (pause, "Killed after 1 s")):
        output(agent, start(agent, command, timeout=1), wait=60)
        assert why in str(agent.records)
    assert agent.results(calling("shell", command="git reset --hard", background=True))[0].failed
    start(agent, pause)
    another = calling("shell", command="true", background=True)
    assert "The limit here is 1" in agent.results(another)[0].text
    agent.flags["sandbox"] = False
    assert "needs the sandbox" in agent.results(another)[0].text


def test_a_key_file_that_appears_meanwhile_is_not_read_out(agent, pause):
    job = start(agent, f"echo began; {pause}; cat .pgpass; echo ended")
    logged(agent, job, "began")
    agent.repo.write(".pgpass", "host:5432:db:me:unannounced\n")
    end_pause(pause)
    logged(agent, job, "ended")
    agent.results(calling("read_file", path="ring.h"))
    assert "a hidden file was made" in notes(agent) and "unannounced" not in notes(agent)
