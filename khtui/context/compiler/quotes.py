"""Messages of the kernel that a person quotes, and where a file prints them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from khtui.kernel.frames import OFFSET

_QUOTED = re.compile(
    r"""(?<!\()["“]([^"“”]{8,200})["”]"""
    r"|(?<!\w)['\u2018`]([^'\u2018\u2019`\n]{8,200})['\u2019`](?!\w)"
    r"|\[ *\d+\.\d+\](.{8,200})|^[> \t]*[\w-]+ [\w.:-]*\d[\w.-]*: (.{8,200})",
    re.M | re.A,
)
# What a format's conversions, or the prefix that names the device, may have put there.
_VARIABLE = re.compile(r"\S*[\d/=(\['%]\S*|\S*: ")
_NOT_PROSE = re.compile(rf"{OFFSET}|\b(?:CPU|RIP|Code|Hardware name|Modules linked in|Tainted):")
_MOST_QUOTES = 4
_WINDOW = 3
_SHORTEST = 10
_LONGEST_LINE = 200
_ENOUGH = 0.5


class Printed(NamedTuple):
    share: float
    """The most of a quote that one string of the file holds, from 0 to 1."""
    lines: list[int]
    """The offset of each line with such a string."""


class Quote:
    """A message, as the runs of a few words that its format string must hold."""

    def __init__(self, text: str) -> None:
        runs = [part.strip(" .,:;!").split() for part in _VARIABLE.split(" ".join(text.split()))]
        windows = (
            " ".join(run[at : at + _WINDOW]).encode(errors="replace")
            for run in runs
            if len(run) > 1
            for at in range(max(1, len(run) - _WINDOW + 1))
        )
        self.windows = [each for each in dict.fromkeys(windows) if len(each) >= _SHORTEST]
        found = re.findall(rb"\w+", b" ".join(self.windows))
        self.words = [word.decode() for word in dict.fromkeys(found)]

    def printed_in(self, data: bytes) -> Printed:
        lines: dict[int, set[bytes]] = {}
        for window in self.windows:
            for line in islice(_strings_with(data, window), 8):
                lines.setdefault(line, set()).add(window)
        most = max(map(len, lines.values()), default=0)
        if (share := most / len(self.windows)) < _ENOUGH:
            return Printed(0, [])
        return Printed(share, [at for at, held in lines.items() if len(held) == most])


def quotes_in(text: str) -> list[Quote]:
    written = dict.fromkeys("".join(groups) for groups in _QUOTED.findall(text))
    quotes = (Quote(each) for each in written if not _NOT_PROSE.search(each))
    return list(islice((each for each in quotes if each.windows), _MOST_QUOTES))


def _strings_with(data: bytes, window: bytes) -> Iterator[int]:
    """The start of each line that has `window` after an opening quotation mark."""
    at = -1
    while (at := data.find(window, at + 1)) >= 0:
        line = data.rfind(b"\n", max(0, at - _LONGEST_LINE), at) + 1
        if line and data.count(b'"', line, at) % 2:
            yield line
