"""Members such as `file_operations.open`: what is stored in them, and what calls through them."""

import re

from khtui.code.graph import CodeGraph, Found
from khtui.code.index.segments import Rank
from khtui.code.parsing.source import TYPE_KINDS, WORD, Source, Use

_ASSIGNED = re.compile(
    rb"\s*=\s*(?:\([\w\s*]+\)\s*)?(?:\w+_ptr\(\s*)?&?\s*([A-Za-z_]\w*)\s*(?=[,;})\\#]|$)"
)
_CHAIN = re.compile(rb"(?<![\w.>)\]])((?:\w+(?:\[[^\[\]]*\])?\s*(?:->|\.)\s*)+)$")
_SUBSCRIPT = re.compile(rb"\[[^\[\]]*\]")
_BRACE = re.compile(rb"[{}]")
_OPENED_BY = re.compile(
    rb"(?:\.(\w+)(?:\[[^\[\]]*\])?\s*=|(\w+)\s*(?:\[[^\[\]]*\]\s*)*=|(\w+)\s*\))$"
)
_MOST_TYPE_FILES = 40


def aggregate(graph: CodeGraph, path: str, name: str) -> Found | None:
    """The struct, union, enum or typedef that `name` means in `path`, if that is certain."""
    ranks = (Rank.DEFINES, Rank.DECLARES)
    found = (each for rank in ranks for each in graph.visible(path, name, _MOST_TYPE_FILES, rank))
    return next((each for each in found if each.definition.kind in (*TYPE_KINDS, "class")), None)


def member_type(graph: CodeGraph, path: str, owner: str, member: str) -> str:
    found = aggregate(graph, path, owner) if owner else None
    members = graph.defined_in(found.path, member) if found else []
    return next((e.definition.type for e in members if e.definition.parent == owner), "")


def owner_of(graph: CodeGraph, path: str, source: Source, use: Use) -> str:
    """The type whose member is named here, in `a->b.member` or `.member = x`; empty if unknown."""
    if not use.holder:
        return ""
    if not (chain := _CHAIN.search(source.before(use.at))):
        designates = source.before(use.at).removesuffix(b".").rstrip(b" \t\r\n\\")[-1:] in b"{,"
        in_macro = use.holder.kind == "macro"
        return _initialised_type(graph, path, source, use) if designates and not in_macro else ""
    first, *members = map(bytes.decode, WORD.findall(_SUBSCRIPT.sub(b"", chain[1])) or [b""])
    owner = _variable_type(graph, path, source, use, first)
    for member in members:
        owner = member_type(graph, path, owner, member)
    return owner


def stored_name(source: Source, use: Use) -> tuple[str, int] | None:
    """The name on the right of `.member = name`, and its offset."""
    found = _ASSIGNED.match(source.code, use.at + len(use.name))
    return (found[1].decode(), found.start(1)) if found and found[1] != b"NULL" else None


def _variable_type(graph: CodeGraph, path: str, source: Source, use: Use, name: str) -> str:
    if use.holder and use.holder.kind == "function":
        variables = source.locals_of(use.holder)
        if name in variables:
            return variables[name]
    found = graph.defined_in(path, name)
    return next((e.definition.type for e in found if e.definition.kind != "member"), "")


def _initialised_type(graph: CodeGraph, path: str, source: Source, use: Use) -> str:
    owner = ""
    for brace in _open_braces(source, use):
        if not (opened := _OPENED_BY.search(source.before(brace))):
            continue  # an element of an array
        member, variable, cast = (each.decode() for each in opened.groups(b""))
        if member:
            owner = member_type(graph, path, owner, member)
        else:
            owner = cast or _variable_type(graph, path, source, use, variable)
    return owner


def _open_braces(source: Source, use: Use) -> list[int]:
    stack: list[int] = []
    for brace in _BRACE.finditer(source.code, use.holder.start if use.holder else 0, use.at):
        if brace[0] == b"{":
            stack.append(brace.start())
        elif stack:
            stack.pop()
    return stack
