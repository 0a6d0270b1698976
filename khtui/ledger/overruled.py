"""What a person's look, dismissal and detachment each cover. Entries are given newest first."""

from collections.abc import Sequence

from msgspec.structs import replace

from khtui.ledger.entries import Entry

_SILENCING = "G3"


def last_of(kind: str, entries: Sequence[Entry]) -> int:
    """Return the number of the newest entry of a kind; -1 if there is none."""
    return max((each.id for each in entries if each.kind == kind), default=-1)


def runs_in(entries: Sequence[Entry]) -> list[Entry]:
    return [each for each in entries if each.report and each.kind in ("attempt", "tdd")]


def dismissed(entries: Sequence[Entry]) -> list[Entry]:
    """Return the runs that failed, and that a person then set aside."""
    earlier = (each for each in runs_in(entries) if each.id < last_of("dismissal", entries))
    return [each for each in earlier if each.report and each.report.verdict == "fail"]


def not_looked_at(entries: Sequence[Entry]) -> list[str]:
    """Return the doubts about a proof that wait for a person. A look covers those of its time."""
    looks = (at for at, each in enumerate(entries) if each.kind == "look")
    seen = {doubt for at in looks for doubt in _doubts(entries[at:])}
    return [doubt for doubt in _doubts(entries) if doubt not in seen]


def _doubts(entries: Sequence[Entry]) -> list[str]:
    tests = (each.report.reproduction for each in runs_in(entries) if each.report)
    if not ((tried := next(filter(None, tests), None)) and tried.proves):
        return []
    guards = next((each.guards for each in entries if each.guards), None)
    found = (each for each in guards.findings if not each.waiver) if guards else ()
    hiding = (f.render() for f in found if f.rule == _SILENCING or f.severity == "reject")
    return [*filter(None, [tried.look]), *hiding]


def without_detached(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries as if a detached trial or sweep had never run, but for its failures."""
    detached, set_aside = last_of("detachment", entries), last_of("dismissal", entries)
    return [
        _without_guest(each, keep_failure=each.id > set_aside)
        if each.id < detached and each.guest and each.guest.needs_lab
        else each
        for each in entries
    ]


def _without_guest(entry: Entry, keep_failure: bool) -> Entry:
    if not (report := entry.report) or (keep_failure and report.verdict == "fail"):
        return replace(entry, guest=None)
    report = replace(
        report,
        levels=[each for each in report.levels if each != "L4"],
        checks=[each for each in report.checks if each.level != "L4"],
        findings=[each for each in report.findings if each.level != "L4"],
        reproduction=None,
        cases=[],
        executed=[],
        not_executed=None,
        outputs=[],
    )
    marks = {level: mark for level, mark in entry.marks.items() if level != "L4"}
    return replace(entry, guest=None, report=report, marks=marks)
