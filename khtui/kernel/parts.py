"""Taking some of a change's lines, and leaving the rest."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from khtui.core.errors import KhtuiError
from khtui.core.text import decode
from khtui.kernel.diffs import Hunk, split_diff
from khtui.kernel.git import Blob, FileChange, Git
from khtui.kernel.merge import split_lines

_SPAN = re.compile(r"([+-]?)(\d{1,9})(?:-(\d{1,9}))?")


class Span(NamedTuple):
    sign: str
    """`+` for added lines, `-` for removed ones, and none for each whole run that it touches."""
    first: int
    last: int


class Run(NamedTuple):
    """Changed lines with no unchanged one among them. An empty range starts below its place."""

    removed: range
    added: range


def read_spans(spec: str) -> tuple[str, list[Span]]:
    """Read `PATH:10-20,+31,-28`."""
    path, _, items = spec.rpartition(":")
    found = [match for item in items.split(",") if (match := _SPAN.fullmatch(item.strip()))]
    if not path or len(found) != items.count(",") + 1:
        raise KhtuiError(
            "{0!r} names no lines. Write PATH:10-20 for the changes there, PATH:+12 for one added "
            "line, or PATH:-12 for one removed line.",
            spec,
        )
    return path, [Span(each[1], int(each[2]), int(each[3] or each[2])) for each in found]


def runs_of(hunk: Hunk) -> Iterator[Run]:
    marks = [line[0] for line in hunk.lines if line[0] != "\\"]
    old = hunk.old_start + all(mark == "+" for mark in marks)
    new = hunk.new_start + all(mark == "-" for mark in marks)
    for is_context, group in groupby(marks, " ".__eq__):
        run = "".join(group)
        before, after = len(run) - run.count("+"), len(run) - run.count("-")
        if not is_context:
            yield Run(range(old, old + before), range(new, new + after))
        old, new = old + before, new + after


def choosable_diff(git: Git, base: str, tree: str, *paths: str) -> str:
    """The diff whose line numbers `part_of` goes by."""
    return decode(git.run("diff-tree", "-p", "--no-renames", base, tree, "--", *paths))


def part_of(git: Git, base: str, tree: str, spans: dict[str, list[Span]]) -> str:
    """`tree`, with only these lines of the change to each of these files."""
    changes = {change.path: change for change in git.changes(base, tree)}
    edits = {}
    for path, wanted in spans.items():
        files = split_diff(choosable_diff(git, base, tree, path)) if path in changes else []
        runs = [run for file in files for hunk in file.hunks for run in runs_of(hunk)]
        removed, added = _chosen(path, runs, wanted)
        edits[path] = _with_only(git, changes[path], runs, removed, added)
    return git.edit_tree(tree, edits)


def _chosen(path: str, runs: Sequence[Run], spans: Sequence[Span]) -> tuple[set[int], set[int]]:
    removed: set[int] = set()
    added: set[int] = set()
    for sign, first, last in spans:
        found: list[Run] = []
        for run in runs:
            beside = run.added or range(run.added.start - 1, run.added.start + 1)
            side = run.removed if sign == "-" else run.added if sign else beside
            if common := range(max(first, side.start), min(last + 1, side.stop)):
                found.append(
                    {"-": Run(common, range(0)), "+": Run(range(0), common), "": run}[sign]
                )
        if not found:
            place = f"{sign}{first}" + f"-{last}" * (last != first)
            raise KhtuiError("{0} has no changed line at {1}.", path, place)
        removed.update(*(run.removed for run in found))
        added.update(*(run.added for run in found))
    return removed, added


def _with_only(
    git: Git, change: FileChange, runs: Sequence[Run], removed: set[int], added: set[int]
) -> Blob | None:
    old, new = (split_lines(git.read(blob)) if blob else [] for blob in change[1:])
    lines, done = [], 0
    for run in runs:
        lines += old[done : run.removed.start - 1]
        # In pairs, so that a line's new form stands where its old form stood.
        for before, after in zip_longest(run.removed, run.added):
            lines += [old[before - 1]] if before and before not in removed else []
            lines += [new[after - 1]] if after in added else []
        done = run.removed.stop - 1
    lines += old[done:]
    if lines == new:
        return change.after
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
    kept = change.before or change.after
    assert kept
    return git.store(b"".join(ended + lines[-1:]), kept.mode)
