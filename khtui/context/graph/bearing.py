"""The capabilities and constraints that bear on some functions: saved ones, else inferred ones."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from khtui.context.graph.call_map import Function
from khtui.context.graph.calling_rules import is_marked
from khtui.context.graph.inference import Inference
from khtui.context.graph.model import Graph, GraphItem, Mapping
from khtui.context.graph.selection import inherited_rules, visible
from khtui.context.graph.store import GraphStore
from khtui.context.graph.task_map import TaskMap, Touched
from khtui.context.graph.units import Unit
from khtui.core.call import Call
from khtui.kernel.paths import is_under

_MOST_UNITS = 6


def add_bearing(call: Call, task: TaskMap, *, infer: bool) -> None:
    """Give each of the task's functions its capability, and add the nodes that bear on them."""
    store = call.part(GraphStore)
    saved, dismissed = store.saved(), store.dismissed()
    for each in task.functions:
        each.capability = _own_capability(saved, each)
    found = _inferred(call, task.functions) if infer else ()
    inferred = Graph(item for item in found if item.key not in dismissed)
    known = saved.nodes.keys() | inferred.nodes.keys()
    task.suggested = [
        replace(item, mode="AUTO", proposed=True)
        for item in inferred.items.values()
        if item.key not in saved.items and known >= {*item.ends}
    ]
    symbols = {each.place for each in task.functions}
    mapped = [each.node for each in saved.mappings() if each.place in symbols]
    rules = [name for name in (*mapped, *inferred.nodes) if _is_rule(saved, inferred, name)]
    names = [*task.nodes, *(each.capability for each in task.functions), *rules]
    in_force = visible(call)
    names += inherited_rules(
        in_force, [name for name in (task.node, *names) if name in in_force.nodes]
    )
    task.nodes = [name for name in dict.fromkeys(names) if name in known and name != task.node]


def _is_rule(saved: Graph, inferred: Graph, name: str) -> bool:
    return (saved.nodes.get(name) or inferred.nodes[name]).kind not in ("function", "task")


def _own_capability(graph: Graph, function: Touched) -> str:
    """The person's own capability with the narrowest mapping that holds it."""

    def holds(mapping: Mapping) -> bool:
        node = graph.nodes[mapping.node]
        is_own = node.kind == "function" and not node.proposed and not node.origin
        return is_own and mapping.symbol in (None, function.symbol)

    holders = (each for each in graph.mappings() if is_under(function.path, each.path))
    narrowest = max(filter(holds, holders), key=lambda each: len(each.place), default=None)
    return narrowest.node if narrowest else ""


def _inferred(call: Call, touched: Sequence[Touched]) -> Iterator[GraphItem]:
    if not touched:
        return
    inference = Inference(call, touched[0].path)
    by_unit: dict[Unit, dict[tuple[str, str], Touched]] = {}
    for each in touched:
        if not call.hides(each.path):
            by_unit.setdefault(inference.units.of(each.path), {})[each.path, each.symbol] = each
    for unit, wanted in list(by_unit.items())[:_MOST_UNITS]:
        call.cancel.check()
        functions = {f: wanted[key] for f in inference.functions(unit) if (key := f.key) in wanted}
        yield from _of_unit(inference, unit, functions)


def _of_unit(
    inference: Inference, unit: Unit, functions: dict[Function, Touched]
) -> Iterator[GraphItem]:
    whole = inference.whole(unit)
    parts = whole.parts()
    holders = {function: part for part in parts for function in part.functions()}
    described: set[str] = set()
    for function, touched in functions.items():
        if not touched.capability and whole.entries:
            holder = holders.get(function, whole)
            touched.capability = holder.id
            if holder.id not in described:
                described.add(holder.id)
                yield from inference.described(holder)
    # A rule of a function binds those that call it.
    bound = {each for function in functions for each in (function, *function.calls)}
    for rule in inference.rules(unit) if any(map(is_marked, bound)) else ():
        if not bound.isdisjoint(rule.functions):
            yield from inference.stated(rule, whole, parts)
