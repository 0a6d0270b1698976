"""A series as clients see it. They import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase
from khtui.core.text import some
from khtui.ledger.entries import Entry, Mark, with_evidence
from khtui.verify.report import Evidence, Level

State = Literal["open", "finished", "abandoned"]
MARK_SYMBOLS = {"pass": "✓", "fail": "✗", "not_run": "-"}


class Patch(msgspec.Struct, kw_only=True):
    commit: str
    subject: str
    evidence: Literal["fresh", "stale", "none"]
    """Stale when it is for a base that has moved, or for an earlier form of the patch."""
    verdict: str = ""
    rests_on: Evidence | None = None
    """What a fresh pass rests on."""
    marks: dict[Level, Mark] = {}
    entry: int | None = None
    """The ledger entry with that evidence."""
    tree: str = ""
    finding: str = ""
    """If it did not pass, the first reason."""

    @property
    def passes(self) -> bool:
        return self.verdict == "pass" and self.evidence == "fresh"

    @property
    def is_empty(self) -> bool:
        """Whether it changes no file, so there is nothing to judge."""
        return self.verdict == "empty"

    def render(self) -> str:
        state = {"fresh": self.verdict, "stale": "stale", "none": "unverified"}[self.evidence]
        state = with_evidence(state, self.rests_on)
        return f"{self.commit[:12]} {state:11} {render_marks(self.marks):15} {self.subject}"


class Drift(msgspec.Struct):
    """How far the branch that a series started from has moved on."""

    commits: int
    overlap: list[str]
    """Files that both it and the series change."""


class Cover(msgspec.Struct, kw_only=True):
    """The cover letter of a branch that `b4 prep` made."""

    title: str
    blurb: str
    to: list[str]
    cc: list[str]
    revision: int
    prefixes: list[str]
    base_branch: str
    place: Literal["first", "last", "config"] = "config"
    """Where b4 keeps it: in an empty commit, which is no patch, or in git's settings."""
    commit: str = ""
    parent: str = ""


class Mailing(msgspec.Struct):
    unsigned: int
    """How many patches lack the person's own sign-off."""
    exported: int | None
    """The version as which these very commits were exported."""
    has_replies: bool


class FixesChoice(msgspec.Struct):
    """What a draft's `Fixes:` tag names."""

    commit: str = ""
    why_none: str = ""
    guess: str = ""
    """A commit that is too unsure to be named unasked."""


class Choosable(msgspec.Struct):
    tree: str
    diff: str


class Series(msgspec.Struct, kw_only=True):
    name: str
    """Also the name of its branch."""
    state: State
    upstream: str
    base: str
    tip: str = ""
    checked_out: bool = False
    patches: list[Patch] = []
    files: list[str] = []
    """What it changes, and so holds while it is open."""
    drift: Drift | None = None
    cover: Cover | None = None
    mailing: Mailing | None = None
    """Only the list of series gives it."""
    problem: str = ""
    notes: list[str] = []
    """What the step that returned it has to tell."""

    @property
    def start(self) -> str:
        """The commit below the first patch."""
        return self.cover.commit if self.cover and self.cover.place == "first" else self.base

    @property
    def top(self) -> str:
        """The last patch, or with none `start`."""
        return self.cover.parent if self.cover and self.cover.place == "last" else self.tip

    def noting(self, notes: list[str]) -> "Series":
        return msgspec.structs.replace(self, notes=[*notes, *self.notes])

    def render(self) -> str:
        here = phrase(", checked out") if self.checked_out else ""
        base = self.base[:12]
        lines = [
            phrase("{0} ({1}{2}) on {3} at {4}", self.name, self.state, here, self.upstream, base)
        ]
        if self.cover:
            lines.append(
                phrase("  b4's cover letter: {0}", self.cover.title or phrase("not written"))
            )
        lines += [f"  {number}. {patch.render()}" for number, patch in enumerate(self.patches, 1)]
        if self.files:
            lines.append(phrase("  holds {0}", some(self.files)))
        if self.drift:
            shared = self.drift.overlap
            overlap = phrase(", changing {0} too", some(shared)) if shared else ""
            count = phrase("{0} commit{1}", self.drift.commits, "s" * (self.drift.commits != 1))
            lines.append(phrase("  drift: {0} has moved by {1}{2}", self.upstream, count, overlap))
            lines.append(phrase("  to rebase and verify again: khtui series rebase {0}", self.name))
        elif any(patch.evidence != "fresh" for patch in self.patches):
            lines.append(phrase("  to verify again: khtui series verify {0}", self.name))
        if self.problem:
            lines.append("  " + self.problem)
        return joined("\n", [*lines, *self.notes])


class Admission(msgspec.Struct):
    """Whether a patch entered the queue."""

    verdict: Literal["queued", "held", "conflict", "reject", "fail", "incomplete", "short"]
    """`short` is of the evidence that is required."""
    message: str
    series: str
    commit: str = ""
    holders: dict[str, str] = {}
    """For `held`: the series that holds each file."""
    attempt: Entry | None = None

    def render(self) -> str:
        return self.attempt.render() + "\n" + self.message if self.attempt else self.message


def render_marks(marks: dict[Level, Mark]) -> str:
    return " ".join(f"{level}{MARK_SYMBOLS[mark]}" for level, mark in marks.items())


class ProposalRow(msgspec.Struct):
    entry: int
    message: str
    files: list[str]
    verdict: str
    evidence: Evidence | None

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


class Proposal(msgspec.Struct):
    """The patches that an agent proposes, in order."""

    patches: list[ProposalRow]
    left_over: list[str]
    """The files that differ from how the last patch leaves them."""

    @property
    def warning(self) -> str:
        return phrase("Edits in no patch: {0}", some(self.left_over)) if self.left_over else ""

    def render(self) -> str:
        rows = [
            f"{n}. {row.subject} [{with_evidence(row.verdict, row.evidence)}, entry {row.entry}]"
            for n, row in enumerate(self.patches, 1)
        ]
        text = joined("\n", filter(None, [*rows, self.warning]))
        return text or phrase("The agent has proposed no patch in this session.")
