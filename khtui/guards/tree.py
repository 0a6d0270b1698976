"""What the guards may ask of a tree, when there is one."""

from dataclasses import replace
from typing import Protocol

from khtui.kernel.diffs import FileDiff, Hunk

_REACH = 600
"""How many lines a hunk may grow each way in search of its function's ends."""


class UnchangedTree(Protocol):
    """The tree that a patch is for."""

    def read(self, path: str) -> str | None:
        """Return the file as it is before the change; None if it is not there."""

    def defines(self, name: str, near: str) -> bool | None:
        """Whether a Kconfig symbol or macro exists; None when this tree cannot tell."""


def widened(file: FileDiff, text: str | None) -> list[Hunk]:
    """Return the hunks grown to whole functions, or as they are if they do not fit `text`."""
    lines = (text or "").removesuffix("\n").split("\n")
    grown: list[Hunk] = []
    end, shift = 0, 0
    for hunk in file.hunks:
        old = [line[1:] for line in hunk.lines if line[0] in " -"]
        start = _place(old, lines, hunk.old_start - bool(old))
        if text is None or start is None or start < end:
            return file.hunks
        top = _boundary(lines, start, -1, end)
        if not grown or top > end:
            if grown:
                grown[-1].lines += _context(lines[end : _boundary(lines, end, 1, top)])
            grown.append(replace(hunk, new_start=top + 1 + shift, lines=[]))
            end = top
        grown[-1].lines += [*_context(lines[end:start]), *hunk.lines]
        end = start + len(old)
        shift += sum((line[0] == "+") - (line[0] == "-") for line in hunk.lines)
    if grown:
        grown[-1].lines += _context(lines[end : _boundary(lines, end, 1, len(lines))])
    return grown


def fits(file: FileDiff, text: str | None) -> bool:
    """Whether the patch is for this version of the file, or is in it already."""
    if text is None:
        return file.old_path is None
    lines = text.removesuffix("\n").split("\n")
    return any(
        all(
            _place([x[1:] for x in h.lines if x[0] in side], lines, 0) is not None
            for h in file.hunks
        )
        for side in (" -", " +")
    )


def _place(old: list[str], lines: list[str], stated: int) -> int | None:
    """Return the index of the `old` lines that is nearest to `stated`, as `git apply` would."""
    if lines[stated : stated + len(old)] == old:
        return stated
    starts = (at for at, line in enumerate(lines) if line == old[0])
    places = [at for at in starts if lines[at : at + len(old)] == old]
    return min(places, key=lambda at: abs(at - stated), default=None)


def _boundary(lines: list[str], at: int, step: int, limit: int) -> int:
    """Return the nearest index, going by `step`, just below a `}` in the first column."""
    for _ in range(_REACH):
        if at == limit or not 0 < at <= len(lines) or lines[at - 1].startswith("}"):
            break
        at += step
    return at


def _context(lines: list[str]) -> list[str]:
    return [f" {line}" for line in lines]
