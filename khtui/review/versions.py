"""What one review takes from those of earlier versions of its series."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.mail.reading import person
from khtui.review.model import CLAIM, Review, ReviewedPatch, ReviewFinding


def text_of(git: Git, patch: ReviewedPatch) -> str:
    return f"{patch.message}\n\n{decode(git.diff(patch.base, patch.tree))}"


def keys_of(git: Git, review: Review) -> set[str]:
    """What another version of the series is likely to share with it."""
    keys = set(re.findall(r"(?im)^change-id: \S+", review.cover))
    for patch in review.patches:
        who = person(patch.author)
        about = (patch.subject, *git.changed_paths(patch.base, patch.tree))
        keys |= {f"{who.address.lower() if who else ''} {each}" for each in about}
        keys |= {*patch.mail.parents, patch.mail.message_id} if patch.mail else set()
    return {key.encode(errors="replace").decode() for key in keys if key}


def closest(text: str, others: Sequence[str]) -> int | None:
    """Which of the other patches is the same one: by its subject, its lines, then its files."""

    def traits(patch: str) -> list[set[str]]:
        lines = re.findall(r"(?m)^[+-](?!\+\+ |-- ).*\w.*", patch)
        return [{patch.partition("\n")[0]}, set(lines), set(re.findall(r"(?m)^\+\+\+ .*", patch))]

    own = traits(text)
    scores = [[len(a & b) for a, b in zip(own, traits(each), strict=True)] for each in others]
    return scores.index(max(scores)) if any(map(any, scores)) else None


def is_same_series(one: Review, other: Review) -> bool:
    return [(p.message, p.base, p.tree) for p in one.patches] == [
        (p.message, p.base, p.tree) for p in other.patches
    ]


def take_over(git: Git, review: Review, related: Sequence[Review]) -> None:
    """Bring in the person's work on this very series, and the version before. Newest first."""
    if same := next((each for each in related if is_same_series(each, review)), None):
        review.goal = review.goal or same.goal
        for patch, old in zip(review.patches, same.patches, strict=True):
            patch.comments = [replace(each, id=0) for each in old.comments]
            patch.talk, patch.tag = [replace(each, finding=0) for each in old.talk], old.tag
    if before := next((each for each in related if _came_before(each, review)), None):
        texts = [text_of(git, each) for each in before.patches]
        for patch in review.patches:
            if (at := closest(text_of(git, patch), texts)) is not None:
                old = before.patches[at]
                patch.earlier, patch.earlier_notes = texts[at], [*old.findings, *old.comments]


def dismissals(new: Review, related: Sequence[Review]) -> list[ReviewFinding]:
    """The findings whose last ruling, in this series or a version before it, was a dismissal."""
    last: dict[tuple[str, ...], ReviewFinding] = {}
    for review in (r for r in related if is_same_series(r, new) or _came_before(r, new)):
        for finding in sorted(review.everything(), key=lambda each: not each.dismissed):
            last.setdefault(_identity(finding), finding)
    return [each for each in last.values() if each.dismissed]


def keep_dismissed(patch: ReviewedPatch, dismissed: Sequence[ReviewFinding]) -> None:
    reasons = {_identity(each): each.dismissed for each in dismissed}
    for finding in patch.findings:
        finding.dismissed = finding.dismissed or reasons.get(_identity(finding), "")


def _identity(finding: ReviewFinding) -> tuple[str, ...]:
    """A model words a finding anew each time, so its line and its kind stand for it."""
    by_words = finding.source != "model" or (finding.topic == CLAIM and not finding.code)
    words = re.sub(r"\d+", "", finding.message) * by_words
    return finding.path, finding.function, "".join(finding.code.split()), finding.topic, words


def _came_before(old: Review, new: Review) -> bool:
    if is_same_series(old, new) or old.version > new.version:
        return False
    subjects = {patch.subject for patch in old.patches} & {patch.subject for patch in new.patches}
    return old.version < new.version or bool(subjects)
