"""Reading commits, and how they descend from each other."""

from typing import NamedTuple

from khtui.core.errors import KhtuiError
from khtui.core.text import decode
from khtui.kernel.git import Git

_MOST_PATCHES = 100
_FIELDS = ("%H", "%T", "%P", "%s", "%B", '"%aN" <%aE>', "%ae %at")


class Commit(NamedTuple):
    id: str
    tree: str
    parents: list[str]
    subject: str
    message: str
    """All of it, without the last newline."""
    author: str
    """The name and address, as .mailmap gives them today."""
    authored: str
    """The author's address and time, which stay the same through every rewrite."""


def read_commit(git: Git, revision: str) -> Commit:
    return _listed(git, "-1", revision)[0]


def author_of(git: Git, revision: str) -> tuple[str, str, str]:
    """The name, address and date, as a new commit takes them."""
    form = ("--date=raw", "--encoding=UTF-8", "--format=%an%x00%ae%x00@%ad")
    name, address, date = git.line("rev-list", "-1", *form, revision).partition("\n")[2].split("\0")
    return name, address, date


def commits_between(git: Git, base: str, tip: str) -> list[Commit]:
    """The commits after `base` up to `tip`, oldest first, along first parents."""
    return _listed(git, "--reverse", "--first-parent", tip, f"^{base}")


def commits_named(git: Git, revisions: str) -> list[Commit]:
    """One commit, or a range as a person types it. Each is a patch on its one parent."""
    old, dots, new = revisions.partition("..")
    tip = git.resolve(new.removeprefix(".") or "HEAD" if dots else old, "commit")
    commits = [read_commit(git, tip)]
    if dots:
        base = git.resolve(old or "HEAD", "commit")
        require_few(int(git.line("rev-list", "--count", "--first-parent", tip, f"^{base}")))
        commits = commits_between(git, base, tip)
    for commit in commits:
        if len(commit.parents) != 1:
            raise KhtuiError(
                "{0} is a merge or a first commit. Name only the patches.", commit.id[:12]
            )
    return commits


def require_few(patches: int) -> None:
    if not 0 < patches <= _MOST_PATCHES:
        raise KhtuiError("That holds {0} patches. One run takes 1 to {1}.", patches, _MOST_PATCHES)


def latest_commits(git: Git, tip: str, most: int) -> list[Commit]:
    return _listed(git, f"-{most}", "--first-parent", tip)


def fork_point(git: Git, upstream: str, tip: str) -> str:
    """The commit at which `tip` left `upstream`; "" if that is gone, or unrelated."""
    return git.answer("merge-base", "--end-of-options", upstream, tip)


def is_ancestor(git: Git, old: str, new: str) -> bool:
    return not git.attempt("merge-base", "--is-ancestor", old, new).returncode


def _listed(git: Git, *revisions: str) -> list[Commit]:
    form = f"--format=%x00{'%x00'.join(_FIELDS)}%x00"
    shown = decode(git.run("rev-list", "--encoding=UTF-8", form, *revisions, "--")).split("\0")
    rows = (shown[at : at + len(_FIELDS)] for at in range(1, len(shown), len(_FIELDS) + 1))
    return [
        Commit(name, tree, parents.split(), subject, message.rstrip("\n"), author, authored)
        for name, tree, parents, subject, message, author, authored in rows
    ]
