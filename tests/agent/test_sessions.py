"""Long sessions: compaction, crashes, and finding a session again."""

import json
import os
import random
import re
from itertools import pairwise
from pathlib import Path

import pytest

from khtui.agent.records import Rebased, SessionRow, SessionView, Stopped
from khtui.core.errors import KhtuiError
from khtui.core.location import locate
from khtui.demo.server import Step, calling, in_order
from khtui.service.client import Client
from tests.support.agent import (
    BUG,
    DONE,
    FIX,
    assert_valid_history,
    kill_service,
    processes_naming,
    wait_for,
)

TASK = "Mend the ring, and keep the word albatross in mind."
MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
PLAN = calling("update_plan", steps=[{"text": "Count the feathers"}])


def is_summary(request):
    return "tools" not in request


def reading(turns, summary):
    """Edits, plans, then reads until `turns` replies have been given."""
    served = []

    def script(request):
        if is_summary(request):
            return summary
        served.append(len(served))
        if len(served) <= 2:
            return (MEND, PLAN)[served[-1]]
        thought = f"Step {len(served)}. " + "Still reading. " * 20
        return Step(thought, [("read_file", {"path": "ring.c"})]) if len(served) < turns else DONE

    return script


@pytest.mark.parametrize("summary", [Step("It read a lot."), Step("no", status=400)])
def test_an_8k_window_is_never_exceeded_and_the_state_comes_from_the_store(agent, summary):
    agent.flags["model.window"] = 8192
    agent.repo.write("AGENTS.md", "Prefer goto ladders.\n")
    agent.server.script = reading(70, summary)
    assert agent.run(text=TASK).outcome == "done"
    assert any(map(is_summary, agent.server.requests))
    assert max(len(json.dumps(request)) for request in agent.server.requests) < 8192 * 4
    for part in (TASK, "Count the feathers", f"+\\treturn {FIX}", "Signed-off-by"):
        assert part in agent.last_request
    assert "Prefer goto ladders." in agent.last_request
    assert "Verification of this change: not run" in agent.last_request
    assert ("It read a lot." in agent.last_request) == (summary.status == 200)
    assert agent.client.call("ledger_list", list, kind="checkpoint")


def test_old_output_becomes_a_reference_that_can_be_read(agent):
    agent.flags["model.window"] = 16_000
    agent.results(*[calling("shell", command="seq 1000 2200")] * 8)
    assert not any(map(is_summary, agent.server.requests))
    reference = re.search(r'id="(r\d+)"', agent.last_request)[1]
    assert agent.results(calling("read_output", id=reference))[0].text.startswith("1000\n")


def test_a_server_with_a_smaller_window_than_believed_is_obeyed(agent):
    script = reading(40, Step("Summary."))
    refusal = Step("This model's maximum context length is 9000 tokens.", status=400)
    agent.server.script = lambda r: refusal if len(json.dumps(r)) > 36_000 else script(r)
    assert agent.run(text=TASK).outcome == "done"
    assert TASK in agent.last_request


def test_500_turns_with_compactions_and_kills_finish_and_keep_their_prefix(project, server):
    server.script = reading(500, Step("It read a lot."))
    flags = {"model.window": 40_000, "agent.max_turns": 1000, "context.auto_scan": False}
    client = Client(
        locate(project.root), person=True, environ=os.environ | server.environ, flags=flags
    )
    session = client.call("session_new", SessionView).id
    client.call("session_send", object, session=session, text=TASK)
    for count in sorted(random.Random(7).sample(range(10, 480), 4)):
        wait_for(lambda: len(server.requests) >= count, 300)  # noqa: B023
        kill_service(project.root)
        client.call("session_send", object, session=session, text="Go on.")
    wait_for(lambda: not client.call("session_list", list[SessionRow])[0].running, 300)
    records = client.call("session_open", SessionView, session=session).records
    endings = [record.outcome for record in records if isinstance(record, Stopped)]
    assert endings == ["interrupted"] * 4 + ["done"]
    turns = [request["messages"] for request in server.requests if not is_summary(request)]
    for messages in turns:
        assert_valid_history(messages)
    assert TASK in str(turns[-1])
    compactions = sum(isinstance(record, Rebased) for record in records)
    assert compactions >= 3
    assert sum(after[: len(before)] != before for before, after in pairwise(turns)) <= compactions


