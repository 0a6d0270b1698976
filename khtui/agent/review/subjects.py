"""What is to be reviewed, as pairs of trees. Nothing is applied to the person's files."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import decode, some
from khtui.kernel.git import Git, GitError
from khtui.kernel.history import describe
from khtui.mail.patches import diffs_in, passed_over, patch_mails
from khtui.mail.reading import read_mails
from khtui.mail.versions import Version, series_in
from khtui.series.commits import commits_between

MOST_PATCHES = 100


class Subject(NamedTuple):
    message: str
    base: str
    tree: str
    gaps: tuple[str, ...] = ()
    """What of its series is not reviewed."""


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
    """Every series in it, each in its last version, on `base`, its base-commit, or HEAD."""
    git, mails = call.part(Git), read_mails(data)
    with_diffs = patch_mails(mails)
    every = series_in(mails) or [Version(1, None, with_diffs)]
    patches = [mail for series in every for mail in series.patches]
    _require_few(len(patches))
    for note in passed_over(mails, patches):
        call.progress(note)
    subjects: list[Subject] = []
    start = ""
    for series in every:
        named = _base_commit(series)
        if not start or (named and not base):
            try:
                start = git.resolve(base or named or "HEAD")
            except GitError as error:
                advice = phrase("Fetch the patch's base, or name another: --base")
                raise KhtuiError("{0} {1}", error, advice) from None
        elif not named:
            with suppress(KhtuiError):  # it may build on the one before, or stand beside it
                subjects += _applied(git, series, subjects[-1].tree)
                continue
        try:
            subjects += _applied(git, series, start)
        except KhtuiError:
            if not (subjects and named):
                raise
            subjects += _applied(git, series, subjects[-1].tree)
    return subjects


def _base_commit(series: Version) -> str:
    said = "\n".join(mail.body for mail in [*series.patches, series.cover] if mail)
    return "".join(re.findall(r"(?m)^base-commit: ([0-9a-f]{12,64})$", said)[-1:])


def _applied(git: Git, series: Version, below: str) -> list[Subject]:
    subjects = []
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git.run("read-tree", below, env=env)
        for mail in series.patches:
            diff = "".join(file.patch() for files in diffs_in(mail) for file in files).encode()
            done = git.attempt("apply", "--cached", "--whitespace=nowarn", stdin=diff, env=env)
            if done.returncode:
                raise KhtuiError(
                    "`{0}` does not apply: {1}\nName the commit that it is for: --base",
                    mail.subject or phrase("The patch"),
                    decode(done.stderr).strip(),
                )
            tree = decode(git.run("write-tree", env=env)).strip()
            prose = re.split(r"(?m)^(?:---|diff )", mail.body)[0]
            subjects.append(Subject(f"{mail.subject}\n\n{prose}".strip(), below, tree))
            below = tree
    gaps = [
        phrase("Not reviewed, and not replaced: `{0}`.", mail.subject[:80])
        for mail in series.unreplaced
    ]
    if missing := series.missing:
        gaps.append(
            phrase("The input lacks these patches of its series: {0}.", some(map(str, missing)))
        )
    subjects[0] = subjects[0]._replace(gaps=tuple(gaps))
    return subjects


def _require_few(count: int) -> None:
    if not 0 < count <= MOST_PATCHES:
        raise KhtuiError("That holds {0} patches. A review takes 1 to {1}.", count, MOST_PATCHES)
