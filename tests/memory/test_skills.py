"""Skills: listing, loading, their tools, and tdd."""

import pytest

from khtui.agent.records import Rebased
from khtui.agent.skills.tdd import kunit_colour
from khtui.core.call import Caller
from khtui.core.operations import operations
from khtui.demo.server import Step, calling
from khtui.ledger.entries import Row
from khtui.memory.folder import Memory
from khtui.memory.skills import discover
from khtui.verify.report import Check, Finding, Report
from tests.support.agent import BUG, DONE, FIX

SHIPPED = {
    *("init-harness", "event-review", "write-a-skill", "review-replies", "tdd", "module-discovery"),
    *("dependency-analysis", "interface-contract", "context-extraction", "context-routing"),
    *("context-maintenance", "context-compiler", "context-firewall", "write-a-trial"),
    "write-a-series",
}


def offered(agent):
    return {tool["function"]["name"] for tool in agent.server.requests[-1]["tools"]}


def add_skill(folder, name, front, body="Do $ARGUMENTS with care."):
    (folder / name).mkdir(parents=True)
    (folder / name / "SKILL.md").write_text(f"---\nname: {name}\n{front}\n---\n{body}\n")


def test_each_shipped_skill_brings_the_tools_that_it_names(agent, call_in):
    skills, problems = discover(Memory(call_in(agent.repo)))
    assert set(skills) == SHIPPED and not problems
    agent.run(DONE)
    usual = offered(agent)
    assert len(usual) == 17
    for skill in skills.values():
        assert f"- {skill.name}: {skill.description}" in agent.last_request
        agent.run(DONE, text=f"/{skill.name}")
        named = {name for name in operations() if f"`{name}" in skill.body}
        assert {*skill.tools, *named} <= offered(agent)
        assert named <= {*skill.tools, *usual}


def test_a_skill_is_loaded_on_demand_and_outlasts_compaction_and_restart(agent, open_workspace):
    agent.flags["context.request_budget"] = 20_000
    agent.repo.write("big.txt", "a line of some length, and then some more\n" * 2000)
    agent.run(DONE)
    assert "context_status" not in agent.last_request + str(offered(agent))
    reads = [calling("read_file", path="big.txt")] * 8
    agent.run(calling("skill", name="context-firewall"), *reads, DONE)
    assert any(isinstance(record, Rebased) for record in agent.records)
    agent.client.workspace.project.close()
    agent.attach(open_workspace(agent.repo))
    (status,) = agent.results(calling("context_status"))
    assert "firewall: enforce" in status.text and "context_status" in offered(agent)


def test_users_add_skills_which_grant_nothing(agent, folder, private_home):
    own = private_home / ".config/khtui/skills"
    tools = "allowed-tools: Bash(git push:*) memory_promote session_answer code_owners"
    add_skill(own, "mine", f"description: >\n  Mine,\n  folded.\n{tools}")
    (own / "mine/more.md").write_text("MORE")
    add_skill(
        folder / ".agents/skills", "tdd", "description: Ours.\ndisable-model-invocation: true"
    )
    add_skill(folder / ".agents/skills", "Bad_Name", "description: x")
    (problem,) = agent.client.call("memory_check", list[str])
    assert "Bad_Name/SKILL.md:2: `name`" in problem
    assert agent.client.call("skill_list", dict[str, str])["tdd"] == "Ours."
    agent.run(DONE, text="/mine the ring")
    assert "- mine: Mine, folded." in agent.last_request and "Ours." not in agent.last_request
    assert "Do the ring with care." in agent.last_request
    assert offered(agent) & {"memory_promote", "session_answer", "code_owners"} == {"code_owners"}
    more, outside, kept = agent.results(
        calling("skill", name="mine", file="more.md"),
        calling("skill", name="mine", file="../../settings.toml"),
        calling("skill", name="tdd"),
    )
    assert more.text == "MORE" and "outside" in outside.text and "developer" in kept.text


def test_the_review_skill_opens_the_inbox_only_with_a_yes(agent, folder):
    (folder / ".agents/inbox/guess.md").write_text("# UNPROVEN\n")
    steps = calling("skill", name="event-review"), calling("memory_candidates"), DONE
    workspace = agent.client.workspace
    agent.attach(workspace, Caller.PROGRAM)
    agent.run(*steps)
    assert "UNPROVEN" not in agent.last_request
    agent.attach(workspace)
    agent.start(*steps)
    agent.call("session_answer", question=agent.question().id, allow=True)
    agent.finish()
    assert "UNPROVEN" in agent.last_request