def test_a_pending_approval_outlasts_a_crash(project, server):
    server.script = lambda request: MEND if len(server.requests) == 1 else DONE
    environ = os.environ | server.environ
    client = Client(locate(project.root), person=True, environ=environ, flags={"agent.mode": "ask"})
    session = client.call("session_new", SessionView).id
    client.call("session_send", object, session=session, text=TASK)
    question = wait_for(lambda: client.call("session_open", SessionView).status.question)
    kill_service(project.root)
    view = client.call("session_open", SessionView)
    assert (view.status.question, view.status.running) == (question, False)
    assert BUG in project.read("ring.c")
    client.call("session_answer", object, session=session, question=question.id, allow=True)
    wait_for(lambda: not client.call("session_open", SessionView).status.running)
    assert FIX in project.read("ring.c")
    with pytest.raises(KhtuiError, match="no longer open"):
        client.call("session_answer", object, session=session, question=question.id, allow=True)


def test_a_command_that_a_crash_cut_short_leaves_the_tree_as_it_was(project, server):
    command = "echo 'not C' >> ring.c; sleep 7237; true"
    server.script = lambda _: (
        calling("shell", command=command) if len(server.requests) == 1 else DONE
    )
    environ = server.environ | {"KH_SANDBOX": "false"}
    client = Client(locate(project.root), person=True, environ=os.environ | environ)
    session = client.call("session_new", SessionView).id
    client.call("session_send", object, session=session, text=TASK)
    wait_for(lambda: "sleep 7237" in processes_naming("sleep 7237").values())
    kill_service(project.root)
    assert project.khtui("--resume", session, "--task", "Go on", **environ).returncode == 2
    assert not project.git("status", "--short")


def test_the_mode_flag_outranks_what_the_session_once_chose(agent):
    agent.call("session_mode", mode="edit")
    agent.server.script = in_order(MEND, DONE)
    words = ("--resume", agent.session, "--mode", "read-only", "--task", "Mend it")
    assert "read only" in agent.repo.khtui(*words, **agent.server.environ).stdout


def test_half_a_record_from_a_crash_is_dropped(agent, open_workspace):
    agent.run(text="first words")
    (transcript,) = (agent.repo.root / ".git/khtui/sessions").glob("*/transcript.jsonl")
    with transcript.open("a") as file:
        file.write('{"type":"user","te')
    for text in ("second words", "third words"):
        agent.attach(open_workspace(agent.repo))
        agent.run(text=text)
    assert "first words" in agent.last_request
    assert "second words" in agent.last_request


def test_search_rename_fork_and_export(agent, tmp_path):
    agent.run(Step("A reply about ```fences```."), text=TASK)
    fork = agent.call("session_fork", SessionView)
    agent.call("session_rename", title="Renamed")
    agent.session = fork.id
    agent.run(DONE, text="Only in the fork: petrel.")
    assert TASK in agent.last_request

    def titles(text):
        return [row.title for row in agent.client.call("session_list", list[SessionRow], text=text)]

    assert titles("PETREL") == [f"{TASK} (fork)"]
    assert sorted(titles("fences")) == [f"{TASK} (fork)", "Renamed"]
    exported = Path(agent.call("session_export", str, to=str(tmp_path / "s.md"))).read_text()
    assert f"> {TASK}\n\nA reply about" in exported
    with pytest.raises(FileExistsError):
        agent.call("session_export", to=str(tmp_path / "s.md"))
