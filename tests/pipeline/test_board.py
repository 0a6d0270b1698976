"""The board, as outside agents use it: nothing is lost, and nothing happens twice."""

import json
import random
import subprocess
import sys
import threading
import time
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from khtui.core.call import Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.pipeline.definition import read_definition
from khtui.pipeline.model import PackageReview, Visit
from tests.support.agent import BUG, FIX, PROJECT, kill_service, wait_for

WORKER = """
import random, sys
from khtui.core.errors import KhtuiError
from khtui.core.location import locate
from khtui.service.client import Client, ServiceLost

client, me = Client(locate(), person=False), sys.argv[1]

def call(name, **arguments):
    while True:
        try:
            return client.call(f"pipeline_{name}", dict, **arguments)
        except ServiceLost:
            pass

while tasks := call("list", pipeline_id="p", states=["open"], role="a", limit=30)["tasks"]:
    for task in random.sample(tasks, min(len(tasks), 4)):
        try:
            call("claim", task_id=task["task_id"], claimant=me)
        except KhtuiError:
            continue
        call("done", task_id=task["task_id"], result=me)
        print(task["task_id"])
"""
ROLES = {"a": {"prompt": "x"}, "b": {"prompt": "x"}}


def test_8_processes_and_a_dying_service_finish_1000_tasks_exactly_once(team, project):
    team.start("a", "b", external=True)
    with team.client.workspace.project.store.transaction():
        tasks = [team.push(f"Task {number}") for number in range(1000)]
    command = [sys.executable, "-c", WORKER]
    workers = [
        subprocess.Popen([*command, f"w{n}"], cwd=project.root, stdout=subprocess.PIPE, text=True)
        for n in range(8)
    ]
    for count in sorted(random.Random(3).sample(range(20, 900), 4)):
        wait_for(lambda: team.status().roles[1].waiting >= count or time.sleep(0.2), 300)  # noqa: B023
        kill_service(project.root)
    finished = [int(line) for worker in workers for line in worker.communicate()[0].split()]
    assert sorted(finished) == tasks
    assert Counter(visit.task for visit in team.visits("open")) == Counter(tasks)
    assert len(team.visits("routed")) == 1000


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["", "route:a", "route:b", "route:c", "route:boss"]), min_size=1))
def test_whatever_the_routes_a_task_has_one_live_visit_and_ends(team, results):
    team.start("a", "b", "c", external=True, roles={"boss": {"external": True}})
    task = team.push()
    for step in range(20):
        *earlier, last = team.route(task)
        assert all(visit.state == "routed" for visit in earlier)
        if last.state != "open":
            break
        team.call("claim", task_id=last.task_id)
        team.call("done", task_id=last.task_id, result=results[step % len(results)])
    assert last.state in ("finished", "failed")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"chain": ["a", "ghost"]}, "unknown role 'ghost'"),
        ({"chain": ["a", "b", "a"]}, "endless"),
        ({"folder": "nowhere"}, "nowhere does not exist"),
        ({"folder": ""}, "needs a work folder"),
        ({"folder": "/"}, "outside the tree"),
        ({"entry": "ghost"}, "unknown role"),
        ({"gates": [{"after": "a"}]}, "exactly one"),
        ({"gates": [{"after": "a", "guards": True, "back_to": "b"}]}, "forward"),
        ({"roles": ROLES | {"a": {"prompt": "x", "tools": ["guard_waive"]}}}, "unknown tool"),
        ({"roles": ROLES | {"a": {"promt": "x"}}}, "`promt` - at `roles.a`"),
        ({"roles": ROLES | {"b": {"preset": "AUTHOR"}}}, "`roles.b.preset`. It is one of: author"),
    ],
)
def test_a_bad_topology_is_refused_with_the_cause(team, change, cause):
    with pytest.raises(KhtuiError, match=cause):
        team.call(
            "define", **{"id": "p", "folder": ".", "roles": ROLES, "chain": ["a", "b"]} | change
        )


def test_an_outside_agent_edits_in_a_worktree_through_the_command_line(project, tmp_path):
    text = 'id = "p"\nfolder = "."\nchain = ["a"]\n[roles.a]\nexternal = true\n'
    (tmp_path / "p.toml").write_text("\ufeff" + text.replace("\n", "\r\n"))
    for words in (
        ["define", str(tmp_path / "p.toml")],
        ["deploy", "p"],
        ["push", "p", "Fix it"],
        ["claim", "1"],
    ):
        assert project.khtui("pipeline", *words).returncode == 0
    assert "already claimed" in project.khtui("pipeline", "claim", "1").stderr
    file = Path(project.khtui("pipeline", "worktree", "1").stdout.strip(), "ring.c")
    file.write_text(file.read_text().replace(BUG, FIX))
    assert "unknown role" in project.khtui("pipeline", "done", "1", "route:ghost").stderr
    project.khtui("pipeline", "done", "1", "ipv4: route: mended", "--artifact", "notes.txt")
    wait_for(lambda: "series:p-1" in project.khtui("pipeline", "inspect", "1").stdout)
    assert FIX in project.git("show", "p-1:ring.c")
    assert BUG in project.read("ring.c")
    project.git("config", "format.signOff", "true")
    project.khtui("pipeline", "pack", "p", str(tmp_path / "run.zip"), "--run")
    with zipfile.ZipFile(tmp_path / "run.zip") as package:
        assert FIX.encode() in package.read("run/p-1.mbox")
        assert b"Signed-off-by" not in package.read("run/p-1.mbox")
        assert json.loads(package.read("run/p-1.json"))["ledger"][0]["verdict"] == "pass"


