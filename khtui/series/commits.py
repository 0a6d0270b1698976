"""Making commits with git's plumbing, so that no checkout is disturbed."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.location import git_environ
from khtui.core.text import decode
from khtui.kernel.git import Blob, Git, GitError, index_info, split_paths, staged_blobs
from khtui.series.staging import copy_out

_SCAFFOLD = {
    f"GIT_{who}_{what}": "khtui" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}
# Beyond what git always gets: the time zone, and the way to a signing key and its prompt.
_FOR_A_COMMIT = (
    *("TZ", "GNUPGHOME", "GPG_TTY", "SSH_AUTH_SOCK", "SSH_ASKPASS", "TERM", "DISPLAY"),
    *("WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
)
MAX_MESSAGE_BYTES = 2**20


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    subject: str


class DoesNotApply(KhtuiError):
    pass


def commits_between(git: Git, base: str, tip: str) -> list[Commit]:
    """Oldest first."""
    options = ("--reverse", "--first-parent", "--encoding=UTF-8", "--format=%H%x00%T%x00%P%x00%s")
    rows = decode(git.run("rev-list", *options, tip, f"^{base}")).split("\n")[1::2]
    fields = (row.split("\0") for row in rows)
    return [Commit(name, tree, parents.split(), title) for name, tree, parents, title in fields]


def applied(git: Git, onto: str, base: str, tree: str) -> str:
    """`onto` with the patch from `base` to `tree`, in an index that holds only its files."""
    if onto == base:
        return tree
    paths = [change.path for change in git.changes(base, tree)]
    patch = git.diff(base, tree)
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        listing = index_info({path: git.blob_at(onto, path) for path in paths}, len(onto))
        git.run("update-index", "-z", "--index-info", stdin=listing, env=env)
        apply = ("apply", "--cached", "--whitespace=nowarn", "--no-ignore-whitespace")
        if (checked := git.attempt(*apply, "--check", stdin=patch, env=env)).returncode:
            raise DoesNotApply(decode(checked.stderr).strip())
        git.run(*apply, stdin=patch, env=env)
        edits: dict[str, Blob | None] = dict.fromkeys(paths)
        edits |= staged_blobs(git.run("ls-files", "-z", "--stage", env=env))
    return git.edit_tree(onto, edits)


def merged(git: Git, ancestor: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """git's three-way merge of trees, and the files that conflict in it."""

    def scaffold(tree: str, *parent: str) -> str:
        return decode(git.run("commit-tree", tree, *parent, "-m", ".", env=_SCAFFOLD)).strip()

    root = scaffold(ancestor)
    sides = [scaffold(tree, "-p", root) for tree in (ours, theirs)]
    done = git.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
    if done.returncode not in (0, 1) or not done.stdout:
        raise GitError(
            "git merge-tree failed (it needs git 2.38): {0}", decode(done.stderr).strip()
        )
    tree, *conflicts = split_paths(done.stdout)
    return tree, conflicts or ["(a folder)"] * done.returncode


def tidy(call: Call, message: str) -> str:
    """As `git commit -F` takes a message. A mail's header would become the patch's subject."""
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


def recommit(call: Call, original: str, tree: str, parent: str, reworded: str | None = None) -> str:
    """The same author, date and, unless reworded, message on another tree."""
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
    made = git.run("commit-tree", *signed, tree, "-p", parent, stdin=message, env=env)
    copy_out(git, [commit := decode(made).strip(), f"^{parent}"])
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
    found = call.part(Git).attempt("config", *query, env=git_environ(call.environ))
    return decode(found.stdout).strip()


def fork_point(git: Git, upstream: str, tip: str) -> str:
    """Empty if `upstream` is gone, or unrelated."""
    return decode(git.attempt("merge-base", "--end-of-options", upstream, tip).stdout).strip()


def is_ancestor(git: Git, old: str, new: str) -> bool:
    return not git.attempt("merge-base", "--is-ancestor", old, new).returncode
