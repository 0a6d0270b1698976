"""The loop: when it stops, what it believes, and how it survives a bad server."""

import socket
import threading
from dataclasses import replace

import pytest

from khtui.agent.records import Judged, Noted, ToolAnswered
from khtui.core.errors import KhtuiError
from khtui.demo.server import Step, calling, in_order
from tests.support.agent import BUG, DONE, FIX, processes_naming, wait_for

UNUSED = calling(
    "edit_file", path="ring.c", old=f"\treturn {BUG}", new=f"\tint n;\n\n\treturn {FIX}"
)
MEND = calling("edit_file", path="ring.c", old="\tint n;\n\n", new="")


def verdicts(agent):
    return [record.verdict for record in agent.records if isinstance(record, Judged)]


def test_a_failure_goes_back_to_the_model_until_the_change_passes(agent):
    assert agent.run(UNUSED, DONE, MEND, DONE).outcome == "done"
    assert verdicts(agent) == ["fail", "pass"]
    assert "unused variable" in agent.server.requests[2]["messages"][-1]["content"]


def test_the_models_word_is_not_evidence(agent):
    assert agent.run(UNUSED, Step("All checks pass.")).outcome == "failed"


def test_an_edit_after_a_passing_verify_is_verified_again(agent):
    good = calling("edit_file", path="ring.c", old=BUG, new=FIX)
    bad = calling("shell", command="echo 'static int n;' >> ring.c")
    assert agent.run(good, calling("verify"), bad, DONE).outcome == "failed"
    assert verdicts(agent) == ["pass", "fail"]


def test_the_closing_word_says_what_was_shown(agent):
    stopped = agent.run(calling("edit_file", path="ring.c", old=BUG, new=FIX), DONE)
    assert stopped.summary.startswith(
        "It builds, with no new findings. Nothing shows that it works."
    )


def test_a_test_that_is_still_red_is_not_dropped_at_the_end(agent):
    red = calling("tdd_run", expect="red", command="false")
    edit = calling("edit_file", path="ring.c", old=BUG, new=FIX)
    stopped = agent.run(calling("skill", name="tdd"), edit, red, DONE)
    assert (stopped.outcome, "stands until the content" in stopped.summary) == ("failed", True)


@pytest.mark.parametrize(("path", "line"), [("growing", "more"), ("ring.h", "/* more */")])
@pytest.mark.parametrize(("edit", "outcome"), [(FIX, "done"), ("nothing", "failed")])
def test_a_file_that_keeps_growing_does_not_keep_the_run_going(agent, path, line, edit, outcome):
    ended = threading.Event()

    def grow():
        while not ended.wait(0.02):
            with (agent.repo.root / path).open("a") as file:
                file.write(f"{line}\n")

    threading.Thread(target=grow).start()
    try:
        stopped = agent.run(calling("edit_file", path="ring.c", old=BUG, new=edit), DONE)
    finally:
        ended.set()
    assert stopped.outcome == outcome
    assert len(verdicts(agent)) <= 2


def test_a_run_whose_job_cannot_start_ends(agent):
    (agent.repo.root / ".git/khtui/logs").write_text("in the way")
    stopped = agent.run(DONE)
    assert (stopped.outcome, "logs" in stopped.summary) == ("error", True)


def test_a_question_changes_nothing_and_verifies_nothing(agent):
    agent.repo.append("ring.c", "static int mine;\n")
    assert agent.run(calling("read_file", path="ring.c"), DONE).outcome == "done"
    assert verdicts(agent) == []


def test_the_turn_limit_leaves_a_handoff(agent):
    agent.flags["agent.max_turns"] = 2
    stopped = agent.run(UNUSED, calling("search", pattern="ring"), text="Mend the ring")
    assert stopped.outcome == "limit"
    for part in ("2 turns", "Task: Mend the ring", "Changed: ring.c", "not run", "search"):
        assert part in stopped.summary


def test_the_time_limit_kills_the_command_and_its_children(agent):
    agent.flags["agent.max_seconds"] = 3
    stopped = agent.run(calling("shell", command="setsid sleep 7231 & sleep 7231"))
    assert stopped.outcome == "limit"
    assert "time limit" in stopped.summary
    assert "Task:" in stopped.summary
    wait_for(lambda: not processes_naming("sleep 7231"))


def test_the_token_limit_stops_the_session(agent):
    agent.flags["agent.max_tokens"] = 100
    assert "100 tokens" in agent.run(calling("search", pattern="ring")).summary
    assert len(agent.server.requests) == 1


def test_an_interrupt_leaves_a_valid_history_and_nothing_runs_again(agent):
    calls = [("shell", {"command": "sleep 7232"}), ("search", {"pattern": "x"})]
    agent.start(Step(calls=calls))
    wait_for(lambda: processes_naming("sleep 7232"))
    agent.call("session_interrupt")
    assert agent.finish().outcome == "interrupted"
    agent.results(calling("search", pattern="x"))
    assert agent.last_request.count("Not finished") == 2
    assert not processes_naming("sleep 7232")


def test_an_interrupt_breaks_a_silent_stream(agent):
    agent.start(Step("never heard", chunk_seconds=3600))
    wait_for(lambda: agent.server.requests)
    agent.call("session_interrupt")
    assert agent.finish().outcome == "interrupted"


def test_a_silent_stream_is_retried_visibly_and_then_given_up(agent):
    agent.flags |= {"model.idle_seconds": 0.3, "model.retries": 1}
    stopped = agent.run(Step("never heard", chunk_seconds=3600))
    assert stopped.outcome == "error"
    assert "sent nothing for 0.3 s. Gave up after 1 retries" in stopped.summary
    assert sum("Retry 1 of 1" in r.text for r in agent.records if isinstance(r, Noted)) == 1


