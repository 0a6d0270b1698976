"""Cutting C into top-level pieces, without a preprocessor.

A piece is parsed only when a question touches it, and a syntax error stays inside its piece.
Text is blanked, never removed, so every offset is also an offset into the file.
"""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from khtui.code.parsing.c_lines import Arm, LineMap

# These are long, so they are compiled only when needed: `khtui guard` starts quickly.
LOCKING = rb"__(?:cond_)?(?:acquires|releases|must_hold|must_not_hold)(?:_shared)?"
_WITH_ARGUMENTS = (
    LOCKING + rb"|__(?:attribute(?:__)?|aligned|section|printf|scanf|(?:re)?alloc_size|free|cleanup"
    rb"|counted_by(?:_le|_be)?|alias|copy|assume_aligned|diagnose_as|no_sanitize|guarded_by|asm__"
    rb"|nonnull|msg|xlated|retval|description|flag|log_level|failure_unpriv|msg_unpriv)|SEC|asm"
)
_ANNOTATION = (
    rb"\b(?:(" + _WITH_ARGUMENTS + rb")\s*\("
    rb"|(?:_+cacheline\w*aligned\w*|__(?:(?:mem|net_)?(?:init|exit)(?:data|const)?(?:_or_\w+)?"
    rb"|ref(?:data|const)?|user|kernel|iomem|percpu|rcu|force|bitwise|private|packed|weak|cold"
    rb"|read_mostly|ro_after_init|(?:maybe|always)_unused|used|visible|always_inline|inline(?:__)?"
    rb"|must_check|noreturn|pure|malloc|sched|nonstring|randomize_layout|no_randomize_layout"
    rb"|attribute_const__|latent_entropy|page_aligned_\w+|nosavedata|deprecated|restrict(?:__)?"
    rb"|extension__|assume_\w+_alignment|aligned_largest|bpf_kfunc|kprobes|signed__|thread)"
    rb"|asmlinkage|noinline(?:_for_stack)?|noinstr|notrace)\b)"
)
_LINKAGE = re.compile(rb'extern\s*"0 *"\s*\{')
_STOP = re.compile(rb"[{;}]")
_PAIRS = {b"{": re.compile(rb"[{}]"), b"(": re.compile(rb"[()]")}
_NOT_SPACE = re.compile(rb"\S")
_LEADING_MACRO = re.compile(rb"(?:static\s+)?(\w+)\s*\(")
_NEXT_LINE_WORD = re.compile(rb"[ \t\r]*\n\s*(\w+)")
_FUNCTION_START = re.compile(rb"\n[A-Za-z_][^;{}:]{0,800}\)\s*\n\{")
_NEW_PARAGRAPH = re.compile(rb"\r?\n\r?\n\w")
_AGGREGATE = re.compile(rb"\b(?:struct|union|enum)\b[\w\s:]*$")
_PARENTHESES = re.compile(rb"\([^()]*\)")


class PieceSpan(NamedTuple):
    """The offsets of a function, or of a declaration up to its `;`."""

    start: int
    end: int
    body: int
    """Where a function's `{` is; 0 for anything else."""


class CLayout:
    """A file's `code`, with no comments and no `#if 0` blocks; `plain` has no directives either."""

    def __init__(self, data: bytes) -> None:
        if data.startswith(codecs.BOM_UTF8):
            data = b"   " + data[3:]
        source = LineMap(data.decode("latin-1"))  # a character for each byte
        self._code = bytearray(source.code, "latin-1")
        self._plain = self._code.copy()
        self.macros = [(start, end) for word, start, end in source.spans if word == "define"]
        self.conditions: list[tuple[int, int, str]] = []
        """Each #if arm's offsets and its condition as answers show it, inner arms first."""
        for _, start, end in source.spans:
            self._plain[start:end] = b" " * (end - start)
        for last in source.closed:
            if not (last.span[1] == source.spans[-1][1] and self._is_include_guard(last)):
                self._read_arms([*last.earlier, last])
        if b'extern "' in self._plain:
            for linkage in _LINKAGE.finditer(bytes(self._plain)):
                _blank(self._plain, *linkage.span())
        self.code, self.plain = bytes(self._code), bytes(self._plain)
        del self._code, self._plain

    def _read_arms(self, arms: list[Arm]) -> None:
        earlier: list[str] = []
        exclusive = False
        for arm in arms:
            condition = _condition(arm)
            if condition == "0":
                _blank(self._code, *arm.span)
                _blank(self._plain, *arm.span)
                continue
            if whole := [*map(_negated, earlier), *filter(None, [condition])]:
                self.conditions.append((*arm.span, " && ".join(whole)))
            earlier.append(condition)
            if len(arms) > 1 and self._is_fragment(*arm.span):
                if exclusive:
                    _blank(self._plain, *arm.span)
                exclusive = True

    def _is_include_guard(self, arm: Arm) -> bool:
        """Whether it is an #ifndef with no #else, and there is no code outside it."""
        return (
            not arm.earlier
            and _condition(arm).startswith("!")
            and not _NOT_SPACE.search(self._plain, 0, arm.span[0])
            and not _NOT_SPACE.search(self._plain, arm.span[1])
        )

    def _is_fragment(self, start: int, end: int) -> bool:
        """Whether an arm is no whole declaration or statement. Only one such arm is kept."""
        text = self._plain[start:end].rstrip()
        if text.count(b"{") != text.count(b"}") or text.count(b"(") != text.count(b")"):
            return True
        return bool(text) and not text.endswith((b";", b"}", b",", b":"))


