"""How one function comes to call another."""

from collections import deque
from itertools import islice

from khtui.code.graph import CodeGraph, Found
from khtui.code.queries.calls import calls_in
from khtui.code.queries.symbols import Name, functions_named
from khtui.code.results import Hit, Place

MOST_FUNCTIONS = 1500
_MOST_STARTS = 20


def shortest_chain(graph: CodeGraph, start: Name, goal: str, depth: int) -> tuple[list[Hit], bool]:
    """The calls that lead to `goal`, and whether the search ended only for lack of room.

    An ambiguous call is followed to each candidate, and stays marked as ambiguous in the chain.
    """
    starts = list(islice(functions_named(graph, start, ""), _MOST_STARTS))
    pending: deque[tuple[Found, list[Hit]]] = deque((each, []) for each in starts)
    seen = {each.place for each in starts}
    for _ in range(MOST_FUNCTIONS):
        if not pending:
            break
        caller, chain = pending.popleft()
        graph.call.cancel.check()
        if graph.call.hides(caller.path):
            continue
        for hit in calls_in(graph, caller):
            if hit.name == goal and hit.kind != "indirect":
                return [*chain, hit], False
            if len(chain) + 1 < depth:
                fresh = [place for place in hit.targets if place not in seen]
                seen.update(fresh)
                pending += [(each, [*chain, hit]) for place in fresh for each in _at(graph, place)]
    return [], bool(pending)


def _at(graph: CodeGraph, place: Place) -> list[Found]:
    return [each for each in graph.defined_in(place.path, place.name) if each.place == place]
