"""From a user's words to the code's: `i.MX` is `imx`, and what transmits is called `tx`."""

import re
from functools import cache
from importlib.resources import files

from khtui.context.compiler.terms import Kind, terms_of

_PUNCTUATED = re.compile(r"(?<![\w./-])[A-Za-z]{1,4}[./-][A-Z0-9][A-Za-z0-9]*\b(?![./-]\w)", re.A)
_TITLE = re.compile(r"\b[A-Z][a-z]+(?: [A-Z][a-z]+){1,5}\b", re.A)
_NUMBERED = re.compile(r"\b([A-Za-z]{3,})\d", re.A)
_LONGEST_JOINED = 8
"""Terms are told apart by so many letters."""


def respelled(text: str) -> str:
    """The names in `text` as a file would be called: spdif, keembay, uml."""
    found = [re.sub("[./-]", "", each) for each in _PUNCTUATED.findall(text)]
    for words in (title.split() for title in _TITLE.findall(text)):
        pairs = map(str.__add__, words, words[1:])
        found += [pair for pair in pairs if len(pair) <= _LONGEST_JOINED]
        found += ["".join(word[0] for word in words)] * (len(words) > 2)
    return " ".join(found).lower()


def implied(text: str) -> str:
    """Words that the code may have where `text` has others. `fan2` implies `fan`."""
    families = " ".join(_NUMBERED.findall(text))
    meant = (_glossary().get(stem, "") for stem in _stems(f"{text} {families}"))
    return " ".join(dict.fromkeys(" ".join([families.lower(), *meant]).split()))


def _stems(text: str) -> list[int]:
    return list(terms_of(text.encode(errors="replace"))[Kind.WORD].hashes.tolist())


@cache
def _glossary() -> dict[int, str]:
    rows = (files(__package__) / "glossary.txt").read_text().splitlines()
    entries = (row.split(":") for row in rows)
    return {stem: meant for said, meant in entries for stem in _stems(said)}
