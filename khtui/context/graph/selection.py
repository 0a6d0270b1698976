"""What the semantic graph contributes to a turn. Only accepted, saved items have any effect."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import msgspec

from khtui.context.graph.model import TARGET_PREFIX, Graph, Mapping, Node, Relation, target_of
from khtui.context.graph.places import current_path, locate
from khtui.context.graph.reach import RULE_KINDS, leads, state_of
from khtui.context.graph.store import GraphStore
from khtui.context.graph.words import keywords
from khtui.context.manifest import Remark, Snapshot
from khtui.core.call import Call
from khtui.core.exclusions import is_excluded
from khtui.core.phrases import phrase
from khtui.kernel.paths import folders_above
from khtui.ledger.entries import TaskType

MAX_STATEMENTS = 12
MAX_CODE = 24
"""The most statements and mappings in a turn, beside those that a person forced."""
_MOST_NAMED = 4
_KIND_ORDER = ("task", "constraint", "requirement", "decision", "function", "issue", "note")


class MappedCode(msgspec.Struct, frozen=True):
    path: str
    """A file, or a folder."""
    symbol: str | None
    reason: str
    forced: bool


class GraphSelection(msgspec.Struct):
    statements: list[Remark] = []
    code: list[MappedCode] = []
    """Both lists have the most relevant first."""
    excluded_code: list[str] = []
    task_type: TaskType | None = None
    """The target's type, when the target is a task."""
    notes: list[str] = []


class _Reach(NamedTuple):
    hops: int
    reason: str
    forced: bool = False
    brings_code: bool = True


def relevant(
    call: Call, text: str, *, target: str | None, depth: int, paths: Sequence[str]
) -> GraphSelection:
    """What bears on the message, on a chosen `node:ID`, or on `paths`. Nothing is remembered."""
    saved = call.part(GraphStore).saved()
    chosen = target_of(target or "")
    selection = GraphSelection(excluded_code=_excluded_code(call))
    call = guarded(call)
    graph = visible(call)
    if chosen in graph.nodes:
        selection.task_type = graph.nodes[chosen].task_type
    elif chosen:
        why = (
            phrase("is excluded or only proposed")
            if chosen in saved.nodes
            else phrase("is not in the saved graph")
        )
        selection.notes.append(phrase("The target {0} {1}.", target, why))
    reached = _walk(graph, _seeds(graph, text, chosen, paths), depth)
    ranked = sorted(
        reached.items(),
        key=lambda pair: (
            not pair[1].forced,
            pair[1].hops,
            _KIND_ORDER.index(graph.nodes[pair[0]].kind),
        ),
    )
    ranked = ranked[: MAX_STATEMENTS + sum(reach.forced for reach in reached.values())]
    for name, reach in ranked:
        node = graph.nodes[name]
        remark = Remark(TARGET_PREFIX + name, node.kind, node.statement, reach.reason, reach.forced)
        selection.statements.append(remark)
    _add_code(call, graph, ranked, keywords(text), selection)
    return selection


def forced_by_hand(graph: Graph, pinned: Iterable[str]) -> list[str]:
    """What a person has pinned or excluded in the graph, and what the `pinned` nodes say."""
    nodes = filter(None, (graph.nodes.get(target_of(source)) for source in pinned))
    return [*_forced(graph), *(f"{node.proposed} {node.statement}" for node in nodes)]


def wording_of(graph: Graph, snapshot: Snapshot) -> str:
    """A digest of the rules that the snapshot holds: what each says, and what it is attached to."""
    nodes = filter(None, (graph.nodes.get(target_of(each.source)) for each in snapshot.included))
    said = [
        (node.status, node.statement, _ties(graph, node))
        for node in nodes
        if node.kind in RULE_KINDS
    ]
    return hashlib.sha256(repr(said).encode()).hexdigest()[:16] if said else ""


def _ties(graph: Graph, node: Node) -> list[str]:
    return sorted(each.key for each in graph.attached(node.id) if not each.proposed)


@lru_cache(maxsize=4)
def _forced(graph: Graph) -> list[str]:
    return sorted(f"{e.mode} {e.key}" for e in graph.items.values() if e.mode.startswith("FORCE"))


def _excluded_code(call: Call) -> list[str]:
    """Excluded mappings, and all that an excluded capability maps to, under old and new names."""
    symbols = [each for each in _excluded_mappings(call.part(GraphStore).saved()) if each.symbol]
    places = (place for each in symbols for place in (each.place, locate(call, each).place))
    return [*excluded_paths(call), *places]


def excluded_paths(call: Call) -> list[str]:
    """The whole files and folders that a person has excluded through the graph."""
    whole = [each for each in _excluded_mappings(call.part(GraphStore).saved()) if not each.symbol]
    return sorted({path for each in whole for path in (each.path, current_path(call, each))})


