"""Laying out a text as it arrives. Only its last part is drawn again, and that part is bounded."""

import re
from collections.abc import Callable

from textual.strip import Strip

Draw = Callable[[str], list[Strip]]
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_LONGEST_MARKDOWN = 20_000
_LONGEST_PLAIN = 2_000


class Flow:
    """A text in parts, cut at blank lines outside fences. A part too long is shown plain."""

    def __init__(self, lines: list[Strip], plain: Draw, markdown: Draw | None = None) -> None:
        """The text's lines are added to `lines`."""
        self.lines = lines
        self._plain, self._markdown = plain, markdown
        self._draw = markdown or plain
        self._settled = len(lines)
        self._part: list[str] = []
        self._size = 0
        self._unended = self._fence = ""
        self._begun = self._after_blank = self._spaced = False

    def feed(self, text: str) -> None:
        del self.lines[self._settled :]
        *whole, self._unended = (self._unended + text).split("\n")
        for line in whole:
            self._take(line.removesuffix("\r"))
        self._begin_part_at(self._unended)
        if len(self._unended) > self._longest:
            self._draw = self._plain
            cut = self._unended.rfind(" ", -_LONGEST_PLAIN // 2) + 1 or len(self._unended)
            self._take(self._unended[:cut])
            self._unended = self._unended[cut:]
        self._settled = len(self.lines)
        if tail := "\n".join([*self._part, self._unended]).rstrip("\n"):
            self._show(tail)

    @property
    def _longest(self) -> int:
        return _LONGEST_PLAIN if self._draw is self._plain else _LONGEST_MARKDOWN

    def _take(self, line: str) -> None:
        self._begun |= bool(line)
        if not self._begun:
            return
        self._begin_part_at(line)
        self._part.append(line)
        self._size += len(line) + 1
        self._after_blank = not line
        if match := _FENCE.match(line):
            closes = self._fence and match[1].startswith(self._fence)
            self._fence = "" if closes else self._fence or match[1]
        if self._size > self._longest:
            self._draw = self._plain
            self._settle("\n".join(self._part), spaced=False)

    def _begin_part_at(self, line: str) -> None:
        if self._markdown and self._after_blank and not self._fence and line[:1].strip():
            self._settle("\n".join(self._part).rstrip("\n"), spaced=True)
            self._draw, self._after_blank = self._markdown, False

    def _settle(self, text: str, spaced: bool) -> None:
        if self._part:
            self._show(text)
        self._spaced = spaced and bool(self._part)
        self._part, self._size = [], 0

    def _show(self, text: str) -> None:
        self.lines += [Strip([])] * self._spaced + self._draw(text)
