"""Which rules bind some code: those on it, on what it calls, and on the nodes that cover it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from khtui.code.graph import CodeGraph
from khtui.code.queries.likely import only_definition
from khtui.context.graph.model import TARGET_PREFIX, Graph, Mapping, Node
from khtui.context.graph.places import locate
from khtui.context.graph.reach import RULE_KINDS
from khtui.context.graph.selection import MAX_STATEMENTS, guarded, inherited_rules, visible
from khtui.context.manifest import Remark
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.kernel.paths import is_under

CALL_DEPTH = 3
"""How many calls may lie between some code and the function whose rule binds it."""
MOST_FOLLOWED = 300
_CALLED = re.compile(rb"(\w+)\s*\(")

Code = tuple[str, bytes]
"""A path, and some of its text."""


def rules_in_force(call: Call) -> list[Node]:
    return _rules(visible(call))


def rules_in(call: Call, code: Iterable[Code]) -> list[Remark]:
    """The rules on the functions that this code defines or comes to call, the nearest first."""
    call = guarded(call)
    graph, found = visible(call), dict[str, Remark]()
    if not (mappings := _on_functions(graph)):
        return []
    wanted = min(MAX_STATEMENTS, len({each.node for each in mappings}))
    for names in _calls_from(call, code):
        paths = {path for path, _name in names}
        words = {name for _path, name in names}
        for mapping in mappings:
            name = locate(call, mapping).symbol if mapping.path in paths else mapping.symbol
            # A name as short as `probe` means another function in another file.
            if name in words and ("_" in name or (mapping.path, name) in names):
                reason = phrase("mapped to {0}", name)
                found.setdefault(mapping.node, _remark(graph.nodes[mapping.node], reason))
        if len(found) >= wanted:
            break
    return list(found.values())[:MAX_STATEMENTS]


def rules_over(call: Call, paths: Sequence[str], nodes: Iterable[str]) -> list[Remark]:
    """The rules on these files, on these nodes, and on the capabilities mapped to the files."""
    graph = visible(call)
    covering = [name for name in nodes if name in graph.nodes]
    for mapping in graph.mappings():
        node = graph.nodes[mapping.node]
        covers = node.kind == "function" or (node.kind in RULE_KINDS and not mapping.symbol)
        if covers and node.status == "active" and any(is_under(p, mapping.path) for p in paths):
            covering.append(node.id)
    bound = {*covering, *inherited_rules(graph, covering)}
    rules = [each for each in _rules(graph) if each.id in bound]
    return [_remark(each, phrase("it binds the task's code")) for each in rules[:MAX_STATEMENTS]]


def _calls_from(call: Call, code: Iterable[Code]) -> Iterator[dict[tuple[str, str], None]]:
    """The names that the code calls, each with the calling file; then what those call, and on."""
    sources = CodeGraph(call, wait=False, scan=False)
    seen: set[tuple[str, str]] = set()
    room = MOST_FOLLOWED

    def bodies(names: list[tuple[str, str]]) -> Iterator[Code]:
        for caller, name in names:
            call.cancel.check()
            for path, source, each in only_definition(sources, caller, name, ("function",)):
                if not call.hides(path):
                    yield path, source.code[each.start : each.end]

    for _ in range(CALL_DEPTH):
        called = ((path, name.decode()) for path, text in code for name in _CALLED.findall(text))
        yield (names := dict.fromkeys(each for each in called if each not in seen))
        seen.update(names)
        followed = list(names)[:room]
        code, room = bodies(followed), room - len(followed)


@lru_cache(maxsize=4)
def _rules(graph: Graph) -> list[Node]:
    """The newest first, so that a limit never keeps out the one that was just added."""
    nodes = reversed(graph.nodes.values())
    return [each for each in nodes if each.kind in RULE_KINDS and each.status == "active"]


@lru_cache(maxsize=4)
def _on_functions(graph: Graph) -> list[Mapping]:
    return [each for rule in _rules(graph) for each in graph.mappings(rule.id) if each.symbol]


def _remark(rule: Node, reason: str) -> Remark:
    return Remark(TARGET_PREFIX + rule.id, rule.kind, rule.statement, reason, False)
