"""What is to be reviewed, as pairs of trees. Nothing is applied to the person's files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.kernel.commits import commits_named, require_few
from khtui.kernel.git import Git, GitError
from khtui.kernel.indexes import DoesNotApply, applied
from khtui.kernel.worktree import Worktree
from khtui.mail.headings import heading
from khtui.mail.messages import END_OF_MESSAGE
from khtui.mail.patches import diff_of, diffs_in
from khtui.mail.reading import Mail
from khtui.mail.selection import lacking, offered_in
from khtui.mail.versions import Version
from khtui.review.model import Envelope, Review, ReviewedPatch
from khtui.review.versions import closest
from khtui.series.incoming.bases import exact_bases, recent_tips

_B4S_DATA = re.compile(r"(?s)\n--- b4-\w+-tracking ---\n.*")
_IN_BODY_HEADERS = re.compile(r"\A\s*(?:(?:From|Date|Subject): .*\n)+")


def of_change(message: str, head: str, base: str, tree: str) -> Review:
    title = message.partition("\n")[0]
    patch = ReviewedPatch(number=1, subject=title, message=message, head=head, base=base, tree=tree)
    return Review(title=title, patches=[patch])


def of_work_tree(call: Call) -> Review:
    base, tree = call.part(Worktree).change_since()
    if base == tree:
        raise KhtuiError("Nothing has changed. Name a commit, a range or an mbox.")
    return of_change("The uncommitted change", call.part(Git).resolve("HEAD", "commit"), base, tree)


def of_commits(call: Call, revisions: str) -> Review:
    git, patches, cover = call.part(Git), list[ReviewedPatch](), ""
    for commit in commits_named(git, revisions):
        if (below := git.resolve(commit.parents[0])) == commit.tree:
            cover = cover or _B4S_DATA.sub("", commit.message)
            continue
        patch = ReviewedPatch(
            number=len(patches) + 1,
            subject=commit.subject,
            message=commit.message,
            head=commit.parents[0],
            base=below,
            tree=commit.tree,
            author=commit.author,
        )
        patches.append(patch)
    require_few(len(patches))
    title = cover.partition("\n")[0] or patches[0].subject
    return Review(title=title, patches=patches, cover=cover)


def of_mail(call: Call, data: bytes, base: str) -> Review:
    """Every series in it, each in its last version, on the base that fits it."""
    every, chosen, notes = offered_in(data)
    first = every[0].cover or chosen[0]
    review = Review(title=_summary(first), version=every[0].number, patches=[])
    review.cover = "\n\n".join(f"{s.cover.subject}\n\n{s.cover.body}" for s in every if s.cover)
    review.notes += notes
    for series in every:
        patches = _placed(call, series, base, review)
        earlier = [f"{_message(mail)}\n\n{diff_of(mail)}" for mail in series.earlier]
        for patch, mail in zip(patches, series.patches, strict=True):
            patch.number = len(review.patches) + 1
            at = closest(f"{patch.message}\n\n{diff_of(mail)}", earlier)
            patch.earlier = "" if at is None else earlier[at]
            review.patches.append(patch)
        patches[0].gaps += lacking(series)
    return review


def _placed(call: Call, series: Version, base: str, review: Review) -> list[ReviewedPatch]:
    git, refusals, tried = call.part(Git), [], set()
    for head, tree, why in _bases(call, series, base, review.patches):
        if tree in tried:
            continue
        tried.add(tree)
        call.cancel.check()
        try:
            patches = list(_applied(git, series.patches, head, tree))
        except DoesNotApply as error:
            refusals.append(error)
            continue
        if series.base_commit and not (base or head.startswith(series.base_commit)):
            why += phrase(
                " Its base-commit {0} is not here, or does not fit.", series.base_commit[:12]
            )
        review.notes.append(why)
        return patches
    fetch = phrase("Fetch its base-commit {0}, or name", series.base_commit[:12])
    step = fetch if series.base_commit and not base else phrase("Name")
    raise KhtuiError("{0}\n{1} the commit that it is for: --base", refusals[0], step)


def _bases(
    call: Call, series: Version, base: str, before: Sequence[ReviewedPatch]
) -> Iterator[tuple[str, str, str]]:
    """Each commit to try, with the tree to apply on and the reason."""
    git = call.part(Git)

    def at(revision: str, why: str) -> tuple[str, str, str]:
        commit = git.resolve(revision, "commit")
        return commit, git.resolve(commit), phrase("Applied on {0}, {1}.", commit[:12], why)

    on_top = [(p.head, p.tree, phrase("Applied on the patches before it.")) for p in before[-1:]]
    if series.base_commit and not base:
        with suppress(GitError):
            yield at(series.base_commit, phrase("its base-commit"))
    yield from on_top  # it may build on the one before, or stand beside it
    if base:
        yield at(base, phrase("as you asked"))
        return
    files = [file for mail in series.patches for each in diffs_in(mail) for file in each]
    for commit in exact_bases(call, files):
        yield at(commit, phrase("which has the very files that it was made from"))
    for commit, name in recent_tips(git).items():
        with suppress(GitError):  # a tag may name no commit
            yield at(commit, phrase("{0}; that is a guess, which --base overrides", name))


def _applied(git: Git, mails: Sequence[Mail], head: str, below: str) -> Iterator[ReviewedPatch]:
    for mail in mails:
        try:
            tree = applied(git, below, diff_of(mail).encode())
        except DoesNotApply as error:
            raise DoesNotApply("`{0}` does not apply: {1}", _summary(mail), error) from None
        sender = str(mail.sender or "")
        others = list(map(str, mail.others))
        yield ReviewedPatch(
            number=0,
            subject=_summary(mail),
            message=_message(mail),
            head=head,
            base=below,
            tree=tree,
            author=sender,
            mail=Envelope(mail.subject, sender, mail.id, mail.parents, others),
        )
        below = tree


def _summary(mail: Mail) -> str:
    return heading(mail.subject).summary or phrase("The patch")


def _message(mail: Mail) -> str:
    prose = _IN_BODY_HEADERS.sub("", END_OF_MESSAGE.split(mail.body, maxsplit=1)[0])
    return f"{_summary(mail)}\n\n{prose.strip()}".strip()
