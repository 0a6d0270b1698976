"""Who is affected by a change: what verification asks the code graph.

These wait for the index, whoever calls, and ignore exclusions: a file left out is a false pass.
"""

from collections.abc import Iterable

from khtui.code.graph import CodeGraph
from khtui.code.index.reading import read_source
from khtui.code.parsing.source import holds_word
from khtui.code.queries.diffs import changed_definitions
from khtui.core.call import Call


def files_including(call: Call, header: str) -> list[str]:
    """Every file that includes `header`, directly or through other headers."""
    graph = CodeGraph(call, wait=True)
    return sorted(graph.includes.includers(header, graph.arch, transitive=True))


def files_naming(call: Call, names: Iterable[str]) -> list[str]:
    """Every source file that holds one of these words."""
    graph = CodeGraph(call, wait=True)
    found: set[str] = set()
    for name in names:
        call.cancel.check()
        for path in graph.holding(name).keys() - found:
            if holds_word(read_source(f"{graph.index.root}/{path}") or b"", name.encode()):
                found.add(path)
    return sorted(found)


def touched_symbols(before: bytes, after: bytes) -> set[str]:
    """The names whose definition, declaration, member or macro differs between two C files."""
    return {found.definition.name for found, _ in changed_definitions(before, after, "file.c")}