def test_a_slow_reply_may_take_longer_than_the_longest_silence(agent):
    agent.flags |= {"model.idle_seconds": 2, "model.retries": 0}
    assert agent.run(Step("word " * 25, chunk_seconds=0.1)).outcome == "done"


@pytest.mark.parametrize("finish", ["stop_sequence", "eos_token"])
def test_a_servers_own_word_for_a_whole_reply_is_taken(agent, finish):
    agent.flags["model.retries"] = 0
    assert agent.run(Step("Done.", finish=finish)).outcome == "done"


@pytest.mark.parametrize("first", [calling("search", pattern="ring"), DONE])
def test_typing_ahead_steers_the_next_request(agent, first):
    typed, rest = threading.Event(), in_order(first, DONE)
    agent.server.script = lambda request: typed.wait(30) and rest(request)
    agent.start()
    wait_for(lambda: agent.server.requests)
    agent.call("session_send", text="Also keep it short.")
    typed.set()
    agent.finish()
    before, after = (request["messages"] for request in agent.server.requests)
    assert after[: len(before)] == before
    assert after[-1] == {"role": "user", "content": "Also keep it short."}


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("read_file", '{"path": "ring.c"', "not valid JSON"),
        ("read_file", '{"file": "ring.c"}', "read_file(path, [start_line], [end_line])"),
        ("read_file", '["ring.c"]', "Expected `object`"),
        ("read_file", '{"path": 3}', "at `path`"),
        ("read_file", '{"path": "ring.cc"}', "search"),
        ("search", '{"pattern": "ring("}', "before a literal"),
        ("session_answer", "{}", "Use: read_file"),
    ],
)
def test_a_bad_call_tells_the_model_what_to_do(agent, name, arguments, advice):
    assert agent.run(Step(calls=[(name, arguments)]), DONE).outcome == "done"
    assert advice in agent.server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("finish", [None, "length", "insufficient_system_resource"])
def test_a_call_that_did_not_arrive_whole_is_never_run(agent, finish):
    assert agent.run(replace(UNUSED, finish=finish), DONE).outcome == "done"
    assert BUG in agent.repo.read("ring.c")
    assert any(isinstance(record, Noted) for record in agent.records)


def test_a_wrong_key_is_named_once_and_the_task_is_kept(agent):
    stopped = agent.run(Step("Bad key scripted-key", status=401), text="The task")
    assert (stopped.outcome, len(agent.server.requests)) == ("error", 1)
    assert "KH_API_KEY" in stopped.summary
    assert "scripted-key" not in stopped.summary
    assert agent.run(DONE, text="Try again").outcome == "done"
    assert "The task" in agent.last_request


def test_an_endpoint_that_is_down_is_retried_visibly_then_named(agent):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        agent.environ["KH_BASE_URL"], agent.flags["model.retries"] = f"http://{address}/v1", 1
        stopped = agent.run()
    assert stopped.outcome == "error"
    assert address in stopped.summary
    assert any("Retry 1 of 1" in r.text for r in agent.records if isinstance(r, Noted))


def test_without_a_key_the_message_is_refused_with_the_way_to_set_one(agent):
    for name in agent.server.environ:
        del agent.environ[name]
    with pytest.raises(KhtuiError, match="DEEPSEEK_API_KEY"):
        agent.start()


def test_a_long_result_keeps_its_tail_and_the_rest_can_be_read(agent):
    (long,) = agent.results(calling("shell", command="seq 1 20000"))
    assert len(long.text) <= 16_000
    assert long.text.endswith("20000\n[exit status 0]")
    (start,) = agent.results(calling("read_output", id=long.text.split('"')[1]))
    assert start.text.startswith("1\n2\n3\n")


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md", "agents.md"])
def test_the_trees_guide_follows_the_contract(agent, name):
    agent.repo.write(name, "\ufeffPrefer goto ladders.\r\n")
    agent.run()
    system = agent.server.requests[0]["messages"][0]["content"]
    assert system.index("Signed-off-by") < system.index("\nPrefer goto ladders.\n")


def test_a_guide_that_links_outside_the_tree_is_not_read(agent, tmp_path):
    (tmp_path / "private").write_text("my diary")
    (agent.repo.root / "AGENTS.md").symlink_to(tmp_path / "private")
    agent.run()
    assert "my diary" not in agent.last_request


def test_the_scout_reads_in_its_own_context_and_cannot_write(agent):
    scouting = calling("read_file", path="ring.h"), UNUSED, Step("ring.h:8 sets the size.")
    agent.run(calling("scout", question="Where is the size set?"), *scouting, DONE)
    (answer,) = (record for record in agent.records if isinstance(record, ToolAnswered))
    assert answer.text == "ring.h:8 sets the size."
    assert "#define RING_SIZE" in str(agent.server.requests[2])
    assert "#define RING_SIZE" not in agent.last_request
    assert BUG in agent.repo.read("ring.c")


def test_deep_plan_asks_the_thinker_and_the_plan_is_visible(agent):
    agent.environ["KH_THINKER_MODEL"] = "thinker"
    plan = calling("update_plan", steps=[{"text": "Read", "state": "doing"}])
    agent.run(plan, calling("deep_plan", question="Why?"), Step("1. Look."), DONE, text="The task")
    assert [r["model"] for r in agent.server.requests] == ["scripted"] * 2 + ["thinker", "scripted"]
    assert "The task" in str(agent.server.requests[2])
    assert "1. Look." in agent.last_request
    assert [step.text for step in agent.view().status.plan] == ["Read"]
