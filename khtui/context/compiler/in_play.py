"""What the work is already about: conflicts, the last findings, and what has been changed."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from khtui.code.index.text import TextIndex
from khtui.context.compiler.passages import SourceText, Span
from khtui.context.compiler.tree import Passage, TreeView
from khtui.context.manifest import Selection
from khtui.core.phrases import phrase
from khtui.kernel.git import Git
from khtui.kernel.git_state import read_git_state
from khtui.kernel.worktree import Worktree

_OF_CONFLICTS = re.compile(
    r"\b(?:conflict|resol[vu]|cherry.?pick|rebas|merg|backport|marker)|冲突", re.I | re.A
)
_OF_FINDINGS = re.compile(
    r"\b(?:fix|warn|error|finding|fail|complain|sparse|checkpatch|build|compil)|警告|错误|修",
    re.I | re.A,
)
_OF_CHANGES = re.compile(
    r"\b(?:(?:my|your|our|the|this|these|that|last|uncommitted) (?:\w+ )?"
    r"(?:change|patch|diff|edit|hunk)(?:e?s)?)\b|补丁|改动",
    re.I | re.A,
)
_CONFLICT = re.compile(rb"^<{7} .*?^>{7} ", re.M | re.S)
_MOST_FILES, _MOST_PLACES = 20, 12
_AROUND = 8
_LONGEST = 150
Place = tuple[str, int, int]


class InPlay:
    def __init__(self, tree: TreeView, text: str, selection: Selection) -> None:
        self._tree, self._text, self._selection = tree, text, selection

    @cached_property
    def paths(self) -> list[str]:
        """The files to favour in ranking. So many that they say nothing are left out."""
        dirty = self._tree.call.part(TextIndex).changed_files()
        found = (path for path, _ in self._selection.findings)
        groups = (self._conflicted, [*{*found}], self._selection.edited, sorted(dirty))
        return [path for group in groups if len(group) <= _MOST_FILES for path in group]

    @cached_property
    def spoken_of(self) -> list[Passage]:
        """The code of the first kind that the message refers to and that there is."""
        kinds = (
            (_OF_CONFLICTS, self._conflicts, phrase("it conflicts")),
            (_OF_FINDINGS, self._findings, phrase("the last verification found something here")),
            (_OF_CHANGES, self._changes, phrase("it has uncommitted changes")),
        )
        for cue, places, reason in kinds:
            if cue.search(self._text) and (found := self._passages(places(), reason)):
                return found
        return []

    @cached_property
    def _conflicted(self) -> tuple[str, ...]:
        return read_git_state(self._tree.call.project).conflicted

    def _conflicts(self) -> Iterator[Place]:
        for text in filter(None, map(self._tree.read, self._conflicted[:_MOST_FILES])):
            for found in _CONFLICT.finditer(text.data):
                yield text.path, text.line_at(found.start()), text.line_at(found.end())

    def _findings(self) -> Iterator[Place]:
        return ((path, line, line) for path, line in self._selection.findings if line)

    def _changes(self) -> Iterator[Place]:
        call = self._tree.call
        if not (self._selection.edited or call.part(TextIndex).changed_files()):
            return  # without asking git, which takes longer than all the rest
        git, (base, tree) = call.part(Git), call.part(Worktree).change_since()
        changes = [each for each in git.changes(base, tree) if each.after]
        own = [each for each in changes if each.path in self._selection.edited]
        for path, before, after in (own or changes)[:_MOST_FILES]:
            if before and after:
                for _, added in git.hunks(before, after):
                    yield path, added.start, max(added.start, added.stop - 1)
            else:
                yield path, 1, _LONGEST

    def _passages(self, places: Iterable[Place], reason: str) -> list[Passage]:
        readable = ((text, lines) for path, *lines in places if (text := self._tree.read(path)))
        found = ((text, _around(text, *lines)) for text, lines in readable)
        chosen = list(dict.fromkeys(islice(found, _MOST_PLACES)))
        return [Passage(text, span, 1 / len(chosen) ** 0.5, reason) for text, span in chosen]


def _around(text: SourceText, first: int, last: int) -> Span:
    """The function or type that holds these lines, or else the lines near them."""
    first, last = min(first, text.line_count), min(last, text.line_count)
    span = text.span_at(first)
    if span and span.last >= last and span.last - span.first < _LONGEST:
        return span
    return Span(max(1, first - _AROUND), min(last + _AROUND, first + _LONGEST, text.line_count))
