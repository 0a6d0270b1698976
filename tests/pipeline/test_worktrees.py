"""A task's work outlasts what happens to the repository, or its loss is told."""

import shutil
from pathlib import Path

import pytest

from khtui.core.errors import KhtuiError
from khtui.demo.server import Step
from khtui.kernel.git import Git
from tests.support.agent import BUG, FIX, wait_for
from tests.support.repos import Repo, to_reftable


def mended(team, task):
    """The worktree of a task that is now claimed, with the fix in it."""
    team.call("claim", task_id=task)
    folder = Repo(Path(team.call("worktree", str, task_id=task)))
    folder.replace("ring.c", BUG, FIX)
    return folder


def finish(team, task):
    team.call("done", task_id=task, result="Done.")
    assert team.ended(task)[-1].note == f"Queued in the series p-{task}."


def kept(team):
    project = team.client.workspace.project
    rows = project.store.query("SELECT path, blob FROM replaced_files")
    return {Path(p.decode()).name: project.part(Git).run("cat-file", "blob", b) for p, b in rows}


@pytest.mark.parametrize(
    "setting",
    [
        "reftable",
        "git config core.autocrlf true; git config core.fileMode false",
        "git sparse-checkout set --no-cone /Makefile",
        'mv .git "$HOME/store"; ln -s "$HOME/store" .git',
        "git init -q sub; git -C sub commit -q --allow-empty -m 1; git submodule -q add ./sub sub; "
        "git commit -qm sub; git config submodule.recurse true",
    ],
)
def test_a_tasks_patch_is_only_its_change(make_team, project, setting):
    if setting == "reftable":
        to_reftable(project)
    else:
        project.sh(setting)
    team = make_team(project)
    team.start("a", "b", external=True)
    tags = "Reported-by: A <a@example.org>\n{}Closes: https://example.org/1\n"
    task = team.push(description="Why.\n\n" + tags.format("Tested-by: B <b@example.org>\n"))
    mended(team, task)
    team.call("done", task_id=task, result="")
    team.call("claim", task_id=task + 1)
    assert Repo(Path(team.call("worktree", str, task_id=task + 1))).git("status", "-s") == (
        " M ring.c\n"
    )
    team.call("done", task_id=task + 1, result="")
    assert team.ended(task)[-1].state == "finished"
    assert project.git("diff", "--numstat", "main", "p-1") == "1\t1\tring.c\n"
    assert project.git("log", "-1", "--format=%b", "p-1") == f"Why.\n\n{tags.format('')}\n"
    assert project.git("status", "-s", "-b") == "## main\n"


def test_a_claimed_task_survives_a_renamed_folder_an_amend_and_gc(team, make_team, project):
    team.start("a", external=True)
    mended(team, task := team.push())
    team.client.workspace.project.close()
    moved = Repo(project.root.rename(project.root.with_name(f"{project.root.name}-moved")))
    moved.sh(
        "echo more >> README.md; git commit -qa --amend -m other; "
        "git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    finish(team := make_team(moved), task)
    assert FIX in moved.git("show", "p-1:ring.c")
    team.call("archive", pipeline_id="p")
    team.call("delete", pipeline_id="p", confirm="p")
    assert not moved.git("for-each-ref", "refs/khtui")


@pytest.mark.parametrize("gone", [".", ".."])
def test_a_lost_worktree_is_told_and_finishes_nothing(team, gone):
    team.start("a", external=True)
    shutil.rmtree((mended(team, task := team.push()).root / gone).resolve())
    for _ in range(2):
        with pytest.raises(KhtuiError, match="are lost"):
            team.call("done", task_id=task, result="Done.")
    Repo(Path(team.call("worktree", str, task_id=task))).replace("ring.c", BUG, FIX)
    assert "are lost" in team.status().alerts[0].text
    finish(team, task)


def test_an_abandoned_worktrees_work_is_kept(make_team, project):
    project.write(".git/info/exclude", ".config\n")
    team = make_team(project, watchdog_seconds=0.1)
    team.start("a", external=True)
    folder = mended(team, task := team.push())
    files = {".config": b"mine\n", "fw.bin": bytes(2**21)}
    for name, content in files.items():
        folder.write(name, content)
    with team.client.workspace.project.store.transaction() as db:
        db.execute("UPDATE board SET json = json_set(CAST(json AS TEXT), '$.claimed', 1)")
    wait_for(lambda: not folder.root.exists())
    assert FIX in team.call("inspect", dict, task_id=task)["diff"]
    assert kept(team) == files
    assert "fw.bin" in team.status().alerts[0].text
    team.call("deploy", pipeline_id="p")
    assert team.status().alerts == []


@pytest.mark.parametrize("way", ["commit", "block"])
def test_the_commit_has_its_authors_message(team, project, way):
    team.start("author", "reviewer", external=True, roles={"reviewer": {"preset": "reviewer"}})
    team.scripts["reviewer"] = lambda _brief: [Step("Fine.\n```commit\nmine now\n```")]
    task = team.push()
    message = "ring: stop at the size\n\nOne more overflowed.\n\nSigned-off-by: M <m@example.org>"
    folder = mended(team, task)
    if way == "commit":
        folder.commit(message)
    team.call("done", task_id=task, result=f"Done.\n```commit\n{message}\n```" * (way == "block"))
    assert team.ended(task)[-1].state == "finished"
    assert (
        project.git("log", "-1", "--format=%B", f"p-{task}").strip()
        == message.rpartition("\n\n")[0]
    )
