"""The answers to a reviewer's comments, as mail for the person to read and send."""

import re
from collections.abc import Sequence
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import default
from itertools import count
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.kernel.writing import Writer
from khtui.mail.messages import wrapped
from khtui.mail.reading import Person, person
from khtui.series.correspondence import Comment
from khtui.series.messages import identity
from khtui.series.model import Series
from khtui.series.postings import Postings

_REFERENCES = 10


def draft_answers(call: Call, series: Series, folder: Path) -> list[str]:
    """One mail for each reply with an answered comment. An earlier draft is never overwritten."""
    me, written = identity(call), []
    for reply in call.part(Postings).replies(series):
        if any(comment.answer for comment in reply.comments):
            said = "\n\n".join(_answered(each) for each in reply.comments if each.answer)
            headers = reply.subject, reply.sender, reply.others, reply.message_id, reply.parents
            mail = reply_mail(me, *headers, f"{reply.sender} wrote:\n{said}\n")
            written.append(write_draft(call, folder, f"reply-{reply.comments[0].id}", mail))
    if not written:
        raise KhtuiError("No comment has an answer yet. Give one: khtui series answer N TEXT")
    return written


def write_draft(call: Call, folder: Path, stem: str, mail: EmailMessage) -> str:
    """Write a mail beside any other draft of that name, and return its path."""
    content = mail.as_bytes()
    names = (folder / (f"{stem}.{n}.eml" if n > 1 else f"{stem}.eml") for n in count(1))
    file = next(each for each in names if not each.exists() or each.read_bytes() == content)
    call.part(Writer).write_file(file, content, "a draft of a reply")
    return str(file)


def reply_mail(
    me: Person,
    subject: str,
    sender: str,
    others: Sequence[str],
    message_id: str,
    parents: Sequence[str],
    text: str,
) -> EmailMessage:
    """A reply to all, to the mail with these headers."""
    mail = EmailMessage(default.clone(max_line_length=998))
    to = person(sender) or me
    mail["From"], mail["To"] = _address(me), _address(to)
    named = {who.address.lower(): who for who in map(person, others) if who}
    if copied := [who for who in named.values() if not any(map(who.has_address_of, (me, to)))]:
        mail["Cc"] = list(map(_address, copied))
    mail["Subject"] = "Re: " + _inert(re.sub(r"(?i)^re:\s*", "", subject))
    if message_id:
        mail["In-Reply-To"] = f"<{message_id}>"
        above = list(dict.fromkeys(parents))[:_REFERENCES]
        mail["References"] = " ".join(f"<{each}>" for each in [*reversed(above), message_id])
    mail.set_content(text, cte="8bit")
    return mail


def _answered(comment: Comment) -> str:
    quoted = [*(f"> > {line}" for line in comment.quoted), ">"] if comment.quoted else []
    said = [f"> {line}".rstrip() for line in comment.text.split("\n")]
    return "\n".join([*quoted, *said, "", wrapped(comment.answer)])


def _address(who: Person) -> Address:
    user, _, domain = who.address.partition("@")
    return Address(_inert(who.name), user, domain)


def _inert(header: str) -> str:
    """The header with no encoded word left in it, which the library would decode again."""
    return header.replace("=?", "= ?")
