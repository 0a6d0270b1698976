"""The statements in a C file's functions, and how they nest.

It reads brackets and keywords only, so a loop that is a macro and an unknown annotation are no
trouble. What it cannot make out becomes one long statement.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from khtui.code.parsing.c_layout import CLayout, closing_bracket
from khtui.code.parsing.parse import definitions

Kind = Literal["simple", "jump", "branch", "label"]

_SPACE = re.compile(rb"[\s\\]*")
_LABEL = re.compile(rb"case\b(?:[^:?;]|\?[^:;]*:)*:|\w+\s*:(?!:)")
_HEAD = re.compile(rb"(\w+)\s*\(")
_WORD = re.compile(rb"\w+")
_STARTS_A_BODY = re.compile(rb"\s*[{A-Za-z_]")
_MARKS = re.compile(rb"[;({}]")
_JUMPS = (b"return", b"goto", b"break", b"continue")
_KEYWORD_HEADS = (b"if", b"for", b"while", b"switch")
_DECLARATION = re.compile(rb"(?:static|extern|typedef)\b|\w+(?:\s+|\s*\*)[\w\s*]*\w[^=(]*;")
_DEEPEST = 200


@dataclass(eq=False)
class Statement:
    """A statement; or of a `branch` (an if, a switch or a loop), the part before its body."""

    kind: Kind
    text: str
    """Its code, with spaces over comments and inside literals."""
    start: int
    """Its offset in the file's bytes."""
    lines: range
    function: str
    stretch: int
    """A number that two statements share if no #if, #else or #endif comes between them."""
    block: list["Statement"] = field(repr=False)
    """The statements that it stands among, in order."""
    parent: "Statement | None" = field(repr=False)
    body: list["Statement"] = field(default_factory=list, repr=False)
    otherwise: list["Statement"] = field(default_factory=list, repr=False)

    @property
    def following(self) -> list["Statement"]:
        return self.block[self.block.index(self) + 1 :]

    @property
    def leaves(self) -> bool:
        """Whether it is a jump, or a branch whose body ends in one."""
        return self.kind == "jump" or (bool(self.body) and self.body[-1].kind == "jump")


def statements(data: bytes) -> list[Statement]:
    """Return all statements and labels in order. A declaration that runs no code is none."""
    reader = _Reader(data)
    for each in definitions(data, "file.c"):
        if each.kind == "function" and (opening := reader.plain.find(b"{", each.body)) >= 0:
            reader.function, reader.limit = each.name, each.end
            reader.read(opening, [], None, 0)
    return reader.found


def walk(block: list[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        yield from walk([*statement.body, *statement.otherwise])


class _Reader:
    def __init__(self, data: bytes) -> None:
        layout = CLayout(data)
        self.plain = layout.plain
        self.function, self.limit = "", 0
        self._turns = sorted(offset for *span, _ in layout.conditions for offset in span)
        self.found: list[Statement] = []
        # Not those of `plain`, where the line ends inside comments and directives are blanked too.
        self._line_starts = [0, *(found.end() for found in re.finditer(rb"\n", data))]

    def read(self, at: int, block: list[Statement], parent: Statement | None, depth: int) -> int:
        """Add the statement or the braces at `at` to `block`, and return where that ends."""
        plain, at = self.plain, self._skip(at)
        while label := _LABEL.match(plain, at, self.limit):
            self._add("label", at, label.end(), block, parent)
            at = self._skip(label.end())
        word = found[0] if (found := _WORD.match(plain, at)) else b""
        if at >= self.limit or plain.startswith(b"}", at):
            return at
        if depth < _DEEPEST and plain.startswith(b"{", at):
            at += 1
            while (at := self._skip(at)) < self.limit and not plain.startswith(b"}", at):
                at = self.read(at, block, parent, depth + 1)
            return at + 1
        if depth < _DEEPEST and word == b"do":  # its `while` then reads as a loop with no body
            return self.read(at + len(word), block, parent, depth + 1)
        if depth < _DEEPEST and (end := self._end_of_head(at)):
            branch = self._add("branch", at, end, block, parent)
            end = self._skip(self.read(end, branch.body, branch, depth + 1))
            if word == b"if" and (found := _WORD.match(plain, end)) and found[0] == b"else":
                end = self.read(found.end(), branch.otherwise, branch, depth + 1)
            return end
        end = self._end_of_simple(at)
        if word in _JUMPS:
            self._add("jump", at, end, block, parent)
        elif plain[at:end] not in (b";", b"fallthrough;") and not _DECLARATION.match(
            plain, at, end
        ):
            self._add("simple", at, end, block, parent)
        return end

    def _skip(self, at: int) -> int:
        return found.end() if (found := _SPACE.match(self.plain, at)) else at

    def _end_of_head(self, at: int) -> int:
        head = _HEAD.match(self.plain, at)
        if not head or head[1] in _JUMPS or head[1].strip(b"_") == b"typeof":
            return 0
        end = closing_bracket(self.plain, head.end() - 1, self.limit)
        return end if head[1] in _KEYWORD_HEADS or _STARTS_A_BODY.match(self.plain, end) else 0

    def _end_of_simple(self, at: int) -> int:
        while mark := _MARKS.search(self.plain, at, self.limit):
            if mark[0] in b";}":
                return mark.end() if mark[0] == b";" else mark.start()
            at = closing_bracket(self.plain, mark.start(), self.limit) or mark.end()
        return self.limit

    def _add(
        self, kind: Kind, start: int, end: int, block: list[Statement], parent: Statement | None
    ) -> Statement:
        first, last = (bisect_right(self._line_starts, offset) for offset in (start, end - 1))
        text = self.plain[start:end].decode("latin-1")
        block.append(
            Statement(
                kind,
                text,
                start,
                range(first, last + 1),
                self.function,
                bisect_right(self._turns, start),
                block,
                parent,
            )
        )
        self.found.append(block[-1])
        return block[-1]
