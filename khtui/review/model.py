"""What a review found. Clients import this, so it imports nothing heavy."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from khtui.core.errors import KhtuiError
from khtui.core.phrases import joined, phrase
from khtui.verify.report import Evidence, Verdict

CLAIM = "claim"
"""The topic of a finding that the patch does not do what it says."""


class ReviewFinding(msgspec.Struct, kw_only=True):
    id: int = 0
    patch: int
    path: str = ""
    """With none, it is about the message; `line` then counts the message's lines."""
    line: int = 0
    removed: bool = False
    """Whether `line` is one that the patch removes, numbered as the file was."""
    code: str = ""
    """That line's text."""
    function: str = ""
    source: Literal["tool", "model", "person"] = "model"
    origin: Literal["new", "pre-existing"] = "new"
    topic: str = ""
    """A tool's name, or the lens through which the model saw it."""
    message: str
    fails: bool = True
    gone_later: bool = False
    """A later patch of the series changes the line, or mends the fault."""
    mended_by: int = 0
    """The patch after which the tool no longer reports it."""
    shown: str = ""
    """What running `trial` showed, if that bore the finding out."""
    trial: str = ""
    dismissed: str = ""
    disproved: str = ""

    @property
    def counts(self) -> bool:
        return self.fails and self.origin == "new" and self.source != "person"

    @property
    def label(self) -> str:
        if self.source == "person":
            return phrase("your comment")
        parts = [self.topic, phrase("a warning") * (not self.fails)]
        if self.source == "model":
            parts.append(phrase("shown by running") if self.shown else phrase("a model's reading"))
        if self.mended_by:
            parts.append(phrase("mended by patch {0}", self.mended_by))
        elif self.gone_later:
            parts.append(phrase("changed by a later patch"))
        return joined("; ", filter(None, parts))

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path

    def render(self) -> str:
        heading = f"{self.id}. {self.place}".rstrip() + phrase(" [{0}] ", self.label) + self.message
        return joined("\n      ", filter(None, [heading, self.code, self.shown]))


class Exchange(msgspec.Struct):
    question: str
    answer: str
    finding: int = 0


class Envelope(msgspec.Struct):
    """What a reply needs of the mail that a patch came in."""

    subject: str
    sender: str
    message_id: str = ""
    parents: list[str] = []
    others: list[str] = []


class ReviewedPatch(msgspec.Struct, kw_only=True):
    number: int
    subject: str
    verdict: Verdict = "incomplete"
    findings: list[ReviewFinding] = []
    comments: list[ReviewFinding] = []
    set_aside: list[ReviewFinding] = []
    """Those that a person dismissed, or that the model disproved."""
    gaps: list[str] = []
    checked: str = "unverified"
    """The verdict of the builds and guards."""
    evidence: Evidence | None = None
    opinion: str = ""
    """Why the model holds that it does what it claims."""
    talk: list[Exchange] = []
    tag: str = ""
    message: str
    head: str
    """The commit on which it, or its series, stands."""
    base: str
    tree: str
    author: str = ""
    mail: Envelope | None = None
    earlier: str = ""
    """The same patch in the version before, as its message and diff."""
    earlier_notes: list[ReviewFinding] = []
    """What was said of that."""

    def settle(self) -> None:
        """Put each finding in its list, and work the verdict out."""
        every = sorted([*self.findings, *self.set_aside], key=lambda each: each.id)
        self.set_aside = [each for each in every if each.dismissed or each.disproved]
        self.findings = [each for each in every if each not in self.set_aside]
        is_excused = any(each.counts and each.source == "tool" for each in self.set_aside)
        if any(each.counts for each in self.findings):
            self.verdict = "fail"
        elif self.checked in ("fail", "reject"):
            self.verdict = "incomplete" if is_excused else "fail"
        else:
            self.verdict = "pass" if self.checked == "pass" and not self.gaps else "incomplete"

    def rows(self) -> Iterator[str]:
        yield from (each.render() for each in self.findings if each.origin == "new")
        yield from (each.render() for each in self.comments)
        if old := [each.render() for each in self.findings if each.origin != "new"]:
            yield from (phrase("Old bugs, which this patch did not bring:"), *old)
        yield from self.gaps
        yield from filter(None, [self.aside, self.tag])

    @property
    def aside(self) -> str:
        dismissed = ", ".join(str(each.id) for each in self.set_aside if each.dismissed)
        disproved = sum(not each.dismissed for each in self.set_aside)
        parts = [phrase("Dismissed: {0}.", dismissed)] * bool(dismissed)
        parts += [phrase("Disproved on a second look: {0}.", disproved)] * bool(disproved)
        return joined(" ", parts)


class Review(msgspec.Struct, kw_only=True):
    id: int = 0
    verdict: Verdict = "incomplete"
    title: str
    version: int = 1
    patches: list[ReviewedPatch]
    findings: list[ReviewFinding] = []
    """Those of all the patches."""
    gaps: list[str] = []
    """Why it cannot be a pass."""
    notes: list[str] = []
    model: str = ""
    """The one that reviewed it, if any did."""
    goal: str = ""
    cover: str = ""
    replies: list[str] = []

    def settled(self) -> "Review":
        everything = list(self.everything())
        last = max((each.id for each in everything), default=0)
        for number, finding in enumerate((f for f in everything if not f.id), last + 1):
            finding.id = number
        for patch in self.patches:
            patch.settle()
        self.findings = [each for patch in self.patches for each in patch.findings]
        self.gaps = [
            phrase("Patch {0}: {1}", p.number, gap) for p in self.patches for gap in p.gaps
        ]
        verdicts = {patch.verdict for patch in self.patches}
        self.verdict = "fail" if "fail" in verdicts else min(verdicts)
        return self

    def everything(self) -> Iterator[ReviewFinding]:
        for patch in self.patches:
            yield from (*patch.findings, *patch.set_aside, *patch.comments)

    def patch(self, number: int) -> ReviewedPatch:
        if not 1 <= number <= len(self.patches):
            raise KhtuiError(
                "There is no patch {0}: the series has {1}.", number, len(self.patches)
            )
        return self.patches[number - 1]

    def finding(self, number: int) -> ReviewFinding:
        if not (found := next((each for each in self.everything() if each.id == number), None)):
            raise KhtuiError("Review {0} has no finding {1}.", self.id, number)
        return found

    def render(self) -> str:
        rows = list(self.notes)
        for patch in self.patches:
            place = f"{patch.number}/{len(self.patches)} "
            rows.append(place + phrase(patch.verdict) + f": {patch.subject}")
            rows += ["  " + row for row in patch.rows()]
        how = phrase("builds, guards and a model") if self.model else phrase("builds and guards")
        closing = phrase("review {0}: {1} ({2})", self.id, phrase(self.verdict), how)
        return joined("\n", [*rows, closing, *self.replies])


class ReviewRow(msgspec.Struct):
    id: int
    time: float
    verdict: Verdict
    title: str
    version: int
    patches: int

    def render(self) -> str:
        return f"{self.id:>4} {self.verdict:10} v{self.version} 0/{self.patches} {self.title}"


class Tracked(msgspec.Struct):
    """A series on a branch of `b4 review`."""

    commits: str
    patch: int
    """The place of the mail that was asked about; 0 if it is none of the patches."""
