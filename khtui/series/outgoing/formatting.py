"""`git format-patch`, and the notes that khtui puts into its first mail."""

import re
import tempfile
from collections.abc import Sequence
from email.header import Header
from email.utils import formataddr
from pathlib import Path

from khtui.core.call import Call
from khtui.core.location import git_environ
from khtui.kernel.git import Git
from khtui.mail.reading import Person
from khtui.series.correspondence import Posting

# The user's format.* and diff.* settings must not sign, readdress or reshape the mail.
_CONFIG = ("format.signOff=false", "format.from=false", "diff.relative=false", "diff.context=3")
_OPTIONS = (
    *("--no-to", "--no-cc", "--no-add-header", "--no-attach", "--no-notes", "--no-ext-diff"),
    *("--thread=shallow", "--cover-from-description=none", "--encoding=UTF-8", "-M", "-q"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--suffix=.patch", "--no-color"),
    *("--ignore-submodules=none", "--submodule=short"),
    *("--no-cover-letter", "--always"),  # without which an empty commit gives an empty file
)
_MIME = (
    b"MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit"
)


def format_patch(
    call: Call, start: str, tip: str, *options: str, base: str = ""
) -> dict[str, bytes]:
    """The mails by their file names, in order. `base` has the content of `start`, and is public."""
    config = [word for setting in _CONFIG for word in ("-c", setting)]
    with tempfile.TemporaryDirectory() as scratch:
        command = ["format-patch", *_OPTIONS, *options, f"--base={start}", "-o", scratch]
        call.part(Git).run(*config, *command, f"{start}..{tip}", env=git_environ(call.environ))
        given, public = (f"\nbase-commit: {each}\n".encode() for each in (start, base or start))
        return {
            file.name: file.read_bytes().replace(given, public)
            for file in sorted(Path(scratch).iterdir())
        }


def version_options(posting: Posting, previous: Posting | None, rfc: bool) -> list[str]:
    prefix = " ".join(filter(None, ["RFC PATCH" if rfc else "PATCH", posting.tree]))
    options = [f"--subject-prefix={prefix}"]
    if posting.version > 1:
        options.append(f"-v{posting.version}")
    if previous:  # before 2.46, git's default shows a small reworked patch as dropped and new
        options += [f"--range-diff={previous.base}..{previous.tip}", "--creation-factor=999"]
    return options


def address_options(header: str, people: Sequence[Person]) -> list[str]:
    return [f"--{header}={formataddr((who.name, who.address))}" for who in people]


def with_notes(mail: bytes, notes: str, cover_title: str | None) -> bytes:
    """The mail with notes: as a cover letter's text, or with no title under a patch's `---`."""
    head, _, body = mail.partition(b"\n\n")
    # Unindented, such a line would start another mail or a patch.
    text = re.sub(r"(?m)^(?=From |---|diff -|Index: )", " ", notes).encode(errors="replace")
    if cover_title is None:
        body = (b"\n" + body).replace(b"\n---\n", b"\n---\n" + text + b"\n\n", 1)[1:]
    else:
        subject = cover_title if cover_title.isascii() else Header(cover_title, "utf-8").encode()
        head = head.replace(b"*** SUBJECT HERE ***", subject.encode(), 1)
        body = body.replace(b"*** BLURB HERE ***", text, 1)
    if not body.isascii() and b"\ncontent-type:" not in head.lower():
        head += b"\n" + _MIME
    return head + b"\n\n" + body
