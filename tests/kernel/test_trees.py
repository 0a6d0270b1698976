"""An edited tree is the one that git's own index would give."""

import os
import random

import pytest

from khtui.core.project import Project
from khtui.demo.story import create_project
from khtui.kernel import git as gits
from khtui.kernel.git import Blob, Git, GitError
from khtui.kernel.indexes import small_index

# A folder sorts as if its name ended in a slash, which is between "." and "0".
NAMES = ("a", "a.c", "a0", "a-b", "b c", "line\nbreak", "é", os.fsdecode(b"\xff"), "100644 x")


@pytest.fixture
def git(tmp_path):
    return Project(create_project(tmp_path / "project")).part(Git)


def by_git(git, files):
    with small_index(git, files) as env:
        return git.line("write-tree", "--missing-ok", env=env)


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_give_the_tree_that_git_writes(git, seed):
    dice, files, tree = random.Random(seed), {}, git.line("mktree")
    blobs = [git.store(mode.encode(), mode) for mode in ("100644", "100755", "120000")]
    blobs.append(Blob("160000", "1" * len(tree)))
    for _ in range(8):
        wanted = {path: blob for path, blob in files.items() if dice.random() < 0.6}
        for _ in range(dice.randrange(25)):
            new = "/".join(dice.choices(NAMES, k=dice.randint(1, 4)))
            clash = [p for p in wanted if p.startswith(f"{new}/") or new.startswith(f"{p}/")]
            wanted = {p: b for p, b in wanted.items() if p not in clash} | {new: dice.choice(blobs)}
        edits = {p: wanted.get(p) for p in files | wanted if files.get(p) != wanted.get(p)}
        files, tree = wanted, git.edit_tree(tree, edits)
        assert tree == by_git(git, files)
    assert git.edit_tree(tree, dict.fromkeys(files)) == git.line("mktree")


def test_a_tree_that_is_gone_is_not_taken_for_an_empty_one(git):
    with pytest.raises(GitError, match="cannot read the tree"):
        git.edit_tree("1" * 40, {"a.c": git.store(b"")})


def test_blobs_beyond_what_is_read_ahead_are_still_read(git, monkeypatch):
    monkeypatch.setattr(gits, "_READ_AHEAD_BYTES", 5)
    contents = [b"", b"ab\n", b"longer than that"]
    blobs = [git.store(each) for each in contents]
    read = git.reader([*blobs, gone := Blob("100644", "1" * 40)])
    assert [*map(read, blobs)] == contents
    with pytest.raises(GitError):
        read(gone)
