"""Names that a macro pastes together, as DEVICE_ATTR_RW(fan) does fan_show and dev_attr_fan.

No macro is known by name. An invocation that is handed a part of the name is expanded, by the
definitions that its file sees, and the result is read as C.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from khtui.code.graph import CodeGraph, Found
from khtui.code.index.segments import Rank
from khtui.code.parsing.c_family import ParsedC
from khtui.code.parsing.c_layout import closing_bracket
from khtui.code.parsing.expansion import Expander, Macro, Pasted, macro_of
from khtui.code.parsing.kernel_dialect import KEYWORDS
from khtui.code.parsing.source import Definition, Source, Use

_INVOKED = re.compile(rb"\b([A-Za-z_]\w*)\s*\(")
_ARGUMENT = re.compile(rb"[(,]\s*(\w+)\s*(?=[,)])")
_LONGEST_INVOCATION = 2000
_MOST_INVOCATIONS = 100
_MOST_HEADERS = 8


class _Expansion(NamedTuple):
    span: tuple[int, int]
    holder: Definition | None
    """The function or table that the invocation is in."""
    names: list[str]
    text: Source


def pasted_uses(graph: CodeGraph, path: str, name: str) -> Iterator[Use]:
    """Where the file's macro invocations define or use `name`, each at its invocation."""
    for each in _making(graph, path, name):
        yield from _uses(graph.source(path), each, name)


def pasted_definitions(graph: CodeGraph, path: str, name: str) -> list[Found]:
    uses = (use for use in pasted_uses(graph, path, name) if use.role == "definition")
    return [Found(path, graph.source(path), use.holder) for use in uses if use.holder]


def pasted_in(graph: CodeGraph, holder: Found) -> Iterator[Use]:
    """The pasted names that a table uses, or something that a macro made."""
    each, source = holder.definition, holder.source
    is_made = not source.code.startswith(each.name.encode(), each.at)
    if isinstance(source, ParsedC) and (each.kind == "variable" or is_made):
        for found in _expansions(graph, holder.path, _invocations(source, each.start, each.end)):
            uses = (use for name in found.names for use in _uses(source, found, name))
            yield from (use for use in uses if use.holder and use.holder.name == each.name)


def _making(graph: CodeGraph, path: str, name: str) -> Iterator[_Expansion]:
    source, written = graph.source(path), name.encode()
    if not isinstance(source, ParsedC):
        return iter(())
    spans = {
        span
        for part in _ARGUMENT.finditer(source.code)
        if part[1] in written and part[1] != written
        for span in _around(source.code, part.start())
    }
    found = _expansions(graph, path, iter(sorted(spans)))
    return (each for each in found if name in each.names)


def _around(code: bytes, offset: int) -> list[tuple[int, int]]:
    """The invocation whose `(` or `,` is at `offset`, if there is one."""
    depth = 0
    for at in range(offset, max(0, offset - _LONGEST_INVOCATION), -1):
        depth += (code[at] == ord(")")) - (code[at] == ord("("))
        if depth < 0:
            word = re.search(rb"\b[A-Za-z_]\w*\s*\Z", code[max(0, at - 100) : at])
            end = closing_bracket(code, at, at + _LONGEST_INVOCATION)
            return [(at - len(word[0]), end)] if word and end else []
    return []


def _invocations(source: Source, start: int, end: int) -> Iterator[tuple[int, int]]:
    while found := _INVOKED.search(source.code, start, end):
        start = closing_bracket(source.code, found.end() - 1, end) or end
        yield found.start(), start


def _expansions(
    graph: CodeGraph, path: str, spans: Iterator[tuple[int, int]]
) -> Iterator[_Expansion]:
    source = graph.source(path)
    visible = cache(lambda name: _macros(graph, path, name))
    wanted = ((span, _holder(source, span)) for span in spans)
    worth = (each for each in wanted if _may_paste(source, *each))
    for (start, end), holder in islice(worth, _MOST_INVOCATIONS):
        graph.call.cancel.check()
        expander = Expander(lambda name: _in_force(visible(name), path, start))  # noqa: B023
        tokens = expander.expand(source.code[start:end])
        if names := list(dict.fromkeys(str(t) for t in tokens if isinstance(t, Pasted))):
            text = ParsedC(f"{' '.join(tokens)};".encode("latin-1"))
            yield _Expansion((start, end), holder, names, text)


def _holder(source: Source, span: tuple[int, int]) -> Definition | None:
    around = (each for each in source.around(span[0]) if not span[0] <= each.at < span[1])
    return next(around, None)


def _may_paste(source: Source, span: tuple[int, int], holder: Definition | None) -> bool:
    """In a function nearly every such call is a function's, so only capitals are worth a look."""
    if holder and holder.kind == "function":
        return not source.code[slice(*span)].partition(b"(")[0].islower()
    return not holder or holder.kind == "variable"


def _macros(graph: CodeGraph, path: str, name: str) -> list[Found]:
    if name in KEYWORDS:
        return []
    own = graph.defined_in(path, name)
    found = own or graph.visible(path, name, _MOST_HEADERS, Rank.DEFINES)
    shown = (each for each in found if not graph.call.hides(each.path))
    return [each for each in shown if each.definition.takes_arguments]


def _in_force(macros: list[Found], path: str, offset: int) -> Macro | None:
    """The file's latest definition, or else the fullest: the others are stubs under `#else`."""
    own = [each for each in macros if each.path == path and each.definition.at < offset]
    if len(own) > 1 and not own[-1].conditions:
        macros = own[-1:]
    read = (macro_of(each.source, each.definition) for each in macros)
    return max(read, key=lambda macro: len(macro.body), default=None)


def _uses(source: Source, expansion: _Expansion, name: str) -> Iterator[Use]:
    """One for each role and holder, placed at the invocation."""
    start, seen = expansion.span[0], set()
    for use in expansion.text.uses(name):
        holder, made = expansion.holder, use.holder
        if holder and use.role == "definition":
            continue
        if made and not holder:
            holder = source.define(made.name, made.kind, expansion.span, start)
            holder.static = made.static or source.before(start).endswith(b"static")
        if (key := (use.role, holder and holder.name)) not in seen:
            seen.add(key)
            yield Use(name, use.role, start, holder)
