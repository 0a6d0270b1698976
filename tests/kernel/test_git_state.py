"""Reading where git stands, after real git has stopped in each way."""

import pytest

from khtui.kernel import git_state
from khtui.kernel.git_state import GitState, read_git_state
from khtui.series.queue import Queue

DIVERGED = """
git checkout -qb theirs
echo new > b.c; git add b.c; git commit -qm 'add b'
echo theirs > 'a b.c'; git commit -qam 'change a'
git checkout -q main
echo ours > 'a b.c'; git commit -qam ours
echo again > 'a b.c'; git commit -qam again
"""


@pytest.fixture
def repo(make_repo):
    made = make_repo({"a b.c": "first\n"})
    made.sh(DIVERGED)
    return made


@pytest.mark.parametrize(
    ("command", "operation", "branch", "step", "commit"),
    [
        ("git cherry-pick theirs", "cherry-pick", "main", None, "theirs"),
        ("git cherry-pick main..theirs", "cherry-pick", "main", None, "theirs"),
        ("git merge theirs", "merge", "main", None, "theirs"),
        ("git revert main~", "revert", "main", None, "main~"),
        ("git rebase main theirs", "rebase", "theirs", (2, 2), "theirs"),
        ("git rebase --apply main theirs", "rebase", "theirs", (2, 2), "theirs"),
        ("git format-patch --stdout main..theirs | git am -3", "am", "main", (2, 2), ""),
    ],
)
def test_an_operation_that_stopped(repo, call_in, command, operation, branch, step, commit):
    project = call_in(repo).project
    repo.sh(f"! {command}")
    assert read_git_state(project) == GitState(
        branch=branch,
        detached=operation == "rebase",
        operation=operation,
        step=step,
        commit=commit and repo.git("rev-parse", commit).strip(),
        subject="ours" if operation == "revert" else "change a",
        conflicted=("a b.c",),
    )
    repo.git("add", "-u")
    assert (read_git_state(project).operation, read_git_state(project).conflicted) == (
        operation,
        (),
    )
    repo.git(operation, "--abort")
    assert read_git_state(project) == GitState(branch)


def test_branches_series_and_bisection(repo, call_in):
    call = call_in(repo)
    call.part(Queue).start(call, "fix", "main", switch=True)
    assert read_git_state(call.project) == GitState("fix", is_series=True)
    repo.git("bisect", "start", "fix", "fix~2")
    assert read_git_state(call.project) == GitState("fix", True, True, "bisect")
    repo.sh("git bisect reset; git checkout -q --detach")
    short = repo.git("rev-parse", "--short", "HEAD").strip()
    assert read_git_state(call.project) == GitState(short, detached=True)


def test_each_work_tree_has_its_own(repo, call_in, tmp_path):
    repo.sh(f"git worktree add -q {tmp_path}/other theirs; ! git merge theirs")
    project = call_in(repo).project
    assert read_git_state(project.beside(tmp_path / "other")) == GitState("theirs")


def test_a_remembered_state_is_read_again_once_git_has_acted(repo, call_in, monkeypatch):
    monkeypatch.setattr(git_state, "_SETTLED_NANOSECONDS", -(10**9))
    project = call_in(repo).project
    for command, operation, conflicted in (
        ("true", None, ()),
        ("! git merge theirs", "merge", ("a b.c",)),
        ("git add -u", "merge", ()),
        ("git commit -qm merged", None, ()),
    ):
        repo.sh(f"sleep 0.02; {command}")
        state = read_git_state(project)
        assert (state.operation, state.conflicted) == (operation, conflicted)
