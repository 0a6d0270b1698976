"""A backport as clients see it. They import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase
from khtui.ledger.entries import with_evidence
from khtui.verify.report import Evidence

State = Literal["applied", "adapted", "present", "conflict"]
WORST_FIRST: tuple[State, ...] = ("conflict", "adapted", "applied", "present")


class Original(msgspec.Struct, kw_only=True):
    """The fix as it was made."""

    message: str
    diff: str
    author: tuple[str, str, str]
    """The name, the address and the date."""
    upstream: str = ""
    """Its commit in mainline, if that is known."""
    parent: str = ""
    """A commit here that has the files as it found them, if there is one."""
    tree: str = ""
    """What it makes of `parent`."""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class Misfit(msgspec.Struct):
    """A hunk that has no sure place on the branch."""

    path: str
    """Where its code is on the branch, as far as that is known."""
    upstream_path: str
    why: str
    hunk: str = ""
    function: str = ""

    def render(self) -> str:
        inside = f" ({self.function})" if self.function else ""
        return f"{self.path}{inside}: " + self.why


class Backported(msgspec.Struct, kw_only=True):
    id: int = 0
    state: State
    subject: str
    original: Original
    head: str
    """The branch's tip before it."""
    tree: str = ""
    """With what fits, or with the result."""
    commit: str = ""
    backport: str = ""
    """That commit's message and diff."""
    adaptations: list[str] = []
    moved: dict[str, str] = {}
    """Where the code of an upstream file is on the branch."""
    misfits: list[Misfit] = []
    prerequisites: list[str] = []
    notes: list[str] = []
    verdict: str = ""
    evidence: Evidence | None = None
    checks: str = ""
    """What verification said, if that needs reading."""
    can_resolve: bool = False
    files_before: str = ""
    """The work tree before the conflict was written to it, for as long as it is there."""
    session: str = ""
    """The one whose agent was put to the conflict."""

    @property
    def sides(self) -> tuple[str, str]:
        return f"{self.original.message}\n\n{self.original.diff}", self.backport

    def render(self) -> str:
        rows = [*self.adaptations, *dict.fromkeys(each.render() for each in self.misfits)]
        rows += [
            phrase("The branch lacks this, which it may need: {0}", p) for p in self.prerequisites
        ]
        rows += self.notes
        verdict = f" [{with_evidence(self.verdict, self.evidence)}]" * bool(self.verdict)
        heading = phrase(self.state) + f": {self.commit[:12]} {self.subject}{verdict}".replace(
            "  ", " ", 1
        )
        return joined("\n", [heading, *("  " + row for row in rows), *filter(None, [self.checks])])


class Backport(msgspec.Struct):
    state: State
    """The worst among its patches."""
    patches: list[Backported]
    not_tried: int = 0
    """How many patches come after the conflict."""

    @classmethod
    def of(cls, patches: list[Backported], not_tried: int = 0) -> "Backport":
        return cls(min((each.state for each in patches), key=WORST_FIRST.index), patches, not_tried)

    def render(self) -> str:
        rest = phrase(
            "{0} more were not tried. Run this again once that one is in.", self.not_tried
        )
        return joined(
            "\n", [*(each.render() for each in self.patches), *[rest] * bool(self.not_tried)]
        )
