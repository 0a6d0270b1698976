"""Callers and callees, found a file at a time."""

from collections.abc import Iterator
from itertools import chain

from khtui.code.graph import CodeGraph, Found, hit_at
from khtui.code.index.segments import Rank
from khtui.code.parsing.kernel_dialect import KEYWORDS, spellings
from khtui.code.parsing.python import ParsedPython
from khtui.code.parsing.source import Source, Use
from khtui.code.queries import options
from khtui.code.queries.call_targets import Targets, targets_of
from khtui.code.queries.members import owner_of
from khtui.code.queries.paging import Step
from khtui.code.queries.pasting import pasted_definitions, pasted_in
from khtui.code.queries.symbols import (
    COMMON_FILES,
    Name,
    definitions,
    functions_named,
    implementations,
    use_hit,
    uses_by_pasting,
    with_targets,
)
from khtui.code.results import Hit
from khtui.core.errors import KhtuiError
from khtui.kernel.paths import is_under, language_of

_MORE_KEYWORDS = {
    "python": set("and assert elif except in is lambda not or raise with yield".split()),  # noqa: SIM905
    "rust": {"Err", "Ok", "Self", "Some", "cfg", "fn", "in", "let", "match", "mut", "pub"},
}


def callers(graph: CodeGraph, name: Name, defined_in: str = "") -> Iterator[Step]:
    """Yield the calls of `name`; with `defined_in`, only those that may mean that file's."""
    if options.is_option(name.word):
        return options.needing(graph, name.word)
    if name.owner and not any(functions_named(graph, name, "")):
        return implementations(graph, name, "")
    word = spellings(name.word)[-1][0]

    def wanted(found: Found) -> bool:
        return is_under(found.path, defined_in) and name.owner in ("", found.definition.parent)

    def read(path: str) -> Iterator[Hit]:
        source = graph.source(path, word)
        for use in chain(_uses_with_aliases(source, word), uses_by_pasting(graph, path, word)):
            targets = edge(graph, path, source, use)
            if targets and (not (defined_in or name.owner) or any(map(wanted, targets.found))):
                kind = "registration" if use.role == "value" else "call"
                yield with_targets(use_hit(path, source, use, kind), targets)

    paths = set(graph.holding(word))
    own = graph.defined_in(defined_in, word) if defined_in in graph.index.keys else None
    if own == []:
        own = pasted_definitions(graph, defined_in, word)
    if own == [] and not graph.call.hides(defined_in):
        raise KhtuiError(
            "{0} does not define {1}. Name the file that does, or none.", defined_in, word
        )
    if own and all(each.definition.static for each in own) and len(paths) > COMMON_FILES:
        includers = graph.includes.includers(defined_in, graph.arch, transitive=True)
        paths &= graph.includes.closure(defined_in, graph.arch) | includers
    return ((left, read(path)) for left, path in _worth_reading(graph, word, paths, defined_in))


def _worth_reading(
    graph: CodeGraph, word: str, paths: set[str], first: str
) -> Iterator[tuple[int, str]]:
    """Each file that may call or register `word`, with the most that are left to read.

    Of a common word, which is mostly some variable's name, the calls come first.
    """
    likely = certain = paths
    if len(paths) > COMMON_FILES:
        certain = {path for path in paths if path == first or language_of(path) == "cpp"}
        likely = certain | (paths & graph.calling(word))
    unread = set(paths)
    for path in sorted(graph.in_order(likely), key=lambda path: path != first):
        graph.call.cancel.check()
        # The index counts comments and strings too.
        if path in certain or graph.may_call(path, word):
            yield len(unread), path
            unread.remove(path)
    rest = graph.in_order(_seeing_function(graph, word, unread))
    for done, path in enumerate(rest):
        yield len(rest) - done, path


def _seeing_function(graph: CodeGraph, word: str, paths: set[str]) -> set[str]:
    """Those of `paths` to which another file may offer a function of this name."""
    seeing: set[str] = set()
    suspects = graph.may_define(word, Rank.DEFINES) if paths else {}
    for found in graph.definitions(word, suspects):
        each, path = found.definition, found.path
        if each.parent or each.kind not in ("function", "declaration", "class"):
            continue
        if (language := language_of(path)) in ("python", "rust"):
            seeing.update(other for other in paths if language_of(other) == language)
        elif path.startswith("include/"):
            return paths  # even a header that does not include it may count on it
        else:
            seeing |= {path, *graph.includes.includers(path, graph.arch, transitive=True)}
    return paths & seeing


def _uses_with_aliases(source: Source, word: str) -> Iterator[Use]:
    imports = source.imports if isinstance(source, ParsedPython) else []
    for each in dict.fromkeys([word, *(each.bound for each in imports if each.name == word)]):
        yield from source.uses(each)


def edge(graph: CodeGraph, path: str, source: Source, use: Use) -> Targets | None:
    """The targets of a call, or of a function passed or stored; None for any other use."""
    if use.role == "member call" and language_of(path) in ("python", "cpp", "rust"):
        return targets_of(graph, path, source, use)
    if use.role not in ("call", "value") or source.is_local(use):
        return None
    targets = targets_of(graph, path, source, use)
    if use.role == "call" and language_of(path) != "assembly":
        return targets
    # In assembly, `word (` is an operand or a comment unless the word is a macro.
    needed = "macro" if use.role == "call" else "function"
    return targets if any(each.definition.kind == needed for each in targets.found) else None


def callees(graph: CodeGraph, name: Name, scope: str) -> Iterator[Step]:
    if options.is_option(name.word):
        yield 0, options.needed_by(graph, name.word, scope)
        return
    if name.owner and not any(functions_named(graph, name, "")):
        yield from implementations(graph, name, scope)
        return
    for remaining, batch in definitions(graph, name, scope):
        yield remaining, (hit for each in batch for hit in calls_in(graph, each))


def calls_in(graph: CodeGraph, caller: Found) -> Iterator[Hit]:
    """Each thing that it calls or registers, once, at the first place where it does."""
    path, language = caller.path, language_of(caller.path)
    source = caller.source
    keywords = KEYWORDS | _MORE_KEYWORDS.get(language, set())
    seen: set[tuple[str, str]] = set()
    uses = chain(source.uses_in(caller.definition), pasted_in(graph, caller))
    for use in uses if language != "assembly" else ():
        constant = use.role == "value" and use.name.isupper()
        if use.name in keywords or constant or (use.name, use.role) in seen:
            continue
        hit = hit_at(use.name, "call", path, source, use.at)
        if targets := edge(graph, path, source, use):
            hit.kind = "registration" if use.role == "value" else "call"
            yield with_targets(hit, targets)
        elif use.role in ("call", "member call"):
            hit.kind = "indirect"
            hit.parent = owner_of(graph, path, source, use) if use.role == "member call" else ""
            if (f"{hit.parent}.{hit.name}", "") not in seen:
                seen.add((f"{hit.parent}.{hit.name}", ""))
                yield hit
            continue
        seen.add((use.name, use.role))
