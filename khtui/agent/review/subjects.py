"""What is to be reviewed, as pairs of trees. Nothing is applied to the person's files."""

from contextlib import suppress
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.commits import commits_between
from khtui.kernel.git import Git, GitError
from khtui.kernel.indexes import DoesNotApply, applied
from khtui.mail.messages import END_OF_MESSAGE
from khtui.mail.patches import diffs_in, passed_over, patch_mails
from khtui.mail.reading import read_mails
from khtui.mail.versions import Version, series_in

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
    return [Subject(each.message, git.resolve(f"{each.id}^"), each.tree) for each in commits]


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
        named = series.base_commit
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


def _applied(git: Git, series: Version, below: str) -> list[Subject]:
    subjects = []
    for mail in series.patches:
        diff = "".join(file.patch() for files in diffs_in(mail) for file in files).encode()
        try:
            tree = applied(git, below, diff)
        except DoesNotApply as error:
            name = mail.subject or phrase("The patch")
            raise KhtuiError(
                "`{0}` does not apply: {1}\nName the commit that it is for: --base", name, error
            ) from None
        prose = END_OF_MESSAGE.split(mail.body, maxsplit=1)[0]
        subjects.append(Subject(f"{mail.subject}\n\n{prose}".strip(), below, tree))
        below = tree
    gaps = [
        phrase("Not reviewed, and not replaced: `{0}`.", mail.subject[:80])
        for mail in series.unreplaced
    ]
    if missing := some(map(str, series.missing)):
        gaps.append(phrase("The input lacks these patches of its series: {0}.", missing))
    subjects[0] = subjects[0]._replace(gaps=tuple(gaps))
    return subjects


def _require_few(count: int) -> None:
    if not 0 < count <= MOST_PATCHES:
        raise KhtuiError("That holds {0} patches. A review takes 1 to {1}.", count, MOST_PATCHES)