def test_tdd_records_red_before_green(agent):
    command = "cc -o $TMPDIR/t ring.c full_test.c && $TMPDIR/t"
    test = (
        '#include "ring.h"\nint main(void) { struct ring r = {0};\n'
        "for (int i = 0; i < RING_SIZE; i++) ring_push(&r, i);\nreturn ring_push(&r, 0); }\n"
    )

    def run(expect, command=command):
        return ("tdd_run", {"expect": expect, "command": command})

    def write(content):
        return ("write_file", {"path": "full_test.c", "content": content})

    script = [
        (("skill", {"name": "tdd"}), "Follow"),
        (run("green"), "no recorded red run"),
        (run("red", "true"), "passes without a fix"),
        (run("red", "no-such-program"), "neither red nor green"),
        (run("red", "git push"), "refused"),
        (write("int main(void) { return nothing; }\n"), "Wrote"),
        (run("red"), "neither red nor green"),
        (write(test), "Wrote"),
        (run("red"), "Recorded as red"),
        (run("green"), "Nothing has changed"),
        (write("int main(void) { return 0; }\n"), "Wrote"),
        (run("green"), "full_test.c changed after the red run"),
        (write(test), "Wrote"),
        (("edit_file", {"path": "ring.c", "old": BUG, "new": FIX}), "Edited"),
        (run("green"), "after the red run in entry"),
    ]
    results = agent.results(Step(calls=[call for call, _ in script]))
    for (_, expected), result in zip(script, results, strict=True):
        assert expected in result.text
    rows = agent.client.call("ledger_list", list[Row], kind="tdd")
    assert [row.verdict for row in rows] == ["green", "red", "not_run", "not_run", "unmet"]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"ring_test.c": "int main(void) { return nothing; }\n"}, "make -s test 2>/dev/null"),
        (
            {"twice.c": "int main(void) { return 1; }\n"},
            "cc -o $TMPDIR/t twice.c ring_test.c ring.c",
        ),
        ({"more.mk": "all:\n  spaces\n"}, "make -f more.mk >/dev/null 2>&1"),
        ({"check.sh": "if true; then\n"}, "bash check.sh"),
        ({"check.py": "def (\n"}, "python3 check.py"),
    ],
)
def test_a_test_that_does_not_build_is_not_red(agent, files, command):
    writes = [calling("shell", command=f"printf '{text}' >{path}") for path, text in files.items()]
    red = calling("tdd_run", expect="red", command=command)
    assert (
        "neither red nor green"
        in agent.results(calling("skill", name="tdd"), *writes, red)[-1].text
    )


@pytest.mark.parametrize(
    ("path", "red", "green", "command"),
    [
        ("check.sh", "exit 1", "exit 0", "sh check.sh"),
        ("expected", "a", "b", "grep -q b expected"),
        (
            "try.c",
            "int main(void) { return 1; }",
            "int main(void) { return 0; }",
            "cc -o $TMPDIR/t try.c && $TMPDIR/t",
        ),
    ],
)
def test_a_test_by_any_name_may_not_change_between_red_and_green(agent, path, red, green, command):
    agent.repo.write(path, red)
    agent.repo.commit("a test")
    *_, recorded, _, refused = agent.results(
        calling("skill", name="tdd"),
        calling("tdd_run", expect="red", command=command),
        calling("shell", command=f"echo '{green}' >{path}"),
        calling("tdd_run", expect="green", command=command),
    )
    assert "Recorded as red" in recorded.text
    assert f"{path} changed after the red run" in refused.text


def test_a_red_run_counts_although_khtui_kept_a_file_from_it(agent):
    agent.repo.write("draft.c", "mine\n")
    red = calling("tdd_run", expect="red", command="rm draft.c; false")
    _, result = agent.results(calling("skill", name="tdd"), red)
    assert "khtui kept: draft.c" in result.text
    assert "Recorded as red" in result.text


@pytest.mark.parametrize(
    ("kunit", "failing", "colour"),
    [
        ("pass", "", "green"),
        ("fail", "kunit", "red"),
        ("not_run", "boot", "red"),
        ("not_run", "", "not_run"),
        (None, "build", "not_run"),
        (None, "boot", "not_run"),
        (None, "", "not_run"),
    ],
)
def test_only_kunit_that_ran_is_red_or_green(kunit, failing, colour):
    report = Report(verdict="incomplete", base="", tree="", levels=["L4"])
    report.checks = [Check("L4", "kunit", "", kunit)] if kunit else []
    report.findings = [Finding("L4", failing, "a.c", 1, "failed")] if failing else []
    report.verdict = "pass" if kunit == "pass" else "incomplete"
    assert kunit_colour(report) == colour
