"""Where a name is defined and where it is used, found a file at a time."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from khtui.code.graph import CodeGraph, Found, hit_at
from khtui.code.index.segments import Rank
from khtui.code.parsing.source import Source, Use
from khtui.code.queries import options
from khtui.code.queries.call_targets import Targets, targets_of
from khtui.code.queries.members import owner_of, stored_name
from khtui.code.queries.paging import Step, file_by_file
from khtui.code.queries.pasting import pasted_definitions, pasted_uses
from khtui.code.results import Hit
from khtui.core.errors import KhtuiError
from khtui.kernel.paths import is_kconfig, is_under

_NAME = re.compile(
    r"@?(?:(struct|union|enum|class)\s+)?(?:([A-Za-z_]\w*)(?:\.|->|::))?([A-Za-z_]\w*)(?:\(\))?",
    re.ASCII,
)
_INVOCATION = re.compile(r"(?:static )?(\w+) ?\(")
COMMON_FILES = 300
"""A word in more files than this is worth some work to avoid reading them all."""
_LONGEST_NAME = 512
WEAK_KINDS = ("declaration", "member")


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
            "{0!r} is not a name. Give one identifier, such as kfree, struct sk_buff or "
            "file_operations.open.",
            text[:80],
        )
    return Name(found[3], found[2] or "", "" if found[2] else found[1] or "")


def meant(graph: CodeGraph, text: str, path: str = "") -> Name:
    """The name that is asked about. Kconfig writes an option without its CONFIG_."""
    name = read_name(text)
    if name.owner or name.tag or not name.word[0].isupper() or options.is_option(name.word):
        return name
    in_code = not is_kconfig(path) and any(found for _, found in _written(graph, name, ""))
    option = options.PREFIX + name.word
    return Name(option) if not in_code and options.definitions(graph, option) else name


def definitions(graph: CodeGraph, name: Name, scope: str = "") -> Iterator[tuple[int, list[Found]]]:
    """Yield definitions a file at a time. If none is written out, a macro may paste the name."""
    is_written = bool(name.owner) or options.is_option(name.word)
    for remaining, found in _written(graph, name, scope):
        is_written |= any(each.definition.kind != "declaration" for each in found)
        yield remaining, found
    paths = [] if is_written else mentioning(graph, name.word, scope)
    for index, path in enumerate(paths if len(paths) <= COMMON_FILES else ()):
        made = pasted_definitions(graph, path, name.word)
        yield len(paths) - index, [each for each in made if _fits(each, name)]


def _written(graph: CodeGraph, name: Name, scope: str) -> Iterator[tuple[int, list[Found]]]:
    """Prototypes and members count only as a last resort."""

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
    held_back = WEAK_KINDS if len(paths) <= COMMON_FILES else ("declaration",)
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


def definition_hits(graph: CodeGraph, name: Name, scope: str) -> Iterator[Step]:
    steps = definitions(graph, name, "" if name.owner else scope)
    hits = ((remaining, [each.hit() for each in found]) for remaining, found in steps)
    if options.is_option(name.word):
        return chain([(0, options.definitions(graph, name.word, scope))], hits)
    return chain(hits, implementations(graph, name, scope)) if name.owner else hits


def functions_named(graph: CodeGraph, name: Name, scope: str) -> Iterator[Found]:
    for _, found in definitions(graph, name, scope):
        yield from (each for each in found if each.definition.kind not in WEAK_KINDS)


def references(graph: CodeGraph, name: Name, scope: str) -> Iterator[Step]:
    def read(path: str) -> Iterator[Hit]:
        source = graph.source(path, name.word)
        for use in chain(source.uses(name.word), uses_by_pasting(graph, path, name.word)):
            if not name.owner or _belongs(graph, path, source, use, name.owner):
                yield use_hit(path, source, use, _reference_kind(use))

    paths = mentioning(graph, name.word, scope)
    if name.owner and len(paths) > COMMON_FILES:  # those that name the type are the likeliest
        owners = graph.holding(name.owner)
        paths.sort(key=lambda path: path not in owners)
    if not options.is_option(name.word):
        return file_by_file(paths, read)
    in_build = chain(
        options.needing(graph, name.word, scope), options.in_makefiles(graph, name.word, scope)
    )
    return chain(((left + len(paths), hits) for left, hits in in_build), file_by_file(paths, read))


def uses_by_pasting(graph: CodeGraph, path: str, word: str) -> Iterator[Use]:
    """A macro's uses of a function or variable, in the file that defines it."""
    may_define = graph.holding(word, Rank.DECLARES)
    own = graph.defined_in(path, word) if path in may_define else []
    if any(each.definition.kind in ("function", "variable") for each in own):
        yield from (use for use in pasted_uses(graph, path, word) if use.role != "definition")


def _belongs(graph: CodeGraph, path: str, source: Source, use: Use, owner: str) -> bool:
    if use.role == "definition":
        return bool(use.holder and use.holder.parent == owner)
    return use.role.startswith("member") and owner_of(graph, path, source, use) == owner


def _reference_kind(use: Use) -> str:
    if use.holder and use.role == "definition":
        return "declaration" if use.holder.kind == "declaration" else "definition"
    if use.holder and use.name in use.holder.bases and use.at < use.holder.body:
        return "subclass"
    return {"value": "reference", "member call": "indirect"}.get(use.role, use.role)


def implementations(graph: CodeGraph, name: Name, scope: str) -> Iterator[Step]:
    """The functions stored in a member, each at the line that stores it."""

    def read(path: str) -> Iterator[Hit]:
        source = graph.source(path, name.word)
        for use in source.uses(name.word):
            stored = stored_name(source, use) if use.role == "member" else None
            if stored and owner_of(graph, path, source, use) == name.owner:
                value = use._replace(name=stored[0], role="value", at=stored[1])
                if not source.is_local(value):
                    hit = use_hit(path, source, value, "implementation")
                    hit.name, hit.parent = value.name, ""
                    yield with_targets(hit, targets_of(graph, path, source, value))

    owners = graph.holding(name.owner)
    return file_by_file([p for p in mentioning(graph, name.word, scope) if p in owners], read)


def mentioning(graph: CodeGraph, word: str, scope: str) -> list[str]:
    return graph.in_order(path for path in graph.holding(word) if is_under(path, scope))


def use_hit(path: str, source: Source, use: Use, kind: str) -> Hit:
    hit = hit_at("", kind, path, source, use.at)
    if use.holder:
        hit.name, hit.parent = use.holder.name, use.holder.parent
    elif macro := _INVOCATION.match(hit.text):
        hit.name = macro[1]  # module_init(name);
    return hit


def with_targets(hit: Hit, targets: Targets) -> Hit:
    hit.certain, hit.targets = targets.certain, [each.place for each in targets.found]
    return hit
