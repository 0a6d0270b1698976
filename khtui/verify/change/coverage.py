"""The changed code that no compiler has seen yet, and the marks by which it is recognised.

A copy of each changed file gets a numbered word on every changed line and in every argument there.
A line is compiled once all its words have come out of the real preprocessor. So one under an #if
that is not taken, in a macro that nothing uses, or in an argument that is thrown away, is not.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from khtui.code.parsing.c_lexis import DEFINE, TOKEN
from khtui.code.parsing.c_lines import WORD, joined_lines
from khtui.core.phrases import phrase
from khtui.kernel.paths import C_SUFFIXES
from khtui.verify.change.csource import changed_code_lines
from khtui.verify.change.files import ChangedFile
from khtui.verify.facts import LineCount
from khtui.verify.report import UncompiledLine
from khtui.verify.steps import Probes, Seen

MARK = re.compile(r"khtui_mark_(\d+)_")
_TOKEN = re.compile(f"##|{TOKEN}")
_DEFINE = re.compile(rf"\s*{DEFINE}")
_OFTEN_PASTED = re.compile(r"\d|CONFIG_")
_KEYWORDS = {"if", "for", "while", "switch", "return", "sizeof", "typeof", "case", "else"}

Copy = Literal["code", "macros", "assembly"]


@dataclass(frozen=True)
class Mark:
    """A numbered word to put in a copy of a changed file, to see whether the compiler gets it."""

    path: str
    line: int
    copy: Copy
    """The copy that it goes in. Macro bodies and assembly each have one of their own."""
    places: tuple[tuple[int, int | None], ...]
    """Where it is put: a line and a column, or no column for a new line below. One will do."""
    calls: tuple[str, ...] = ()
    """The functions or macros whose argument it is in, outermost first."""


class Coverage:
    """The marks of a change's files, and which of them no build has met yet."""

    def __init__(
        self, files: Collection[ChangedFile], is_annotation: Callable[[str], bool] | None = None
    ) -> None:
        """Mark changed lines and, given `is_annotation`, arguments other than an annotation's."""
        self.sources = {file.path: file.new_code for file in files}
        marks = [mark for file in files for mark in _Marker(file, is_annotation).marks()]
        self.pending = dict(enumerate(marks))
        self.quoted: set[int] = set()
        """The marks that a macro has turned into text."""
        self._total = len({(m.path, m.line) for m in marks if m.path.endswith(C_SUFFIXES)})

    def marks_in(self, path: str) -> dict[int, Mark]:
        return {number: mark for number, mark in self.pending.copy().items() if mark.path == path}

    def probes(self) -> Probes | None:
        """Return copies of the files with the pending marks in them; None if none is pending."""
        copies: dict[Copy, dict[str, list[str]]] = {"code": {}, "macros": {}, "assembly": {}}
        places = [(*at, n, mark) for n, mark in self.pending.copy().items() for at in mark.places]
        places.sort(key=lambda each: (each[1] is None, -(each[1] or 0)))
        for row, column, number, mark in places:
            if mark.path not in copies[mark.copy]:
                copies[mark.copy][mark.path] = list(self.sources[mark.path].lines)
            lines, word = copies[mark.copy][mark.path], f"khtui_mark_{number}_"
            if column is not None:
                lines[row] = f"{lines[row][:column]} {word} {lines[row][column:]}"
            else:
                lines[row] += f'\n.print "{word}"' if mark.copy == "assembly" else f"\n{word}"
        texts = ({p: "\n".join(rows) + "\n" for p, rows in c.items()} for c in copies.values())
        return Probes(*texts) if places else None

    def strike(self, seen: Seen) -> None:
        """Take the marks that a build has seen as code off the pending list."""
        self.quoted |= seen.quoted
        for number in seen.as_code:
            self.pending.pop(number, None)

    def left(self, reason: Callable[[Mark], str]) -> LineCount:
        """Return the lines that still have a pending mark, each with its `reason`."""
        first = {(mark.path, mark.line): mark for mark in reversed(self.pending.values())}
        lines = [UncompiledLine(*place, reason(first[place])) for place in sorted(first)]
        return LineCount(self._total, lines)

    def obstacle(self, mark: Mark) -> str:
        """Return what in the file itself keeps the mark from the compiler; "" if nothing does."""
        source = self.sources[mark.path]
        beside = (each for each in self.marks_in(mark.path).values() if each.line == mark.line)
        if all(each.calls for each in beside):
            call = mark.calls[-1]
            return phrase("{0}() throws it away, or is not reached, in all that was built", call)
        if mark.copy == "macros":
            return phrase("nothing that was built uses the macro {0}", source.macros[mark.line])
        if conditions := source.branches[mark.line].conditions():
            return phrase("no configuration that was built takes #if {0}", conditions[-1])
        return ""


