"""A file cut into what can be sent alone: whole functions and types, and runs of other lines."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from khtui.code.index.scanner import Numbers
from khtui.code.parsing.c_layout import CLayout, comment_above, pieces
from khtui.code.parsing.c_lines import blanked
from khtui.code.parsing.parse import definitions
from khtui.code.parsing.source import TYPE_KINDS, Definition
from khtui.core.text import decode
from khtui.kernel.paths import language_of

_RUN_LINES = 12
"""Loose lines are gathered until the first blank line after so many."""
_LONGEST_RUN = 40
_LONGEST_TABLE = 60
_LONGEST_COMMENT = 60
_HEAD_END = re.compile(rb"[(={;\[]")
_LAST_WORD = re.compile(rb"(\w+)\W*$")
_TYPE = re.compile(rb"\b(?:struct|union|enum)\b")
_BODY = re.compile(r"\{|:[ \t\r]*\n")
_TRAILER = re.compile(rb"\w+\([^\n{]*\);?[ \t\r]*(?=\n(?!\{)|\Z)")


class Span(NamedTuple):
    """A passage of a file. Lines count from 1 and include both ends."""

    first: int
    last: int
    kind: str = "lines"
    """One of lines, function, type, table and interface."""
    name: str = ""
    """A guess at what it defines, good enough for ranking."""
    head: tuple[int, int] = (0, 0)
    """The offsets of the words up to and including that name."""


class SourceText:
    """A file's content, and the passages into which it is cut."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data

    @cached_property
    def line_starts(self) -> Numbers:
        """The offset of each line, and one more for the end of the last."""
        breaks = np.flatnonzero(np.frombuffer(self.data, np.uint8)[:-1] == ord("\n")) + 1
        return np.concatenate([[0], breaks, [len(self.data)]])

    @property
    def line_count(self) -> int:
        return len(self.line_starts) - 1

    def lines(self, first: int, last: int) -> bytes:
        starts = self.line_starts
        return self.data[starts[first - 1] : starts[min(last, self.line_count)]]

    def span_at(self, line: int) -> Span | None:
        return next((each for each in self.spans if each.first <= line <= each.last), None)

    def span_of(self, definition: Definition) -> Span:
        kind = "type" if definition.kind in TYPE_KINDS else definition.kind
        return self._widened(
            Span(definition.start_line, definition.end_line, kind, definition.name)
        )

    def interface(self, span: Span) -> Span:
        """Return a function's comment and signature. Anything else is its own interface."""
        written = self.lines(span.first, span.last)
        body = _BODY.search(blanked(written.decode("latin-1"))) if span.kind == "function" else None
        head = written[: body.start()].rstrip() if body else written
        last = span.first + head.count(b"\n")
        name = self.name_of(span)
        return Span(span.first, last, "interface", name) if last < span.last else span

    def name_of(self, span: Span) -> str:
        if span.head == (0, 0):
            return span.name
        return next((each.name for each in self.defined_in(span)), "")

    def defined_in(self, span: Span) -> list[Definition]:
        """Return what the parser finds in these lines, the outermost first."""
        found = definitions(self.lines(span.first, span.last), self.path)
        return [each for each in found if not each.is_part]

    @cached_property
    def spans(self) -> list[Span]:
        """The passages, in order. They hold every line once, but blanks and a lone `#endif`."""
        lines = self.data.split(b"\n")
        spans: list[Span] = []
        done = 0
        for span in self._c_spans() if language_of(self.path) == "c" else self._parsed_spans():
            if span.first > done:
                span = self._widened(span, done)
                spans += [*_runs(lines, done + 1, span.first - 1), span]
                done = span.last
            elif span.last > done:  # it starts on the line where the other ends
                spans[-1], done = spans[-1]._replace(last=span.last), span.last
        spans += _runs(lines, done + 1, self.line_count)
        return [
            each
            for each in spans
            if each.first < each.last or not _is_filler(lines[each.first - 1])
        ]

    def line_at(self, offset: int) -> int:
        return int(self.line_starts.searchsorted(offset, "right"))

    def _c_spans(self) -> Iterator[Span]:
        """Yield functions, types and tables without parsing: most of a file is never sent."""
        plain = CLayout(self.data).plain
        for start, end, body in pieces(plain):
            if plain.find(b"{", start, end) < 0 or not (stop := _HEAD_END.search(plain, start)):
                continue
            head = plain[start : stop.start()]
            name = _LAST_WORD.search(head[-200:])
            is_type = stop[0] == b"{" and _TYPE.search(head)
            kind = "function" if body else "type" if is_type else "table"
            first, last = self.line_at(start), self.line_at(end - 1)
            if kind != "table" or last - first < _LONGEST_TABLE:
                yield Span(
                    first, last, kind, decode(name[1]) if name else "", (start, stop.start())
                )

    def _parsed_spans(self) -> Iterator[Span]:
        for each in definitions(self.data, self.path):
            if each.kind in ("function", *TYPE_KINDS):
                kind = "function" if each.kind == "function" else "type"
                head = (each.at, each.at + len(each.name))
                yield Span(each.start_line, each.end_line, kind, each.name, head)

    def _widened(self, span: Span, floor: int = 0) -> Span:
        """Return the span with the comment above it, and an EXPORT_SYMBOL or the like below."""
        trailer = _TRAILER.match(self.data, self.line_starts[span.last])
        last = span.last + bool(trailer and span.name.encode() in trailer[0])
        start = int(self.line_starts[span.first - 1])
        opening = comment_above(self.data, start)
        first = span.first - self.data.count(b"\n", opening, start)
        fits = first > max(floor, span.first - _LONGEST_COMMENT)
        return span._replace(first=first if fits else span.first, last=last)


@lru_cache(maxsize=160)
def document(path: str, data: bytes) -> SourceText:
    """Return the file's Document. It is kept, so that typing does not cut the same files again."""
    return SourceText(path, data)


def _runs(lines: list[bytes], first: int, last: int) -> Iterator[Span]:
    start = end = 0
    for number in range(first, last + 1):
        blank = not lines[number - 1].strip()
        if not blank:
            start, end = start or number, number
        if start and number - start >= (_RUN_LINES if blank else _LONGEST_RUN):
            yield Span(start, end)
            start = 0
    if start:
        yield Span(start, end)


def _is_filler(line: bytes) -> bool:
    return line.startswith((b"#endif", b"#else"))
