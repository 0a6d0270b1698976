"""Finding files and symbols from a few typed letters."""

import re
from collections.abc import Iterator
from heapq import nsmallest
from itertools import islice

from rapidfuzz.fuzz import ratio

from khtui.code.graph import CodeGraph
from khtui.code.index.segments import Rank
from khtui.code.queries import options
from khtui.code.queries.modules import module_hit
from khtui.code.queries.paging import Step
from khtui.code.queries.symbols import Name, definitions
from khtui.code.results import Hit

_MOST_MATCHES = 4000
_WORD = re.compile(r"\w+", re.ASCII)


def matching_files(graph: CodeGraph, text: str, limit: int) -> list[str]:
    listing = "\n".join(["", *graph.index.keys, ""]).encode(errors="replace")
    found = _best(listing, text, limit)
    return [path for path in found if path in graph.index.keys]


def matching_symbols(graph: CodeGraph, text: str, limit: int) -> list[str]:
    """Functions, types and function-like macros; any other name when it is typed in full."""
    exact = [text] if _WORD.fullmatch(text) and graph.holding(text, Rank.DECLARES) else []
    found = _best(graph.index.symbols(), text, 2 * limit)
    current = (name for name in found if name != text and graph.holding(name, Rank.DEFINES))
    return [*exact, *islice(current, limit - len(exact))]


def find(graph: CodeGraph, text: str, limit: int) -> Iterator[Step]:
    files = [module_hit(path) for path in matching_files(graph, text, limit)]
    names = matching_symbols(graph, text, limit) if not set(text) & set("/.") else []
    choices = [(name, name) for name in names] + [(hit.path, hit) for hit in files]
    if options.is_option(text) and _WORD.fullmatch(text):
        choices += [(hit.name, hit) for hit in options.starting_with(graph, text)]
    for _, choice in nsmallest(limit, choices, key=lambda each: _distance(text, each[0])):
        yield 0, [choice] if isinstance(choice, Hit) else _first_definition(graph, choice)


def _first_definition(graph: CodeGraph, name: str) -> Iterator[Hit]:
    found = (each for _, batch in definitions(graph, Name(name)) for each in batch)
    return (each.hit() for each in islice(found, 1))


def _best(lines: bytes, text: str, limit: int) -> list[str]:
    """Return the best of `lines`, each between newlines. Loose matches only fill the list."""
    letters = text.replace(" ", "").encode(errors="replace")
    if not letters:
        return []
    first, *rest = (re.escape(bytes([letter])) for letter in letters.lower())
    scattered = first + b"".join(b"[^\n%s]*+%s" % (letter, letter) for letter in rest)
    found = _lines_matching(lines, lines, re.escape(b"\n" + letters))
    found |= _lines_matching(lines, lines, re.escape(letters))
    if len(found) < limit:
        found |= _lines_matching(lines, lines.lower(), scattered)
    return nsmallest(limit, found, key=lambda line: _distance(text, line))


def _lines_matching(lines: bytes, searched: bytes, pattern: bytes) -> set[str]:
    ends = (match.end() for match in islice(re.finditer(pattern, searched), _MOST_MATCHES))
    spans = ((lines.rfind(b"\n", 0, end) + 1, lines.find(b"\n", end)) for end in ends)
    return {lines[start:end].decode(errors="replace") for start, end in spans}


def _distance(text: str, choice: str) -> tuple[bool, bool, float, int, str]:
    name = choice.rpartition("/")[2]
    compared = choice if "/" in text else name
    likeness = ratio(text.lower(), compared.lower())
    return not compared.startswith(text), text not in choice, -likeness, len(choice), choice
