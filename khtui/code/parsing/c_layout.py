"""Cutting C into top-level pieces, without a preprocessor.

A piece is parsed only when a question touches it, and a syntax error stays inside its piece.
Text is blanked, never removed, so every offset is also an offset into the file.
"""

import codecs
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from khtui.code.parsing.c_lexis import CHARACTER, COMMENT, STRING
from khtui.code.parsing.kernel_dialect import (
    ANNOTATION_WITH_ARGUMENTS,
    closing_parenthesis,
    without_annotations,
)
from khtui.core.text import decode

# A string that is never closed ends with its line.
_COMMENT_OR_STRING = re.compile(f"{COMMENT}|{STRING}?|{CHARACTER}".encode())
_DIRECTIVE = re.compile(rb"#[ \t]*(\w*)((?:[^\n\\]++|\\[ \t\r]*\n|\\)*+)")
_LINKAGE = re.compile(rb'extern\s*"0 *"\s*\{')
_STOP = re.compile(rb"[{;}]")
_BRACE = re.compile(rb"[{}]")
_NOT_SPACE = re.compile(rb"\S")
_LEADING_MACRO = re.compile(rb"(?:static\s+)?(\w+)\s*\(")
_NEXT_LINE_WORD = re.compile(rb"[ \t\r]*\n\s*(\w+)")
_FUNCTION_START = re.compile(rb"\n[A-Za-z_][^;{}:]{0,800}\)\s*\n\{")
_NEW_PARAGRAPH = re.compile(rb"\r?\n\r?\n\w")
_AGGREGATE = re.compile(rb"\b(?:struct|union|enum)\b[\w\s:]*$")
_PARENTHESES = re.compile(rb"\([^()]*\)")


class Piece(NamedTuple):
    start: int
    end: int
    body: int
    """Where a function's `{` is; 0 for anything else."""


class Branch(NamedTuple):
    start: int
    end: int
    condition: str


def blank_comments(data: bytes) -> bytes:
    if data.startswith(codecs.BOM_UTF8):
        data = b"   " + data[3:]
    return _COMMENT_OR_STRING.sub(_blanked, data)


def _blanked(match: re.Match[bytes]) -> bytes:
    text = match[0]
    if text[0] == ord("/") or len(text) < 3:
        return b" " * len(text)
    return text[:1] + b"0".ljust(len(text) - 2) + text[:1]


class Layout:
    """`code` has no comments and no `#if 0` blocks. `plain` has no directives either."""

    def __init__(self, data: bytes) -> None:
        self._code = bytearray(blank_comments(data))
        self._plain = self._code.copy()
        self.macros: list[tuple[int, int]] = []
        self.branches: list[Branch] = []
        self._read_directives()
        if b'extern "' in self._plain:
            for linkage in _LINKAGE.finditer(bytes(self._plain)):
                _blank(self._plain, *linkage.span())
        self.code, self.plain = bytes(self._code), bytes(self._plain)
        del self._code, self._plain

    def _read_directives(self) -> None:
        groups: list[list[re.Match[bytes]]] = []
        for directive in _DIRECTIVE.finditer(bytes(self._code)):
            start, end = directive.span()
            self._plain[start:end] = b" " * (end - start)
            word = directive[1]
            if word == b"define":
                self.macros.append((start, end))
            elif word.startswith(b"if"):
                groups.append([directive])
            elif word.startswith(b"el") and groups:
                groups[-1].append(directive)
            elif word == b"endif" and groups:
                self._close([*groups.pop(), directive], outermost=not groups)

    def _close(self, group: list[re.Match[bytes]], outermost: bool) -> None:
        if outermost and self._is_include_guard(group):
            return
        earlier: list[str] = []
        exclusive = False
        for directive, following in pairwise(group):
            start, end = directive.end(), following.start()
            condition = _condition(directive)
            if condition == "0":
                _blank(self._code, start, end)
                _blank(self._plain, start, end)
                continue
            whole = [*map(_negated, earlier), *filter(None, [condition])]
            if whole:
                self.branches.append(Branch(start, end, " && ".join(whole)))
            earlier.append(condition)
            if len(group) > 2 and self._is_fragment(start, end):
                if exclusive:
                    _blank(self._plain, start, end)
                exclusive = True

    def _is_include_guard(self, group: list[re.Match[bytes]]) -> bool:
        opening, closing = group[0], group[-1]
        return (
            len(group) == 2
            and _condition(opening).startswith("!")
            and not _NOT_SPACE.search(self._plain, 0, opening.start())
            and not _NOT_SPACE.search(self._code, closing.end())
        )

    def _is_fragment(self, start: int, end: int) -> bool:
        """Of such branches only one can be kept: each opens the same block, say."""
        text = self._plain[start:end].rstrip()
        if text.count(b"{") != text.count(b"}") or text.count(b"(") != text.count(b")"):
            return True
        return bool(text) and not text.endswith((b";", b"}", b",", b":"))


