"""Setting findings among the lines of a patch. Clients import this, so it is light."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from khtui.kernel.diffs import split_diff
from khtui.review.model import ReviewFinding


class Row(NamedTuple):
    kind: Literal["message", "file", "hunk", "line"]
    text: str
    path: str
    line: int
    removed: bool
    notes: list[ReviewFinding]
    """What stands below it."""


def placed(
    message: str, diff: str, notes: Sequence[ReviewFinding]
) -> tuple[list[Row], list[ReviewFinding]]:
    """The patch's rows, and the findings that are about none of them."""
    rows = list(_rows(message, diff))
    by_place = {(row.path, row.line, row.removed): row for row in rows if row.kind != "hunk"}
    elsewhere: list[ReviewFinding] = []
    for note in notes:
        line = note.line if note.path else max(note.line, 1)
        row = by_place.get((note.path, line, note.removed))
        (row.notes if row else elsewhere).append(note)
    return rows, elsewhere


def _rows(message: str, diff: str) -> Iterator[Row]:
    for number, text in enumerate(message.split("\n"), 1):
        yield Row("message", text, "", number, False, [])
    for file in split_diff(diff):
        yield Row("file", file.header[0], file.path, 0, False, [])
        for hunk in file.hunks:
            yield Row("hunk", hunk.header, file.path, hunk.new_start, False, [])
            for old, new, text in hunk.numbered():
                if old or new:
                    yield Row("line", text, file.path, new or old or 0, not new, [])
