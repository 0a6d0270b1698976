"""Reading a tag as people write it in a reply, and telling when two tags or people are one."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from khtui.mail.reading import ADDRESS, Person, one_line, person
from khtui.mail.trailers import GIVEN_IN_REPLY

_TAG = re.compile(rf"(?i)\s*({GIVEN_IN_REPLY}):\s*(.*)")
# A deed, perhaps with what it is for, or several joined by `and`. Other words may deny or hedge it.
_DEED = r"(?:(?:co|build|compile|boot)-)?(?!un|no)[a-z]+(?:-off|-for-\w+)?"
_PLAIN_NAME = re.compile(rf"(?i){_DEED}(?:-and-{_DEED})*(?:-by)?")
_NOTE = re.compile(r"#.*|\[[^\]]*\]")
_IN_A_SENTENCE = re.compile(r"(?i)\b(?:reviewed|acked|tested)[- ]by\b.{0,100}@")
_PERSON = re.compile(rf"([^<>]*<[^<>]*(?:<mailto:[^<>]*>)?(?:>|$)|[^<>@]*?{ADDRESS.pattern})(.*)")
_COMMIT = re.compile(r"[0-9a-f]{6,40}\b")
_SCOPE = re.compile(r"\s*\[([^\]]{1,100})\]\s*")
_LONGEST, _MOST_LINES = 400, 3


class Trailer(NamedTuple):
    text: str
    """As a commit message spells it."""
    lines: int
    """How many it took up in the mail."""
    who: Person | None = None
    rest: str = ""
    """The words after it that are neither its value nor a note."""

    @property
    def is_plain(self) -> bool:
        """Whether its name neither denies nor hedges, as `Not-yet-reviewed-by` does."""
        return bool(_PLAIN_NAME.fullmatch(self.text.partition(":")[0]))


def trailer_at(lines: Sequence[str], at: int) -> Trailer | None:
    """The tag that starts at this line. It may be indented, or wrapped over the next lines."""
    if not (found := _TAG.match(lines[at][:_LONGEST])):
        return None
    name, value = found[1].capitalize(), found[2]
    for used in range(1, _MOST_LINES + 1):
        following = lines[at + used][:_LONGEST] if at + used < len(lines) else ""
        if trailer := _complete(name, one_line(value), used):
            if trailer.who and "#" not in trailer.text and (scope := _SCOPE.fullmatch(following)):
                text = f"{trailer.text} # {one_line(scope[1])}"
                return trailer._replace(text=text, lines=used + 1)
            return trailer
        if not following.strip() or following.startswith(">") or _TAG.match(following):
            break
        value += f" {following}"
    if name == "Fixes" and _COMMIT.match(found[2]):  # its bracket is never closed
        return _fixes(one_line(found[2]), 1)
    return None


def looks_like_a_tag(line: str) -> bool:
    return bool(_IN_A_SENTENCE.search(line[:_LONGEST]))


def is_same_person(named: Person, sender: Person) -> bool:
    """Whether a tag names its sender. People have several addresses, so the name is enough."""
    words, senders_words = _name_words(named), _name_words(sender)
    # A company's mailer puts the family name first, and adds a middle name or a department.
    is_padded = "," in sender.name and len(words) > 1 and words < senders_words
    is_one_name = is_padded or (bool(words) and words == senders_words)
    (user, domain), (senders_user, senders_domain) = _mailbox(named), _mailbox(sender)
    is_one_site = domain == senders_domain or (
        domain.partition(".")[2] == senders_domain or senders_domain.partition(".")[2] == domain
    )
    return (user == senders_user and is_one_site) or is_one_name


def is_carried(tag: str, lines: Iterable[str]) -> bool:
    """Whether one of the lines is this tag, however it spells the name."""
    return _key(tag) in map(_key, lines)


def _key(line: str) -> str:
    """What two spellings of one tag share."""
    trailer = trailer_at([line], 0)
    name, _, value = (trailer.text if trailer else line).lower().partition(": ")
    if trailer and trailer.who:
        return f"{name}: {trailer.who.address.lower()}"
    return f"{name}: {value[:12] if name == 'fixes' else value}".strip()


def _complete(name: str, value: str, lines: int) -> Trailer | None:
    if name == "Fixes":
        is_whole = _COMMIT.match(value) and value.count("(") <= value.count(")")
        return _fixes(value, lines) if is_whole else None
    if not name.endswith("-by"):
        link = re.match(r"<?\w+://\S+", value)
        return _ending_at(link.end(), name, value, lines) if link else None
    found = _PERSON.match(value)
    if not (found and (who := person(found[1])) and "." in _mailbox(who)[1]):
        return None
    if lines > 1 and "<" not in found[1]:  # only brackets show that the line above ran on
        return None
    rest = found[2].strip()
    if rest.startswith("#"):
        return Trailer(f"{name}: {who} {rest}", lines, who)
    return Trailer(f"{name}: {who}", lines, who, rest if re.search(r"\w", rest) else "")


def _fixes(value: str, lines: int) -> Trailer:
    """A `Fixes:` tag, which ends with the commit's subject in brackets or quotes."""
    whole = re.match(r"""\w+(?:[\s:,]*(?:\(.*\)|".*"|'.*'|[("].*))?""", value)
    return _ending_at(whole.end() if whole else 0, "Fixes", value, lines)


def _ending_at(end: int, name: str, value: str, lines: int) -> Trailer:
    rest = value[end:].strip()
    if re.search(r"\w", rest) and not _NOTE.fullmatch(rest):
        return Trailer(f"{name}: {value[:end]}", lines, rest=rest)
    return Trailer(f"{name}: {value}", lines)


def _name_words(who: Person) -> set[str]:
    return set(re.findall(r"\w+", who.name.casefold()))


def _mailbox(who: Person) -> tuple[str, str]:
    user, _, domain = who.address.lower().partition("@")
    return user.partition("+")[0], domain
