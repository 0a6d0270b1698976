"""What a name means where it is used. One target is certain; several are only candidates."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from khtui.code.graph import CodeGraph, Found
from khtui.code.index.segments import Rank
from khtui.code.parsing.python import ParsedPython
from khtui.code.parsing.source import Source, Use
from khtui.kernel.arch import arch_of
from khtui.kernel.paths import is_userspace, language_of

_CALLABLE = ("function", "macro", "tracepoint", "variable", "class")
_MOST_CANDIDATES = 12
_MOST_FILES = 150
"""If more files than this may define a global name, none of them is certain."""
_RECEIVER = re.compile(rb"([\w.]*?)\s*(?:\.|->|::)$")


class Targets(NamedTuple):
    found: list[Found]
    certain: bool


def _settled(found: Iterable[Found], sure: bool = True) -> Targets:
    candidates = list(islice(found, _MOST_CANDIDATES))
    return Targets(candidates, sure and len(candidates) == 1)


def targets_of(graph: CodeGraph, path: str, source: Source, use: Use) -> Targets:
    if isinstance(source, ParsedPython):
        return _python_targets(graph, path, source, use)
    if use.role == "member call":
        return _settled(_methods(graph, path, use.name), sure=False)
    if language_of(path) == "rust":
        return _rust_targets(graph, path, source, use)
    return _c_targets(graph, path, source, use)


def _c_targets(graph: CodeGraph, path: str, source: Source, use: Use) -> Targets:
    """Look in the same file, then in the headers that it includes, then for a single global."""
    name, here = use.name, set(source.conditions(use.at))
    own = [each for each in graph.defined_in(path, name) if _in_scope(each, source, use)]
    own = [each for each in own if not _excluded(each, here)]
    definitions = _callable(own, use)
    # A variable may share its name with a header's macro, and then a call means the macro.
    decisive = [e for e in definitions if e.definition.kind != "variable" or use.role != "call"]
    if any(here.issuperset(each.conditions) for each in decisive):
        return _settled(_innermost(definitions, use))

    suspects = graph.may_define(name, Rank.DEFINES)
    included = graph.includes.closure(path, graph.arch)
    headers = sorted(each for each in suspects if each in included and each != path)
    visible = own + [e for e in graph.definitions(name, headers) if _in_scope(e, source, use)]
    definitions = _callable(visible, use)
    declared = any(each.definition.kind == "declaration" for each in visible)
    if definitions and (not declared or any(_always_replaces(each) for each in definitions)):
        return _settled(_innermost(definitions, use), not _overridden(definitions[0], visible))

    in_macro = bool(use.holder and use.holder.kind == "macro")
    # A prototype inside a function is not among the file's definitions.
    may_declare = (
        declared or definitions or in_macro or (path in suspects and source.may_call(name))
    )
    if use.role == "value" and not may_declare:
        return Targets([], False)  # only a declared function can be passed or stored
    others = [each for each in suspects if each not in included and _links(graph, path, each)]
    globals_ = (
        each
        for each in graph.definitions(name, graph.in_order(others)[:_MOST_FILES])
        if each.definition.kind == "function"
        and not each.definition.static
        and _in_scope(each, source, use)
    )
    if found := definitions + list(islice(globals_, _MOST_CANDIDATES)):
        # A program under tools/ that declares nothing may well mean the C library's function.
        linked = declared or not is_userspace(path)
        only_stand_in = len(found) == 1 and bool(definitions) and definitions[0].path != path
        return _settled(found, linked and not only_stand_in and len(others) <= _MOST_FILES)
    # Perhaps a header that relies on its includer, or an include that only a build can follow.
    elsewhere = [each for each in graph.in_order(suspects) if each.endswith(".h")]
    return _settled(_callable(graph.definitions(name, elsewhere[:_MOST_CANDIDATES]), use), False)


def _callable(found: Iterable[Found], use: Use) -> list[Found]:
    return [
        each
        for each in found
        if each.definition.kind in _CALLABLE
        and not (each.definition.kind == "macro" and _is_inert(each, use))
    ]


def _is_inert(macro: Found, use: Use) -> bool:
    """Whether the macro is not expanded here: `#define f f`, its own body, or `f` with no `(`."""
    each = macro.definition
    return (
        macro.source.code[each.body : each.end].strip() == each.name.encode()
        or (each.takes_arguments and use.role == "value")
        or use.holder == each
    )


def _overridden(found: Found, visible: list[Found]) -> bool:
    """Whether it is a fallback under `#ifndef f`, and another header says `#define f f`."""
    name = found.definition.name
    return any(re.search(rf"!\s*(defined\W*)?{name}\b", each) for each in found.conditions) and any(
        each.definition.kind == "macro" and each.path != found.path for each in visible
    )


def _always_replaces(found: Found) -> bool:
    return found.definition.kind == "macro" and not found.conditions


def _innermost(definitions: list[Found], use: Use) -> list[Found]:
    """Return the definitions that count. A macro that is always defined hides a function."""
    macros = [each for each in definitions if each.definition.kind == "macro"]
    if len(macros) == 1 and _always_replaces(macros[0]):
        return macros
    return definitions


def _excluded(found: Found, here: set[str]) -> bool:
    """Whether it is in the other branch of an `#ifdef` that the use is in."""
    return any(
        f"!{each}" in here or (each.startswith("!") and each[1:] in here)
        for each in found.conditions
        if each.removeprefix("!").isidentifier()
    )


def _in_scope(found: Found, source: Source, use: Use) -> bool:
    owner = found.definition.parent
    if not owner:
        return True
    qualifier = _RECEIVER.search(source.before(use.at))
    caller = use.holder.parent if use.holder else ""
    is_method = found.definition.kind in ("function", "declaration")
    return is_method and owner == (qualifier[1].decode() if qualifier else caller)


def _links(graph: CodeGraph, caller: str, other: str) -> bool:
    """Whether a global function in `other` can be in the same program as `caller`."""
    if language_of(other) in ("python", "rust") or is_userspace(caller) != is_userspace(other):
        return False
    theirs = arch_of(other)
    return theirs is None or theirs == (arch_of(caller) or graph.arch)


def _methods(graph: CodeGraph, path: str, name: str) -> Iterable[Found]:
    language = language_of(path)
    if language == "c":
        return []
    paths = [each for each in graph.holding(name, Rank.DEFINES) if language_of(each) == language]
    paths.sort(key=lambda each: (each != path, each))
    return (e for e in graph.definitions(name, paths) if e.definition.kind in ("function", "class"))


def _rust_targets(graph: CodeGraph, path: str, source: Source, use: Use) -> Targets:
    """By the name and what stands before it. `use` lines and traits are not followed."""
    written = _RECEIVER.search(source.before(use.at))
    owner = written[1].decode() if written else ""
    owner = use.holder.parent if owner == "Self" and use.holder else owner
    language = "c" if owner == "bindings" else "rust"
    suspects = graph.may_define(use.name, Rank.DEFINES)
    paths = [
        p for p in graph.in_order(suspects) if language_of(p) == language and not is_userspace(p)
    ]
    found = _callable(graph.definitions(use.name, paths[:_MOST_FILES]), use)
    if use.role == "value":
        found = [each for each in found if each.definition.kind == "function"]
    found = [
        each for each in found if each.definition.parent == (owner if owner[:1].isupper() else "")
    ]
    own = [each for each in found if each.path == path]
    if use.role == "value" and not (owner or own):
        return Targets([], False)
    return _settled(own if own and not owner.islower() else found, len(paths) <= _MOST_FILES)


def _python_targets(graph: CodeGraph, path: str, source: ParsedPython, use: Use) -> Targets:
    name = use.name
    if use.role == "member call":
        written = _RECEIVER.search(source.before(use.at))
        receiver = written[1].decode() if written else ""
        for each in source.imports:
            if each.bound == receiver:
                return _settled(_imported(graph, path, each.submodule, name))
        # A subclass may override a method, so it is certain only if nothing else has its name.
        methods = _settled(_methods(graph, path, name))
        owner = use.holder.parent if use.holder else ""
        own = all(e.path == path and e.definition.parent == owner for e in methods.found)
        return Targets(methods.found, methods.certain and own and receiver in ("self", "cls"))
    scopes = {"", *(e.name for e in source.around(use.at) if e.kind == "function")}
    found = [each for each in graph.defined_in(path, name) if each.definition.parent in scopes]
    for each in source.imports:
        if each.bound in (name, "*"):
            found += _imported(graph, path, each.module, name if each.bound == "*" else each.name)
    return _settled(found)


def _imported(graph: CodeGraph, importer: str, module: str, name: str) -> list[Found]:
    path = graph.includes.python_module(importer, module)
    found = graph.defined_in(path, name) if path and name else []
    return [each for each in found if not each.definition.parent]