def guarded(call: Call) -> Call:
    """The same call, hiding what the graph excludes too."""
    return replace(call, excluded=(*call.excluded, *excluded_paths(call)))


def visible(call: Call, *, proposals: bool = False) -> Graph:
    """The part of the saved graph that may reach a model or a program."""
    return _visible(call.part(GraphStore).saved(), tuple(guarded(call).excluded), proposals)


@lru_cache(maxsize=4)
def _visible(graph: Graph, hidden: tuple[str, ...], proposals: bool) -> Graph:
    result = Graph(
        node
        for node in graph.nodes.values()
        if (proposals or not node.proposed)
        and node.mode != "FORCE_EXCLUDE"
        and not _quotes(graph, node, hidden)
    )
    barred = {mapping.place for mapping in _excluded_mappings(graph)}
    for item in graph.items.values():
        if isinstance(item, Node) or (item.proposed and not proposals):
            continue
        if isinstance(item, Mapping) and (item.place in barred or is_excluded(item.path, hidden)):
            continue
        if all(end in result.nodes for end in item.ends):
            result.put(item.key, item)
    for relation in result.relations():
        if relation.kind == "supersedes" and relation.mode != "FORCE_EXCLUDE" and not proposals:
            old = result.nodes[relation.target]
            result.put(old.id, msgspec.structs.replace(old, status="superseded"))
    return result


def _quotes(graph: Graph, node: Node, hidden: tuple[str, ...]) -> bool:
    """Whether analysis took some of its words from an excluded file."""
    if not (hidden and node.origin and node.origin.path):
        return False
    named = (each.path for each in graph.mappings(node.id) if f"{each.symbol}()" in node.text)
    return any(is_excluded(path, hidden) for path in (node.origin.path, *named))


@lru_cache(maxsize=4)
def _excluded_mappings(graph: Graph) -> list[Mapping]:
    def excluded(mapping: Mapping) -> bool:
        node = graph.nodes[mapping.node]
        # Excluding a rule about some code must not hide that code.
        by_node = node.kind == "function" and node.mode == "FORCE_EXCLUDE"
        return mapping.mode == "FORCE_EXCLUDE" or (by_node and not mapping.proposed)

    return list(filter(excluded, graph.mappings()))


def _seeds(graph: Graph, text: str, chosen: str, paths: Sequence[str]) -> dict[str, _Reach]:
    seeds: dict[str, _Reach] = {}
    if chosen in graph.nodes:
        seeds[chosen] = _Reach(0, phrase("the chosen target"), forced=True)
        for relation in graph.relations(chosen):
            aims = relation.kind in ("targets", "applies_to") and relation.source == chosen
            if aims and relation.mode != "FORCE_EXCLUDE":
                seeds[relation.target] = _Reach(0, _sentence(graph, relation))
    for node in graph.nodes.values():
        if node.mode == "FORCE_INCLUDE" and node.id != chosen:
            seeds[node.id] = _Reach(0, phrase("pinned in the graph"), True, node.kind == "function")
    for written in re.findall(rf"\b{TARGET_PREFIX}([\w.+-]+)", text):
        if (name := written if written in graph.nodes else written.rstrip(".")) in graph.nodes:
            seeds.setdefault(name, _Reach(0, phrase("named in the message")))
    for name in named(graph, text):
        about_code = graph.nodes[name].kind in ("function", "issue")
        seeds.setdefault(name, _Reach(0, phrase("the message is about it"), brings_code=about_code))
    _seed_mapped(graph, seeds, text, paths)
    return seeds


def _seed_mapped(graph: Graph, seeds: dict[str, _Reach], text: str, paths: Sequence[str]) -> None:
    identifiers = set(re.findall(r"\w+", text))
    above = {place for path in paths for place in (path, *folders_above(path))}
    for mapping in graph.mappings():
        if not _is_open(graph.nodes[mapping.node]):
            continue
        symbol = mapping.symbol or ""
        if symbol in identifiers and ("_" in symbol or mapping.path in above):
            reach = _Reach(0, phrase("mapped to {0}", mapping.symbol), brings_code=False)
        elif mapping.path in above:
            reach = _Reach(1, phrase("mapped to {0}", mapping.place), brings_code=False)
        else:
            continue
        seeds[mapping.node] = min(seeds.get(mapping.node, reach), reach, key=lambda r: r.hops)


def _is_open(node: Node) -> bool:
    """Whether it can bear on a turn: it is active, and is not another task."""
    return node.status == "active" and node.kind != "task"


