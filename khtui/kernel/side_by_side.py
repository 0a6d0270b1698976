"""Two forms of a patch, line against line. Clients import this, so it is light."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

_SAYS_NOTHING = re.compile(
    r"(?m)^(?:index [0-9a-f]+\.\..*|--- (?:a/|/dev/null).*|\+\+\+ (?:b/|/dev/null).*)\n"
)
_LINE_NUMBERS = re.compile(r"(?m)^@@ -[\d,]+ \+[\d,]+ @@")
_FILE = re.compile(r"(?m)^diff --git \S+ b/")
_TAB = 4


class Pair(NamedTuple):
    left: str
    mark: str
    """As in sdiff: a space if they are alike, `|` if not, and `<` or `>` for a line on one side."""
    right: str


def side_by_side(old: str, new: str) -> list[Pair]:
    """Line numbers and blob ids are no differences."""
    left, right = (
        _FILE.sub("=== ", _LINE_NUMBERS.sub("@@", _SAYS_NOTHING.sub("", text))).splitlines()
        for text in (old, new)
    )
    pairs = []
    for how, a, b, c, d in SequenceMatcher(None, left, right).get_opcodes():
        for before, after in zip_longest(left[a:b], right[c:d]):
            mark = ">" if before is None else "<" if after is None else "|"
            pairs.append(Pair(before or "", " " if how == "equal" else mark, after or ""))
    return pairs


def fitted(pair: Pair, columns: int) -> Iterator[Pair]:
    """The pair as rows that wide. A long line goes on below, and is never cut."""
    width = max((columns - 3) // 2, 10)
    cells = (side[:1] + side[1:].expandtabs(_TAB) for side in (pair.left, pair.right))
    parts = ([cell[at : at + width] for at in range(0, len(cell) or 1, width)] for cell in cells)
    for left, right in zip_longest(*parts, fillvalue=""):
        yield Pair(left.ljust(width), pair.mark, right)


def as_text(titles: tuple[str, str], pairs: Sequence[Pair], columns: int) -> str:
    rows = (
        row for pair in (Pair(titles[0], " ", titles[1]), *pairs) for row in fitted(pair, columns)
    )
    return "\n".join(" ".join(row).rstrip() for row in rows)