def _blank(text: bytearray, start: int, end: int) -> None:
    text[start:end] = b" " * (end - start)


def _condition(arm: Arm) -> str:
    return f"!{arm.test}" if arm.word.endswith("ndef") else arm.test


def _negated(condition: str) -> str:
    if condition.removeprefix("!").isidentifier():
        return condition[1:] if condition.startswith("!") else f"!{condition}"
    return f"!({condition})"


def pieces(plain: bytes) -> Iterator[PieceSpan]:
    """Yield each function, and each declaration up to its `;`."""
    start = position = open_parentheses = 0
    unclosed = False
    while stop := _STOP.search(plain, position):
        at = stop.start()
        open_parentheses += plain.count(b"(", position, at) - plain.count(b")", position, at)
        position, body = at + 1, 0
        if stop[0] == b"{":
            in_first_column = plain.endswith(b")\n", 0, at) or plain.endswith(b")\r\n", 0, at)
            limit = _block_end_by_indentation(plain, at) if unclosed else len(plain)
            closed = 0 if unclosed and in_first_column else closing_bracket(plain, at, limit)
            unclosed = unclosed or not closed
            position = closed or _block_end_by_indentation(plain, at)
            if open_parentheses > 0 and not in_first_column:
                continue
            body = at if _is_function_head(plain[start:at]) else 0
            if closed and not body:
                continue
        elif open_parentheses > 0 and not _NEW_PARAGRAPH.match(plain, position):
            continue  # statements as a macro's argument, as in TRACE_EVENT
        yield from _split_leading_macros(plain, PieceSpan(start, position, body))
        start, open_parentheses = position, 0
    yield from _split_leading_macros(plain, PieceSpan(start, len(plain), 0))


def closing_bracket(text: bytes, opening: int, limit: int) -> int:
    """Return the offset just past the match of the `(` or `{` at `opening`; 0 if there is none."""
    depth, opener = 0, text[opening : opening + 1]
    for each in _PAIRS[opener].finditer(text, opening, limit):
        depth += 1 if each[0] == opener else -1
        if not depth:
            return each.end()
    return 0


def comment_above(data: bytes, offset: int) -> int:
    """Return where the comment just above `offset` starts, if it starts a line; else `offset`."""
    _, closing, gap = data[max(0, offset - 200) : offset].rpartition(b"*/")
    if not closing or gap.strip() or gap.count(b"\n") > 1:
        return offset
    opening = data.rfind(b"/*", 0, offset)
    own_line = opening >= 0 and not data[data.rfind(b"\n", 0, opening) + 1 : opening].strip()
    return opening if own_line else offset


def without_annotations(text: bytes) -> bytes:
    """Return `text` with spaces over the kernel's annotations, such as `__init`."""
    result = bytearray(text)
    for found in re.finditer(_ANNOTATION, text):
        end = closing_bracket(text, found.end() - 1, len(text)) if found[1] else found.end()
        result[found.start() : end or found.start()] = b" " * max(0, end - found.start())
    return bytes(result)


def _block_end_by_indentation(plain: bytes, opening: int) -> int:
    """Return an unclosed block's end: at a `}` in the first column, or the next function."""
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


def _split_leading_macros(plain: bytes, piece: PieceSpan) -> Iterator[PieceSpan]:
    """Yield the piece, after cutting off each leading `SOME_MACRO(x)` that has no `;`."""
    start, end, body = piece
    while first := _NOT_SPACE.search(plain, start, end):
        start = first.start()
        macro = _LEADING_MACRO.match(plain, start, end)
        closing = macro and closing_bracket(plain, macro.end() - 1, body or end)
        following = _NEXT_LINE_WORD.match(plain, closing, body or end) if closing else None
        if not (macro and closing and following) or any(
            re.fullmatch(_WITH_ARGUMENTS, word) for word in (macro[1], following[1])
        ):
            yield PieceSpan(start, end, body)
            return
        yield PieceSpan(start, closing, 0)
        start = closing
