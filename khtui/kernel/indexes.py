"""Temporary indexes, in which git builds trees and applies patches without the person's own."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePosixPath

from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.text import decode
from khtui.kernel.git import Blob, Git, index_info, split_paths


class DoesNotApply(KhtuiError):
    """A patch does not fit a tree. The message is git's."""


@contextmanager
def copied_index(git: Git, environ: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """The environment in which git works on a copy of the person's index."""
    with tempfile.TemporaryDirectory() as folder:
        if (index := git.location.git_dir / "index").exists():
            shutil.copy2(index, folder)  # git tells by its time which entries to doubt
        yield git_environ(environ) | {"GIT_INDEX_FILE": f"{folder}/index"}


@contextmanager
def small_index(git: Git, entries: Mapping[str, Blob]) -> Iterator[dict[str, str]]:
    """The environment of an index with only these files. The whole tree's is slow to write."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git.run("update-index", "-z", "--index-info", stdin=index_info(entries, 0), env=env)
        yield env


def staged_blobs(git: Git, env: Mapping[str, str]) -> dict[str, Blob]:
    rows = (row.partition("\t") for row in git.fields("ls-files", "-z", "--stage", env=env))
    return {path: Blob(*header.split()[:2]) for header, _, path in rows}


def marked_files(git: Git, env: Mapping[str, str] | None = None) -> list[str]:
    """The files on disk that are marked assume-unchanged or skip-worktree."""
    rows = git.fields("ls-files", "-z", "-v", env=env)
    return [row[2:] for row in rows if row[0] in "hsS" and (git.root / row[2:]).exists()]


def applied(git: Git, onto: str, patch: bytes, *options: str) -> str:
    """The tree `onto` with a patch, as `git apply` makes it with these options."""
    before = _files_concerned(git, onto, patch)
    with small_index(git, before) as env:
        exactly = ("--whitespace=nowarn", "--no-ignore-whitespace")
        done = git.attempt("apply", "--cached", *exactly, *options, stdin=patch, env=env)
        if done.returncode:
            raise DoesNotApply(decode(done.stderr).strip())
        after = staged_blobs(git, env)
    changed = (path for path in before | after if before.get(path) != after.get(path))
    return git.edit_tree(onto, {path: after.get(path) for path in changed})


def _files_concerned(git: Git, tree: str, patch: bytes) -> dict[str, Blob]:
    """The tree's files that a patch names, and any that stand in the way of a new one."""
    names = set()
    for direction in ([], ["-R"]):  # each lists only one name of a renamed file
        listing = git.attempt("apply", "--numstat", "-z", *direction, stdin=patch).stdout
        names |= {PurePosixPath(row.split("\t", 2)[2]) for row in split_paths(listing)}
    inside = [name for name in names if not (name.is_absolute() or ".." in name.parts)]
    above = {str(folder) for name in inside for folder in name.parents[:-1]}
    return git.blobs_at(tree, above) | git.blobs_at(tree, map(str, inside), "-r")
