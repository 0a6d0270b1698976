"""The service's sentences in the person's language.

What the service says is stored, sent to models and printed by commands, so it is English.
The IDE passes it through `translated`, which knows each sentence by its template.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from string import Formatter
from typing import NamedTuple

from khtui.core.i18n import CHINESE, wants_chinese

SERVICE_CHINESE = CHINESE.with_name("zh_CN.service.po")
LONGEST_LINE = 1000
"""Longer lines are left as they are."""
_DEEPEST = 6
"""How many sentences may lie one inside another."""
_MOST_BREAKS = 24
"""A line that could be broken in more places is read only as one sentence."""

_VALUE = "\0"
_WORD = re.compile(r"[A-Za-z]+")
_WHOLE_WORD = re.compile(r"(?<![A-Za-z\0])[A-Za-z]+(?![A-Za-z\0])")
_CODE = re.compile(r"[-+ ]?(\t| *(/?\*|//|#(define|include|if|pragma| )))| *\d+ ?\|")
# A sentence may begin anywhere but one space after a plain word.
_BREAK = re.compile(r"(?<!\S)(?:[A-Za-z]+(?= [ (\[·])|[A-Za-z]*+\S+)( +)")
_NAMES = re.compile(r"[\w./:@+=#%, -]+", re.ASCII)
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z-]+[.,:]?(?!\S)")
_ONE_WORD = re.compile(r"[\w-]+")
_LIST = re.compile(r"\w+(, \w+)+")
_TITLE = re.compile(r"[A-Z]|[\w/-]+: ")
_PUNCTUATION = {
    "{0}.": "{0}\N{IDEOGRAPHIC FULL STOP}",
    "{0},": "{0}\N{FULLWIDTH COMMA}",
    "{0};": "{0}\N{FULLWIDTH SEMICOLON}",
    "{0}:": "{0}\N{FULLWIDTH COLON}",
    "({0})": "({0})",
}
_FULL_WIDTH = tuple(text[-1] for text in _PUNCTUATION.values() if not text.isascii())


def translated(text: str) -> str:
    """`text` with khtui's own sentences translated, and all else as it was."""
    catalogue = _catalogue()
    return catalogue.translate(text) if catalogue else text


class Template:
    """A sentence with numbered values. The less it says itself, the less its values may be."""

    def __init__(self, english: str, translation: str) -> None:
        fields = Formatter().parse(english)
        marked = "".join(text + _VALUE * (field is not None) for text, field, _, _ in fields)
        self.translation = translation
        self.literals = marked.split(_VALUE)
        self.longest = max(self.literals, key=len)
        self.words: list[str] = _WHOLE_WORD.findall(marked)
        self.weight = sum(map(len, self.literals)) if self.words else 0
        self.only_joins = sum(map(len, self.words)) < 3
        """As "{0} in {1}": one of its values must be a sentence of khtui's."""
        self.name_count = re.split(": |`", marked)[0].count(_VALUE) if len(self.words) < 3 else 0
        """As in "report {0}: {1}", so many values must be names or sentences of khtui's."""

    def values(self, text: str) -> list[str] | None:
        """Each value ends where the template's next words first appear."""
        first, last = self.literals[0], self.literals[-1]
        if not (text.startswith(first) and text.endswith(last)):
            return None
        if len(self.literals) == 1:
            return [] if text == first else None
        values, start, end = [], len(first), len(text) - len(last)
        for literal in self.literals[1:-1]:
            if (found := text.find(literal, start, end)) < 0:
                return None
            values.append(text[start:found])
            start = found + len(literal)
        return [*values, text[start:end]] if start <= end else None


_PUNCTUATED = [Template(*pair) for pair in _PUNCTUATION.items()]


