"""A reply's body as what it quotes, what its sender says, and the tags that they give."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from khtui.core.phrases import phrase
from khtui.core.text import printable
from khtui.mail.pasted import pasted_lines
from khtui.mail.reading import Mail, Person, one_line
from khtui.mail.reply_tags import Trailer, is_same_person, looks_like_a_tag, trailer_at
from khtui.mail.trailers import TRAILER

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
_IS_A_HEADER = re.compile(
    r"(?i)(?:from|sent|date|to|cc|reply-to|subject|importance):|.*(?:\w@\w|\[[^\]]*(?:patch|rfc))"
)
_POSTSCRIPT = re.compile(r"(?i)\W*(?:p\.? ?)+s\b|\W*(?:btw|n\.?b)\b")
_SENTENCE = re.compile(r"(?:\b[a-z]+ ){3}\S+[.?!]\s*$")
_REFUSAL = re.compile(r"(?m)(?:^|[,.:;] )\s*(?i:nac?k)(?:ed-by:|\s*(?:[.,!]|$))")
_DENIAL = re.compile(r"(?i)(?:\b(?:cannot|not|never)|n['\u2019]t)(?: \w+){0,4}$")
_GREETING = re.compile(r"(?i)(?:hi|hello|dear|hey) \w+,")
_COURTESIES = "hi hello hey dear all many thank thanks you a lot best kind regards cheers br snip"
_TELLING_LENGTH, _FEW_WORDS = 20, 4


class ReplyBody(NamedTuple):
    lines: list[str]
    """Without the signature, and tags that need no look. Each quoted line begins with `>`."""
    tags: list[str]
    notes: list[str]
    """On each tag that was not taken, or that deserves a look."""

    def remark(self, template: str, *values: object) -> None:
        self.notes.append(phrase(template, *values))


def read_body(mail: Mail, sender: Person, answered: Callable[[], str]) -> ReplyBody:
    """Read a reply. `answered` gives the text above it, for a mailer that marks no quotes."""
    body, lines = ReplyBody([], [], []), _marked(mail.body, answered)
    tags, in_signature = _Tags(lines, sender), False
    for at, line in enumerate(lines):
        if line == _SIGNATURE:
            in_signature = True
        elif line.startswith(">") or not line.strip():
            in_signature = False
            body.lines.append(line.rstrip())
        elif trailer := tags.starting.get(at):
            if not tags.take(at, body):
                body.lines.extend(lines[at : at + trailer.lines])
        elif at not in tags.covered:
            in_signature = in_signature and not _POSTSCRIPT.match(line[:200])
            shown = one_line(line[:200])
            if looks_like_a_tag(line):
                body.remark("Not taken, as it is not a tag on a line of its own: {0}", shown)
            if not in_signature:
                body.lines.append(line.rstrip())
            elif _SENTENCE.search(shown):
                body.remark("Left out, as it is in {0}'s signature: {1}", sender.address, shown)
    return body._replace(tags=list(dict.fromkeys(body.tags)))


def is_courtesy(text: str, names: str) -> bool:
    """Whether it holds only greetings, thanks and these names."""
    return {*words_in(f"{_COURTESIES} {names}")}.issuperset(words_in(_GREETING.sub("", text)))


def words_in(text: str) -> list[str]:
    return re.findall(r"\w+|[?^]", text.casefold())  # a lone ? or ^^^ says something


class _Tags:
    """All that is spelt as a tag in a reply, judged by what stands around it."""

    def __init__(self, lines: list[str], sender: Person) -> None:
        self._lines, self._sender = lines, sender
        self.starting: dict[int, Trailer] = {}
        self.covered: set[int] = set()
        for at in range(len(lines)):
            if at not in self.covered and (trailer := trailer_at(lines, at)):
                self.starting[at] = trailer
                self.covered.update(range(at, at + trailer.lines))
        if not self.starting:
            return
        self._signed_at = lines.index(_SIGNATURE) if _SIGNATURE in lines else len(lines)
        self._pasted = pasted_lines(lines, self._is_prose)
        self._prose_follows: set[int] = set()
        self._refused_at, goes_on = -1, False
        for at in reversed(range(self._signed_at)):
            if lines[at].startswith(">"):
                goes_on = False
                continue
            if goes_on:
                self._prose_follows.add(at)
            goes_on = goes_on or (at not in self._pasted and self._is_prose(at))
            if goes_on and at not in self._pasted and _REFUSAL.search(lines[at][:1000]):
                self._refused_at = max(self._refused_at, at)

    def take(self, at: int, body: ReplyBody) -> bool:
        """Take the tag at this line, if it counts. Returns whether that leaves nothing to read."""
        trailer, sender = self.starting[at], self._sender
        said = f"{trailer.text} {trailer.rest}".strip()
        if reason := self._why_not(at):
            body.remark("Not taken, as {0}: {1}", reason, said)
            return False
        body.tags.append(trailer.text)
        if trailer.who and not sender.has_address_of(trailer.who):
            body.remark("Taken, though it came from {0}: {1}", sender.address, trailer.text)
        if goes_on := bool(trailer.rest) or at in self._prose_follows:
            body.remark("Taken, but read what follows it for a condition: {0}", said)
        return not goes_on

    def _why_not(self, at: int) -> str:
        trailer = self.starting[at]
        if trailer.who and not is_same_person(trailer.who, self._sender):
            return phrase("it came from {0}", self._sender.address)
        if at > self._signed_at:
            return phrase("it is below the signature")
        if at in self._pasted:
            return phrase("it is {0}", self._pasted[at])
        if not trailer.is_plain:
            return phrase("its name may deny or hedge it")
        if self._is_in_a_sentence(at):
            return phrase("it is part of a sentence")
        return phrase("a NAK follows it") if at < self._refused_at else ""

    def _is_in_a_sentence(self, at: int) -> bool:
        """Whether a sentence from above denies it or runs on past it, or many words follow."""
        rest = self.starting[at].rest
        above = self._lines[at - 1].rstrip() if at and self._is_prose(at - 1) else ""
        is_remark = rest.startswith(("(", "[", "//"))
        if above[-1:].isalpha() and (_DENIAL.search(above[-200:]) or (rest and not is_remark)):
            return True
        return len(rest.split()) > _FEW_WORDS and not is_remark

    def _is_prose(self, at: int) -> bool:
        line = self._lines[at]
        if at in self.covered or line.startswith(">") or TRAILER.match(line.lstrip()):
            return False
        return not is_courtesy(line, self._sender.name)


def _marked(text: str, answered: Callable[[], str]) -> list[str]:
    text = printable(text)
    if not (blocks := list(_COPIED_HEADERS.finditer(text))):
        return text.split("\n")
    ends = [block.start() for block in blocks[1:]] + [len(text)]
    copy = "\n".join(text[block.end() : end] for block, end in zip(blocks, ends, strict=True))
    return [
        *text[: blocks[0].start()].split("\n"),
        *(line for block in blocks for line in _remarks_among(block[0])),
        *_marked_copy(copy.split("\n"), answered()),
    ]


def _remarks_among(headers: str) -> Iterator[str]:
    """The sender's own lines among copied headers, which begin with a sender and a date."""
    for field in re.split(rf"(?m)^(?={_FIELD})", headers)[3:]:
        if not _IS_A_HEADER.match(field):
            yield from field.splitlines()


def _marked_copy(lines: list[str], original: str) -> Iterator[str]:
    """The lines, with `>` before those that the original holds, however they were wrapped."""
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
