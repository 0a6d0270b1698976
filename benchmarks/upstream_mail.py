"""Accepted patches from a list's archive, each as `git format-patch` would have written it."""

import email
import email.policy
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.mail_archive import header, mails_of

# The tip tree's robot puts these above the commit's own subject.
_ANNOUNCED = re.compile(
    r"(?s).*?Commit-ID: +(\w{40}).*?Author: +([^\n]+)\nAuthorDate: +([^\n]+)\n.*?\n\n[^\n]+\n\n(.*)"
)


class Upstream(NamedTuple):
    subject: str
    commit: str
    """Empty unless the mail announces a commit."""
    author: str
    date: str
    body: str

    @property
    def diff(self) -> str:
        return self.body[self.body.index("diff --git ") :]

    def as_mail(self, diff: str = "") -> str:
        body = self.body.replace(self.diff, diff or self.diff)
        start = f"From {self.commit or '0' * 40} Mon Sep 17 00:00:00 2001"
        headers = f"From: {self.author}\nDate: {self.date}\nSubject: [PATCH] {self.subject}"
        return f"{start}\n{headers}\nContent-Type: text/plain; charset=utf-8\n\n{body}"


def patches_in(archive: Path, is_wanted: Callable[[str], object] = bool) -> Iterator[Upstream]:
    """Those whose summary is wanted, oldest first."""
    for raw in mails_of(archive):
        named = re.fullmatch(rb"\[[^\]]*\] *(.*)", header(raw, b"subject"))
        if not (named and is_wanted(subject := named[1].decode(errors="replace"))):
            continue
        mail = email.message_from_bytes(raw, policy=email.policy.default)
        with suppress(LookupError, ValueError):
            body = mail.get_content() if mail.get_content_type() == "text/plain" else ""
            if "\ndiff --git " in (body := body.replace("\r\n", "\n")):
                announced = _ANNOUNCED.match(body)
                own = ("", str(mail["From"]), str(mail["Date"]), body)
                yield Upstream(subject, *(announced.groups() if announced else own))