def test_a_dead_claim_is_freed_and_an_unrouted_task_is_repaired(make_team, project):
    team = make_team(project, watchdog_seconds=0.1, claim_seconds=0.2)
    team.start("a", "b", external=True)
    forgotten, unrouted = team.push(), team.push()
    team.call("claim", task_id=forgotten, claimant="gone")
    with team.client.workspace.project.store.transaction() as db:
        broken = "state = 'done', json = json_set(CAST(json AS TEXT), '$.state', 'done')"
        db.execute(f"UPDATE board SET {broken} WHERE id = ?", [unrouted])
    expected = [(forgotten, "a"), (unrouted, "b")]
    wait_for(lambda: sorted((visit.task, visit.role) for visit in team.visits("open")) == expected)
    with pytest.raises(KhtuiError, match="claim of gone expired"):
        team.call("done", task_id=forgotten, result="Late.")


def test_only_a_person_removes_a_gate(team):
    team.start("a", external=True, gates=[{"after": "a", "approval": True}])
    without = {"id": "p", "folder": ".", "roles": {"a": {"external": True}}, "chain": ["a"]}
    with pytest.raises(Refused, match="approval after a"):
        team.client.workspace.call("pipeline_define", without, caller=Caller.PROGRAM)


def test_pausing_and_archiving_lose_nothing_and_deleting_needs_the_id(team):
    team.start("a", external=True)
    task = team.push()
    with pytest.raises(KhtuiError, match="Archive p first"):
        team.call("delete", pipeline_id="p", confirm="p")
    team.call("archive", pipeline_id="p")
    with pytest.raises(KhtuiError, match="Nothing was deleted"):
        team.call("delete", pipeline_id="p", confirm="yes")
    team.call("archive", pipeline_id="p", undo=True)
    with pytest.raises(KhtuiError, match="paused"):
        team.call("claim", task_id=task)
    team.call("deploy", pipeline_id="p")
    team.call("claim", task_id=task)
    assert team.call("done", Visit, task_id=task, result="").state == "finished"


def test_a_package_travels_without_secrets_and_needs_approval(
    team, make_team, make_repo, project, tmp_path
):
    skill = "---\nname: tidy\ndescription: Tidy up.\n---\nTidy up.\n"
    project.write(".git/khtui/memory/.agents/skills/tidy/SKILL.md", skill)
    role = {"prompt": f"Use scripted-key in {project.root}/docs.", "skills": ["tidy"]}
    team.start("a", roles={"a": role}, gates=[{"after": "a", "command": "make test"}])
    package = team.call("pack", str, pipeline_id="p", to=str(tmp_path / "p.zip"))
    other = make_team(make_repo(PROJECT))
    review = other.call("review_package", PackageReview, package=package)
    assert "make test" in review.needs_approval
    assert skill in review.needs_approval
    with pytest.raises(Refused):
        other.client.workspace.call(
            "pipeline_import",
            {"package": package, "approved": review.digest},
            caller=Caller.PROGRAM,
        )
    other.call("import", package=package, approved=review.digest)
    assert other.status().definition.roles["a"].prompt == "Use [secret withheld] in ./docs."
    other.call("deploy", pipeline_id="p")
    other.push()
    wait_for(lambda: "Follow the skill tidy" in str(other.server.requests))


def test_closing_waits_for_the_conductors_round(team, monkeypatch):
    project, entered, outcomes = team.client.workspace.project, threading.Event(), []

    def slow_patrol(*_arguments):
        entered.set()
        wait_for(lambda: project.closing.requested)
        time.sleep(0.2)
        outcomes.append(project.store.query("SELECT 1")[0][0])

    monkeypatch.setattr("khtui.pipeline.watchdog.patrol", slow_patrol)
    team.start("a", external=True)
    entered.wait()
    project.close()
    assert outcomes == [1]


def test_broken_json_is_named_by_its_line(tmp_path):
    (tmp_path / "team.JSON").write_text('{\n"id": "p",\n}')
    with pytest.raises(KhtuiError, match=r"team\.JSON is not valid .* line [23] "):
        read_definition(tmp_path / "team.JSON")


def test_a_skill_that_is_not_text_is_not_packed(team, project, tmp_path):
    skill = ".git/khtui/memory/.agents/skills/look"
    project.write(f"{skill}/SKILL.md", "---\nname: look\ndescription: Look.\n---\nLook.\n")
    project.write(f"{skill}/chart.png", b"\x89PNG\0\xff")
    team.start("a", roles={"a": {"external": True, "skills": ["look"]}})
    with pytest.raises(KhtuiError, match=r"chart\.png is not text"):
        team.call("pack", pipeline_id="p", to=str(tmp_path / "p.zip"))
    assert not (tmp_path / "p.zip").exists()


def test_a_package_with_damaged_content_is_named(team, tmp_path):
    team.start("a", external=True)
    file = Path(team.call("pack", str, pipeline_id="p", to=str(tmp_path / "p.zip")))
    data = file.read_bytes()
    start = data.index(b"pipeline.json") + len(b"pipeline.json")
    file.write_bytes(data[:start] + b"\xff" * 8 + data[start + 8 :])
    with pytest.raises(KhtuiError, match="is not a pipeline package"):
        team.call("review_package", package=str(file))
