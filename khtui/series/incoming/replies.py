"""A review thread as a checklist."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Literal

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import decode, printable
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git
from khtui.kernel.history import describe
from khtui.ledger.store import Ledger
from khtui.mail.bodies import read_body
from khtui.mail.reading import Mail, Person, read_mails
from khtui.series.correspondence import Checklist, Posted, Posting, Reply
from khtui.series.incoming.comments import comments_in
from khtui.series.incoming.threads import Target, Thread, is_posting
from khtui.series.messages import defused, identity
from khtui.series.model import Series
from khtui.series.postings import Postings
from khtui.series.queue import Queue

_MOST_PARENTS = 100


def import_thread(call: Call, name: str | None, data: bytes) -> Checklist:
    series, postings = call.part(Queue).get(name), call.part(Postings)
    if not (sent := postings.of(series)):
        raise KhtuiError("{0} was never exported, so no mail can be a reply to it.", series.name)
    mails, notes, added = read_mails(data), list[str](), 0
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
            if mail.problem or not (mail.sender and mail.id and target):
                notes.append(_why_left_out(mail))
                continue
            postings.save(series, reader.reply(mail, mail.sender, target, numbers, notes))
            added += 1
        if added:
            append(
                "series",
                phrase("{0}: {1} replies", series.name, added),
                "imported",
                series=series.name,
            )
    return checklist(call, series, [*notes, phrase("New replies: {0}.", added)])


def checklist(call: Call, series: Series, notes: Sequence[str] = ()) -> Checklist:
    """A comment may quote any file of its patch, so one on an excluded file is left out whole."""
    replies = call.part(Postings).replies(series)
    shown = [each for each in replies if not any(map(call.hides, each.about.paths or series.files))]
    return Checklist(series.name, shown, list(notes))


def answer(
    call: Call,
    series: Series,
    number: int,
    state: Literal["open", "done", "declined"],
    text: str,
    by_model: bool,
) -> None:
    postings = call.part(Postings)
    with call.project.store.transaction():
        for reply in postings.replies(series):
            for comment in reply.comments:
                if comment.id == number:
                    comment.state = state
                    if text.strip():
                        comment.answer = printable(defused(text) if by_model else text).strip()
                        comment.by_model = by_model
                    postings.save(series, reply)
                    return
    raise KhtuiError("{0} has no comment {1}. See: khtui series comments", series.name, number)


def _why_left_out(mail: Mail) -> str:
    if mail.problem:
        return phrase("Left out: `{0}` {1}.", mail.subject[:80], mail.problem)
    if not (mail.sender and mail.id):
        return phrase(
            "Left out: `{0}` lacks a sender's address or a Message-ID.", mail.subject[:80]
        )
    return phrase("Left out: `{0}` is no reply to this series.", mail.subject[:80])


class _Reader:
    def __init__(self, git: Git, me: Person, thread: Thread, sent: Sequence[Posting]) -> None:
        self._git, self._me = git, me
        self._thread, self._sent = thread, sent
        self._diffs = {"": ""}  # a cover letter has none

    def reply(
        self, mail: Mail, sender: Person, target: Target, numbers: Iterator[int], notes: list[str]
    ) -> Reply:
        """Whatever of the mail is not in the reply gets a line in `notes`."""
        body = read_body(mail, sender, lambda: self._answered(mail, target.mail))
        patch, names = split_diff(self._diff(target.mail)), f"{sender.name} {self._me.name}"
        is_mine = sender.address.lower() == self._me.address.lower()
        notes += body.notes
        notes += [
            phrase("Not copied, as it is no mail address: {0}", entry[:200])
            for entry in mail.unreadable_recipients
        ]
        notes += [
            phrase("Not read: {0}, which {1} attached.", name, sender.address)
            for name in mail.unread
        ]
        others = " ".join(who.name for who in mail.others)
        comments = [] if is_mine else list(comments_in(body.lines, names, patch, numbers, others))
        if is_mine:
            notes.append(phrase("Not listed as comments: your own reply `{0}`.", mail.subject[:80]))
        elif not (comments or body.tags):
            notes.append(
                phrase(
                    "No comment or tag was found in {0}'s `{1}`.", sender.address, mail.subject[:80]
                )
            )
        return Reply(
            message_id=mail.id,
            sender=str(sender),
            subject=mail.subject,
            version=target.version,
            about=target.mail,
            others=list(map(str, mail.others)),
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
        message = describe(self._git, about.commit, "%B") if about.commit else ""
        return f"{message}\n{self._diff(about)}"
