"""khtui's own sessions as roles: worktrees, gates, limits and the queue."""

import re
import threading
from pathlib import Path

import msgspec
import pytest

from khtui.agent.records import SessionView
from khtui.core.errors import KhtuiError
from khtui.demo.server import Step, calling
from khtui.pipeline.definition import read_definition
from tests.support.agent import BUG, DONE, FIX, wait_for

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
TESTS = {"after": "author", "command": "make -s test"}
EXAMPLE = Path(__file__).parents[2] / "docs/examples/patch-team.toml"


def steps(route):
    return [(visit.role, visit.attempt) for visit in route]


def test_a_gate_sends_work_back_with_evidence_and_the_patch_is_queued(team, project):
    project.append("ring.h", "/* mine */\n")
    careless = calling("edit_file", path="ring.c", old="Take the", new="Pop the")
    team.scripts["author"] = lambda brief: [
        MEND if "FAILED: a full ring" in brief else careless,
        DONE,
    ]
    team.scripts["reviewer"] = lambda brief: [MEND, calling("read_file", path="ring.c"), DONE]
    team.start("author", "reviewer", gates=[TESTS], roles={"reviewer": {"preset": "reviewer"}})
    assert team.server.requests == []
    route = team.ended(team.push("ring: fix the limit", description="Why.\nSigned-off-by: A <a@b>"))
    assert steps(route) == [("author", 1), ("author", 2), ("reviewer", 2)]
    assert route[-1].state == "finished"
    assert "read only" in str(team.server.requests[-1])
    assert FIX in team.server.requests[-1]["messages"][-1]["content"]
    assert project.git("log", "--format=%B", "main..p-1").strip() == "ring: fix the limit\n\nWhy."
    assert project.git("diff", "--stat", "main", "p-1").count("|") == 1
    assert project.git("status", "--short", "--branch") == "## main\n M ring.h\n"
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert team.client.call("ledger_list", list, kind="queued", series="p-1")


def test_a_failing_change_is_never_queued_even_without_gates(team, project):
    team.scripts["author"] = lambda _: [
        calling("shell", command="echo 'static int n;' >>ring.c"),
        DONE,
    ]
    team.start("author", max_attempts=1)
    last = team.ended(task := team.push())[-1]
    assert (last.state, "No attempt is left" in last.note) == ("failed", True)
    assert "p-1" not in project.git("branch")
    team.scripts["author"] = lambda _: [
        calling("shell", command="sed -i '$d' ring.c"),
        MEND,
        DONE,
    ]
    team.call("retry", task_id=task)
    assert team.ended(task, ["finished"])[-1].attempt == 2


def test_an_ignored_file_that_a_role_wrote_is_part_of_the_patch(team, project):
    project.write(".gitignore", "*.txt\n")
    project.commit("ignore")
    team.scripts["author"] = lambda _: [calling("write_file", path="new.txt", content="x\n"), DONE]
    team.start("author")
    team.ended(team.push())
    assert project.git("show", "p-1:new.txt") == "x\n"


def test_an_exclusion_takes_the_diff_out_of_a_roles_brief(team):
    def reviewer(brief):
        team.client.call("exclusion_add", object, pattern="ring.c")
        return [calling("search", pattern="x") if FIX in brief else DONE]

    team.scripts = {"author": lambda _: [MEND, DONE], "reviewer": reviewer}
    team.start("author", "reviewer")
    team.ended(team.push())
    assert [FIX in str(request) for request in team.server.requests[-2:]] == [True, False]


def test_a_route_cannot_skip_an_approval(team):
    team.scripts["author"] = lambda _: [Step("route:tester")]
    team.start("author", "reviewer", "tester", gates=[{"after": "reviewer", "approval": True}])
    route = team.ended(task := team.push(), ["waiting"])
    assert steps(route) == [("author", 1), ("tester", 1)]
    team.call("approve", task_id=task, approve=False, reason="Too bold.")
    assert "Too bold." in team.ended(task, ["waiting"])[2].handed_over
    assert ["needs your approval" in each.text for each in team.status().alerts] == [True]
    team.call("approve", task_id=task)
    assert team.ended(task)[-1].state == "finished"
    assert team.status().alerts == []


@pytest.mark.parametrize("result", ["No. route:author", "No.\n**Route:** Author."])
def test_a_route_that_never_ends_runs_out_of_attempts(team, result):
    team.scripts["reviewer"] = lambda _: [Step(result)]
    team.start("author", "reviewer", max_attempts=2)
    route = team.ended(team.push())
    assert [attempt for _, attempt in steps(route)] == [1, 1, 2, 2]
    assert "failed" in team.status().alerts[0].text
    team.scripts.clear()
    team.call("retry", task_id=route[0].task)
    assert team.status().alerts == []


