"""A symbol with its callers and callees, for the implementation view."""

from collections.abc import Iterator
from itertools import islice

from khtui.code.graph import CodeGraph
from khtui.code.queries import calls, symbols
from khtui.code.queries.paging import Step
from khtui.code.results import Hit
from khtui.context.graph.model import Surroundings, Symbol
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase

MOST_NEIGHBOURS = 40
_LINKS = {"call": "calls", "registration": "registers", "indirect": "through"}


def surroundings(call: Call, symbol: str, path: str) -> Surroundings:
    graph, name = CodeGraph(call), symbols.read_name(symbol)
    steps = symbols.definitions(graph, name, path)
    centre = next((each for _, found in steps for each in found), None)
    if not centre:
        raise KhtuiError("The code graph has no definition of {0}.", name)
    callers = _first(_callers(calls.callers(graph, name, centre.path)))
    callees = _first(map(_callee, calls.calls_in(graph, centre)))
    cut = max(len(callers), len(callees)) > MOST_NEIGHBOURS
    return Surroundings(
        Symbol(name.word, centre.path, centre.definition.line, centre.definition.kind),
        callers[:MOST_NEIGHBOURS],
        callees[:MOST_NEIGHBOURS],
        phrase("only the first {0} on a side", MOST_NEIGHBOURS) if cut else "",
    )


def _first(symbols: Iterator[Symbol]) -> list[Symbol]:
    found: dict[tuple[str, str], Symbol] = {}
    for each in islice(symbols, 20 * MOST_NEIGHBOURS):
        found.setdefault((each.name, each.path), each)
        if len(found) > MOST_NEIGHBOURS:
            break
    return list(found.values())


def _callers(steps: Iterator[Step]) -> Iterator[Symbol]:
    for _, hits in steps:
        yield from (Symbol(hit.name, hit.path, hit.line, _link(hit)) for hit in hits if hit.name)


def _callee(hit: Hit) -> Symbol:
    where = hit.targets[0] if hit.targets else hit
    return Symbol(hit.name, where.path, where.line, _link(hit))


def _link(hit: Hit) -> str:
    return _LINKS.get(hit.kind, hit.kind) + "?" * (hit.certain is False)
