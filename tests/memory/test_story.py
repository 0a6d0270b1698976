"""From a failure to a rule, through the real loop, log and review."""

import json
import sqlite3
import time

import pytest

from khtui.agent.records import Preview, SessionView, Setup
from khtui.core.call import Caller
from khtui.core.errors import KhtuiError
from khtui.demo.server import Step, calling
from khtui.ledger.store import Ledger
from khtui.memory.log import EventLog
from khtui.memory.model import Happening, Promotion, Reviewed
from tests.support.agent import DONE, wait_for

RULE = "The target is `make test`; there is no `make check`."


def new_session(agent):
    agent.session = agent.client.call("session_new", SessionView).id


def review(agent):
    return agent.client.call("memory_review", Reviewed)


def promote(agent, name, rule):
    agent.client.call("memory_amend", object, id=name, rule=rule)
    change = agent.client.call("memory_promotion", Promotion, id=name)
    return agent.client.call("memory_promote", list[str], id=name, digest=change.digest)


def log_of(agent):
    return agent.client.workspace.project.part(EventLog)


def events(agent):
    log_of(agent).flush()
    return agent.client.workspace.project.store.query("SELECT * FROM memory_events")


def fail(agent, sessions, detail="ring.c:7: error: no luck", when=None):
    for session in sessions:
        moment = when or time.time()
        log_of(agent).record(
            Happening(moment, "after_tool", session, "khtui", "shell", "make", True, detail)
        )


def test_a_failure_in_three_sessions_is_a_rule_in_the_fourth(agent):
    for _ in range(3):
        agent.run(calling("shell", command="make check"), DONE)
        new_session(agent)
    (candidate,) = review(agent).waiting
    assert "No rule to make target 'check'" in candidate.title
    assert "3 times in 3 sessions" in candidate.text

    agent.run(DONE, text="make says: No rule to make target 'check'. Stop.")
    assert "3 sessions" not in agent.last_request
    assert "index of symptom" not in agent.last_request

    with pytest.raises(KhtuiError, match="no rule yet"):
        agent.client.call("memory_promotion", object, id=candidate.id)
    promote(agent, candidate.id, RULE)
    new_session(agent)
    agent.server.requests.clear()
    agent.run(DONE, text="Something else altogether.")
    assert RULE in agent.server.requests[0]["messages"][0]["content"]
    assert "3 sessions" not in agent.last_request
    assert [each.source for each in agent.call("context_preview", Preview).memory] == [
        "memory:.agents/INDEX.md"
    ]

    agent.run(DONE, text="make: *** No rule to make target `check'.  Stop.")
    assert "3 times in 3 sessions" in agent.last_request
    assert agent.client.call("memory_check", list[str]) == []
    assert review(agent).waiting == []


def test_only_a_person_promotes_and_only_what_was_shown(agent):
    fail(agent, "ab")
    name = review(agent).added[0]
    agent.client.call("memory_amend", object, id=name, rule="One rule.")
    shown = agent.client.call("memory_promotion", Promotion, id=name)
    agent.client.call("memory_amend", object, id=name, rule="Another.")
    with pytest.raises(KhtuiError, match="changed since"):
        agent.client.call("memory_promote", object, id=name, digest=shown.digest)
    agent.attach(agent.client.workspace, Caller.PROGRAM)
    for operation in ("memory_promote", "memory_discard", "memory_inbox", "memory_browse"):
        with pytest.raises(KhtuiError, match="a person"):
            agent.client.call(operation, object)
    assert "no luck" not in review(agent).render()


def test_one_session_is_no_pattern_and_a_discarded_one_needs_twice_the_evidence(agent):
    fail(agent, "aaaa")
    assert review(agent).added == []
    fail(agent, "b", "other.c:912:3: error: no luck")
    (name,) = review(agent).added
    agent.client.call("memory_discard", object, id=name)
    fail(agent, "c")
    assert review(agent).waiting == []
    fail(agent, "d")
    assert review(agent).added == [name]


def test_khtuis_own_refusals_are_no_pitfalls(agent):
    turned_down = (
        calling("shell", command="git push"),
        calling("read_file", path="../outside"),
        calling("edit_file", path="ring.c", old="nowhere", new="x"),
        calling("nothing"),
    )
    for _ in range(2):
        results = agent.results(*turned_down, calling("shell", command="echo 'Error: mine'; false"))
        assert [each.failed for each in results] == [True] * 4 + [False]
        refusal = ("claude-code", "mcp__khtui__read_file", "", True, "That path is excluded.")
        log_of(agent).record(Happening(time.time(), "after_tool", agent.session, *refusal))
        new_session(agent)
    assert [each.title for each in review(agent).waiting] == ["mine"]


