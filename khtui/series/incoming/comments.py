"""A reply's body as comments that are tied to lines of the patch."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from khtui.kernel.diffs import FileDiff
from khtui.mail.bodies import is_courtesy, squeezed, words_in
from khtui.mail.reading import ADDRESS
from khtui.series.correspondence import Comment

_QUOTED_LINES, _LINES_MATCHED, _LONGEST_COMMENT = 6, 50, 8000
_ATTRIBUTION = re.compile(r"(?i)(.{0,400})\b(?:wrote|writes):\s*")
_DATE = re.compile(
    r"(?i)\b\d\d?:\d\d\b|\b\d{1,4}([-/.])\d\d?\1\d{2,4}\b|\b\d\d?,? (?:\w+\.?,? )?(?:19|20)\d\d\b"
    r"|^On (?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]*day)?\b"
)


def comments_in(
    lines: list[str],
    names: str,
    patch: Sequence[FileDiff],
    numbers: Iterator[int],
    others: str = "",
) -> Iterator[Comment]:
    """Each stretch of the sender's own words, unless it is only courtesies and these names.

    `others` names the rest of those who take part.
    """
    quoted: list[str] = []
    quotable = _Quotable(patch)
    for is_quote, group in groupby(lines, lambda line: line.startswith(">")):
        if is_quote:
            quoted += filter(str.strip, (re.sub(r"^(?:> ?)+", "", line) for line in group))
            continue
        text = "\n".join(group).strip("\n")
        if not quoted:
            text = _without_attribution(text, f"{names} {others}").strip("\n")
        if not is_courtesy(text, names):
            if (cut := len(text) - _LONGEST_COMMENT) > 0:
                text = f"{text[:_LONGEST_COMMENT]}\n[{cut} more characters are in the mail]"
            comment = Comment(id=next(numbers), text=text, quoted=quoted[-_QUOTED_LINES:])
            quotable.tie(comment, quoted[-_LINES_MATCHED:])
            yield comment


def _without_attribution(text: str, names: str) -> str:
    """The text without a last `X wrote:` that has a date, an address or only a known name."""
    lines = text.rstrip().split("\n")
    above = "".join(lines[-2:-1])
    is_wrapped = above.startswith("On ") and _DATE.search(above) and lines[-1][:3] != "On "
    start = -2 if is_wrapped else -1
    if not (found := _ATTRIBUTION.fullmatch(" ".join(lines[start:]))):
        return text
    is_a_name = {*words_in(names)}.issuperset(words_in(found[1]))
    if is_a_name or _DATE.search(found[1]) or ADDRESS.search(found[1]):
        return "\n".join(lines[:start])
    return text


class _Quotable:
    """A patch's lines, found by their text."""

    def __init__(self, files: Sequence[FileDiff]) -> None:
        self._rows = [(file.path, *row) for file in files for row in _rows(file)]
        self._places: dict[str, list[int]] = {}
        for at, (_, text, _, _) in enumerate(self._rows):
            self._places.setdefault(text, []).append(at)

    def tie(self, comment: Comment, quoted: list[str]) -> None:
        """Tie a comment to the line at which the longest run of its quotation ends."""
        wanted, best = [squeezed(line) for line in reversed(quoted)], 0
        for end in self._places.get(wanted[0], []) if wanted else []:
            run = 0
            while run <= end and run < len(wanted) and self._rows[end - run][1] == wanted[run]:
                run += 1
            if run > best:
                best = run
                comment.path, _, comment.line, comment.hunk = self._rows[end]


def _rows(file: FileDiff) -> Iterator[tuple[str, int, str]]:
    """Each line that can be quoted, with its number in the new file and its hunk's header."""
    yield from ((squeezed(line), 0, "") for line in file.header)
    for hunk in file.hunks:
        at = hunk.new_start
        yield squeezed(hunk.header), at, hunk.header
        for _, new, line in hunk.numbered():
            at = new or at
            if line.strip():
                yield squeezed(line), at, hunk.header
