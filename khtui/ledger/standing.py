"""All the ledger's evidence for one pair of trees, as one record. Every verdict shown is this."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from khtui.core.phrases import joined, phrase
from khtui.ledger.entries import Entry, Mark
from khtui.ledger.store import Filter, Ledger
from khtui.verify.report import DEFAULT_LEVELS, WORST_FIRST, Level, Report

UNRECORDED = 2**62
"""The number of an attempt that is not in the ledger, which makes it the newest."""


def standing(ledger: Ledger, base: str, tree: str) -> Entry | None:
    """The record that stands for a change; None if it was never judged."""
    return combined(entries_of(ledger, base, tree))


def entries_of(ledger: Ledger, base: str, tree: str) -> list[Entry]:
    """Every entry about exactly this change, newest first."""
    return [each for each in ledger.entries(Filter(tree=tree)) if each.base == base][::-1]


def combined(entries: Sequence[Entry]) -> Entry | None:
    """The newest attempt, with what the others add to it.

    It answers for the levels that it ran. For the others, the latest run of each does. A failure
    stands, whatever passes later, until a person sets it aside.
    """
    if not (newest := next((each for each in entries if each.kind == "attempt"), None)):
        return None
    if not newest.report:  # the guards stopped it
        return newest
    set_aside = max((each.id for each in entries if each.kind == "dismissal"), default=-1)
    runs = [(e, e.report) for e in entries if e.report and e.kind in ("attempt", "tdd")]
    failed = [(e, report) for e, report in runs if report.verdict == "fail" and e.id > set_aside]
    latest = {level: run for run in reversed(runs) for level in run[1].levels}
    latest |= dict.fromkeys(newest.report.levels, (newest, newest.report))
    own = newest.report
    checks = [c for level, (_, report) in latest.items() for c in report.checks if c.level == level]
    checks += [c for _, report in failed for c in report.checks if c.state == "fail"]
    checks.sort(key=lambda check: WORST_FIRST.index(check.state), reverse=True)
    cells = {(check.level, check.configuration, check.tool): check for check in checks}
    older = (each for _, report in failed for each in report.findings if each.fails)
    reproduced = next((run for run in runs if run[1].reproduction), None)
    report = replace(
        own,
        verdict="fail" if failed else "pass" if own.verdict == "pass" else "incomplete",
        checks=[cells[key] for key in sorted(cells)],
        findings=list(dict.fromkeys([*own.findings, *older])),
        toolchain={k: v for _, report in reversed(runs) for k, v in report.toolchain.items()},
        reproduction=reproduced and reproduced[1].reproduction,
    )
    passed = {level for level, (_, run) in latest.items() if run.verdict == "pass"}
    if report.verdict == "pass" and passed >= {*DEFAULT_LEVELS}:
        is_sure = reproduced and reproduced[1].verdict == "pass" and not reproduced[0].known.symptom
        proves = is_sure and report.reproduction and report.reproduction.proves
        report.evidence = "proved" if proves else "built"
    marks = {level: marks_of(run)[level] for level, (_, run) in sorted(latest.items())}
    marks = {k: mark for k, mark in marks.items() if k in own.levels or mark != "not_run"}
    marks |= {each.level: "fail" for each in report.findings if each.fails and failed}
    said = [_shown(report, passed), *_remarks(newest, entries, [entry for entry, _ in failed])]
    report.closing = joined(" ", filter(None, said))
    verdict = "reject" if newest.guards and newest.guards.verdict == "reject" else report.verdict
    return replace(newest, verdict=verdict, marks=marks, report=report)


def whole_verdict(record: Entry | None) -> str:
    """The verdict on a patch as a whole, which a pass at only some levels does not clear."""
    if not record:
        return "unverified"
    is_partial = record.verdict == "pass" and not (record.report and record.report.evidence)
    return "incomplete" if is_partial else record.verdict


def marks_of(report: Report) -> dict[Level, Mark]:
    marks: dict[Level, Mark] = {}
    for level in report.levels:
        states = {check.state for check in report.checks if check.level == level}
        if "fail" in states or any(f.fails and f.level == level for f in report.findings):
            marks[level] = "fail"
        elif states == {"pass"} and not (level == "L3" and report.not_compiled):
            marks[level] = "pass"
        else:
            marks[level] = "not_run"
    if report.verdict == "incomplete" and set(marks.values()) == {"pass"}:
        marks["L3" if "L3" in marks else max(marks)] = "not_run"  # what is left is builds
    return marks


def _shown(report: Report, passed: set[Level]) -> str:
    if report.verdict != "pass":
        return ""
    if not report.evidence:
        missing = ", ".join(level for level in DEFAULT_LEVELS if level not in passed)
        return phrase("This is not the whole check: {0} did not run, or did not pass.", missing)
    if report.evidence == "proved" and report.reproduction:
        test = report.reproduction.name
        return phrase("Proved: it builds, and {0} fails without it and passes with it.", test)
    if "L4" in passed:
        tests = [c for c in report.checks if c.level == "L4" and c.detail and c.tool != "boot"]
        ran = joined("", (phrase("; {0}: {1}", check.tool, check.detail) for check in tests))
        return phrase(
            "It builds, and boots in QEMU{0}. No test shows that the change makes a difference.",
            ran,
        )
    if not any(check.builds for check in report.checks):
        return phrase("No code changed, so there was nothing to build.")
    return phrase("It builds, with no new findings. Nothing shows that it works.")


def _remarks(newest: Entry, entries: Sequence[Entry], failed: Sequence[Entry]) -> Iterator[str]:
    if failed and failed[0].id != newest.id:
        yield phrase(
            "The failure in ledger entry {0} stands until the content changes.", failed[0].id
        )
    for entry in entries:
        if entry.kind == "dismissal":
            yield phrase("A person set an earlier failure aside: {0}", entry.title)
    if green := next((e for e in entries if (e.kind, e.verdict) == ("tdd", "green")), None):
        yield phrase("The test `{0}` failed before the fix, and passes with it.", green.title)
    guards = newest.guards
    if guards and (
        found := [f for f in guards.findings if f.severity == guards.verdict and not f.waiver]
    ):
        first = phrase("{0}:{1}: {2}", found[0].path, found[0].line, found[0].message)
        more = phrase(" (and {0} more)", len(found) - 1) * (len(found) > 1)
        if guards.verdict == "reject":
            yield phrase("The guards reject it, so it cannot be queued: {0}{1}", first, more)
        else:
            yield phrase("The guards ask for a person's review: {0}{1}", first, more)