def test_roles_work_at_once_up_to_the_limit_and_share_a_small_pool(make_team, project):
    team, inside, peak = make_team(project, worktrees=2), [], []
    pair = threading.Barrier(2)

    def script(brief):
        inside.append(brief)
        peak.append(len(inside))
        if max(peak) < 2 or len(peak) <= 2:
            pair.wait(30)
        inside.remove(brief)
        return [DONE]

    team.scripts = dict.fromkeys("abc", script)
    team.start("a", "b", "c")
    tasks = [team.push(f"Task {role}", tags=[f"target:{role}"]) for role in "abc"]
    assert [team.ended(task)[-1].state for task in tasks] == ["finished"] * 3
    assert max(peak) == 2
    assert len(list(team.client.workspace.project.cache_dir.glob("worktrees/*.git"))) == 2


def test_the_spending_limit_pauses_it_and_the_work_so_far_is_kept(team):
    team.scripts["author"] = lambda brief: (
        [DONE] if FIX in brief else [MEND, calling("search", pattern="x")]
    )
    team.start("author", max_tokens=100)
    task = team.push()
    wait_for(lambda: team.status().state == "paused" and team.visits("open"))
    assert len(team.server.requests) == 1
    with pytest.raises(KhtuiError, match="higher one"):
        team.call("deploy", pipeline_id="p")
    assert "Paused at" in team.status().alerts[0].text
    team.start("author")
    assert team.status().alerts == []
    assert team.ended(task)[-1].note == "Queued in the series p-1."


def test_the_watchdog_wakes_a_task_again_and_reports_a_stall_once(make_team, project):
    team = make_team(project, watchdog_seconds=0.1, wake_cooldown_seconds=0.3, stall_seconds=1)
    team.scripts["author"] = lambda _: [Step("down", status=400)]
    team.start("author", roles={"supervisor": {"preset": "supervisor"}})
    team.server.script = lambda request: (
        DONE if "the supervisor" in str(request) else Step("down", status=400)
    )
    task = team.push()
    (report,) = wait_for(lambda: team.visits("finished"))
    assert (report.role, report.title[:17]) == ("supervisor", "Nothing has moved")
    assert len(team.server.requests) > 2
    assert [each.text[:17] for each in team.status().alerts] == ["Nothing has moved"]
    team.server.script = lambda _: DONE
    assert team.ended(task)[-1].attempt == 1
    assert [visit.role for visit in team.visits("finished")] == ["author", "supervisor"]
    assert team.status().alerts == []


@pytest.mark.parametrize("limit", [{"max_turns": 1}, {"max_tokens": 1}])
def test_a_roles_own_limit_ends_its_visit(team, limit):
    team.scripts["author"] = lambda _: [calling("search", pattern="x"), DONE]
    team.start("author", roles={"author": {"prompt": "Read.", **limit}}, max_attempts=1)
    assert "Stopped at the limit of 1 t" in team.ended(team.push())[-1].note
    assert len(team.server.requests) == 1


def test_a_role_keeps_its_model_and_tools_and_its_session_stays_off_the_prompt(team):
    team.start(
        "author", roles={"author": {"prompt": "Read.", "model": "small", "tools": ["search"]}}
    )
    team.ended(team.push())
    (request,) = team.server.requests
    assert request["model"] == "small"
    assert {tool["function"]["name"] for tool in request["tools"]} == {"search", "skill"}
    assert team.call("seed", dict, pipeline_id="p") == {"author": team.status().roles[0].session}
    assert team.client.call("session_open", SessionView).records == []


@pytest.mark.kernel
def test_three_tasks_pass_the_example_team_on_the_real_tree(make_team, kernel):
    team = make_team(kernel)

    def author(brief):
        path = re.search(r"Mark (\S+)", brief)[1]
        mistake = path.endswith("misc.c") and "Attempt 1 " in brief
        code = "static int spare_value;\\n" if mistake else 'MODULE_INFO(reviewed, "yes");\\n'
        command = f"sed -i '/spare_value/d' {path}; printf '{code}' >> {path}"
        return [calling("shell", command=command), DONE]

    team.scripts["author"] = author
    team.call("define", **msgspec.to_builtins(read_definition(EXAMPLE)) | {"id": "p"})
    team.call("deploy", pipeline_id="p")
    files = [f"drivers/char/{name}.c" for name in ("misc", "nvram", "hpet")]
    routes = [
        team.ended(task, seconds=900)
        for task in [team.push(f"Mark {path} as reviewed") for path in files]
    ]
    assert [route[-1].state for route in routes] == ["finished"] * 3
    assert steps(routes[0]) == [("author", 1), ("author", 2), ("reviewer", 2), ("tester", 2)]
    assert "spare_value" in routes[0][1].handed_over
    assert steps(routes[1]) == steps(routes[2]) == [("author", 1), ("reviewer", 1), ("tester", 1)]
    queued = team.client.call("ledger_list", list, kind="queued")
    assert sorted(path for row in queued for path in row["files"]) == sorted(files)
    assert (kernel.git("status", "--short"), kernel.git("branch", "--show-current")) == (
        "",
        "main\n",
    )
