"""Finding a file's calls, and wrapping them so that the lab can count, fail or replace each.

The wrappers are those of runtime/include/calls.h. No line moves.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from khtui.code.parsing.c_layout import CLayout, closing_bracket
from khtui.code.parsing.c_lexis import DEFINE
from khtui.code.parsing.c_statements import Statement, statements, walk

ERROR_NUMBER, ERROR_POINTER, NULL = -5, -12, 0
"""What a call that is left out returns: -EIO, ERR_PTR(-ENOMEM) or NULL."""

_CALL = r"(?P<name>[a-z_]\w*)\s*\("
_ASSIGNED = re.compile(
    rf"(?:\w[\w\s*]*[\s*])??(?P<holder>\*?\w[^\s=(]*)(?:\s+__free\(\w+\))?\s*=\s*{_CALL}"
)
_RETURNED = re.compile(rf"return\s+{_CALL}")
_TESTED = re.compile(rf"if\s*\(\s*(?P<negated>!?)\s*{_CALL}")
_ALONE = re.compile(_CALL)
_ERROR_VARIABLE = re.compile(r"(\w*_)?(err(or|no)?|r|ret(val)?|r[cv]|res(ult)?|status)\d?")
_GIVES_UP = re.compile(r"-\s*E[A-Z]+\b")
# These do their work even when they report an error, so leaving one out would be unlike it.
_ACTS_ANYWAY = re.compile(r"pm_runtime_(get|put)(_\w+)?|\w+_or_reset")
_NOT_CALLS = {"sizeof", "typeof", "likely", "unlikely", "container_of", "dev_err_probe"}


@dataclass(frozen=True)
class Call:
    name: str
    start: int
    end: int
    line: int
    function: str = ""
    failure: int | None = None
    """What it returns when it fails, if the code around it shows that."""
    is_alone: bool = False
    """Whether it is a whole statement, and so may have no value."""


def calls_named(data: bytes, names: Collection[str]) -> list[Call]:
    """Return each call by one of these names in the file's functions and macros."""
    layout = CLayout(data)
    spans = [(each.start, each.start + len(each.text)) for each in statements(data)]
    for start, end in layout.macros:
        head = re.compile(DEFINE.encode()).match(layout.code, start)
        spans.append((head.end() if head else end, end))
    pattern = re.compile(rf"(?<![\w.#])(?<!->)({'|'.join(names)})\s*\(".encode())
    return [
        Call(found[1].decode(), found.start(), close, data.count(b"\n", 0, found.start()) + 1)
        for start, end in (spans if names else ())
        for found in pattern.finditer(layout.code, start, end)
        if (close := closing_bracket(layout.code, found.end() - 1, end))
    ]


def whole_calls(data: bytes) -> Iterator[Call]:
    """Yield each call whose value is assigned, returned, tested or dropped as it is."""
    for statement in statements(data):
        text = statement.text
        shapes = (_TESTED,) if statement.kind == "branch" else (_RETURNED, _ASSIGNED, _ALONE)
        found = next(filter(None, (shape.match(text) for shape in shapes)), None)
        if not found or found["name"] in _NOT_CALLS or statement.kind == "label":
            continue
        end = closing_bracket(text.encode("latin-1"), found.end() - 1, len(text))
        if end and (rest := "".join(text[end:].split())) in (";", ")", "<0)"):
            yield Call(
                found["name"],
                statement.start + found.start("name"),
                statement.start + end,
                statement.lines.start,
                statement.function,
                None if _ACTS_ANYWAY.fullmatch(found["name"]) else _failure(statement, found, rest),
                found.re is _ALONE,
            )


def _failure(statement: Statement, found: re.Match[str], rest: str) -> int | None:
    if found.re is _TESTED:
        gives_up = any(_GIVES_UP.search(each.text) for each in walk(statement.body))
        return (NULL if found["negated"] else ERROR_NUMBER) if gives_up or rest != ")" else None
    if found.re is not _ASSIGNED:
        return None
    holder = re.escape(found["holder"])
    naming = (each for each in statement.following[:2] if re.search(holder, each.text))
    check = next((each for each in naming if each.text.startswith("if")), None)
    test = "".join(check.text.split()) if check else ""
    if re.search(rf"IS_ERR\w*\({holder}\)", test):
        return ERROR_POINTER
    if re.search(rf"[(|&]{holder}<=?0", test):
        return ERROR_NUMBER
    if _ERROR_VARIABLE.fullmatch(found["holder"]) and re.search(rf"[(|&]{holder}(!=0)?[)|&]", test):
        return ERROR_NUMBER
    is_null_check = re.search(rf"!{holder}[)|]|{holder}==NULL", test) and check and check.leaves
    return NULL if is_null_check and not _ERROR_VARIABLE.fullmatch(found["holder"]) else None


def wrapper(call: Call, number: int, can_be_left_out: bool) -> tuple[str, str]:
    """Return what goes before the call, and after it."""
    if can_be_left_out:
        return f'KHTUI_FALLIBLE({number}, "{call.name}", {_or_never(call.failure)}, ', ")"
    return f'KHTUI_WATCH({number}, "{call.name}", ', ")"


def _or_never(failure: int | None) -> int:
    return 1 if failure is None else failure


def rewritten(
    data: bytes, wrappers: Mapping[Call, tuple[str, str]], insertions: Iterable[tuple[int, str]]
) -> bytes:
    edits = [(call.start, 1, before) for call, (before, _) in wrappers.items()]
    edits += [(call.end, 0, after) for call, (_, after) in wrappers.items()]
    edits += [(offset, 0, text) for offset, text in insertions]
    pieces, done = [b"#include <khtui/calls.h>\n#line 1\n"], 0
    for offset, _, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [data[done:offset], text.encode()]
        done = offset
    return b"".join([*pieces, data[done:]])
