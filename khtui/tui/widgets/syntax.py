"""The role of each character of some source lines. A line is highlighted when first asked for."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module

from tree_sitter import Query, QueryCursor

from khtui.code.parsing.declarations import grammar, syntax_tree
from khtui.core.text import decode, printable
from khtui.kernel.paths import language_of

COMMENT = "muted"
_ROLES = {
    "keyword": "accent",
    "type": "accent",
    "string": "good",
    "number": "warn",
    "constant": "warn",
    "function": "heading",
    "comment": COMMENT,
}
_WIDEST = 2000
_MOST_HIGHLIGHTED_BYTES = 2**20


@cache
def _highlights(language: str) -> Query:
    # The C++ grammar's own query only adds to that of C.
    modules = ("c", "cpp") if language == "cpp" else (language,)
    text = "".join(import_module(f"tree_sitter_{each}").HIGHLIGHTS_QUERY for each in modules)
    return Query(grammar(language), text)


class Syntax:
    def __init__(self, path: str, rows: Sequence[str]) -> None:
        self.texts = [printable(row[:_WIDEST].removesuffix("\r")).expandtabs() for row in rows]
        self._language = language_of(path)
        text = "\n".join(self.texts)
        # An excerpt may begin inside a comment.
        begins_inside = 0 <= text.find("*/") < (text + "/*").find("/*")
        self._lead = int(begins_inside and self._language != "python")
        data = ("/*\n" * self._lead + text).encode()
        has_grammar = self._language in ("c", "cpp", "python", "rust")
        is_parsed = has_grammar and len(data) < _MOST_HIGHLIGHTED_BYTES
        self._root = syntax_tree(self._language, data) if is_parsed else None
        self._roles: dict[int, list[str]] = {}

    def roles(self, row: int) -> list[str]:
        if row not in self._roles:
            self._roles[row] = self._highlight(row)
        return self._roles[row]

    def _highlight(self, row: int) -> list[str]:
        data, roles = self.texts[row].encode(), [""] * len(self.texts[row])
        if not self._root or not data:
            return roles
        row += self._lead
        cursor = QueryCursor(_highlights(self._language))
        cursor.set_point_range((row, 0), (row, len(data)))
        captured = cursor.captures(self._root)
        for kind, role in _ROLES.items():
            nodes = (n for name in captured if name.startswith(kind) for n in captured[name])
            for node in nodes:
                (first_row, first), (last_row, last) = node.start_point, node.end_point
                start = len(decode(data[:first])) if first_row == row else 0
                end = len(decode(data[:last])) if last_row == row else len(roles)
                roles[start:end] = [role] * (end - start)
        return roles
