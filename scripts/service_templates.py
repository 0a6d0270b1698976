"""Find the sentences that the IDE may show from the service.

Each line of a string in the service that holds a word beside another word or a value is a
template, unless the string is raw or triple-quoted, is SQL or code, is searched for, or is in
`doc()`. So are the summaries of the palette's operations and the shipped skills' descriptions.
"""

import ast
import re
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path

import khtui

_PACKAGE = Path(khtui.__file__).parent
_NOT_THE_SERVICE = {"cli", "tui", "demo", "selfcheck.py", "service_text.py"}

_VALUE = "\0"
_WORD = r"(?<![^\s(\[])[A-Za-z][a-z']+(?![^\s).,:;?\]])"
_PROSE = re.compile(rf"{_WORD}.* .*({_WORD}|\0)|\0.*{_WORD}|^[A-Z][a-z]+[.:]$")
_SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|CREATE|PRAGMA|WHERE|FROM|AND|OR|ORDER BY)\b")
_CODE = re.compile(r"\$\(|\t|\|\||&&|\(void\)")
_RAW_OR_TRIPLE_QUOTED = re.compile(rb"f?r|f?(\"\"\"|''')")
_SEARCHES = {"compile", "startswith", "endswith", "partition", "removeprefix", "removesuffix"}
_LOOSE_ENDS = re.compile(r"^[\s,;.-]*\s|[\s,;]+$")


def templates() -> set[str]:
    found: set[str] = set()
    for path in _PACKAGE.rglob("*.py"):
        if _NOT_THE_SERVICE.isdisjoint(path.relative_to(_PACKAGE).parts):
            found.update(templates_in(path.read_bytes()))
    for path in _PACKAGE.rglob("SKILL.md"):
        descriptions = re.findall(r"^description: (.+)", path.read_text("utf-8"), re.MULTILINE)
        found.update(map(_numbered, descriptions))
    return found


def templates_in(source: bytes) -> Iterator[str]:
    for text in _strings(ast.parse(source), source.splitlines()):
        if not _SQL.search(text):
            lines = (_LOOSE_ENDS.sub("", line) for line in text.split("\n"))
            yield from (
                _numbered(line) for line in lines if _PROSE.search(line) and not _CODE.search(line)
            )


def _numbered(line: str) -> str:
    """Values that touch cannot be told apart, so they count as one."""
    numbers = count()
    escaped = line.replace("{", "{{").replace("}", "}}")
    return re.sub(f"{_VALUE}+", lambda _: f"{{{next(numbers)}}}", escaped)


def _strings(node: ast.AST, lines: list[bytes]) -> Iterator[str]:
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Compare() | ast.Assert() | ast.MatchValue() | ast.Expr(ast.Constant()):
            return
        case ast.Call(ast.Name("doc")):
            return
        case ast.Call(ast.Attribute(searched, method)) if method in _SEARCHES:
            children = [searched]
        case ast.FunctionDef() if _is_in_the_palette(node):
            yield (ast.get_docstring(node) or "").partition("\n")[0]
        case ast.Constant() | ast.JoinedStr() if _RAW_OR_TRIPLE_QUOTED.match(
            lines[node.lineno - 1], node.col_offset
        ):
            return
        case ast.Constant(str(text)):
            yield _VALUE.join(re.split(r"\{\w*(?::,)?\}", text))  # fields for str.format
        case ast.JoinedStr(parts):
            yield from map("".join, product(*map(_spellings, parts)))
            children = [part for part in parts if _spellings(part) == [_VALUE]]
    for child in children:
        yield from _strings(child, lines)


def _spellings(part: ast.expr) -> list[str]:
    """A plural s, or a choice between two wordings, makes two templates."""
    match part:
        case ast.Constant(str(text)):
            return [text]
        case ast.FormattedValue(ast.BinOp(ast.Constant("s"), ast.Mult())):
            return ["", "s"]
        case ast.FormattedValue(ast.IfExp(_, ast.Constant(str(one)), ast.Constant(str(other)))):
            return [one, other]
    return [_VALUE]


def _is_in_the_palette(function: ast.FunctionDef) -> bool:
    decorators = map(ast.unparse, function.decorator_list)
    return any(each.startswith("operation(") and "MODEL" not in each for each in decorators)
