"""Which exported mail a reply is about."""

from collections.abc import Sequence
from typing import NamedTuple

from khtui.mail.headings import heading, is_posting
from khtui.mail.reading import Mail, Person
from khtui.series.correspondence import Posted, Posting

_DEEPEST = 300


class SentMail(NamedTuple):
    version: int
    mail: Posted


class Thread:
    """The mails that came in, beside those that were sent."""

    def __init__(self, mails: Sequence[Mail], sent: Sequence[Posting]) -> None:
        self.mails = {mail.id: mail for mail in mails}
        self._ours = {each.message_id: SentMail(p.version, each) for p in sent for each in p.mails}

    def is_ours(self, mail: Mail, author: Person | None) -> bool:
        """Whether it is one of the exported mails, perhaps under an id that a mailer gave it."""
        if mail.id in self._ours:
            return True
        is_authors = mail.sender and author and mail.sender.address == author.address
        return bool(is_authors and is_posting(mail) and self._named(mail.subject))

    def target_of(self, reply: Mail) -> SentMail | None:
        """The nearest patch or cover letter above it, unless that is someone else's."""
        mail = reply
        for _ in range(_DEEPEST):
            if not mail.parents:
                break
            if mail.parents[0] in self._ours:
                return self._ours[mail.parents[0]]
            if not (parent := self.mails.get(mail.parents[0])):
                return self._across_a_gap(reply, mail.parents)
            if is_posting(parent):
                return self._named(parent.subject)
            mail = parent
        return self._named(reply.subject) if reply.parents else None

    def _across_a_gap(self, reply: Mail, above: Sequence[str]) -> SentMail | None:
        """The mail above a missing one, which may be another's patch: so the subject must fit."""
        nearest = next((self._ours[each] for each in above if each in self._ours), None)
        is_about_a_patch = heading(reply.subject).names_a_patch
        if nearest and (not is_about_a_patch or _is_named(nearest, reply.subject, in_thread=True)):
            return nearest
        return self._named(reply.subject)

    def _named(self, subject: str) -> SentMail | None:
        newest_first = reversed(self._ours.values())
        return next((each for each in newest_first if _is_named(each, subject)), None)


def _is_named(target: SentMail, subject: str, in_thread: bool = False) -> bool:
    said = heading(subject)
    if (said.version or 1) != target.version or said.is_cover == bool(target.mail.commit):
        return False
    # People edit a cover letter's subject before they send it.
    return said.summary == heading(target.mail.subject).summary or (said.is_cover and in_thread)
