"""Telling what a reply says from what it only quotes."""

import re

_QUOTED = re.compile(r"(?P<fence>^ *```[^`\n]*\n(?P<body>.*?)^ *```)|`[^`\n]+`", re.M | re.S)
QUOTED_LINE = re.compile(r" {4}| {0,3}[\t>]")
"""How a line of an indented block or a block quotation begins."""
FULL_STOPS = ".!?…。\uff01\uff1f"


def unquoted(text: str, *, keep_outer_fences: bool = False) -> str:
    """The text with its code spans and fences blotted out. Everything keeps its position."""
    first, last = len(text) - len(text.lstrip()), len(text.rstrip())

    def blotted(quote: re.Match[str]) -> str:
        outer = quote["fence"] and (quote.start() <= first or quote.end() >= last)
        return quote[0] if outer and keep_outer_fences else "`" * len(quote[0])

    return _QUOTED.sub(blotted, text)


def fenced(text: str) -> list[str]:
    """What each fence holds."""
    return [quote["body"] for quote in _QUOTED.finditer(text) if quote["fence"]]