class Catalogue:
    """Templates, each filed under its rarest word, so that a line meets only a few."""

    def __init__(self, translations: Mapping[str, str]) -> None:
        templates = [Template(*pair) for pair in translations.items() if pair[0] != pair[1]]
        uses = Counter(word for template in templates for word in template.words)
        self._by_word: dict[str, list[Template]] = defaultdict(list)
        for template in templates:
            if template.words:
                self._by_word[min(template.words, key=uses.__getitem__)].append(template)

    def translate(self, text: str) -> str:
        return "\n".join(map(cache(self._line), text.split("\n")))

    def _line(self, line: str) -> str:
        if len(line) > LONGEST_LINE or _CODE.match(line):
            return line
        words = sorted(self._by_word.keys() & _WORD.findall(line))
        templates = [each for word in words for each in self._by_word[word] if each.longest in line]
        if not templates:
            return line
        text = line.strip()
        before, _, after = line.partition(text)
        return before + _Reader(text, templates).read(text, 0).text + after


class _Reading(NamedTuple):
    text: str
    weight: int = 0
    """How much of the English was recognised."""
    is_sentence: bool = False


class _Reader:
    """Finds the reading of one line that recognises the most. Sentences follow and nest."""

    def __init__(self, line: str, templates: list[Template]) -> None:
        self._line = line
        self._templates = templates
        self._readings: dict[str, _Reading] = {}
        self._sentences: dict[str, _Reading] = {}
        self._may_break = len(_BREAK.findall(line)) <= _MOST_BREAKS

    def read(self, text: str, depth: int) -> _Reading:
        if text not in self._readings:
            self._readings[text] = max(self._ways(text, depth), key=lambda way: way.weight)
        return self._readings[text]

    def _ways(self, text: str, depth: int) -> Iterator[_Reading]:
        """The one sentence comes first, so that a value is not broken up for no gain."""
        yield self._sentence(text, depth)
        if self._may_break and self._candidates(text):
            for gap in _BREAK.finditer(text):
                head = self._sentence(text[: gap.start(1)], depth)
                tail = self.read(text[gap.end() :], depth)
                is_closed = head.weight and head.text.endswith(_FULL_WIDTH) and gap[1] == " "
                joined = head.text + ("" if is_closed else gap[1]) + tail.text
                yield _Reading(joined, head.weight + tail.weight, head.is_sentence)

    def _sentence(self, text: str, depth: int) -> _Reading:
        if text not in self._sentences:
            best = _Reading(text)
            for template in self._candidates(text) if depth < _DEEPEST else ():
                if (values := template.values(text)) is None:
                    continue
                readings = [self.read(value, depth + 1) for value in values]
                weight = template.weight + sum(each.weight for each in readings)
                if weight > best.weight and self._is_safe(template, readings, text):
                    filled = template.translation.format(*(each.text for each in readings))
                    best = _Reading(filled, weight, is_sentence=True)
            self._sentences[text] = best
        return self._sentences[text]

    def _candidates(self, text: str) -> list[Template]:
        found = [each for each in self._templates if each.longest in text]
        return found and found + _PUNCTUATED

    def _is_safe(self, template: Template, values: list[_Reading], text: str) -> bool:
        if template.only_joins:
            return any(value.is_sentence for value in values)
        doubtful = [v.text for v in values[: template.name_count] if not v.is_sentence]
        doubtful = [value for value in doubtful if not _is_names(value)]
        if text != self._line:  # here "report errors" is more likely someone else's words
            return not doubtful
        is_labelled = bool(template.literals[0])
        return all(_ONE_WORD.fullmatch(v) or (is_labelled and _TITLE.match(v)) for v in doubtful)


def _is_names(value: str) -> bool:
    """A list of words; or numbers, paths and identifiers with at most one plain word after them."""
    if _LIST.fullmatch(value):
        return True
    if not _NAMES.fullmatch(value) or _PLAIN_WORD.match(value):
        return not value
    return len(_PLAIN_WORD.findall(value)) < 2


@cache
def _catalogue() -> Catalogue | None:
    if not wants_chinese(os.environ):
        return None
    import polib

    entries = polib.pofile(str(SERVICE_CHINESE), encoding="utf-8").translated_entries()
    return Catalogue({entry.msgid: entry.msgstr for entry in entries})
