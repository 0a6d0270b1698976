"""A file as highlighted lines. A line is highlighted when it is first drawn."""

import re
from functools import cache
from importlib import import_module

from tree_sitter import Query, QueryCursor

from khtui.code.parsing.declarations import grammar, syntax_tree
from khtui.code.results import Excerpt
from khtui.core.text import decode, printable
from khtui.kernel.paths import language_of
from khtui.tui.widgets.lines import LazyLines, Line, runs

_ROLES = {
    "keyword": "accent",
    "type": "accent",
    "string": "good",
    "number": "warn",
    "constant": "warn",
    "function": "heading",
    "comment": "muted",
}
_WORD = re.compile(r"\b[A-Za-z_]\w*", re.ASCII)
_WIDEST = 2000
_MOST_HIGHLIGHTED_BYTES = 2**20


@cache
def _highlights(language: str) -> Query:
    # The C++ grammar's own query only adds to that of C.
    modules = ("c", "cpp") if language == "cpp" else (language,)
    text = "".join(import_module(f"tree_sitter_{each}").HIGHLIGHTS_QUERY for each in modules)
    return Query(grammar(language), text)


class CodeLines(LazyLines):
    def __init__(self, excerpt: Excerpt) -> None:
        """Parses the text, so build it in a thread."""
        self.excerpt = excerpt
        self.marked: tuple[int, re.Match[str]] | None = None
        """The row and the word that the cursor is on."""
        rows = excerpt.text.removeprefix("\ufeff").split("\n")
        self.texts = [printable(row[:_WIDEST].removesuffix("\r")).expandtabs() for row in rows]
        self.gutter = len(str(excerpt.total_lines)) + 1
        self._language = language_of(excerpt.path)
        data = "\n".join(self.texts).encode()
        highlighted = (
            self._language in ("c", "cpp", "python", "rust") and len(data) < _MOST_HIGHLIGHTED_BYTES
        )
        self._root = syntax_tree(self._language, data) if highlighted else None
        self._roles: dict[int, list[str]] = {}
        super().__init__(len(self.texts), self._line)

    def _line(self, row: int) -> Line:
        text, roles = self.texts[row], list(self._roles_of(row))
        if self.marked and self.marked[0] == row:
            start, end = self.marked[1].span()
            roles[start:end] = ["word"] * (end - start)
        spans = runs(zip(text, roles, strict=True))
        return Line((f"{self.excerpt.first_line + row} ".rjust(self.gutter), "muted"), *spans)

    def words(self, row: int) -> list[re.Match[str]]:
        return list(_WORD.finditer(self.texts[row]))

    def likely_word(self, row: int, name: str) -> int | None:
        """Which of a row's words to put the cursor on: `name`, or else the first that is called."""
        words, text = self.words(row), self.texts[row]
        roles = self._roles_of(row)
        named = (index for index, word in enumerate(words) if word[0] == name)
        called = (
            index
            for index, word in enumerate(words)
            if text.startswith("(", word.end()) and roles[word.start()] not in ("accent", "muted")
        )
        return next(named, next(called, None))

    def _roles_of(self, row: int) -> list[str]:
        if row not in self._roles:
            self._roles[row] = self._highlight(row)
        return self._roles[row]

    def _highlight(self, row: int) -> list[str]:
        data = self.texts[row].encode()
        roles = [""] * len(self.texts[row])
        if not self._root or not data:
            return roles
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
