"""The remembered list of untracked files is always the one that git would give."""

import random
import shutil
from pathlib import Path

import pytest

from khtui.kernel.watching import TreeWatch
from khtui.kernel.worktree import Worktree

PATHS = ["new.c", "a/new.c", "a/x.tmp", "a/b/deep.h", "a/*.c", "kept.c", "a/kept.c", "z.log"]
RULES = ["*.tmp\n", "new.c\n", "b/\n", "z.log\n", ""]


@pytest.mark.parametrize("seed", range(4))
def test_it_follows_files_rules_and_the_index(make_repo, open_workspace, monkeypatch, seed):
    monkeypatch.setattr("khtui.kernel.watching.WATCH_FROM_FILES", 0)
    repo = make_repo({"kept.c": "", "a/kept.c": "", "a/b/kept.c": ""})
    project, chance = open_workspace(repo).project, random.Random(seed)
    rule_files = [".gitignore", "a/.gitignore", ".git/info/exclude"]
    rule_files.append(str(Path.home() / ".config/git/ignore"))
    steps = [
        *[lambda path: repo.write(path, "int x;\n")] * 4,
        *[lambda path: (repo.root / path).unlink(missing_ok=True)] * 2,
        lambda _: repo.write(chance.choice(rule_files), chance.choice(RULES)),
        lambda path: repo.git("update-index", "--force-remove", "--", path),
        lambda _: repo.git("add", "-A"),
        lambda _: shutil.rmtree(repo.root / "a/b", ignore_errors=True),
    ]
    for _ in range(60):
        chance.choice(steps)(chance.choice(PATHS))
        afresh = Worktree(project).new_files()
        assert project.part(Worktree).new_files() == afresh
    assert project.part(TreeWatch).watching
