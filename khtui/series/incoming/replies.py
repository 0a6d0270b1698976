"""A review thread as a checklist."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.commits import read_commit
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git
from khtui.ledger.store import Ledger
from khtui.mail.bodies import read_body
from khtui.mail.headings import is_posting
from khtui.mail.reading import Mail, Person, read_mails
from khtui.series.correspondence import Checklist, MailReply, Posted, Posting
from khtui.series.incoming.comments import comments_in
from khtui.series.incoming.threads import SentMail, Thread
from khtui.series.messages import identity
from khtui.series.model import Series
from khtui.series.postings import Postings
from khtui.series.queue import Queue

_MOST_PARENTS = 100


def import_thread(call: Call, name: str | None, data: bytes) -> Checklist:
    series, postings = call.part(Queue).get(name), call.part(Postings)
    if not (sent := postings.of(series)):
        raise KhtuiError("{0} was never exported, so no mail can be a reply to it.", series.name)
    mails, added = read_mails(data), 0
    if not any(mail.sender and mail.id for mail in mails):
        raise KhtuiError("The input is no mail: it needs From and Message-ID headers. Save it raw.")
    me, thread = identity(call), Thread(mails, sent)
    reader = _Reader(call.part(Git), me, thread, sent)
    with call.part(Ledger).step() as (_, append):
        known = postings.replies(series)
        numbers = count(sum(len(reply.comments) for reply in known) + 1)
        seen = {reply.message_id for reply in known}
        for mail in mails:
            if (mail.id and mail.id in seen) or thread.is_ours(mail, me):
                continue
            seen.add(mail.id)
            target = None if is_posting(mail) else thread.target_of(mail)
            about = mail.subject[:80]
            if mail.problem:
                reader.remark("Left out: `{0}` {1}.", about, mail.problem)
            elif not (mail.sender and mail.id):
                reader.remark("Left out: `{0}` lacks a sender's address or a Message-ID.", about)
            elif not target:
                reader.remark("Left out: `{0}` is no reply to this series.", about)
            else:
                postings.save(series, reader.reply(mail, mail.sender, target, numbers))
                added += 1
        if added:
            append("series", f"{series.name}: {added} replies", "imported", series=series.name)
    return checklist(call, series, [*reader.notes, phrase("New replies: {0}.", added)])


def checklist(call: Call, series: Series, notes: Sequence[str] = ()) -> Checklist:
    """The replies, but for those to a patch of an excluded file, which any comment may quote."""
    replies = call.part(Postings).replies(series)
    shown = [each for each in replies if not any(map(call.hides, each.about.paths or series.files))]
    return Checklist(series.name, shown, list(notes))


class _Reader:
    def __init__(self, git: Git, me: Person, thread: Thread, sent: Sequence[Posting]) -> None:
        self._git, self._me = git, me
        self._thread, self._sent = thread, sent
        self._diffs = {"": ""}  # a cover letter has none
        self.notes: list[str] = []

    def remark(self, template: str, *values: object) -> None:
        self.notes.append(phrase(template, *values))

    def reply(
        self, mail: Mail, sender: Person, target: SentMail, numbers: Iterator[int]
    ) -> MailReply:
        """Read a mail as a reply. Whatever of it is left out gets a line in `notes`."""
        body = read_body(mail, sender, lambda: self._answered(mail, target.mail))
        patch, names = split_diff(self._diff(target.mail)), f"{sender.name} {self._me.name}"
        is_mine, about = self._me.has_address_of(sender), mail.subject[:80]
        recipients, unreadable = mail.recipients
        self.notes += body.notes
        for entry in unreadable:
            self.remark("Not copied, as it is no mail address: {0}", entry[:200])
        for name in mail.unread:
            self.remark("Not read: {0}, which {1} attached.", name, sender.address)
        others = " ".join(who.name for who in recipients)
        comments = [] if is_mine else list(comments_in(body.lines, names, patch, numbers, others))
        if is_mine:
            self.remark("Not listed as comments: your own reply `{0}`.", about)
        elif not (comments or body.tags):
            self.remark("No comment or tag was found in {0}'s `{1}`.", sender.address, about)
        return MailReply(
            message_id=mail.id,
            sender=str(sender),
            subject=mail.subject,
            version=target.version,
            about=target.mail,
            others=list(map(str, recipients)),
            parents=mail.parents[:_MOST_PARENTS],
            comments=comments,
            tags=body.tags,
        )

    def _diff(self, patch: Posted) -> str:
        if patch.commit not in self._diffs:
            self._diffs[patch.commit] = decode(self._git.diff(f"{patch.commit}^", patch.commit))
        return self._diffs[patch.commit]

    def _answered(self, mail: Mail, about: Posted) -> str:
        """The mail above it if the input has that, or else what is left of the export."""
        if parent := self._thread.mails.get(mail.parents[0]):
            return parent.body
        for posting in self._sent:
            for posted, file in zip(posting.mails, posting.files, strict=False):
                if posted == about:
                    with suppress(OSError):  # the person may have cleared the folder
                        written = read_mails(Path(file).read_bytes())[0]
                        if written.id == about.message_id:
                            return written.body
        message = read_commit(self._git, about.commit).message if about.commit else ""
        return f"{message}\n{self._diff(about)}"
