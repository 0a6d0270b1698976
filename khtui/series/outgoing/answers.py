"""What maintainers ask of a fix: how it was found, whether it was triggered, how it was tested."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.ledger.attempts import bug_of
from khtui.ledger.entries import Entry
from khtui.ledger.overruled import dismissed, runs_in
from khtui.ledger.standing import combined, whole_verdict
from khtui.mail.reading import one_line
from khtui.reports.model import BugReport
from khtui.series.rewriting import Pick
from khtui.verify.lab.helpers import helpers_in
from khtui.verify.report import Outcome, Report, Reproduction

_DEVICES = {"trial_platform", "trial_i2c", "trial_spi"}
_QUOTED = 300


class Answers(NamedTuple):
    lines: list[str]
    needs_finder: bool
    """Whether it is a fix, and only the person can say how its bug was found."""


def as_told(picks: Sequence[Pick], told: Sequence[str]) -> dict[str, str]:
    """The person's `TEXT` or `N:TEXT` by subject, which outlasts a reordering. "" is for all."""
    found = {}
    for text in told:
        number, words = m.groups() if (m := re.match(r"(?s)(\d{1,4}):(.*)", text)) else ("", text)
        if number and not 1 <= int(number) <= len(picks):
            raise KhtuiError("There is no patch {0}: the series has {1}.", number, len(picks))
        found[picks[int(number) - 1].commit.subject if number else ""] = one_line(words)
    return found


def answers(call: Call, pick: Pick, entries: Sequence[Entry], told: dict[str, str]) -> Answers:
    """The three lines, from the entries for exactly this content and from its bug report."""
    record = combined(entries)
    run = next(
        (each for each in runs_in(entries) if each.report and each.report.reproduction), None
    )
    bug = next(filter(None, (bug_of(call, each) for each in entries)), None)
    said = told.get(pick.commit.subject) or told.get("", "")
    is_fix = bool(bug or run or re.search(r"(?mi)^Fixes:", pick.commit.message))
    is_fix |= any(each.task_type == "debug" or each.known.no_test for each in entries)
    lines = [
        f"Found: {' '.join(_found(said, bug)) or 'not recorded.'}",
        f"Triggered: {' '.join(_triggered(record, run, bug, entries))}",
        f"Tested: {' '.join(_tested(record, run, entries))}",
    ]
    return Answers(lines, is_fix and not (said or bug))


def _found(said: str, bug: BugReport | None) -> Iterator[str]:
    if said:
        yield said
    if bug:
        by = f" by {bug.reporter}" if bug.reporter else ""
        link = f" {bug.link}" if bug.link else ""
        yield f'{"It was" if said else "it was"} reported{by} as "{bug.title[:_QUOTED]}".{link}'


def _triggered(
    record: Entry | None, run: Entry | None, bug: BugReport | None, entries: Sequence[Entry]
) -> Iterator[str]:
    if not (run and (tried := _reproduction(record))):
        yield "only as far as the report shows." if bug else "not as far as the ledger knows."
        yield "No reproducer was run."
        if reason := next(filter(None, (each.known.no_test for each in entries)), ""):
            yield f'The model gave this reason: "{one_line(reason)[:_QUOTED]}"'
        return
    test, before = _test(tried, run), tried.before
    if before.state == "not_run":
        yield f"unknown: {test} did not run without the patch."
    elif before.state == "pass":
        yield f"no: {test} passes without the patch{_counted(before)}."
    else:
        is_sure = not (run.known.symptom or tried.doubt or run in dismissed(entries))
        yield f"{'yes' if is_sure else 'not for certain'}: {_place(run)}, without the patch, {test}"
        symptom = before.symptom.partition(" Stack: ")[0][:_QUOTED].rstrip(".")
        yield f"fails{_counted(before)}{f': {symptom}' if symptom else ''}."
        yield from filter(None, [run.known.symptom])


def _test(tried: Reproduction, run: Entry) -> str:
    if tried.kind == "reproducer":
        return f"the reproducer {tried.name}"
    used = helpers_in(run.guest.trial if run.guest else "").keys()
    if tried.kind == "sweep":
        return "a run with injected errors (no real device)"
    made_up = ["a fake device"] * bool(used & _DEVICES)
    made_up += ["injected errors"] * ("trial_fail" in used)
    made_up += ["replaced functions"] * ("TRIAL_REPLACE" in used)
    how = f" (with {' and '.join(made_up)})" if made_up else ""
    return f"a KUnit test written for it{how}"


def _tested(record: Entry | None, run: Entry | None, entries: Sequence[Entry]) -> Iterator[str]:
    if not (record and (report := record.report)):
        yield "not in this form."
        return
    tried = _reproduction(record) if run else None
    was_run = any(c.level == "L4" and c.state in ("pass", "fail") for c in report.checks)
    was_run |= bool(tried and tried.after.state != "not_run")
    if (verdict := whole_verdict(record)) != "pass":
        yield f"not successfully: the verdict is {verdict}."
    elif not any(check.builds for check in report.checks):
        yield "no code changed, so nothing was built."
    else:
        yield f"built, and run {_place(record)}." if was_run else "built only; it was never run."
    if tried:
        yield from _after(tried, record, entries)
    yield from _overruled(entries)
    yield from _executed(report)
    if was_run or tried:
        yield "Not tested on hardware."


def _place(entry: Entry) -> str:
    """In a project that is not a kernel, a trial needs no guest."""
    tools = {check.tool for check in entry.report.checks} if entry.report else set()
    return "as a program" if "cc" in tools and "boot" not in tools else "in QEMU"


def _after(tried: Reproduction, record: Entry, entries: Sequence[Entry]) -> Iterator[str]:
    how = {"pass": "passes", "fail": "fails", "not_run": "did not run"}[tried.after.state]
    but = f", but {tried.doubt}" if tried.doubt else ""
    yield f"With the patch, that test {how}{_counted(tried.after)}{but}."
    if record.waits_for:
        yield "The patch may only avoid the failing code, and no person has confirmed the cure."
    elif record.evidence != "proved":
        yield "That does not show a fix."
    elif any(each.kind == "look" for each in entries):
        yield "The patch may only avoid the failing code; the author holds that this is the cure."
    if tried.unneeded:
        yield f"The test does not need {len(tried.unneeded)} of the hunks."


def _overruled(entries: Sequence[Entry]) -> Iterator[str]:
    findings = (f for each in dismissed(entries) if each.report for f in each.report.findings)
    if names := sorted({f"{each.level} {each.tool}" for each in findings if each.fails}):
        yield f"The author set aside a failure of: {', '.join(names)}."
    elif dismissed(entries):
        yield "The author set aside a failure."
    if any(each.kind == "detachment" for each in entries):
        yield "The author withdrew an earlier test."


def _executed(report: Report) -> Iterator[str]:
    ran, left = len(report.executed), len(report.not_executed or [])
    if left:
        yield f"{left} of the {ran + left} changed lines with a statement never ran."
    elif ran:
        yield "Every changed line with a statement ran."


def _counted(outcome: Outcome) -> str:
    if outcome.runs == 1 or outcome.state == "not_run":
        return ""
    return f" in {outcome.failures or outcome.runs} of {outcome.runs} runs"


def _reproduction(record: Entry | None) -> Reproduction | None:
    return record.report.reproduction if record and record.report else None
