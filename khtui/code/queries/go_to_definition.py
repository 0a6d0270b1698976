"""What one word means on one line: the IDE's go to definition."""

import re

from khtui.code.graph import CodeGraph, Found, hit_at
from khtui.code.parsing.python import ParsedPython
from khtui.code.parsing.source import Source, Use, find_word
from khtui.code.queries.call_targets import targets_of
from khtui.code.queries.members import aggregate, owner_of
from khtui.code.queries.modules import includes, module_hit
from khtui.code.queries.symbols import WEAK_KINDS, Name, definitions
from khtui.code.results import Hit

_MOST_HEADERS = 60
_TAG = re.compile(rb"\b(?:struct|union|enum)$")


def meaning_at(graph: CodeGraph, path: str, line: int, word: str) -> list[Hit]:
    """Return the definitions that `word` means there; none if the place does not tell."""
    source = graph.source(path)
    for hit in includes(graph, path):
        if hit.line == line and hit.kind == "include" and hit.targets:
            return [module_hit(hit.targets[0].path)]
    offsets = (at for at in find_word(source.code, word.encode()) if source.line_at(at) == line)
    if (offset := next(offsets, None)) is None:
        return []
    use = source.use_at(word, offset)
    if _is_tag(source, offset):
        found = aggregate(graph, path, word)
        return [found.hit()] if found else []
    if use.holder and not use.role.startswith("member") and source.is_local(use):
        mentions = find_word(source.code, word.encode(), use.holder.at + 1, use.holder.end)
        first = next((at for at in mentions if not _is_tag(source, at)), offset)
        return [hit_at(word, "local", path, source, first)]
    return [each.hit() for each in _definitions(graph, path, source, use)]


def _is_tag(source: Source, offset: int) -> bool:
    return bool(_TAG.search(source.before(offset)))


def _definitions(graph: CodeGraph, path: str, source: Source, use: Use) -> list[Found]:
    if use.holder and use.role == "definition":
        return [] if use.holder.kind == "declaration" else [Found(path, source, use.holder)]
    if use.role.startswith("member") and not isinstance(source, ParsedPython):
        owner = owner_of(graph, path, source, use)
        steps = definitions(graph, Name(use.name, owner)) if owner else ()
        return [each for _, found in steps for each in found]
    if found := targets_of(graph, path, source, use).found:
        return found
    visible = graph.visible(path, use.name, _MOST_HEADERS)
    return [each for each in visible if each.definition.kind not in WEAK_KINDS]
