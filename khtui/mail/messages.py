"""Commit messages as the kernel writes them: a prefix, 75 columns, and trailers in order."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from khtui.mail.reading import Person, one_line, person
from khtui.mail.trailers import OF_A_PERSON, TRAILER, VOUCHING, prefix_of

WIDTH = 75
END_OF_MESSAGE = re.compile(r"(?m)^(?:---(?:\s|$)|diff -|Index: )")
"""The line at which `git am` takes a mail's message to end."""
_PERSONS_TAG = re.compile(rf"(?im)^\W*({VOUCHING}\s*:.*)$")
_GIVES_NO_CREDIT = re.compile(
    r"(?im)^[^\w\n]*(?!(reported|suggested|bisected|debugged|assisted)-by)[\w-]+-by\s*:.*\n?"
)
REVIEW_TAG = re.compile(r"(?i)(?:reviewed|acked|tested)-by:")
_SIGN_OFF = re.compile(r"(?im)^\W*signed-off-by\s*:(.*)$")
_NAMES_SOMEONE = re.compile(rf"(?i)(?!signed-off|assisted)(?:{OF_A_PERSON}|cc): ([^#]*)")
_ORDER = ("fixes", "reported-by", "closes", "suggested-by", "link", "cc", "assisted-by")


def persons_tags(message: str) -> set[str]:
    """The trailers in which someone vouches for a patch."""
    return set(map(one_line, _PERSONS_TAG.findall(message)))


def unvouched(text: str) -> str:
    """Return a model's text without any `…-by` tag, except those that only give credit."""
    return _GIVES_NO_CREDIT.sub("", text)


def defused(text: str) -> str:
    """Prose that names a tag, spelt so that b4 and patchwork never collect it."""
    return re.sub(r"(?i)(?<=\w-by)\s*:", "", text)


def split_trailers(message: str) -> tuple[str, list[str]]:
    text, _, last = message.strip().rpartition("\n\n")
    lines = last.split("\n")
    # A maintainer's [remark] and a wrapped line belong to the block too.
    is_block = all(re.match(r"[\w-]+: |[\[\s(]", line) for line in lines)
    if text and is_block and any(map(TRAILER.match, lines)):
        return text, lines
    return message.strip(), []


def with_trailers(message: str, added: Iterable[str]) -> str:
    """The message with more trailers. Its own keep their order, which records its route."""
    text, trailers = split_trailers(message)
    for tag in map(one_line, added):
        if tag.casefold() not in map(str.casefold, trailers):
            later = (at for at, each in enumerate(trailers) if _rank(each) > _rank(tag))
            trailers.insert(next(later, len(trailers)), tag)
    return "\n\n".join(filter(None, [text, "\n".join(trailers)])) + "\n"


def squashed(messages: Sequence[str]) -> str:
    """One message for several patches. A review or a test counts only if each of them had it."""
    texts, trailers = zip(*map(split_trailers, messages), strict=True)
    every = dict.fromkeys(tag for each in trailers for tag in each)
    kept = [t for t in every if not REVIEW_TAG.match(t) or all(t in each for each in trailers)]
    return "\n\n".join(filter(None, [*texts, "\n".join(sorted(kept, key=_rank))])) + "\n"


def compose(prefix: str, summary: str, body: str, trailers: Iterable[str]) -> str:
    """A whole message. The summary and body may be a model's, so any tag in them is dropped."""
    summary = one_line(_PERSONS_TAG.sub("", summary)).rstrip(".")
    subject = summary if prefix_of(summary) else prefix + summary
    lines = _PERSONS_TAG.sub("", body).split("\n")
    # git am takes a line of three dashes for the end of the message.
    prose = "\n".join(line for line in lines if not (TRAILER.match(line) or line[:3] == "---"))
    return with_trailers(f"{subject}\n\n{wrapped(prose)}", trailers)


def wrapped(text: str) -> str:
    """The text in 75 columns. Indented paragraphs, such as a splat, and lists keep their lines."""
    paragraphs = []
    for paragraph in re.split(r"\n\s*\n", text.strip("\n")):
        if re.match(r"\s", paragraph):
            paragraphs.append(paragraph.rstrip())
        else:
            items = re.split(r"\n(?=(?:[-*]|\d+[.)]) )", paragraph)
            paragraphs.append("\n".join(map(filled, items)))
    return "\n\n".join(filter(None, paragraphs))


def filled(line: str) -> str:
    bullet = re.match(r" *(?:(?:[-*]|\d+[.)]) )?", line)
    indent = " " * (bullet.end() if bullet else 0)
    return textwrap.fill(
        line[: len(line) - len(line.lstrip(" "))] + one_line(line),
        WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def named_in_trailers(message: str) -> list[str]:
    """The people whom `git send-email` would copy for a trailer other than a sign-off."""
    return [
        found[1] for line in split_trailers(message)[1] if (found := _NAMES_SOMEONE.match(line))
    ]


def signers(message: str) -> list[str]:
    return _SIGN_OFF.findall(message)


def is_signed_last_by(message: str, who: Person) -> bool:
    """Whether the last sign-off is theirs, as a sender's must be: sign-offs record the route."""
    found = signers("\n".join(split_trailers(message)[1]))
    return bool(found) and who.has_address_of(person(found[-1]))


def signed(message: str, who: Person) -> str:
    """The message with their sign-off, spelt as by `git commit -s`, which quotes no name."""
    text, trailers = split_trailers(message)
    return "\n".join([text, "", *trailers, f"Signed-off-by: {who.name} <{who.address}>"])


def _rank(trailer: str) -> int:
    name = trailer.partition(":")[0].lower()
    if name in _ORDER:
        return _ORDER.index(name)
    return len(_ORDER) + (name in ("signed-off-by", "co-developed-by"))
