"""Definitions, references, callers and callees, found a file at a time."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from khtui.code.graph import Found, Graph
from khtui.code.index.segments import Rank
from khtui.code.languages import language_of
from khtui.code.parsing.kernel_dialect import KEYWORDS, spellings
from khtui.code.parsing.python import PythonSource
from khtui.code.parsing.source import Source, Use
from khtui.code.queries.call_targets import Targets, targets_of
from khtui.code.queries.members import owner_of, stored_name
from khtui.code.queries.paging import Step, file_by_file
from khtui.code.results import Hit
from khtui.core.errors import KhtuiError

_NAME = re.compile(
    r"@?(?:(struct|union|enum|class)\s+)?(?:([A-Za-z_]\w*)(?:\.|->|::))?([A-Za-z_]\w*)(?:\(\))?",
    re.ASCII,
)
_INVOCATION = re.compile(r"(?:static )?(\w+) ?\(")
_COMMON_FILES = 300
_LONGEST_NAME = 512
_WEAK_KINDS = ("declaration", "member")
_PYTHON_KEYWORDS = frozenset("and assert elif except in is lambda not or raise with yield".split())  # noqa: SIM905


class Name(NamedTuple):
    word: str
    owner: str = ""
    tag: str = ""

    def __str__(self) -> str:
        return f"{self.owner}.{self.word}" if self.owner else self.word


def read_name(text: str) -> Name:
    found = _NAME.fullmatch(text.strip()) if len(text) <= _LONGEST_NAME else None
    if not found:
        raise KhtuiError(
            f"{text[:80]!r} is not a name. Give one identifier, such as kfree, "
            "struct sk_buff or file_operations.open."
        )
    return Name(found[3], found[2] or "", "" if found[2] else found[1] or "")


def is_under(path: str, scope: str) -> bool:
    return not scope or path == scope or path.startswith(f"{scope}/")


def definitions(graph: Graph, name: Name, scope: str = "") -> Iterator[tuple[int, list[Found]]]:
    """Prototypes and members count only for a name that has no other definition."""

    def distance(path: str) -> int:
        return max(1, graph.remoteness(path))

    def order(path: str) -> tuple[bool, int, bool, str]:
        private_macro = ranks[path] == Rank.MACRO and path.endswith(".c")
        return ranks[path] < Rank.DEFINES, graph.remoteness(path), private_macro, path

    ranks = graph.may_define(name.word, Rank.DEFINES if name.tag else Rank.DECLARES)
    owners = graph.holding(name.owner, Rank.DECLARES) if name.owner else ranks
    paths = [path for path in ranks if path in owners and is_under(path, scope)]
    if name.owner:
        paths = [p for p in paths if owners[p] >= Rank.DEFINES or ranks[p] >= Rank.DEFINES] or paths
    paths.sort(key=order)
    # For a word such as `dev`, finding that there is no other would take thousands of files.
    held_back = _WEAK_KINDS if len(paths) <= _COMMON_FILES else ("declaration",)
    weak: list[Found] = []
    nearest = float("inf")
    for index, path in enumerate(paths):
        found = [each for each in graph.defined_in(path, name.word) if _fits(each, name)]
        weak += [each for each in found if each.definition.kind in held_back]
        strong = [each for each in found if each.definition.kind not in held_back]
        nearest = min(nearest, distance(path)) if strong else nearest
        yield len(paths) - index, strong
    # What only a tool or another architecture defines must not hide the kernel's own member.
    yield 0, [each for each in weak if distance(each.path) < nearest]


def _fits(found: Found, name: Name) -> bool:
    each = found.definition
    return name.owner in ("", each.parent) and name.tag in ("", each.kind)


def definition_hits(graph: Graph, name: Name, scope: str) -> Iterator[Step]:
    steps = definitions(graph, name, "" if name.owner else scope)
    hits = ((remaining, [each.hit() for each in found]) for remaining, found in steps)
    return chain(hits, implementations(graph, name, scope)) if name.owner else hits


def functions_named(graph: Graph, name: Name, scope: str) -> Iterator[Found]:
    for _, found in definitions(graph, name, scope):
        yield from (each for each in found if each.definition.kind not in _WEAK_KINDS)


def references(graph: Graph, name: Name, scope: str) -> Iterator[Step]:
    def read(path: str) -> Iterator[Hit]:
        source = graph.source(path, name.word)
        for use in source.uses(name.word):
            if not name.owner or _belongs(graph, path, source, use, name.owner):
                yield _use_hit(path, source, use, _reference_kind(use))

    return file_by_file(_mentioning(graph, name.word, scope), read)


def _belongs(graph: Graph, path: str, source: Source, use: Use, owner: str) -> bool:
    if use.role == "definition":
        return bool(use.holder and use.holder.parent == owner)
    return use.role.startswith("member") and owner_of(graph, path, source, use) == owner


def _reference_kind(use: Use) -> str:
    if use.holder and use.role == "definition":
        return "declaration" if use.holder.kind == "declaration" else "definition"
    if use.holder and use.name in use.holder.bases and use.at < use.holder.body:
        return "subclass"
    return {"value": "reference", "member call": "indirect"}.get(use.role, use.role)


def callers(graph: Graph, name: Name, defined_in: str = "") -> Iterator[Step]:
    """With `defined_in`, only what may call the definition in that file."""
    if name.owner and not any(functions_named(graph, name, "")):
        return implementations(graph, name, "")
    word = spellings(name.word)[-1][0]

    def wanted(found: Found) -> bool:
        return is_under(found.path, defined_in) and name.owner in ("", found.definition.parent)

    def read(path: str) -> Iterator[Hit]:
        source = graph.source(path, word)
        for use in _uses_with_aliases(source, word):
            targets = edge(graph, path, source, use)
            if targets and (not (defined_in or name.owner) or any(map(wanted, targets.found))):
                kind = "registration" if use.role == "value" else "call"
                yield _with_targets(_use_hit(path, source, use, kind), targets)

    paths = _mentioning(graph, word, "")
    own = graph.defined_in(defined_in, word) if defined_in in graph.index.keys else None
    if own == [] and not graph.call.hides(defined_in):
        raise KhtuiError(f"{defined_in} does not define {word}. Name the file that does, or none.")
    if own and all(each.definition.static for each in own) and len(paths) > _COMMON_FILES:
        includers = graph.includes.includers(defined_in, graph.arch, transitive=True)
        visible = graph.includes.closure(defined_in, graph.arch) | includers
        paths = [path for path in paths if path in visible]
    paths.sort(key=lambda path: path != defined_in)
    return file_by_file(paths, read)


def _uses_with_aliases(source: Source, word: str) -> Iterator[Use]:
    imports = source.imports if isinstance(source, PythonSource) else []
    for each in dict.fromkeys([word, *(each.bound for each in imports if each.name == word)]):
        yield from source.uses(each)


def edge(graph: Graph, path: str, source: Source, use: Use) -> Targets | None:
    """The targets of a call, or of a function passed or stored; None for any other use."""
    if use.role == "member call" and language_of(path) in ("python", "cpp"):
        return targets_of(graph, path, source, use)
    if use.role not in ("call", "value") or source.is_local(use):
        return None
    targets = targets_of(graph, path, source, use)
    if use.role == "call":
        return targets
    functions = [each for each in targets.found if each.definition.kind == "function"]
    return targets if functions else None


def callees(graph: Graph, name: Name, scope: str) -> Iterator[Step]:
    if name.owner and not any(functions_named(graph, name, "")):
        yield from implementations(graph, name, scope)
        return
    for remaining, batch in definitions(graph, name, scope):
        yield remaining, (hit for each in batch for hit in calls_in(graph, each))


def calls_in(graph: Graph, caller: Found) -> Iterator[Hit]:
    """Each thing that it calls or registers, once, at the first place where it does."""
    path, language = caller.path, language_of(caller.path)
    source = caller.source
    keywords = KEYWORDS | _PYTHON_KEYWORDS if language == "python" else KEYWORDS
    seen: set[tuple[str, str]] = set()
    for use in source.uses_in(caller.definition) if language != "assembly" else ():
        constant = use.role == "value" and use.name.isupper()
        if use.name in keywords or constant or (use.name, use.role) in seen:
            continue
        hit = Hit(use.name, "call", path, source.line_at(use.at), source.line_text(use.at))
        if targets := edge(graph, path, source, use):
            hit.kind = "registration" if use.role == "value" else "call"
            yield _with_targets(hit, targets)
        elif use.role in ("call", "member call"):
            hit.kind = "indirect"
            hit.parent = owner_of(graph, path, source, use) if use.role == "member call" else ""
            if (f"{hit.parent}.{hit.name}", "") not in seen:
                seen.add((f"{hit.parent}.{hit.name}", ""))
                yield hit
            continue
        seen.add((use.name, use.role))


def implementations(graph: Graph, name: Name, scope: str) -> Iterator[Step]:
    """The functions stored in a member, each at the line that stores it."""

    def read(path: str) -> Iterator[Hit]:
        source = graph.source(path, name.word)
        for use in source.uses(name.word):
            stored = stored_name(source, use) if use.role == "member" else None
            if stored and owner_of(graph, path, source, use) == name.owner:
                value = use._replace(name=stored[0], role="value", at=stored[1])
                if not source.is_local(value):
                    hit = _use_hit(path, source, value, "implementation")
                    hit.name, hit.parent = value.name, ""
                    yield _with_targets(hit, targets_of(graph, path, source, value))

    owners = graph.holding(name.owner)
    return file_by_file([p for p in _mentioning(graph, name.word, scope) if p in owners], read)


def _mentioning(graph: Graph, word: str, scope: str) -> list[str]:
    paths: Iterable[str] = graph.holding(word)
    return graph.in_order(path for path in paths if is_under(path, scope))


def _use_hit(path: str, source: Source, use: Use, kind: str) -> Hit:
    hit = Hit("", kind, path, source.line_at(use.at), source.line_text(use.at))
    if use.holder:
        hit.name, hit.parent = use.holder.name, use.holder.parent
    elif macro := _INVOCATION.match(hit.text):
        hit.name = macro[1]  # module_init(name);
    return hit


def _with_targets(hit: Hit, targets: Targets) -> Hit:
    hit.certain, hit.targets = targets.certain, [each.place for each in targets.found]
    return hit
