"""Reading patches as people really save them: plain, mailed, encoded, or several in an mbox."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from khtui.core.phrases import phrase
from khtui.core.text import without_colour
from khtui.kernel.diffs import FileDiff, NotAPatch, split_diff
from khtui.mail.headings import has_diff, heading, is_patch
from khtui.mail.reading import MAX_BYTES, Mail, read_mails

_NEXT_COMMIT = re.compile(r"^commit [0-9a-f]{40}.*\n", re.M)


def read_patch_file(name: str) -> str:
    """The text of a file, or of standard input for `-`."""
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise NotAPatch("{0} is larger than the limit of {1} MiB. Split it.", name, MAX_BYTES >> 20)
    return data.decode("utf-8-sig", errors="replace")


def read_patches(text: str, notes: list[str] | None = None) -> list[list[FileDiff]]:
    """The files of each patch in `text`. Each diff that is no patch gets a line in `notes`."""
    text = without_colour(text.removeprefix("\ufeff"))
    if "\r@@ " in text and "\n@@ " not in text:
        raise NotAPatch("The patch's lines end in CR alone. Save it with LF or CRLF line ends.")
    pieces = _NEXT_COMMIT.split(text) if _NEXT_COMMIT.match(text) else [text]
    mails = [mail for piece in pieces for mail in read_mails(piece.encode(errors="replace"))]
    chosen = patch_mails(mails)
    if patches := [files for mail in chosen for files in diffs_in(mail)]:
        if notes is not None:
            notes += passed_over(mails, chosen)
        return patches
    if not text.strip():
        raise NotAPatch("The input is empty: it holds no patch.")
    if "\0" in text:
        raise NotAPatch("The input is not UTF-8 text. Unpack it, or save the patch as UTF-8.")
    if re.search(r"^(\*{15}|\d+(,\d+)?[acd]\d+(,\d+)?)\r?$", text, re.M):
        raise NotAPatch("The input is not a unified diff. Make it with `diff -u` or `git diff`.")
    raise NotAPatch("The input holds no patch: expected a unified diff, a mail or an mbox.")


def patch_mails(mails: Sequence[Mail]) -> list[Mail]:
    """The mails that post a patch, or failing that the replies that hold a diff."""
    if broken := next((mail for mail in mails if "base64" in mail.problem), None):
        raise NotAPatch("The mail `{0}` {1}. Save it again.", broken.subject, broken.problem)
    replies = (mail for mail in mails if heading(mail.subject).is_reply and has_diff(mail))
    return list(filter(is_patch, mails)) or list(replies)


def diffs_in(mail: Mail) -> list[list[FileDiff]]:
    """The files of each patch in a mail. Each attachment is a patch of its own."""
    return [files for part in mail.parts if (files := split_diff(part))]


def diff_of(mail: Mail) -> str:
    return "".join(file.patch() for files in diffs_in(mail) for file in files)


def passed_over(mails: Sequence[Mail], chosen: Sequence[Mail]) -> list[str]:
    taken = {mail.id or id(mail) for mail in chosen}
    return [
        phrase("Passed over: the diff in `{0}` is not a patch of the series.", mail.subject[:80])
        for mail in mails
        if (mail.id or id(mail)) not in taken and has_diff(mail)
    ]
