"""One file's definitions, and the places where it uses a name, whatever its language."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec

from khtui.core.text import decode

Kind = Literal[
    "function",
    "declaration",
    "macro",
    "struct",
    "union",
    "enum",
    "enumerator",
    "typedef",
    "variable",
    "member",
    "class",
    "trait",
    "tracepoint",
]
TYPE_KINDS = ("struct", "union", "enum", "typedef")
Role = Literal["definition", "call", "member call", "member", "value", "export", "reference"]

WORD = re.compile(rb"\b[A-Za-z_]\w*")
_WORD_BYTES = frozenset(b"0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")
_NEXT = re.compile(rb"[\s\\]*+(?:<[\w:, *&]*>(?=\())?(.?)")
_LAST_WORD = re.compile(rb"\w+$")
_EXPORT = re.compile(rb"\b(EXPORT_\w*SYMBOL\w*|EXPORT_TRACEPOINT\w*)\s*\($")
_TYPE_WORD = re.compile(rb"void|int|long|char|short|bool|unsigned|[us](?:8|16|32|64)|\w+_t")
_CONTEXT_BYTES = 96


class Definition(msgspec.Struct, gc=False):
    """Something that a file defines or declares. Lines count from 1 and include both ends."""

    name: str
    kind: Kind
    start_line: int
    end_line: int
    line: int
    """Where the name is written."""
    start: int
    end: int
    at: int
    """The offset of the name."""
    body: int
    """The offset at which the signature ends."""
    parent: str = ""
    """The struct, enum, class or function that holds it."""
    static: bool = False
    type: str = ""
    """The name of a variable's or member's type, without `struct`."""
    bases: tuple[str, ...] = ()

    @property
    def is_part(self) -> bool:
        """Whether it is only a part of another definition."""
        return self.kind in ("member", "enumerator")

    @property
    def takes_arguments(self) -> bool:
        """Whether it is a macro with parameters."""
        return self.kind == "macro" and self.body > self.at + len(self.name)


class Use(NamedTuple):
    name: str
    role: Role
    at: int
    holder: Definition | None
    """The function, macro, type or variable in which it is written."""


class Source(ABC):
    code: bytes
    """`data` with comments and the insides of strings blanked, so that offsets agree."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._counted = (0, 1)

    @abstractmethod
    def definitions(self) -> list[Definition]:
        """Every definition and declaration, in the order written."""

    def around(self, offset: int) -> list[Definition]:
        """The definitions that span `offset`, the outermost first."""
        return [each for each in self.definitions() if each.start <= offset < each.end]

    def locals_of(self, holder: Definition) -> Mapping[str, str]:
        """The parameters and local variables of a function or macro, with their types."""
        return {}

    def conditions(self, offset: int) -> list[str]:
        """The `#if` conditions under which `offset` is compiled."""
        return []

    def line_at(self, offset: int) -> int:
        known, line = self._counted
        line += self.data.count(b"\n", known, offset) - self.data.count(b"\n", offset, known)
        self._counted = (offset, line)
        return line

    def line_text(self, offset: int) -> str:
        start = self.data.rfind(b"\n", 0, offset) + 1
        start = max(start, offset - 200)
        return " ".join(decode(self.data[start : start + 400].partition(b"\n")[0]).split())

    def define(
        self, name: str, kind: Kind, span: tuple[int, int], at: int, body: int | None = None
    ) -> Definition:
        start, end = span
        first, line = self.line_at(start), self.line_at(at)
        last = self.line_at(max(start, end - 1))
        return Definition(name, kind, first, last, line, start, end, at, body or end)

    def named(self, name: str, written: str = "") -> list[Definition]:
        """The definitions of `name`. A macro may have made it from the word `written`."""
        return [
            each
            for offset in find_word(self.code, (written or name).encode())
            for each in self.around(offset)
            if each.at == offset and each.name == name
        ]

    def uses(self, name: str) -> Iterator[Use]:
        for offset in find_word(self.code, name.encode()):
            yield self.use_at(name, offset)

    def may_call(self, name: str) -> bool:
        """Whether a `(` follows `name` anywhere in the code. Nothing is parsed."""
        ends = (offset + len(name) for offset in find_word(self.code, name.encode()))
        return any(self._after(end) == b"(" for end in ends)

    def uses_in(self, holder: Definition) -> Iterator[Use]:
        for word in WORD.finditer(self.code, holder.body, holder.end):
            yield self.use_at(word[0].decode(), word.start())

    def use_at(self, name: str, offset: int) -> Use:
        around = self.around(offset)
        for each in around:
            if each.at == offset:
                return Use(name, "definition", offset, each)
        holders = [each for each in around if not each.is_part]
        holder = holders[-1] if holders else None
        role = self._role(offset, offset + len(name))
        if holder and role in ("call", "value") and offset < holder.body:
            role = "reference"
        return Use(name, role, offset, holder)

    def before(self, offset: int) -> bytes:
        """The code just before `offset`, without the space between."""
        return self.code[max(0, offset - _CONTEXT_BYTES) : offset].rstrip(b" \t\r\n\\")

    def is_local(self, use: Use) -> bool:
        holder = use.holder
        if not holder or holder.kind not in ("function", "macro"):
            return False
        # Declaring a variable takes a mention that is not a call: only then is parsing worth it.
        word = use.name.encode()
        mentions = find_word(self.code, word, holder.start, holder.end)
        if all(self.code.startswith(b"(", offset + len(word)) for offset in mentions):
            parameters = self.code[holder.at + len(holder.name) : holder.body]
            if word not in parameters:
                return False
        return use.name in self.locals_of(holder)

    def _after(self, end: int) -> bytes:
        following = _NEXT.match(self.code, end)
        return following[1] if following else b""

    def _role(self, start: int, end: int) -> Role:
        before, after = self.before(start), self._after(end)
        if before.endswith(b"##") or self.code.startswith(b"##", end):
            return "reference"
        if before.endswith((b".", b"->")) and not before.endswith(b"..."):
            return "member call" if after == b"(" else "member"
        word = _LAST_WORD.search(before[-32:])
        if after == b"(":
            return "reference" if word and _TYPE_WORD.fullmatch(word[0]) else "call"
        if before.endswith(b"(") and _EXPORT.search(before):
            return "export"
        if word and word[0] != b"return":
            return "reference"
        ends_value = after in b",;)}:" or self.code[end : end + 1] in b"\r\n"
        return "value" if ends_value and not before.endswith((b"==", b"!=")) else "reference"


def find_word(text: bytes, word: bytes, start: int = 0, end: int | None = None) -> Iterator[int]:
    """The offsets of `word` as a whole word. Many times quicker than a pattern with `\\b`."""
    at = text.find(word, start, end) if word else -1
    while at >= 0:
        after = at + len(word)
        joined_left = at and text[at - 1] in _WORD_BYTES
        if not joined_left and (after == len(text) or text[after] not in _WORD_BYTES):
            yield at
        at = text.find(word, after, end)


def holds_word(text: bytes, word: bytes) -> bool:
    return next(find_word(text, word), None) is not None
