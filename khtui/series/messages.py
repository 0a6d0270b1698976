"""Commit messages as the kernel writes them: a prefix, 75 columns, and trailers in order."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.kernel.history import recent_subjects
from khtui.mail.reading import Person, one_line, person
from khtui.mail.trailers import TRAILER, VOUCHING

WIDTH = 75
_PERSONS_TAG = re.compile(rf"(?im)^\W*({VOUCHING}\s*:.*)$")
_ORDER = ("fixes", "reported-by", "closes", "suggested-by", "link", "cc", "assisted-by")
_PREFIX = re.compile(r"(?:[\w/.,+()-]+: )+")


def persons_tags(message: str) -> set[str]:
    """The trailers in which someone vouches for a patch."""
    return set(map(one_line, _PERSONS_TAG.findall(message)))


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
    """Those that are there keep their order, since sign-offs record the patch's route."""
    text, trailers = split_trailers(message)
    for tag in map(one_line, added):
        if tag.casefold() not in map(str.casefold, trailers):
            later = (at for at, each in enumerate(trailers) if _rank(each) > _rank(tag))
            trailers.insert(next(later, len(trailers)), tag)
    return "\n\n".join(filter(None, [text, "\n".join(trailers)])) + "\n"


def compose(prefix: str, summary: str, body: str, trailers: Iterable[str]) -> str:
    """The summary and body may be a model's, so any tag in them is dropped."""
    summary = one_line(_PERSONS_TAG.sub("", summary)).rstrip(".")
    subject = summary if _PREFIX.match(summary) else prefix + summary
    lines = _PERSONS_TAG.sub("", body).split("\n")
    # git am takes a line of three dashes for the end of the message.
    prose = "\n".join(line for line in lines if not (TRAILER.match(line) or line[:3] == "---"))
    return with_trailers(f"{subject}\n\n{wrapped(prose)}", trailers)


def wrapped(text: str) -> str:
    """Indented paragraphs, such as a splat, and lists keep their lines."""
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


def usual_prefix(call: Call, revision: str, paths: Sequence[str]) -> str:
    """What recent commits to these files begin with; failing that, their folder's name."""
    subjects = recent_subjects(call, revision, paths[:20])
    used = Counter(found[0] for each in subjects if (found := _PREFIX.match(each)))
    del used["treewide: "]
    if used:
        return used.most_common(1)[0][0]
    first = PurePosixPath(paths[0])
    return f"{first.parent.name or first.stem}: "


def identity(call: Call) -> Person:
    shown = call.part(Git).run("var", "GIT_COMMITTER_IDENT", env=git_environ(call.environ))
    name, _, rest = decode(shown).partition(" <")
    if not (who := person(rest.partition(">")[0])):
        raise KhtuiError("git has no mail address for you. Set it: git config user.email ADDRESS")
    return Person(name, who.address)


def _rank(trailer: str) -> int:
    name = trailer.partition(":")[0].lower()
    if name in _ORDER:
        return _ORDER.index(name)
    return len(_ORDER) + (name in ("signed-off-by", "co-developed-by"))
