"""A reply's body as review tags, and as comments that are tied to lines of the patch."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from khtui.core.mail import Person, person
from khtui.core.text import printable
from khtui.patches.diffs import FileDiff
from khtui.patches.mail.model import Comment

_QUOTED_LINES, _LINES_MATCHED, _LONGEST_COMMENT = 6, 50, 8000
_END = re.compile(r"(?m)^(?:-- |-+ ?Original Message ?-+)$")
_TAG = re.compile(r"(?i)(reviewed|acked|tested)-by:\s*(.{1,300}?>)\s*(#.{0,100})?$")
_ATTRIBUTION = re.compile(r"(?im)^(?:On .{0,200}(?:\n.{0,200})?|.{0,200})\b(?:wrote|writes):\s*\Z")
_GREETING = re.compile(r"(?i)(?:hi|hello|dear|hey) \w+,")
_COURTESIES = "hi hello hey dear all many thank thanks you a lot best kind regards cheers br snip"


class Body(NamedTuple):
    lines: list[str]
    """Without the tags and the signature."""
    tags: list[str]
    foreign_tags: list[str]
    """Those that name someone other than the sender."""


def read_body(text: str, sender: Person) -> Body:
    body = Body([], [], [])
    for line in map(str.rstrip, _END.split(text)[0].split("\n")):
        if not (tag := _TAG.match(line)):
            body.lines.append(printable(line))
        elif (who := person(tag[2])) and who.address.lower() == sender.address.lower():
            remark = f" {printable(tag[3])}" if tag[3] else ""
            body.tags.append(f"{tag[1].capitalize()}-by: {who}{remark}")
        else:
            body.foreign_tags.append(printable(line)[:200])
    return body


def comments_in(
    lines: list[str], names: str, patch: Sequence[FileDiff], numbers: Iterator[int]
) -> Iterator[Comment]:
    """Each stretch of the sender's own words, unless it is only courtesies and these names."""
    polite = set(_words(f"{_COURTESIES} {names}"))
    quoted: list[str] = []
    for is_quote, group in groupby(lines, lambda line: line.startswith(">")):
        if is_quote:
            quoted += filter(str.strip, (re.sub(r"^(?:> ?)+", "", line) for line in group))
            continue
        text = "\n".join(group).strip("\n")
        if not quoted:
            text = _ATTRIBUTION.sub("", text).strip("\n")
        if not polite.issuperset(_words(_GREETING.sub("", text))):
            shown = quoted[-_QUOTED_LINES:]
            comment = Comment(id=next(numbers), text=text[:_LONGEST_COMMENT], quoted=shown)
            _tie_to_hunk(comment, quoted[-_LINES_MATCHED:], patch)
            yield comment


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[?^]", text.casefold())  # a lone ? or ^^^ says something


def _tie_to_hunk(comment: Comment, quoted: list[str], files: Sequence[FileDiff]) -> None:
    """The line of the patch at which the longest run of the quotation ends."""
    wanted, best = [_squeezed(line) for line in reversed(quoted)], 0
    for file in files:
        rows = list(_rows(file))
        for end, (_, number, header) in enumerate(rows):
            run = 0
            while run <= end and run < len(wanted) and rows[end - run][0] == wanted[run]:
                run += 1
            if run > best:
                best, comment.path, comment.line, comment.hunk = run, file.path, number, header


def _rows(file: FileDiff) -> Iterator[tuple[str, int, str]]:
    """Each line that can be quoted, with its number in the new file and its hunk's header."""
    yield from ((_squeezed(line), 0, "") for line in file.header)
    for hunk in file.hunks:
        at = hunk.new_start
        yield _squeezed(hunk.header), at, hunk.header
        for _, new, line in hunk.numbered():
            at = new or at
            if line.strip():
                yield _squeezed(line), at, hunk.header


def _squeezed(line: str) -> str:
    return "".join(line.split())
