"""Knowing a trial by its first line."""

import re
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.core.text import decode
from khtui.settings.guest import MAX_TRIAL_CHARACTERS

_HOME = re.compile(r"\ufeff?\s*(?://|/\*)[ \t]*in:[ \t]*([^\s*]+)", re.I)
_START_BYTES = 4096


def home_of(text: str) -> str:
    """Return the file that a trial asks to be compiled into; "" if the text is no trial."""
    return found[1] if (found := _HOME.match(text)) else ""


def is_trial(content: bytes) -> bool:
    """Whether it names a path as a trial does. A source may well begin `/* in: bytes */`."""
    return home_of(decode(content[:_START_BYTES])).endswith((".c", ".h"))


def read_trial(file: Path) -> str:
    """Return a trial's text, without the BOM and the line ends that an editor may have given it."""
    try:
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(MAX_TRIAL_CHARACTERS + 1)
    except (OSError, ValueError) as error:
        raise KhtuiError("{0} cannot be read as UTF-8: {1}", file, error) from None
    if not home_of(text):
        raise KhtuiError("The first line of {0} is not `// in: PATH`.", file)
    if len(text) > MAX_TRIAL_CHARACTERS or "\0" in text:
        raise KhtuiError("{0} is not text of at most {1:,} characters.", file, MAX_TRIAL_CHARACTERS)
    return text
