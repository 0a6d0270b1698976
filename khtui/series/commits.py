"""Making commits with git's plumbing, so that no checkout is disturbed."""

import os
import re
from collections.abc import Mapping, Sequence

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.series.staging import copy_out

# Beyond what git always gets: the time zone, and the way to a signing key and its prompt.
_FOR_A_COMMIT = (
    *("TZ", "GNUPGHOME", "GPG_TTY", "SSH_AUTH_SOCK", "SSH_ASKPASS", "TERM", "DISPLAY"),
    *("WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
)
MAX_MESSAGE_BYTES = 2**20


def tidy(call: Call, message: str) -> str:
    """The message as `git commit -F` takes it. Mail headers, as its subject, are refused."""
    data = message.removeprefix("\ufeff").encode(errors="replace")
    if len(data) > MAX_MESSAGE_BYTES:
        raise KhtuiError("The message is over the limit of {0} MiB.", MAX_MESSAGE_BYTES >> 20)
    if (cleanup := _setting(call, "commit.cleanup")) != "verbatim":
        command = ["stripspace", *["--strip-comments"] * (cleanup == "strip")]
        lines = b"\n".join(data.splitlines())
        data = call.part(Git).run(*command, stdin=lines, env=git_environ(call.environ))
    if not data.strip() or b"\0" in data:
        raise KhtuiError("A patch needs a commit message, as UTF-8 text.")
    if re.search(rb"(?m)^Subject: ", data.partition(b"\n\n")[0]):
        raise KhtuiError("The message begins with mail headers. Put its subject on the first line.")
    return decode(data)


def new_commit(call: Call, tree: str, parent: str, message: str) -> str:
    """A commit by the caller's git identity, copied with its objects into the user's store."""
    return _commit(call, tree, parent, _encoded(call, message), {})


def commit_as(call: Call, tree: str, parent: str, message: str, author: Sequence[str]) -> str:
    """A commit of someone else's work. `author` is their name, address and date."""
    parts = zip(("NAME", "EMAIL", "DATE"), author, strict=True)
    env = {f"GIT_AUTHOR_{key}": value for key, value in parts if value}
    return _commit(call, tree, parent, _encoded(call, message), env)


def recommit(call: Call, original: str, tree: str, parent: str, reworded: str | None = None) -> str:
    """A commit of another tree with the original's author, date and, unless reworded, message."""
    options = ("--date=raw", f"--encoding={_encoding(call)}", "--format=%an%x00%ae%x00%ad%x00%B")
    shown = call.part(Git).run("rev-list", "-1", *options, original)
    name, email, date, message = shown.partition(b"\n")[2].split(b"\0", 3)
    author = {"NAME": name, "EMAIL": email, "DATE": b"@" + date}
    env = {f"GIT_AUTHOR_{key}": os.fsdecode(value) for key, value in author.items()}
    message = _encoded(call, reworded) if reworded else message.removesuffix(b"\n")
    return _commit(call, tree, parent, message, env)


def _commit(call: Call, tree: str, parent: str, message: bytes, author: Mapping[str, str]) -> str:
    git, env = call.part(Git), git_environ(call.environ) | dict(author)
    env |= {name: call.environ[name] for name in _FOR_A_COMMIT if name in call.environ}
    signed = ["-S"] * (_setting(call, "--type=bool", "commit.gpgSign") == "true")
    commit = git.line("commit-tree", *signed, tree, "-p", parent, stdin=message, env=env)
    copy_out(git, [commit, f"^{parent}"])
    return commit


def _encoded(call: Call, message: str) -> bytes:
    encoding = _encoding(call)
    try:
        return message.encode(encoding)
    except (LookupError, UnicodeEncodeError):
        raise KhtuiError(
            "The message cannot be written in {0}. Reword it, or change i18n.commitEncoding.",
            encoding,
        ) from None


def _encoding(call: Call) -> str:
    return _setting(call, "i18n.commitEncoding") or "UTF-8"


def _setting(call: Call, *query: str) -> str:
    return call.part(Git).answer("config", *query, env=git_environ(call.environ))
