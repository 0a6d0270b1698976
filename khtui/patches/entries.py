"""What the ledger holds. Clients import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.events import Event
from khtui.core.settings.guest import GuestSettings
from khtui.patches.verdicts import GuardReport
from khtui.verify.report import Level, Report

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

    def render(self) -> str:
        if not (self.guards or self.report):
            return "\n".join([self.title, *(f"{k}: {v}" for k, v in self.facts.items())])
        parts = [self.guards.render()] if self.guards and self.guards.findings else []
        if self.verdict == "reject":
            parts.append(
                "The guards rejected this change. Undo what they name and fix the cause. "
                "If it is intended, say why: only a person can waive a finding.\nverdict: reject"
            )
        elif self.report:
            parts.append(self.report.render())
        return "\n".join(parts) or f"verdict: {self.verdict}"


class LedgerGrew(Event, tag="ledger"):
    row: Row
