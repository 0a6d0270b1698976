"""Keeping outside text as text."""

import re
from collections.abc import Iterable

from khtui.core.phrases import joined, phrase, still_phrased

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Control characters, the marks that reorder text, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes) -> str:
    return data.decode(errors="replace")


def printable(text: str) -> str:
    """Text that cannot drive a terminal. Nothing is hidden: a control shows as its symbol."""
    return still_phrased(text, _UNPRINTABLE.sub(_symbol, text.replace("\r\n", "\n")))


def without_colour(output: str) -> str:
    """A program's output without the escape sequences that decorate it."""
    return _ESCAPE_SEQUENCE.sub("", output)


def first_line(text: str, width: int = 72) -> str:
    line = text.strip().partition("\n")[0].strip()
    return still_phrased(text, line) if len(line) <= width else line[: width - 1] + "…"


def _symbol(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def some(names: Iterable[str], shown: int = 5) -> str:
    """The first few, and how many more there are."""
    listed = list(names)
    more = phrase(" and {0} more", len(listed) - shown) * (len(listed) > shown)
    return joined(", ", listed[:shown]) + more
