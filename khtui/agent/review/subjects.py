"""What is to be reviewed, as pairs of trees. Nothing is applied to the person's files."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.mail import read_mails
from khtui.core.text import decode
from khtui.kernel.git import Git, GitError
from khtui.kernel.history import describe
from khtui.patches.commits import commits_between
from khtui.patches.diffs import split_diff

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
    if broken := next((mail for mail in mails if "base64" in mail.problem), None):
        raise KhtuiError(f"The mail `{broken.subject}` {broken.problem}.")
    patches = [m for m in mails if not re.match(r"(?i)re:", m.subject) and split_diff(m.body)]
    newest = max((_number(r"v(\d{1,3})\b", mail.subject) for mail in patches), default=0)
    patches = [mail for mail in patches if _number(r"v(\d{1,3})\b", mail.subject) == newest]
    patches = list({mail.id or id(mail): mail for mail in patches}.values())
    patches.sort(key=lambda mail: _number(r"(\d{1,4})/\d", mail.subject))
    _require_few(len(patches))
    named = re.findall(r"(?m)^base-commit: ([0-9a-f]{12,64})$", "\n".join(m.body for m in mails))
    try:
        below = git.resolve(base or (named[-1] if named else "HEAD"))
    except GitError as error:
        raise KhtuiError(f"{error} Fetch the patch's base, or name another: --base") from None
    subjects = []
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git.run("read-tree", below, env=env)
        for mail in patches:
            diff = "".join(file.patch() for file in split_diff(mail.body)).encode()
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


def _number(pattern: str, subject: str) -> int:
    found = re.search(pattern, " ".join(re.findall(r"\[[^\]]*\]", subject)), re.I)
    return int(found[1]) if found else 1


def _require_few(count: int) -> None:
    if not 0 < count <= MOST_PATCHES:
        raise KhtuiError(f"That holds {count} patches. A review takes 1 to {MOST_PATCHES}.")
