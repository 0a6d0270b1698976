"""What the ledger holds. Clients import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.events import Event
from khtui.core.phrases import joined, phrase, to_builtins
from khtui.guards.verdicts import GuardReport
from khtui.settings.guest import GuestSettings
from khtui.verify.report import Evidence, Level, Report, Reproduction

TaskType = Literal["develop", "debug", "refactor", "test", "review", "docs", "cleanup", "del"]
Mark = Literal["pass", "fail", "not_run"]


class Row(msgspec.Struct, kw_only=True):
    """An entry as the ledger lists it."""

    id: int
    time: float
    kind: str
    verdict: str
    """For an attempt: pass, fail, incomplete, or reject when the guards stopped it."""
    title: str
    session: str | None = None
    series: str | None = None
    base: str = ""
    tree: str = ""
    files: list[str] = []
    marks: dict[Level, Mark] = {}


class Listed(Row, kw_only=True):
    evidence: Evidence | None = None
    """What its pass rested on, with all that the ledger then knew of the change."""
    finding: str = ""
    """For an attempt that did not pass, the first reason."""


class Facts(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The facts of an entry that code reads back. Each is "" where the entry lacks it."""

    model: str = ""
    """The model that wrote, drafted or reviewed it."""
    report: str = ""
    """The number of the bug report that it is about."""
    symptom: str = ""
    """Why its reproducer's failure may not be the reported bug."""
    outcome: str = ""
    from_base: str = ""
    from_tree: str = ""
    """With `from_base`, the change as it was offered to a series."""
    accepted: str = msgspec.field(default="", name="incomplete, accepted by a person")
    authored: str = ""
    """A commit's author and time, which stay the same through every rewrite."""
    reason: str = ""
    test: str = ""
    no_test: str = ""
    """The model's stated reason that there is no trial or reproducer."""

    def stored(self, **only_shown: str) -> dict[str, str]:
        """These facts as `Entry.facts` holds them, followed by others that no code reads."""
        return {**to_builtins(self), **only_shown}


class Entry(Row, kw_only=True):
    """An entry with its evidence."""

    diff: str = ""
    report: Report | None = None
    guards: GuardReport | None = None
    task_type: TaskType | None = None
    guest: GuestSettings | None = None
    """What was run in the guest, if one was booted."""
    facts: dict[str, str] = {}
    """What else belongs to it: a waiver's reason, a patch's commit, khtui's version."""

    @property
    def known(self) -> Facts:
        return msgspec.convert(self.facts, Facts)

    @property
    def evidence(self) -> Evidence | None:
        """What a standing record's pass rests on."""
        return self.report.evidence if self.report and self.verdict == "pass" else None

    @property
    def waits_for(self) -> str:
        """What a person has to look at before a standing record's proof counts."""
        tried = self.report.reproduction if self.report else None
        return tried.look if tried and tried.proves else ""

    def render(self) -> str:
        if not (self.guards or self.report):
            return "\n".join([self.title, *(f"{k}: {v}" for k, v in self.facts.items())])
        parts = [self.guards.render()] if self.guards and self.guards.findings else []
        if self.verdict == "reject":
            parts.append(
                phrase(
                    "The guards rejected this change. Undo what they name and fix the cause. If "
                    "it is intended, say why: only a person can waive a finding.\n"
                    "verdict: reject"
                )
            )
        elif self.report:
            parts.append(self.report.render())
        return joined("\n", parts) or phrase("verdict: {0}", self.verdict)


def with_evidence(verdict: str, evidence: Evidence | None) -> str:
    return f"{verdict} {evidence}" if evidence else verdict


class Proof(msgspec.Struct):
    verdict: Literal["pass", "fail", "incomplete"]
    message: str
    reproduction: Reproduction | None
    entry: int
    details: str

    def render(self) -> str:
        return joined("\n", [self.details, self.message])


class LedgerGrew(Event, tag="ledger"):
    row: Row