class _Marker:
    """A walk over one changed file that chooses the places for its marks."""

    def __init__(self, file: ChangedFile, is_annotation: Callable[[str], bool] | None) -> None:
        self._file = file
        self._source = file.new_code
        self._is_annotation = is_annotation
        self._changed = set(changed_code_lines(file))
        self._open: list[str] = []
        """For each open bracket, the name that it follows; "" if it is not a call's."""
        self._previous = ""

    def marks(self) -> Iterator[Mark]:
        source, in_gas_macro = self._source, False
        for span in joined_lines(source.lines, 1):
            wanted = self._changed.intersection(span)
            words = source.lines[span.start].split()[:1]
            in_gas_macro = (in_gas_macro or words == [".macro"]) and words != [".endm"]
            if span.start in source.directives:
                yield from self._in_directive(span, wanted) if wanted else ()
            elif in_gas_macro or self._file.path.endswith(".S"):
                yield from (self._below(line, span.start - 1, "assembly") for line in wanted)
            else:
                for line in span:
                    yield from self._in_code(line, 0, "code")

    def _in_directive(self, span: range, wanted: Collection[int]) -> Iterator[Mark]:
        marks: list[Mark] = []
        if define := _DEFINE.match(self._source.lines[span.start]):
            outside, self._open = self._open, []
            for line in span:
                marks += self._in_code(line, define.end() if line == span.start else 0, "macros")
            self._open = outside
        # No good configuration reaches an #error, so the test above it is what has to be read.
        arm = self._source.branches[span.start]
        while arm.forbidden and arm.parent and arm.parent.forbidden:
            arm = arm.parent
        below = arm.opening - 1 if arm.forbidden else span[-1]
        rest = set(wanted) - {mark.line for mark in marks}
        yield from (*marks, *(self._below(line, below, "code") for line in sorted(rest)))

    def _below(self, line: int, row: int, copy: Copy) -> Mark:
        return Mark(self._file.path, line, copy, ((row, None),))

    def _in_code(self, line: int, start: int, copy: Copy) -> Iterator[Mark]:
        tokens = list(_TOKEN.finditer(self._source.lines[line], start))
        is_added = self._is_annotation and line in self._file.added

        def mark(calls: tuple[str, ...], *columns: int) -> Mark:
            return Mark(self._file.path, line, copy, tuple((line, n) for n in columns), calls)

        if tokens and line in self._changed:
            yield mark(self._calls(), _column(tokens[0]))
        # A lone name may be one that a macro pastes or ignores, so one of a call's will do.
        names: dict[tuple[str, ...], list[int]] = {}
        marked = set()
        for index, token in enumerate(tokens):
            self._follow(token[0])
            if is_added and token[0] in "(," and (calls := self._marked_calls()):
                argument = _argument(tokens[index + 1 :])
                if len(argument) > 1 or (argument and argument[0][0].startswith('"')):
                    marked.add(calls)
                    yield mark(calls, _column(argument[0]))
                elif argument and not _OFTEN_PASTED.match(argument[0][0]) and copy == "code":
                    names.setdefault(calls, []).append(argument[0].start())
        yield from (mark(calls, *found) for calls, found in names.items() if calls not in marked)

    def _follow(self, token: str) -> None:
        if token in "([{":
            is_call = token == "(" and WORD.fullmatch(self._previous)
            self._open.append(self._previous if is_call and self._previous not in _KEYWORDS else "")
        elif token in ")]}":
            self._open = self._open[:-1]
        self._previous = token

    def _calls(self) -> tuple[str, ...]:
        return tuple(filter(None, self._open))

    def _marked_calls(self) -> tuple[str, ...]:
        """Return the calls around an argument that starts here; none if it is an annotation's."""
        calls = self._calls() if self._open and self._open[-1] else ()
        return () if not self._is_annotation or any(map(self._is_annotation, calls)) else calls


def _argument(tokens: list[re.Match[str]]) -> list[re.Match[str]]:
    """Return the tokens of the argument that starts with the first of `tokens`."""
    depth = 0
    for index, token in enumerate(tokens):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0 or (not depth and token[0] == ",") or (not index and token[0] == "##"):
            return tokens[:index]
    return tokens


def _column(token: re.Match[str]) -> int:
    """Return a mark's column at this token. Before a `(` it would part a macro from its call."""
    return token.end() if token[0] == "(" else token.start()
