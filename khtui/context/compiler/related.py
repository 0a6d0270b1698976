"""What a developer opens next: the callers, the types involved, and what is called."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from khtui.code.graph import Found
from khtui.code.queries.likely import FAMILIAR, is_private, only_definition
from khtui.context.compiler.tree import Passage, TreeView
from khtui.core.phrases import phrase
from khtui.kernel.paths import is_test
from khtui.ledger.entries import TaskType

_TYPE = re.compile(rb"\b(?:struct|union|enum)\s+(\w+)")
_MOST_TYPES = 3
_MOST_CALLEES = 4


class Interest(NamedTuple):
    """What each kind of neighbour is worth, as a share of the code that it is related to."""

    callers: float
    types: float
    callees: float
    caller_files: int = 2
    tests_first: bool = False


INTERESTS: dict[TaskType, Interest] = {
    "develop": Interest(callers=0.1, types=0.15, callees=0.04),
    "debug": Interest(callers=0.2, types=0.15, callees=0.08),
    "review": Interest(callers=0.3, types=0.15, callees=0.08, caller_files=4),
    "refactor": Interest(callers=0.6, types=0.15, callees=0.02, caller_files=10),
    "del": Interest(callers=1.0, types=0, callees=0, caller_files=10),
    "test": Interest(callers=0.3, types=0.3, callees=0.04, caller_files=4, tests_first=True),
    "cleanup": Interest(callers=0.02, types=0.05, callees=0),
    "docs": Interest(callers=0.02, types=0.3, callees=0.02),
}


def related(tree: TreeView, anchor: Passage, interest: Interest) -> Iterator[Passage]:
    name = anchor.document.name_of(anchor.span)
    span = anchor.span
    named = tree.graph.defined_in(anchor.path, name) if name else []
    found = next((e for e in named if span.first <= e.definition.line <= span.last), None)
    if not found:
        return
    use = phrase("calls {0}" if found.definition.kind == "function" else "uses {0}", name)
    users = _users(tree, found, interest.caller_files, interest.tests_first)
    types = islice(_types(tree, found), _MOST_TYPES)
    callees = islice(_callees(tree, found), _MOST_CALLEES)
    for share, neighbours, reason, whole in (
        (interest.callers, users, use, True),
        (interest.types, types, phrase("a type in {0}", name), True),
        (interest.callees, callees, phrase("called by {0}", name), False),
    ):
        listed = list(neighbours) if share else []
        value = anchor.value * share / max(1, len(listed)) ** 0.5
        for each in tree.candidates(listed, value, reason):
            beside = whole or each.path == anchor.path
            yield each if beside else each._replace(span=each.document.interface(each.span))


def _users(tree: TreeView, found: Found, most_files: int, tests_first: bool) -> Iterator[Found]:
    """The definitions that use it, in its own file and in the few others nearest to it."""
    graph, name, kind = tree.graph, found.definition.name, found.definition.kind
    others = [] if is_private(found) else graph.index.files_holding(name, most=FAMILIAR)

    def distance(path: str) -> tuple[bool, bool, int, str]:
        shared = len(posixpath.commonpath([path, found.path]))
        return is_test(path) != tests_first, path.endswith(".h"), -shared, path

    nearest = sorted((path for path in others if path != found.path), key=distance)
    for path in filter(tree.read, [found.path, *nearest[:most_files]]):
        source = graph.source(path, name)
        elsewhere = path != found.path
        if elsewhere and any(e.definition.kind == kind for e in graph.defined_in(path, name)):
            continue  # it has one of its own
        uses = (use for use in source.uses(name) if use.role != "definition")
        holders = {
            use.holder.start: use.holder
            for use in islice(uses, 40)
            if use.holder and use.holder.name != name and use.holder.kind != "declaration"
            if kind != "function" or use.role in ("call", "value") or path.endswith(".py")
        }
        yield from (Found(path, source, holder) for holder in holders.values())


def _types(tree: TreeView, found: Found) -> Iterator[Found]:
    each = found.definition
    names = dict.fromkeys(_TYPE.findall(found.source.code, each.start, each.end))
    names.pop(each.name.encode(), None)
    for name in islice(names, _MOST_TYPES * 3):
        yield from only_definition(
            tree.graph, found.path, name.decode(), ("struct", "union", "enum")
        )


def _callees(tree: TreeView, found: Found) -> Iterator[Found]:
    path, source, caller = found
    calls = {use.name: use for use in source.uses_in(caller) if use.role == "call"}
    for use in islice(calls.values(), _MOST_CALLEES * 4):
        if use.name != caller.name and not source.is_local(use):
            yield from only_definition(tree.graph, path, use.name, ("function", "macro"))
