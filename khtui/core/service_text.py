"""The service's sentences in the person's language.

What the service says is stored, sent to models and printed by commands, so it is English.
The IDE passes it through `translated`, which knows each sentence by its template.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from string import Formatter

from khtui.core.i18n import CHINESE, wants_chinese

SERVICE_CHINESE = CHINESE.with_name("zh_CN.service.po")
LONGEST_LINE = 1000
"""Longer lines are left as they are."""
DEEPEST = 4
"""How many sentences may lie one inside another."""


def translated(text: str) -> str:
    """`text` with khtui's own sentences translated, and all else as it was."""
    catalogue = _catalogue()
    return catalogue.translate(text) if catalogue else text


@dataclass(frozen=True)
class Template:
    literals: list[str]
    """The text before, between and after the values."""
    translation: str

    def values(self, text: str) -> list[str] | None:
        first, *rest = self.literals
        if not rest:
            return [] if text == first else None
        *middle, last = rest
        start, end = len(first), len(text) - len(last)
        if start > end or not text.startswith(first) or not text.endswith(last):
            return None
        values = []
        for literal in middle:
            if (found := text.find(literal, start, end)) < 0:
                return None
            values.append(text[start:found])
            start = found + len(literal)
        return [*values, text[start:end]]


def literals(template: str) -> list[str]:
    parts = [""]
    for text, field, _, _ in Formatter().parse(template):
        parts[-1] += text
        if field is not None:
            parts.append("")
    return parts


class Catalogue:
    def __init__(self, translations: Mapping[str, str]) -> None:
        self._templates = [Template(literals(e), c) for e, c in translations.items()]

    def translate(self, text: str) -> str:
        return "\n".join(self._line(line, DEEPEST) for line in text.split("\n"))

    def _line(self, line: str, depth: int) -> str:
        if depth and len(line) <= LONGEST_LINE:
            for template in self._templates:
                if (values := template.values(line)) is not None:
                    return template.translation.format(*(self._line(v, depth - 1) for v in values))
        return line


@cache
def _catalogue() -> Catalogue | None:
    if not wants_chinese(os.environ):
        return None
    import polib

    entries = polib.pofile(str(SERVICE_CHINESE), encoding="utf-8").translated_entries()
    return Catalogue({entry.msgid: entry.msgstr for entry in entries})
