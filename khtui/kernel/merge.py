"""Three-way merges: khtui's own of one file, and git's of trees."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from khtui.core.text import decode
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Blob, Git, GitError, split_paths

_MARKER = re.compile(r"\+(<{7,}|>{7,}|\|{7,}) \S")
_SCAFFOLD = {
    f"GIT_{who}_{what}": "khtui" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


class Merged(NamedTuple):
    blob: Blob | None
    clean: bool
    """False when both sides changed the same lines; `theirs` then won there."""


class _Change(NamedTuple):
    start: int
    end: int
    lines: tuple[bytes, ...]

    def overlaps(self, other: "_Change") -> bool:
        same_place = (self.start, self.end) == (other.start, other.end)
        return same_place or (self.start < other.end and other.start < self.end)


def merge(git: Git, ancestor: Blob | None, ours: Blob | None, theirs: Blob | None) -> Merged:
    """A three-way merge. Unlike git's, it lets the two sides change neighbouring lines."""
    if ours in (ancestor, theirs):
        return Merged(theirs, clean=True)
    if theirs == ancestor:
        return Merged(ours, clean=True)
    if not (ancestor and ours and theirs):
        return Merged(theirs, clean=False)
    wanted = _changes(git, ancestor, theirs)
    others = [change for change in _changes(git, ancestor, ours) if change not in wanted]
    kept = [change for change in others if not any(map(change.overlaps, wanted))]
    lines = split_lines(git.read(ancestor))
    for change in sorted([*wanted, *kept], reverse=True):
        lines[change.start : change.end] = change.lines
    mode = ours.mode if theirs.mode == ancestor.mode else theirs.mode
    return Merged(git.store(b"".join(lines), mode), clean=kept == others)


def merge_trees(git: Git, ancestor: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """git's three-way merge of trees, and the files that conflict in it."""

    def scaffold(tree: str, *parent: str) -> str:
        return git.line("commit-tree", tree, *parent, "-m", ".", env=_SCAFFOLD)

    if ours == ancestor:
        return theirs, []
    root = scaffold(ancestor)
    sides = [scaffold(tree, "-p", root) for tree in (ours, theirs)]
    done = git.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
    if done.returncode not in (0, 1) or not done.stdout:
        raise GitError(
            "git merge-tree failed (it needs git 2.38): {0}", decode(done.stderr).strip()
        )
    tree, *conflicts = split_paths(done.stdout)
    return tree, conflicts or ["(a folder)"] * done.returncode


def new_markers(git: Git, base: str, tree: str) -> Iterator[tuple[str, int]]:
    """The path and line of each conflict marker that `tree` has and `base` does not."""
    command = ("diff-tree", "-p", "-M", "-U0", "--text", "-G^[<>|]{7}", base, tree)
    diff = git.run(*command, env=git.without_index)
    for file in split_diff(decode(diff)):
        rows = (row for hunk in file.hunks for row in hunk.numbered())
        yield from ((file.path, n) for _, n, line in rows if n and _MARKER.match(line))


def _changes(git: Git, old: Blob, new: Blob) -> list[_Change]:
    lines = split_lines(git.read(new))
    return [
        _Change(removed.start - 1, removed.stop - 1, tuple(lines[n - 1] for n in added))
        for removed, added in git.hunks(old, new)
    ]


def split_lines(content: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", content)
