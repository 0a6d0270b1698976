"""Expanding one macro invocation, far enough to see the names that it pastes together."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from khtui.code.parsing.c_lexis import TOKEN
from khtui.code.parsing.source import Definition, Source

_TOKEN = re.compile(f"##|{TOKEN}")
_DEEPEST = 10
_MOST_TOKENS = 20_000


class Given(str):
    """A token that comes from the invocation's arguments."""


class Pasted(Given):
    """A token that `##` made of one."""


class Macro(NamedTuple):
    parameters: list[str]
    body: list[str]


def tokens_in(code: bytes) -> list[str]:
    return _TOKEN.findall(code.decode("latin-1"))


def macro_of(source: Source, definition: Definition) -> Macro:
    head = source.code[definition.at + len(definition.name) : definition.body]
    names = [each.strip(" \t\r\n\\") for each in head.decode("latin-1")[1:-1].split(",")]
    return Macro(names, tokens_in(source.code[definition.body : definition.end]))


class Expander:
    """Macros that are handed nothing of the invocation's are left as they are."""

    def __init__(self, find: Callable[[str], Macro | None]) -> None:
        self._find = find
        self._room = _MOST_TOKENS

    def expand(self, invocation: bytes) -> list[str]:
        name, *rest = tokens_in(invocation)
        self._room = _MOST_TOKENS
        return self._rescanned([name, *(Given(t) if _is_word(t) else t for t in rest)], ())

    def _rescanned(self, tokens: list[str], inside: tuple[str, ...]) -> list[str]:
        result, at = [], 0
        while at < len(tokens):
            name, end = tokens[at], _closing(tokens, at + 1) if _is_word(tokens[at]) else 0
            open_to = self._room > 0 and len(inside) < _DEEPEST and name not in inside
            wanted = open_to and any(isinstance(each, Given) for each in tokens[at + 1 : end])
            if wanted and (macro := self._find(name)):
                body = _substituted(macro, list(_split(tokens[at + 2 : end - 1])))
                self._room -= len(body) + 1
                result += self._rescanned(body, (*inside, name))
                at = end
            else:
                result.append(name)
                at += 1
        return result


def _is_word(token: str) -> bool:
    return token[0].isalnum() or token[0] == "_"


def _closing(tokens: Sequence[str], opening: int) -> int:
    """The index just past the `)` of the `(` at `opening`; 0 if either is missing."""
    depth = 0
    for at in range(opening, len(tokens)):
        depth += (tokens[at] == "(") - (tokens[at] == ")")
        if depth <= 0:
            return at + 1 if at > opening else 0
    return 0


def _split(tokens: list[str]) -> Iterator[list[str]]:
    start = depth = 0
    for at, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if token == "," and not depth:
            yield tokens[start:at]
            start = at + 1
    yield tokens[start:]


def _substituted(macro: Macro, arguments: list[list[str]]) -> list[str]:
    values = dict(zip(macro.parameters, arguments, strict=False))
    if macro.parameters[-1].endswith("..."):
        rest = [t for each in arguments[len(macro.parameters) - 1 :] for t in (",", *each)]
        values[macro.parameters[-1].removesuffix("...").strip() or "__VA_ARGS__"] = rest[1:]
    result: list[str] = []
    for before, token in zip(["", *macro.body], macro.body, strict=False):
        if token in ("#", "##"):
            continue
        # An empty argument still takes its turn in a chain of `##`.
        first, *others = ['""'] if before == "#" else values.get(token, [token]) or [""]
        if before == "##" and result and result[-1] != ",":
            left = result.pop()
            is_given = isinstance(left, Given) or isinstance(first, Given)
            first = Pasted(left + first) if is_given else left + first
        result += [first, *others]
    return list(filter(None, result))
