"""A reply's body as what it quotes, what its sender says, and the tags that they give."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from khtui.core.mail import Mail, Person, one_line
from khtui.core.text import printable
from khtui.patches.mail.incoming.trailers import (
    Trailer,
    is_same_person,
    looks_like_a_tag,
    trailer_at,
)

_SIGNATURE = "-- "
_FIELD = r"[^\W\d][\w ]{0,14}[:\uff1a]"
_RULE = r"(?:-{3,}[ ]?[^\W\d][\w ']{1,30}-{3,}|_{20,})"
# Outlook and its like put the answered mail's headers above it, in the sender's language.
_COPIED_HEADERS = re.compile(
    rf"""(?mx)^
    (?: -+\ ?Original\ Message\ ?-+\ *\n
      | {_RULE}\ *\n{{1,2}} (?={_FIELD}.*@.*\n{_FIELD})
      | (?=From:.*\n(?:Sent|Date):.*\nTo:)
    )
    (?: {_FIELD}.*\[.*\n (?!>).+\n (?=[^\S\n]*\n)     # a subject that is wrapped
      | {_FIELD}.*\n (?:(?!>|\S+:).*[@;].*\n)*       # any header, with more recipients
    )*"""
)
_TELLING_LENGTH = 20


class Body(NamedTuple):
    lines: list[str]
    """Without the tags that were taken and the signature. Each quoted line begins with `>`."""
    tags: list[str]
    notes: list[str]
    """On each tag that was not taken, or that deserves a look."""


def read_body(mail: Mail, sender: Person, answered: Callable[[], str]) -> Body:
    """`answered` gives the text that it replies to, for a mailer that quotes without marks."""
    body, lines = Body([], [], []), _marked(mail.body, answered)
    at, is_signed, in_signature = 0, False, False
    while at < len(lines):
        line, used = lines[at], 1
        if line == _SIGNATURE:
            is_signed = in_signature = True
        elif line.startswith(">") or not line.strip():
            in_signature = False
            body.lines.append(line.rstrip())
        elif trailer := trailer_at(lines, at):
            used = trailer.lines
            if not _take(trailer, sender, is_signed, body) or trailer.says_more:
                body.lines.extend(lines[at : at + used])
        else:
            if looks_like_a_tag(line):
                shown = one_line(line)[:200]
                body.notes.append(f"Not taken, as it is not a tag on a line of its own: {shown}")
            if not in_signature:
                body.lines.append(line.rstrip())
        at += used
    return body._replace(tags=list(dict.fromkeys(body.tags)))


def _take(trailer: Trailer, sender: Person, is_signed: bool, body: Body) -> bool:
    if trailer.who and not is_same_person(trailer.who, sender):
        body.notes.append(f"Not taken, as it came from {sender.address}: {trailer.text}")
        return False
    if is_signed:
        body.notes.append(f"Not taken, as it is below the signature: {trailer.text}")
        return False
    if trailer.who and trailer.who.address.lower() != sender.address.lower():
        body.notes.append(f"Taken, though it came from {sender.address}: {trailer.text}")
    body.tags.append(trailer.text)
    return True


def _marked(text: str, answered: Callable[[], str]) -> list[str]:
    own, *copies = _COPIED_HEADERS.split(printable(text))
    lines = own.split("\n")
    if copies:
        lines.extend(_marked_copy("\n".join(copies).split("\n"), answered()))
    return lines


def _marked_copy(lines: list[str], original: str) -> Iterator[str]:
    """What the original holds is quoted, however it was wrapped again. The rest is the sender's."""
    known = {squeezed(line) for line in original.split("\n")}
    whole, above = squeezed(original), ""
    # A mailer that marks its quotes marks them all, and its sender may repeat a line.
    is_marked = next((line for line in lines if line.strip()), "").startswith(">")
    for line in lines:
        text = squeezed(line)
        if is_marked or not text or line.startswith(">"):
            yield line
        elif text in known or any(
            len(run) >= _TELLING_LENGTH and run in whole for run in (above + text, text)
        ):
            above = text
            yield f"> {line}"
        else:
            above = ""
            yield line


def squeezed(line: str) -> str:
    return "".join(line.split())
