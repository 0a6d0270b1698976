"""What the guards say. Clients import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase

Severity = Literal["review", "reject"]
Forbids = Literal["adding", "removing", "changing"]


class GuardFinding(msgspec.Struct, frozen=True, kw_only=True):
    """One thing that a guard objects to."""

    rule: str
    """G1 to G6, or R and a number for a project rule."""
    path: str
    line: int
    message: str
    severity: Severity
    code: str = ""
    """The first offending line, as the diff has it: with its `+` or `-`."""
    id: str = ""
    """A name for this offence that stays when its lines move. A waiver is for one id."""
    waiver: str = ""
    """The reason that a person gave for letting it through."""

    def render(self) -> str:
        state = phrase("waived: {0}", self.waiver) if self.waiver else self.severity
        place = f"{self.path}:{self.line}: " if self.path else ""
        return phrase("{0}{1} {2} [{3}; {4}]", place, self.rule, self.message, state, self.id)


class GuardReport(msgspec.Struct):
    """The findings, and the verdict: the worst severity among those that are not waived."""

    verdict: Literal["pass", "review", "reject"]
    findings: list[GuardFinding] = []
    notes: list[str] = []

    def render(self) -> str:
        lines = [finding.render() for finding in self.findings]
        return joined("\n", [*lines, *self.notes, phrase("guards: {0}", self.verdict)])


class Rule(msgspec.Struct, kw_only=True):
    """A project's own guard. It is data: tokens to look for, never a program or a pattern."""

    id: int
    state: Literal["proposed", "approved", "dismissed"]
    forbids: Forbids
    code: str
    scope: str
    """The file or folder that it covers; empty for the whole tree."""
    severity: Severity
    reason: str

    @property
    def sentence(self) -> str:
        what = f"`{self.code}`" if self.code else "anything"
        return f"no {self.forbids} {what} in {self.scope or 'the tree'}: {self.reason}"

    def render(self) -> str:
        return f"R{self.id} [{self.state}; {self.severity}] {self.sentence}"
