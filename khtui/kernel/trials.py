"""Knowing a trial by its first line."""

import re

_HOME = re.compile(r"\ufeff?\s*(?://|/\*)[ \t]*in:[ \t]*([^\s*]+)", re.I)


def home_of(text: str) -> str:
    """Return the file that a trial asks to be compiled into; "" if the text is no trial."""
    return found[1] if (found := _HOME.match(text)) else ""
