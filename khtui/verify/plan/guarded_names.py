"""Finding new code that uses a name which only some configurations declare."""

from collections.abc import Iterable, Iterator

from khtui.code.parsing.c_lines import WORD, LineMap
from khtui.kernel.conditions import ALWAYS, NEVER, Condition, all_of, any_of, c_condition
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey

_MOST_NAMES = 200
_MOST_HEADERS = 12
"""A name in more headers than this is a common word, such as `flags`."""


def conditions_without(survey: Survey, file: ChangedFile) -> list[Condition]:
    """Return the conditions under which a new use of a name is compiled, but no declaration."""
    source, old = file.new_code, file.old_code
    uses = {
        (word, _options_only(source.branches[line].conditions()))
        for line in sorted(file.added)
        if source.is_code(line) and line not in source.directives
        for word in WORD.findall(source.lines[line])
    }
    names = sorted({word for word, _ in uses if ALWAYS not in _arms(old, word)})[:_MOST_NAMES]
    headers = _headers_naming(survey, file.path, names) if names else {}
    goals = []
    for name, where in sorted(uses, key=str):
        if name in names and len(headers[name]) <= _MOST_HEADERS:
            others = (survey.source(path) for path in headers[name] - {file.path})
            declared = any_of(arm for each in (old, *others) for arm in _arms(each, name))
            if declared not in (ALWAYS, NEVER, where):
                goals.append(where & ~declared)
    return list(dict.fromkeys(goals))


def _arms(source: LineMap, name: str) -> Iterator[Condition]:
    """Yield the condition of each line that names `name`, except in the bodies of other macros."""
    for line in source.lines_naming(name):
        if source.macros.get(line, name) == name:
            yield _options_only(source.branches[line].conditions())


def _options_only(conditions: Iterable[str]) -> Condition:
    """Return these conditions as one, leaving out those that test no option."""
    return all_of(each for each in map(c_condition, conditions) if each.options())


def _headers_naming(survey: Survey, path: str, names: list[str]) -> dict[str, set[str]]:
    rows = survey.search_headers("-owF", "\n".join(names), path)
    found: dict[str, set[str]] = {name: set() for name in names}
    for header, _, name in (row.rpartition(":") for row in rows):
        found.get(name, set()).add(header)
    return found
