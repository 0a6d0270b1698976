"""Which exported mail a reply is about."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from khtui.core.mail import Mail
from khtui.patches.mail.model import Posted, Posting

_LEAD = re.compile(r"(?i)(?:\s*(?:re|aw|sv|回复|答复)\s*[:\uff1a]|\s*\[[^\]]*\])*\s*")
_BRACKETS = re.compile(r"\[[^\]]*\]")
_DEEPEST = 300


class Target(NamedTuple):
    version: int
    mail: Posted


def is_patch(mail: Mail) -> bool:
    """A patch or a cover letter, which a fetched thread holds too. A reply may lack its `Re:`."""
    lead, _ = _split(mail.subject)
    if not lead or _BRACKETS.sub("", lead).strip():
        return False
    return not mail.parents or bool(re.search(r"(?m)^(?:diff --git |base-commit: )", mail.body))


def target_of(mail: Mail, thread: Mapping[str, Mail], sent: Sequence[Posting]) -> Target | None:
    """By the thread; or by the subject, since a mailer may have given the patch another id."""
    if not mail.parents:
        return None
    ours = {each.message_id: Target(p.version, each) for p in sent for each in p.mails}
    if mail.parents[0] in ours:
        return ours[mail.parents[0]]
    nearest = next((ours[each] for each in _ancestors(mail, thread) if each in ours), None)
    # Someone else's patch may hang below ours, and what is said of it is not said of ours.
    is_about_a_patch = re.search(r"(?i)patch|rfc", _split(mail.subject)[0])
    if nearest and (not is_about_a_patch or _is_named(nearest, mail.subject, in_thread=True)):
        return nearest
    return next((each for each in reversed(ours.values()) if _is_named(each, mail.subject)), None)


def _ancestors(mail: Mail, thread: Mapping[str, Mail]) -> Iterator[str]:
    """Nearest first. A mailer may name only the parent, so the parent's mail is asked too."""
    for _ in range(_DEEPEST):
        yield from mail.parents[:_DEEPEST]
        if not mail.parents or mail.parents[0] not in thread:
            return
        mail = thread[mail.parents[0]]


def _is_named(target: Target, subject: str, in_thread: bool = False) -> bool:
    lead, summary = _split(subject)
    version = re.search(r"(?i)(?:\b|patch)v(\d{1,3})\b", lead)
    is_cover = bool(re.search(r"\b0+/\d", lead))
    if int(version[1] if version else 1) != target.version or is_cover == bool(target.mail.commit):
        return False
    # People edit a cover letter's subject before they send it.
    return summary == _split(target.mail.subject)[1] or (is_cover and in_thread)


def _split(subject: str) -> tuple[str, str]:
    """Its `Re:` and [brackets], and its summary."""
    summary = _LEAD.sub("", subject, count=1)
    return subject.removesuffix(summary), summary