def test_rejections_in_the_ledger_become_candidates(agent):
    ledger = agent.client.workspace.project.part(Ledger)
    hide = {"path": "ring.c", "old": "#include", "new": "#if 0\nint old;\n#endif\n#include"}
    for number in range(2):
        agent.repo.git("checkout", "-q", "ring.c")
        agent.results(calling("edit_file", **hide), calling("verify"))
        ledger.append("turned_down", "Keep the old name", session=str(number), files=["ring.h"])
        new_session(agent)
    by_rule = {each.rule: each for each in review(agent).waiting}
    assert "ring.h" in by_rule["Keep the old name"].text
    assert by_rule[""].title.startswith("G")
    assert by_rule[""].text.count("ledger entry") == 2


def test_three_successes_in_a_row_make_a_skill_draft(agent):
    def run(*last):
        steps = calling("shell", command="test -f ring.c"), calling("shell", command="test -f ok")
        agent.run(*steps, calling("shell", command="ls"), *last)

    agent.repo.write("ok", "")
    run(DONE), run(DONE)
    (agent.repo.root / "ok").unlink()
    run(DONE)
    agent.repo.write("ok", "")
    run(DONE), run(DONE)
    assert review(agent).waiting == []
    run(DONE)
    (draft,) = review(agent).waiting
    assert draft.kind == "skill"
    (written,) = promote(agent, draft.id, "Check the files.")
    agent.run(DONE, text=f"/{written.split('/')[2]}")
    assert "2. Run `test -f ok`." in agent.last_request
    assert "Evidence" not in agent.server.requests[-1]["messages"][-1]["content"]


def test_all_six_points_are_logged_and_run_the_users_commands(agent, folder, tmp_path):
    points = ["session_start", "before_tool", "after_tool", "before_compaction", "stop"]
    points.append("session_end")
    agent.flags["memory.hooks"] = {each: [f"cat >> {tmp_path}/seen"] for each in points}
    agent.flags["context.request_budget"] = 20_000
    agent.repo.write("big.txt", "a line of some length, and then some more\n" * 2000)
    note = calling("memory_write", file="current/plan.md", content="halfway\n")
    agent.run(note, *[calling("read_file", path="big.txt")] * 8, calling("nothing"), DONE)
    agent.call("session_end")
    logged = events(agent)
    assert list(dict.fromkeys(row["point"] for row in logged)) == points
    assert [row["tool"] for row in logged if row["failed"]] == ["nothing"]
    saved = next(row["subject"] for row in logged if row["point"] == "before_compaction")
    assert (folder / saved / "plan.md").read_text() == "halfway\n"
    wait_for(lambda: "session_end" in (tmp_path / "seen").read_text())
    seen = [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]
    assert [each["point"] for each in seen] == [row["point"] for row in logged]


def test_neither_a_broken_log_nor_a_stuck_command_holds_up_a_turn(agent, tmp_path):
    stuck = f"until test -e {tmp_path}/go; do sleep 0.1; done; exit 3"
    agent.flags["memory.hooks"] = {"before_tool": [stuck]}
    with agent.client.workspace.project.store.transaction() as db:
        db.execute("ALTER TABLE memory_events RENAME TO away")
    assert agent.run(calling("read_file", path="ring.c"), DONE).outcome == "done"
    (tmp_path / "go").touch()
    wait_for(lambda: len(agent.client.call("memory_check", list[str])) == 2)
    with agent.client.workspace.project.store.transaction() as db:
        db.execute("ALTER TABLE away RENAME TO memory_events")
    assert len(events(agent)) == 4


def test_the_log_is_immutable_free_of_secrets_and_exported_by_month(agent, folder):
    token = "ghp_" + "a1" * 18
    fail(agent, "ab", when=86_400 * 40)
    agent.run(calling("shell", command=f"echo 错误 {token}; false"), DONE)
    old, new = agent.client.call("memory_export", list[str])
    assert old == str(folder / ".agents/events/1970-02.jsonl")
    with open(new, encoding="utf-8") as file:  # noqa: PTH123
        exported = [json.loads(line) for line in file]
    assert [each["id"] for each in exported] == [3, 4, 5, 6]
    assert exported[2]["failed"] is True and "错误" in exported[2]["detail"]
    assert token not in str(exported)
    for statement in ("DELETE FROM memory_events", "UPDATE memory_events SET failed = 0"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            agent.client.workspace.project.store.query(statement)


def test_a_review_falls_due_after_a_week(agent):
    def due():
        log_of(agent).flush()
        return agent.client.call("agent_setup", Setup).review_due

    assert not due()
    fail(agent, "a", when=time.time() - 6 * 86_400)
    assert not due()
    agent.flags["memory.review_days"] = 5
    assert due()
    review(agent)
    assert not due()


def test_a_session_ends_when_khtui_stops(agent, open_workspace):
    agent.run(Step("Hello."))
    agent.client.workspace.project.close()
    agent.attach(open_workspace(agent.repo))
    assert [row["point"] for row in events(agent)] == ["session_start", "stop", "session_end"]