def _blank(text: bytearray, start: int, end: int) -> None:
    text[start:end] = b" " * (end - start)


def _condition(directive: re.Match[bytes]) -> str:
    text = " ".join(decode(directive[2].replace(b"\\", b" ")).split())
    return f"!{text}" if directive[1].endswith(b"ndef") else text


def _negated(condition: str) -> str:
    if condition.removeprefix("!").isidentifier():
        return condition[1:] if condition.startswith("!") else f"!{condition}"
    return f"!({condition})"


def pieces(plain: bytes) -> Iterator[Piece]:
    """Each function, and each declaration up to its `;`."""
    start = position = open_parentheses = 0
    unclosed = False
    while stop := _STOP.search(plain, position):
        at = stop.start()
        open_parentheses += plain.count(b"(", position, at) - plain.count(b")", position, at)
        position, body = at + 1, 0
        if stop[0] == b"{":
            in_first_column = plain.endswith(b")\n", 0, at) or plain.endswith(b")\r\n", 0, at)
            closed = 0 if unclosed and in_first_column else _block_end(plain, at, unclosed)
            unclosed = unclosed or not closed
            position = closed or _block_end_by_indentation(plain, at)
            if open_parentheses > 0 and not in_first_column:
                continue
            body = at if _is_function_head(plain[start:at]) else 0
            if closed and not body:
                continue
        elif open_parentheses > 0 and not _NEW_PARAGRAPH.match(plain, position):
            continue  # statements as a macro's argument, as in TRACE_EVENT
        yield from _split_leading_macros(plain, Piece(start, position, body))
        start, open_parentheses = position, 0
    yield from _split_leading_macros(plain, Piece(start, len(plain), 0))


def _block_end(plain: bytes, opening: int, half_written: bool) -> int:
    """Just past the matching brace; 0 if there is none."""
    depth = 0
    limit = _block_end_by_indentation(plain, opening) if half_written else len(plain)
    for brace in _BRACE.finditer(plain, opening, limit):
        depth += 1 if brace[0] == b"{" else -1
        if not depth:
            return brace.end()
    return 0


def _block_end_by_indentation(plain: bytes, opening: int) -> int:
    """In a half-written file, a block ends in the first column or where a function starts."""
    following = _FUNCTION_START.search(plain, opening)
    limit = following.start() if following else len(plain)
    closing = plain.find(b"\n}", opening, limit)
    return closing + 2 if closing >= 0 else limit


def _is_function_head(head: bytes) -> bool:
    if b"(" not in head:
        return False
    if b"=" in head:
        outside, removed = head, 1
        while removed:
            outside, removed = _PARENTHESES.subn(b"", outside)
        if b"=" in outside:
            return False
    if head.rstrip().endswith(b")") and b"__" not in head:
        return True
    return not _AGGREGATE.search(without_annotations(head).rpartition(b")")[2])


def _split_leading_macros(plain: bytes, piece: Piece) -> Iterator[Piece]:
    """`SOME_MACRO(x)` with no `;` after it is a piece of its own."""
    start, end, body = piece
    while first := _NOT_SPACE.search(plain, start, end):
        start = first.start()
        macro = _LEADING_MACRO.match(plain, start, end)
        closing = macro and closing_parenthesis(plain, macro.end() - 1, body or end)
        following = _NEXT_LINE_WORD.match(plain, closing, body or end) if closing else None
        if not (macro and closing and following) or any(
            ANNOTATION_WITH_ARGUMENTS.fullmatch(word) for word in (macro[1], following[1])
        ):
            yield Piece(start, end, body)
            return
        yield Piece(start, closing, 0)
        start = closing