def named(graph: Graph, text: str) -> list[str]:
    """Nodes with most of their title's words in the message, the fullest matches first."""
    said = keywords(text)
    scores = {}
    for name, words in _title_words(graph):
        shared = len(words & said)
        if shared and (shared == len(words) or (shared >= 2 and shared > len(words) / 2)):
            scores[name] = shared * shared / len(words)
    return sorted(scores, key=lambda name: -scores[name])[:_MOST_NAMED]


@lru_cache(maxsize=4)
def _title_words(graph: Graph) -> list[tuple[str, frozenset[str]]]:
    return [(node.id, keywords(node.title)) for node in graph.nodes.values() if _is_open(node)]


def _walk(graph: Graph, seeds: dict[str, _Reach], depth: int) -> dict[str, _Reach]:
    """The seeds, and the nodes within `depth` relations of those that the turn is about."""
    reached = dict(seeds)
    barred: set[str] = set()
    for seed, start in seeds.items():
        hops, queue = {seed: 0}, [] if start.hops else [seed]
        for near in queue:
            for far, relation in _steps(graph, near).items() if hops[near] < depth else ():
                if far in hops:
                    continue
                hops[far] = hops[near] + 1
                queue.append(far)
                if far not in reached or (
                    hops[far] < reached[far].hops and not reached[far].forced
                ):
                    brings_code = start.brings_code and graph.nodes[far].kind == "function"
                    reached[far] = _Reach(hops[far], _sentence(graph, relation), False, brings_code)
    _add_inherited(graph, reached)
    for name in list(reached):
        for relation in graph.relations(name):
            far = relation.other(name)
            if not leads(relation, name):
                continue
            if relation.mode == "FORCE_EXCLUDE":
                barred.add(far)
            elif relation.mode == "FORCE_INCLUDE" and not (far in reached and reached[far].forced):
                reason = phrase("pinned: {0}", _sentence(graph, relation))
                reached[far] = _Reach(1, reason, forced=True)
    return {
        name: reach
        for name, reach in reached.items()
        if name not in barred or (name in seeds and not seeds[name].hops)
    }


def _steps(graph: Graph, near: str) -> dict[str, Relation]:
    """The nodes to which relevance spreads. A rule on two capabilities does not join them."""
    leading = (r for r in graph.relations(near) if r.mode != "FORCE_EXCLUDE" and leads(r, near))
    return {far: each for each in leading if _is_open(graph.nodes[far := each.other(near)])}


def _add_inherited(graph: Graph, reached: dict[str, _Reach]) -> None:
    parts = [name for name, reach in reached.items() if reach.hops == 0 or not reach.brings_code]
    for name, relation in inherited_rules(graph, parts).items():
        reached.setdefault(name, _Reach(2, _sentence(graph, relation), brings_code=False))


def inherited_rules(graph: Graph, names: Iterable[str]) -> dict[str, Relation]:
    """The rules on these nodes, on the wholes that contain them and on all that they depend on."""
    rules: dict[str, Relation] = {}
    seen = set(bound := list(names))
    for name in bound:
        for relation in (each for each in graph.relations(name) if each.mode != "FORCE_EXCLUDE"):
            far, arrives = relation.other(name), relation.target == name
            if relation.kind == ("contains" if arrives else "depends_on") and far not in seen:
                seen.add(far)
                bound.append(far)
            elif relation.kind == "applies_to" and arrives and _is_open(graph.nodes[far]):
                rules.setdefault(far, relation)
    return rules


def _sentence(graph: Graph, relation: Relation) -> str:
    source, target = (graph.nodes[end].title[:40] for end in relation.ends)
    return f"{source} {relation.kind.replace('_', ' ')} {target}"


def _add_code(
    call: Call,
    graph: Graph,
    ranked: Sequence[tuple[str, _Reach]],
    said: frozenset[str],
    selection: GraphSelection,
) -> None:
    code: dict[str, MappedCode] = {}
    room = MAX_CODE
    for name, reach in ranked:
        title = graph.nodes[name].title[:40]
        for mapping in sorted(graph.mappings(name), key=lambda m: -len(keywords(m.place) & said)):
            forced = mapping.mode == "FORCE_INCLUDE"
            if not forced and not (reach.brings_code and reach.hops <= 1 and room):
                continue
            now = locate(call, mapping)
            if now.state == "gone":
                selection.notes.append(phrase("{0}, mapped to {1}, is gone.", mapping.place, title))
            elif not call.hides(now.path) and now.place not in selection.excluded_code:
                reason = phrase("pinned to {0}" if forced else "mapped to {0}", title)
                if state_of(graph, mapping, now) != "fresh":
                    reason += phrase(" ({0} since)", now.state)
                if forced or now.place not in code:
                    code[now.place] = MappedCode(now.path, now.symbol, reason, forced)
                    room -= not forced
    selection.code = sorted(code.values(), key=lambda each: not each.forced)
