"""What the ledger holds. Clients import this, so it imports nothing heavy."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from khtui.core.events import Event
from khtui.patches.verdicts import GuardReport
from khtui.verify.report import DEFAULT_LEVELS, Level, Report

TaskType = Literal["develop", "debug", "refactor", "test", "review", "docs", "cleanup", "del"]
Mark = Literal["pass", "fail", "not_run"]
_WORST_FIRST = ("reject", "fail", "incomplete", "pass")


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


def verdict_of(rows: Iterable[Row]) -> str:
    """The worst of what each level said last, so that a later, lighter run hides nothing.

    The rows are those of one change, newest first.
    """
    judged = [row for row in rows if row.kind in ("attempt", "queued")]
    if not judged:
        return "unverified"
    latest: dict[Level, str] = dict.fromkeys(DEFAULT_LEVELS, "incomplete")
    for row in reversed(judged):
        latest |= dict.fromkeys(row.marks, row.verdict)
    # The newest may have no level at all, if the guards stopped it.
    return min([judged[0].verdict, *latest.values()], key=_WORST_FIRST.index)


class LedgerGrew(Event, tag="ledger"):
    row: Row
