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
CHECK = 2
"""In place of those, for what is no call but the condition of an `if` that gives up."""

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
_COMPLAINS = re.compile(rf"{_GIVES_UP.pattern}|_err\w*\s*\(|goto\s+\w*(err|fail)")
# These tell whether something was acquired or built, which no hardware has a say in.
_NOT_OF_VALUES = re.compile(r"IS_ERR|PTR_ERR|NULL|IS_ENABLED|-E[A-Z]|<=?0\b|![\w.>\[\]-]+[)|&]")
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
    is_in_loop: bool = False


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
    """Yield each call whose value is assigned, returned, tested or dropped as it is.

    Also yield each check of values that gives up, which hardware could make go either way.
    """
    of_results: set[Statement | None] = set()
    for statement in statements(data):
        text = statement.text
        shapes = (_TESTED,) if statement.kind == "branch" else (_RETURNED, _ASSIGNED, _ALONE)
        found = next(filter(None, (shape.match(text) for shape in shapes)), None)
        is_call = found and found["name"] not in _NOT_CALLS and statement.kind != "label"
        end = closing_bracket(text.encode("latin-1"), found.end() - 1, len(text)) if found else 0
        if found and is_call and end and (rest := _packed(text[end:])) in (";", ")", "<0)"):
            check = _check_of(statement, found)
            failure = _failure(statement, found, rest, check)
            of_results.add(None if failure is None else check)
            yield Call(
                found["name"],
                statement.start + found.start("name"),
                statement.start + end,
                statement.lines.start,
                statement.function,
                None if _ACTS_ANYWAY.fullmatch(found["name"]) else failure,
                found.re is _ALONE,
            )
        elif statement not in of_results and _checks_values(statement):
            start = text.index("(")
            yield Call(
                _packed(text[start:]),
                statement.start + start + 1,
                statement.start + len(text) - 1,
                statement.lines.start,
                statement.function,
                CHECK,
                is_in_loop=_is_in_loop(statement),
            )


def _checks_values(statement: Statement) -> bool:
    test = _packed(statement.text)
    if not (test.startswith("if(") and statement.leaves) or _NOT_OF_VALUES.search(test):
        return False
    is_one_piece = not statement.body or statement.body[0].stretch == statement.stretch
    tests_error = any(map(_ERROR_VARIABLE.fullmatch, re.findall(r"[(|&](\w+)[)|&]", test)))
    complains = any(_COMPLAINS.search(each.text) for each in statement.body)
    return complains and is_one_piece and not tests_error


def _is_in_loop(statement: Statement) -> bool:
    """A `do` leaves no parent, but its `while` follows as a loop with no body."""
    if any(each.text.startswith("while") and not each.body for each in statement.following):
        return True
    parent = statement.parent
    return bool(parent and (not re.match(r"(if|switch)\b", parent.text) or _is_in_loop(parent)))


def _packed(code: str) -> str:
    return "".join(code.split())


def _check_of(statement: Statement, found: re.Match[str]) -> Statement | None:
    """Return the `if` that looks at what an assigned call gave."""
    later = statement.following[:2] if found.re is _ASSIGNED else []
    return next((s for s in later if s.text.startswith("if") and found["holder"] in s.text), None)


def _failure(
    statement: Statement, found: re.Match[str], rest: str, check: Statement | None
) -> int | None:
    if found.re is _TESTED:
        gives_up = any(_GIVES_UP.search(each.text) for each in walk(statement.body))
        return (NULL if found["negated"] else ERROR_NUMBER) if gives_up or rest != ")" else None
    if not check:
        return None
    holder, test = re.escape(found["holder"]), _packed(check.text)
    if re.search(rf"IS_ERR\w*\({holder}\)", test):
        return ERROR_POINTER
    if re.search(rf"[(|&]{holder}<=?0", test):
        return ERROR_NUMBER
    if _ERROR_VARIABLE.fullmatch(found["holder"]) and re.search(rf"[(|&]{holder}(!=0)?[)|&]", test):
        return ERROR_NUMBER
    is_null_check = re.search(rf"!{holder}[)|]|{holder}==NULL", test) and check.leaves
    return NULL if is_null_check and not _ERROR_VARIABLE.fullmatch(found["holder"]) else None


def wrapper(call: Call, number: int, can_be_left_out: bool) -> tuple[str, str]:
    """Return what goes before the call, and after it."""
    if call.failure == CHECK:  # a loop may have no other way out
        return f"KHTUI_GIVES_UP({number}, {int(not call.is_in_loop)}, ", ")"
    if can_be_left_out:
        return f'KHTUI_FALLIBLE({number}, "{call.name}", {_or_never(call.failure)}, ', ")"
    return f'KHTUI_WATCH({number}, "{call.name}", ', ")"


def _or_never(failure: int | None) -> int:
    return 1 if failure is None else failure


def rewritten(
    data: bytes, wrappers: Mapping[Call, tuple[str, str]], insertions: Iterable[tuple[int, str]]
) -> bytes:
    # Where two start or end together, the longer is outside.
    edits = [(call.start, 1, -call.end, before) for call, (before, _) in wrappers.items()]
    edits += [(call.end, 0, -call.start, after) for call, (_, after) in wrappers.items()]
    edits += [(offset, 0, 0, text) for offset, text in insertions]
    pieces, done = [b"#include <khtui/calls.h>\n#line 1\n"], 0
    for offset, *_, text in sorted(edits):
        pieces += [data[done:offset], text.encode()]
        done = offset
    return b"".join([*pieces, data[done:]])
