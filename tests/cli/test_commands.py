"""The real command, through the real service."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import khtui
from khtui.cli.common import Progress
from khtui.core.location import locate
from khtui.demo.server import Step, calling, in_order
from khtui.service.client import Client
from khtui.service.protocol import socket_path
from tests.support.agent import BUG, DONE, FIX, processes_naming, wait_for
from tests.support.repos import Repo

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)
BREAK = calling("edit_file", path="ring.c", old=BUG, new="ring->size")
SOURCE = Path(khtui.__file__).parents[1]


@pytest.mark.parametrize(
    ("steps", "status", "outcome"),
    [
        ([MEND, DONE], 0, "done"),
        ([BREAK, DONE], 1, "failed"),
        ([calling("search", pattern="x")], 1, "limit"),
        ([calling("write_file", path="unbuilt.c", content="int a;\n"), DONE], 2, "incomplete"),
        ([Step("bad key", status=401)], 2, "error"),
    ],
)
def test_a_task_exits_0_only_when_done_and_verified(project, server, steps, status, outcome):
    server.script = in_order(*steps)
    done = project.khtui("--task", "Mend it", "--max-turns", "5", "--json", **server.environ)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, events[-1]["outcome"]) == (status, outcome)


@pytest.mark.parametrize(
    ("flags", "status"), [([], 2), (["--mode", "read-only"], 0), (["--task-type", "review"], 0)]
)
def test_a_claim_with_no_change_exits_0_only_where_none_was_asked_for(
    project, server, flags, status
):
    missed = calling("edit_file", path="ring.c", old="not there", new="x")
    server.script = in_order(missed, Step("Fixed."))
    assert project.khtui("--task", "Mend it", *flags, **server.environ).returncode == status


def test_escapes_from_the_model_do_not_reach_the_terminal(project, server):
    server.script = in_order(Step("[PATCH v2 1/3] \x1b]0;title\x07\x1b[2J"))
    done = project.khtui("--task", "-", stdin="Say it\r\n", **server.environ)
    assert "[PATCH v2 1/3] ␛]0;title␇␛[2J" in done.stdout


def test_each_request_brings_its_own_model_settings(project, server):
    project.khtui("--task", "one", **server.environ)
    project.khtui("--task", "two", **server.environ | {"KH_API_KEY": "another-key"})
    assert server.keys == ["scripted-key", "another-key"]


def test_a_session_is_resumed_by_its_id(project, server):
    project.khtui("--task", "first words", "--exclude", "ring.h", **server.environ)
    (row,) = project.khtui_json("sessions")[1]["sessions"]
    server.script = in_order(calling("read_file", path="ring.h"), DONE)
    done = project.khtui("--resume", row["id"], "--task", "more", **server.environ)
    assert "first words" in str(server.requests[-1])
    assert "ring.h is excluded" in done.stdout


def test_a_misspelt_command_gets_a_suggestion(tmp_path):
    assert "Did you mean verify?" in Repo(tmp_path).khtui("verfy").stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("verify --json", "not inside a git work tree"),
        ("series --json fixup", "not inside a git work tree"),
        ("series drop one --json", "invalid int value"),
        ("verfy --json", "Did you mean verify?"),
    ],
)
def test_with_json_an_error_is_an_object_too(tmp_path, words, cause):
    done = Repo(tmp_path).khtui(*words.split())
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, cause in error, error in done.stderr) == (2, True, True)


def test_a_guests_own_json_flag_is_not_ours(tmp_path):
    done = Repo(tmp_path).khtui("guest", "--", "lsblk", "--json")
    assert (done.returncode, done.stdout) == (2, "")


def test_outside_a_tree(tmp_path):
    done = Repo(tmp_path).khtui("--task", "x")
    assert (done.returncode, "not inside a git work tree" in done.stderr) == (2, True)


@pytest.mark.parametrize("running", [False, True])
def test_a_bad_settings_file_is_named(project, running):
    project.khtui("call", "job_list") if running else None
    project.write(".git/khtui/settings.toml", "[agent]\nmode = 'bold'\n")
    done = project.khtui("--task", "x")
    assert (done.returncode, "settings.toml" in done.stderr, "bold" in done.stderr) == (
        2,
        True,
        True,
    )


def test_doctor_names_what_is_missing_and_how_to_get_it(project, tmp_path):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    done = project.khtui("doctor", PATH=str(tmp_path))
    assert done.returncode == 2
    for part in (str(project.root), "apt-get install bubblewrap", "sparse", "DEEPSEEK_API_KEY"):
        assert part in done.stdout


def test_a_script_cannot_call_what_is_for_people(project):
    done = project.khtui("call", "exclusion_lift", '{"pattern": "a"}', stdin="y\n")
    assert (done.returncode, "a person at a terminal" in done.stderr) == (2, True)


def test_the_self_test_fails_when_a_feature_is_broken(tmp_path):
    sabotage = (
        "import sys, khtui.agent.tools.policy as policy, khtui.cli.selftest as test;"
        "policy.check_command = str; test.CHECKS = test.CHECKS[2:3]; sys.exit(test.self_test())"
    )
    done = subprocess.run([sys.executable, "-c", sabotage], capture_output=True, text=True)
    assert (done.returncode, done.stdout[:11]) == (1, "FAIL policy")


def test_clients_that_start_together_share_one_private_service(project):
    client = Client(locate(project.root), person=False)
    with ThreadPoolExecutor(4) as pool:
        cursors = set(pool.map(lambda _: client.events(-1, 0).last, range(4)))
    assert len(cursors) == 1
    assert socket_path(client.location).parent.stat().st_mode & 0o777 == 0o700
    assert (project.root / ".git/khtui").stat().st_mode & 0o777 == 0o700


def test_the_service_leaves_when_idle(project):
    project.khtui("call", "job_list", KH_SERVICE_IDLE_SECONDS="0.5")
    wait_for(lambda: not processes_naming(f"khtui.service {project.root}"))
    assert project.khtui("call", "job_list").returncode == 0


def test_an_upgrade_replaces_an_idle_service(project, tmp_path, monkeypatch):
    monkeypatch.delenv("KHTUI_BUILD")
    client = Client(locate(project.root), person=False)
    client.call("job_list", object)
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(SOURCE / "khtui", tmp_path / "khtui", ignore=ignored)
    Repo(tmp_path).append("khtui/__init__.py", "\n")
    Repo(tmp_path).replace("khtui/core/job_operations.py", "running and recent", "upgraded")
    assert "upgraded jobs" in project.khtui("call", PYTHONPATH=str(tmp_path)).stdout


def test_only_the_ide_loads_textual():
    script = "import sys, khtui.core.operations as w, khtui.cli.main\n"
    script += "w.operations(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"textual", "openai", "mcp"}.isdisjoint(loaded)


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_the_self_test(tmp_path, kind):
    clone = Repo(tmp_path / "source")
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "screenshots")
    shutil.copytree(SOURCE, clone.root, ignore=ignored)
    pip = [sys.executable, "-m", "pip", "-q"]
    if kind == "wheel":
        subprocess.run(
            [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, clone.root],
            check=True,
        )
        source = str(next(tmp_path.glob("*.whl")))
    else:
        source = f"git+file://{Repo.create(clone.root, {}).root}"
    site = tmp_path / "site"
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-build-isolation", "--target", site, source], check=True
    )
    shutil.rmtree(clone.root)
    shipped = {path.name for path in (site / "khtui/styles").glob("*.tcss")}
    assert shipped == {path.name for path in (SOURCE / "styles").glob("*.tcss")}
    arguments = ["--self-test"] if kind == "wheel" else ["--demo", "--task", "Fix it"]
    done = Repo(tmp_path).khtui(*arguments, PYTHONPATH=str(site))
    assert done.returncode == 0, done.stdout + done.stderr
    assert (" 0 failed" if kind == "wheel" else "Proved") in done.stdout


def test_a_growing_count_does_not_fill_the_terminal(capsys, monkeypatch):
    progress, now = Progress(), 0
    monkeypatch.setattr("time.monotonic", lambda: now)
    for now in range(7):
        progress(f"Indexed {now},000 of 9,000 files")
    progress("L1 checkpatch")
    said = ["Indexed 0,000 of 9,000 files", "Indexed 5,000 of 9,000 files", "L1 checkpatch"]
    assert capsys.readouterr().err.splitlines() == said


def test_setting_up_leaves_the_trees_own_guide_alone(project):
    """Mainline's AGENTS.md is a link to its README."""
    (project.root / "AGENTS.md").symlink_to("README.md")
    project.commit("docs: link the guide")
    for words in ("memory init", "hook install", "mcp setup", "mcp contract", "index"):
        assert project.khtui(*words.split()).returncode == 0
    assert project.git("status", "--porcelain", "--ignored") == ""
