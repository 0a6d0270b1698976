"""Reading the fixes that are to be backported, from commits or from mail."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from khtui.backport.model import Original
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.text import decode
from khtui.kernel.commits import author_of, commits_named
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git, GitError
from khtui.kernel.history import origins_named
from khtui.kernel.indexes import DoesNotApply, applied
from khtui.mail.messages import END_OF_MESSAGE
from khtui.mail.patches import diff_of
from khtui.mail.reading import Mail, read_mails
from khtui.mail.selection import lacking, offered_in
from khtui.series.incoming.bases import exact_bases

_FROM_FORMAT_PATCH = re.compile(rb"(?m)^From ([0-9a-f]{40,64}) Mon Sep 17 00:00:00 2001\r?\n")


def of_commits(git: Git, revisions: str) -> list[Original]:
    originals = []
    for commit in commits_named(git, revisions):
        if not (diff := decode(git.diff(commit.parents[0], commit.tree))):
            raise KhtuiError("{0} changes nothing. Name the fix itself.", commit.id[:12])
        original = Original(message=commit.message, diff=diff, author=author_of(git, commit.id))
        original.upstream = next(iter(origins_named(commit.message)), commit.id)
        original.parent, original.tree = commit.parents[0], commit.tree
        originals.append(original)
    return originals


def of_mail(call: Call, data: bytes, upstream: str) -> tuple[list[Original], list[str]]:
    """The fixes, and notes on what else the mail holds or lacks."""
    every, chosen, notes = offered_in(data)
    if upstream and len(chosen) > 1:
        raise KhtuiError("--upstream names one commit, and there are {0} patches.", len(chosen))
    _, *pieces = _FROM_FORMAT_PATCH.split(data.removeprefix(b"\xef\xbb\xbf"))
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    made_as = {
        read_mails(mail)[0].subject: id.decode()
        for id, mail in pairs
        if id.strip(b"0") and mail.strip()
    }
    originals = [_from(call.part(Git), mail) for mail in chosen]
    for original, mail in zip(originals, chosen, strict=True):
        named = next(iter(origins_named(original.message)), "")
        original.upstream = upstream or named or made_as.get(mail.subject, "")
        _find_parent(call, original)
    return originals, [*notes, *(note for series in every for note in lacking(series))]


def _from(git: Git, mail: Mail) -> Original:
    """The patch as `git am` reads it, which heeds a `From:` in the body."""
    prose = END_OF_MESSAGE.split(mail.body, maxsplit=1)[0]
    headers = f"From: {mail.sender or ''}\nDate: {mail.date}\nSubject: {mail.subject}\n"
    with tempfile.TemporaryDirectory() as folder:
        files = (f"{folder}/message", f"{folder}/patch")
        said = git.line(
            "mailinfo", "--scissors", "-n", *files, stdin=f"{headers}\n{prose}".encode()
        )
        body = decode(Path(files[0]).read_bytes())
    info = dict(line.partition(": ")[::2] for line in said.split("\n"))
    if not (info.get("Subject") and info.get("Email")):
        raise KhtuiError(
            "The patch has no subject or no author. Give its whole mail, or its commit."
        )
    author = info.get("Author", ""), info["Email"], info.get("Date", "")
    return Original(
        message=f"{info['Subject']}\n\n{body}".strip(), diff=diff_of(mail), author=author
    )


def _find_parent(call: Call, original: Original) -> None:
    """With the files that it was made on, git can merge it, and tell what it needs."""
    git = call.part(Git)
    for commit in exact_bases(call, split_diff(original.diff)):
        with suppress(DoesNotApply):
            original.tree = applied(git, git.resolve(commit), original.diff.encode())
            original.parent = commit
        break
    with suppress(GitError):  # its real parent has the history that led to it
        real = (
            git.resolve(f"{original.upstream}^", "commit")
            if original.parent and original.upstream
            else ""
        )
        if real and git.changes(real, original.upstream) == git.changes(
            original.parent, original.tree
        ):
            original.parent, original.tree = real, git.resolve(original.upstream)
