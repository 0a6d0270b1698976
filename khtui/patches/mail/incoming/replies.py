"""A review thread as a checklist."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Literal

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.mail import Mail, Person, read_mails
from khtui.core.text import decode, printable
from khtui.kernel.git import Git
from khtui.patches.diffs import split_diff
from khtui.patches.ledger import Ledger
from khtui.patches.mail.incoming.comments import comments_in, read_body
from khtui.patches.mail.incoming.threads import Target, is_patch, target_of
from khtui.patches.mail.messages import defused, identity
from khtui.patches.mail.model import Checklist, Comment, Reply
from khtui.patches.mail.postings import Postings
from khtui.patches.queue import Queue
from khtui.patches.series import Series

_MOST_KEPT = 100
"""Of a reply's recipients, and of the mails above it."""


def import_thread(call: Call, name: str | None, data: bytes) -> Checklist:
    series, postings = call.part(Queue).get(name), call.part(Postings)
    if not (sent := postings.of(series)):
        raise KhtuiError(f"{series.name} was never exported, so no mail can be a reply to it.")
    mails, notes, added = read_mails(data), list[str](), 0
    if not any(mail.sender and mail.id for mail in mails):
        raise KhtuiError("The input is no mail: it needs From and Message-ID headers. Save it raw.")
    me, thread = identity(call), {mail.id: mail for mail in mails}
    with call.part(Ledger).step() as (_, append):
        known = postings.replies(series)
        numbers = count(sum(len(reply.comments) for reply in known) + 1)
        seen = {each.message_id for posting in sent for each in posting.mails}
        seen |= {reply.message_id for reply in known}
        for mail in mails:
            if mail.id in seen or is_patch(mail):
                continue
            seen.add(mail.id)
            target = target_of(mail, thread, sent)
            if mail.problem or not (mail.sender and mail.id and target):
                why = mail.problem or "is no reply to this series"
                notes.append(f"Left out: `{mail.subject[:80]}` {why}.")
                continue
            reply, foreign_tags = _reply(call, mail, mail.sender, me, target, numbers)
            postings.save(series, reply)
            sender = mail.sender.address
            notes += [f"Not taken, as it came from {sender}: {tag}" for tag in foreign_tags]
            added += 1
        if added:
            append("series", f"{series.name}: {added} replies", "imported", series=series.name)
    return checklist(call, series, [*notes, f"New replies: {added}."])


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
    raise KhtuiError(f"{series.name} has no comment {number}. See: khtui series comments")


def _reply(
    call: Call, mail: Mail, sender: Person, me: Person, target: Target, numbers: Iterator[int]
) -> tuple[Reply, list[str]]:
    """Also returns the tags that it gives in another's name."""
    body, commit = read_body(mail.body, sender), target.mail.commit
    comments: list[Comment] = []
    if sender.address.lower() != me.address.lower():
        patch = split_diff(decode(call.part(Git).diff(f"{commit}^", commit))) if commit else []
        comments += comments_in(body.lines, f"{sender.name} {me.name}", patch, numbers)
    reply = Reply(
        message_id=mail.id,
        sender=str(sender),
        subject=mail.subject,
        version=target.version,
        about=target.mail,
        others=[str(who) for who in mail.others[:_MOST_KEPT]],
        parents=mail.parents[:_MOST_KEPT],
        comments=comments,
        tags=list(dict.fromkeys(body.tags)),
    )
    return reply, body.foreign_tags
