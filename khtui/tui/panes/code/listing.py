"""A file as highlighted lines."""

import re

from khtui.code.results import Excerpt
from khtui.tui.widgets.lines import LazyLines, Line, runs
from khtui.tui.widgets.syntax import Syntax

_WORD = re.compile(r"\b[A-Za-z_]\w*", re.ASCII)


class CodeLines(LazyLines):
    def __init__(self, excerpt: Excerpt) -> None:
        """Parses the text, so build it in a thread."""
        self.excerpt = excerpt
        self.marked: tuple[int, re.Match[str]] | None = None
        """The row and the word that the cursor is on."""
        rows = excerpt.text.removeprefix("\ufeff").split("\n")
        self._syntax = Syntax(excerpt.path, rows)
        self.texts = self._syntax.texts
        self.gutter = len(str(excerpt.total_lines)) + 1
        super().__init__(len(self.texts), self._line)

    def _line(self, row: int) -> Line:
        text, roles = self.texts[row], list(self._syntax.roles(row))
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
        roles = self._syntax.roles(row)
        named = (index for index, word in enumerate(words) if word[0] == name)
        called = (
            index
            for index, word in enumerate(words)
            if text.startswith("(", word.end()) and roles[word.start()] not in ("accent", "muted")
        )
        return next(named, next(called, None))
