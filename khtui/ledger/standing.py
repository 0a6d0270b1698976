"""All the ledger's evidence for one pair of trees, as one record. Every verdict shown is this."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from khtui.core.phrases import joined, phrase
from khtui.ledger.entries import Entry, Mark
from khtui.ledger.overruled import last_of, not_looked_at, runs_in, without_detached
from khtui.ledger.store import Filter, Ledger
from khtui.verify.report import DEFAULT_LEVELS, WORST_FIRST, Evidence, Level, Report

UNRECORDED = 2**62
"""The number of an attempt that is not in the ledger, which makes it the newest."""


def standing(ledger: Ledger, base: str, tree: str) -> Entry | None:
    """The record that stands for a change; None if it was never judged."""
    return combined(entries_of(ledger, base, tree))


def entries_of(ledger: Ledger, base: str, tree: str) -> list[Entry]:
    """Every entry about exactly this change as it counts now, newest first."""
    return without_detached(history_of(ledger, base, tree))


def history_of(ledger: Ledger, base: str, tree: str) -> list[Entry]:
    """Every entry about exactly this change as it was written, newest first."""
    return [each for each in ledger.entries(Filter(tree=tree)) if each.base == base][::-1]


def as_it_counts(ledger: Ledger, entry: Entry) -> Entry:
    """One entry, without a trial that was since detached."""
    entries = entries_of(ledger, entry.base, entry.tree)
    return next((each for each in entries if each.id == entry.id), entry)


def as_of(number: int, history: Sequence[Entry]) -> Entry | None:
    """The record that stood when that entry was written."""
    return combined(without_detached([each for each in history if each.id <= number]))


def combined(entries: Sequence[Entry], for_mail: bool = False) -> Entry | None:
    """The newest attempt, with what the others add to it.

    It answers for the levels that it ran. For the others, the latest run of each does. A failure
    stands, whatever passes later, until a person sets it aside. `for_mail` keeps advice to the
    author, and what they typed, out of the closing line.
    """
    if not (newest := next((each for each in entries if each.kind == "attempt"), None)):
        return None
    if not newest.report:  # the guards stopped it
        return newest
    set_aside = last_of("dismissal", entries)
    runs = [(e, e.report) for e in runs_in(entries) if e.report]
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
    if "L3" in latest:  # a run of fewer levels counts fewer lines
        built = latest["L3"][1]
        report.not_compiled, report.changed_lines = built.not_compiled, built.changed_lines
    _add_up_executed_lines(report, runs)
    passed = {level for level, (_, run) in latest.items() if run.verdict == "pass"}
    is_sure = reproduced and reproduced[1].verdict == "pass" and not reproduced[0].known.symptom
    if (tried := report.reproduction) and tried.proves:
        report.reproduction = tried = replace(tried, look=joined("; ", not_looked_at(entries)))
    if report.verdict == "pass" and passed >= {*DEFAULT_LEVELS}:
        has_run = "L4" in passed and report.executed and not report.not_executed
        proves = is_sure and tried and tried.proves and not tried.look
        report.evidence = "proved" if proves else "ran" if has_run else "built"
    marks = {level: marks_of(run)[level] for level, (_, run) in sorted(latest.items())}
    marks = {k: mark for k, mark in marks.items() if k in own.levels or mark != "not_run"}
    marks |= {each.level: "fail" for each in report.findings if each.fails and failed}
    said = [] if for_mail and tried and tried.look else [_shown(report, passed)]
    said += [] if for_mail else _rulings(entries)
    said += _remarks(newest, entries, [entry for entry, _ in failed])
    report.closing = joined(" ", filter(None, said))
    verdict = "reject" if newest.guards and newest.guards.verdict == "reject" else report.verdict
    return replace(newest, verdict=verdict, marks=marks, report=report)


def _add_up_executed_lines(report: Report, runs: Sequence[tuple[Entry, Report]]) -> None:
    """Count a line as executed if any run that passed executed it, as the latest khtui counts."""
    counted = [(e.facts.get("khtui"), run) for e, run in runs if run.not_executed is not None]
    booted = [run for version, run in counted if version == counted[0][0]]
    good = [run for run in booted if run.verdict == "pass"] or booted[:1]
    ran = {line for run in good for line in run.executed}
    left = {line for run in good for line in run.not_executed or []} - ran
    report.executed, report.not_executed = sorted(ran), sorted(left) if booted else None


def requiring(report: Report, wanted: Evidence | None) -> Report:
    """Return the report as one who needs that much evidence sees it: short of it, incomplete."""
    if report.verdict != "pass" or not wanted or (why := shortfall(report, wanted)) == "":
        return report
    gap = phrase("The evidence `{0}` is required. {1}", wanted, why)
    return replace(report, verdict="incomplete", gaps=[*report.gaps, gap], evidence=None)


def shortfall(report: Report, wanted: Evidence) -> str:
    """Return what a passing record lacks for that evidence; "" if it has it."""
    tried = report.reproduction
    if not report.evidence:
        return phrase("L1 to L3 have not all passed.")
    if wanted == "proved" and report.evidence != "proved":
        if tried and tried.proves and tried.look:
            return phrase("A person has to look at the proof: {0}.", tried.look)
        return phrase("No test that executes the change fails without it and passes with it.")
    if wanted == "ran" and report.not_executed is None:
        return phrase("The change was not run.")
    if wanted == "ran" and report.not_executed:
        return phrase("{0} changed lines were not executed.", len(report.not_executed))
    if wanted == "ran" and (report.evidence == "built" or not report.executed):
        return phrase("No changed line holds a statement, or L4 did not pass.")
    return ""


def whole_verdict(record: Entry | None) -> str:
    """The verdict on a patch as a whole, which a pass at only some levels does not clear."""
    if not record:
        return "unverified"
    is_partial = record.verdict == "pass" and not (record.report and record.report.evidence)
    return "incomplete" if is_partial else record.verdict


def first_failure(record: Entry | None) -> str:
    """The first thing that keeps it from passing; "" if nothing does."""
    guards, report = (record.guards, record.report) if record else (None, None)
    for found in guards.findings if guards else ():
        if found.severity == "reject" and not found.waiver:
            return phrase("{0}:{1}: {2}", found.path, found.line, found.message)
    failing = [each.render() for each in report.findings if each.fails] if report else []
    return next(iter([*failing, *(report.gaps if report else ())]), "")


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
    if (tried := report.reproduction) and tried.proves and tried.look:
        return phrase(
            "It builds, and {0} fails without it and passes with it. But it may only avoid the "
            "failing code: {1}. Show that code running for good input, or have a person look "
            "and run: khtui ledger confirm ID REASON",
            tried.name,
            tried.look,
        )
    if report.evidence == "ran":
        return phrase(
            "It builds, and every changed statement ran with nothing going wrong. No test "
            "shows that the change makes a difference."
        )
    if "L4" in passed:
        tests = [c for c in report.checks if c.level == "L4" and c.detail and c.tool != "boot"]
        ran = joined("", (phrase("; {0}: {1}", check.tool, check.detail) for check in tests))
        did = (
            phrase("boots in QEMU")
            if any(c.level == "L4" and c.tool != "trial" for c in report.checks)
            else phrase("runs")
        )
        return phrase(
            "It builds, and {0}{1}. No test shows that the change makes a difference.", did, ran
        )
    if not any(check.builds for check in report.checks):
        return phrase("No code changed, so there was nothing to build.")
    return phrase("It builds, with no new findings. Nothing shows that it works.")


def _rulings(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries:
        if entry.kind == "look":
            yield phrase("A person looked, and holds that it cures the cause: {0}", entry.title)
        if entry.kind == "detachment":
            yield phrase("A person took its trial and sweep off it: {0}", entry.title)
        if entry.kind == "dismissal":
            yield phrase("A person set an earlier failure aside: {0}", entry.title)


def _remarks(newest: Entry, entries: Sequence[Entry], failed: Sequence[Entry]) -> Iterator[str]:
    if failed and failed[0].id != newest.id:
        yield phrase(
            "The failure in ledger entry {0} stands until the content changes.", failed[0].id
        )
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
