"""Taking one edit back out of a file that has changed since."""

import re
from typing import NamedTuple

from khtui.kernel.git import Blob, Git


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


def _changes(git: Git, old: Blob, new: Blob) -> list[_Change]:
    lines = split_lines(git.read(new))
    return [
        _Change(removed.start - 1, removed.stop - 1, tuple(lines[n - 1] for n in added))
        for removed, added in git.hunks(old, new)
    ]


def split_lines(content: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", content)
