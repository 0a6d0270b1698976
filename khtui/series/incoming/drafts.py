"""The answers to a reviewer's comments, as mail for the person to read and send."""

import re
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
from khtui.series.correspondence import Comment, MailReply
from khtui.series.messages import identity
from khtui.series.model import Series
from khtui.series.postings import Postings

_REFERENCES = 10


def draft_answers(call: Call, series: Series, folder: Path) -> list[str]:
    """One mail for each reply with an answered comment. An earlier draft is never overwritten."""
    me, written = identity(call), []
    for reply in call.part(Postings).replies(series):
        if any(comment.answer for comment in reply.comments):
            content, stem = _mail(me, reply).as_bytes(), f"reply-{reply.comments[0].id}"
            names = (folder / (f"{stem}.{n}.eml" if n > 1 else f"{stem}.eml") for n in count(1))
            file = next(each for each in names if not each.exists() or each.read_bytes() == content)
            call.part(Writer).write_file(file, content, "a draft of a reply")
            written.append(str(file))
    if not written:
        raise KhtuiError("No comment has an answer yet. Give one: khtui series answer N TEXT")
    return written


def _mail(me: Person, reply: MailReply) -> EmailMessage:
    mail = EmailMessage(default.clone(max_line_length=998))
    mail["From"], mail["To"] = _address(me), _address(person(reply.sender) or me)
    if copied := [who for who in map(person, reply.others) if who and not me.has_address_of(who)]:
        mail["Cc"] = list(map(_address, copied))
    mail["Subject"] = "Re: " + _inert(re.sub(r"(?i)^re:\s*", "", reply.subject))
    mail["In-Reply-To"] = f"<{reply.message_id}>"
    above = list(dict.fromkeys(reply.parents))[:_REFERENCES]
    mail["References"] = " ".join(f"<{each}>" for each in [*reversed(above), reply.message_id])
    text = "\n\n".join(_answered(comment) for comment in reply.comments if comment.answer)
    mail.set_content(f"{reply.sender} wrote:\n{text}\n", cte="8bit")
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
