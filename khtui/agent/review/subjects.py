"""What is to be reviewed, as pairs of trees. Nothing is applied to the person's files."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.mail import read_mails
from khtui.core.text import decode, some
from khtui.kernel.git import Git, GitError
from khtui.kernel.history import describe
from khtui.patches.commits import commits_between
from khtui.patches.mail.incoming.versions import versions_in
from khtui.patches.reading import diffs_in, passed_over, patch_mails

MOST_PATCHES = 100


class Subject(NamedTuple):
    message: str
    base: str
    tree: str


def of_commits(call: Call, revisions: str) -> list[Subject]:
    git = call.part(Git)
    old, dots, new = revisions.partition("..")
    tip = git.resolve((new or "HEAD") if dots else old, "commit")
    base = git.resolve((old or "HEAD") if dots else f"{tip}^", "commit")
    commits = commits_between(git, base, tip)
    _require_few(len(commits))
    return [
        Subject(describe(git, each.id, "%B"), git.resolve(f"{each.id}^"), each.tree)
        for each in commits
    ]


def of_mail(call: Call, data: bytes, base: str) -> list[Subject]:
    """On `base`, or the mail's base-commit, or HEAD. Of several versions, the last is taken."""
    git, mails = call.part(Git), read_mails(data)
    patches, versions = patch_mails(mails), versions_in(mails)
    cover = versions[-1].cover if versions else None
    patches = versions[-1].patches if versions else patches
    _require_few(len(patches))
    for note in passed_over(mails, patches):
        call.progress(note)
    if versions and (missing := versions[-1].missing):
        call.progress(f"The input lacks these patches of the series: {some(map(str, missing))}.")
    said = "\n".join(mail.body for mail in [*patches, cover] if mail)
    named = re.findall(r"(?m)^base-commit: ([0-9a-f]{12,64})$", said)
    try:
        below = git.resolve(base or (named[-1] if named else "HEAD"))
    except GitError as error:
        raise KhtuiError(f"{error} Fetch the patch's base, or name another: --base") from None
    subjects = []
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git.run("read-tree", below, env=env)
        for mail in patches:
            diff = "".join(file.patch() for files in diffs_in(mail) for file in files).encode()
            done = git.attempt("apply", "--cached", "--whitespace=nowarn", stdin=diff, env=env)
            if done.returncode:
                raise KhtuiError(
                    f"`{mail.subject or 'The patch'}` does not apply: "
                    f"{decode(done.stderr).strip()}\nName the commit that it is for: --base"
                )
            tree = decode(git.run("write-tree", env=env)).strip()
            prose = re.split(r"(?m)^(?:---|diff )", mail.body)[0]
            subjects.append(Subject(f"{mail.subject}\n\n{prose}".strip(), below, tree))
            below = tree
    return subjects


def _require_few(count: int) -> None:
    if not 0 < count <= MOST_PATCHES:
        raise KhtuiError(f"That holds {count} patches. A review takes 1 to {MOST_PATCHES}.")
