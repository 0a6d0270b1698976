"""Judging a change, and recording the attempt."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec

from khtui import __version__
from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.core.text import decode, first_line
from khtui.guards.verdicts import GuardReport
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git, GitError
from khtui.ledger.attached import with_tests
from khtui.ledger.entries import Entry, Facts, TaskType
from khtui.ledger.guarding import guard_trees
from khtui.ledger.rules import Rules
from khtui.ledger.standing import UNRECORDED, combined, entries_of, marks_of, standing
from khtui.ledger.store import Filter, Ledger
from khtui.reports.model import BugReport
from khtui.reports.store import Reports, guest_reproducing, symptom_differs
from khtui.settings.guest import GuestSettings
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import DEFAULT_LEVELS, Level, Report, VerificationChanged


def judge(
    call: Call,
    base: str,
    tree: str,
    *,
    title: str,
    task_type: TaskType | None,
    levels: Sequence[Level] = DEFAULT_LEVELS,
    bug: BugReport | None = None,
    model: str = "",
    guest: GuestSettings | None = None,
    session: str | msgspec.UnsetType | None = msgspec.UNSET,
    even_if_rejected: bool = False,
) -> Entry:
    """Guard the change between two trees, verify it unless it is rejected, and record it.

    The fix for a bug report is always put to its reproducer. `model` is the one that wrote it.
    The attempt belongs to `session`, by default the caller's. Returns the standing record, of
    which this attempt is the newest part.
    """
    session = call.session if session is msgspec.UNSET else session
    bug = bug or call.part(Reports).of_session(session) or bug_behind(call, base, tree)
    guest = guest or call.settings.guest
    if bug and (bug.reproducer or bug.kunit):
        guest, levels = guest_reproducing(guest, bug), sorted({*levels, "L4"})
    elif failed := _failed_elsewhere(call, base, tree):
        guest, levels = with_tests(failed, guest), sorted({*levels, "L4"})
    guards = guard_trees(call.project, base, tree, task_type)
    labelled = replace(call, session=session)  # the IDE lists the job under that session
    report = (
        None
        if guards.verdict == "reject" and not even_if_rejected
        else verify_trees(labelled, base, tree, levels, (), guest, first_line(title, 80))
    )
    tried = report.reproduction if report else None
    if report and bug and not tried:
        report.notes.append(
            phrase("No reproducer was run, so nothing shows that report {0} is fixed.", bug.id)
        )
    doubt = symptom_differs(bug, tried.before) if bug and tried else ""
    facts = Facts(model=model, report=str(bug.id) if bug else "", symptom=doubt)
    return record(
        call, base, tree, title, task_type, guards, report, session, facts.stored(), guest
    )


def bug_of(call: Call, entry: Entry) -> BugReport | None:
    return call.part(Reports).get(int(entry.known.report)) if entry.known.report else None


def bug_behind(call: Call, base: str, tree: str) -> BugReport | None:
    """The report that this very change was last tried against."""
    ledger = call.part(Ledger)
    attempts = (ledger.entry(row.id) for row in ledger.rows_of_change(base, tree, "attempt"))
    return next(filter(None, (bug_of(call, each) for each in attempts)), None)


def _failed_elsewhere(call: Call, base: str, tree: str) -> GuestSettings | None:
    """The guest that these edits last failed in, among other files, to try them in again."""
    ledger, git = call.part(Ledger), call.part(Git)
    changes = git.changes(base, tree)
    rows = ledger.rows(Filter(kind="attempt", path=changes[0].path), 100) if changes else []
    for row in (row for row in rows if row.marks.get("L4") == "fail"):
        with suppress(GitError):  # its trees may have been pruned
            if (row.base, row.tree) != (base, tree) and git.changes(row.base, row.tree) == changes:
                there = standing(ledger, row.base, row.tree)
                return ledger.entry(row.id).guest if there and there.verdict == "fail" else None
    return None


def record(
    call: Call,
    base: str,
    tree: str,
    title: str,
    task_type: TaskType | None,
    guards: GuardReport,
    report: Report | None,
    session: str | None,
    facts: Mapping[str, str] = {},
    guest: GuestSettings | None = None,
) -> Entry:
    """Append the attempt, unless the last one says the same. Returns the standing record."""
    ledger = call.part(Ledger)
    marks = marks_of(report) if report else {}
    guest = guest or call.settings.guest
    tried = {"reproducer": guest.reproducer, "kunit": guest.kunit} if "L4" in marks else {}
    tried["reproduction"] = report.reproduction.render() if report and report.reproduction else ""
    facts = {name: value for name, value in (tried | dict(facts)).items() if value}
    call.part(Git).keep(base, tree)  # now, as copying a large file would hold the store up
    diff = decode(call.part(Git).diff(base, tree))
    attempt = Entry(
        id=UNRECORDED,
        time=0,
        kind="attempt",
        verdict="reject",
        title=first_line(title, 200),
        session=session,
        base=base,
        tree=tree,
        files=sorted({path for file in split_diff(diff) for path in file.paths}),
        marks=marks,
        diff=diff,
        report=report,
        guards=guards,
        task_type=task_type,
        guest=guest if "L4" in marks else None,
        facts={"khtui": __version__, "caller": call.caller.value, **facts},
    )
    with ledger.step() as (_, append):
        earlier = entries_of(ledger, base, tree)
        deciding = ("attempt", "dismissal", "detachment")
        last = next((each for each in earlier if each.kind in deciding), None)
        if not (last and _gist(attempt) == _gist(last) and facts.items() <= last.facts.items()):
            call.part(Rules).learn_from_rejection(guards, append)
            attempt.verdict = (combined([attempt, *earlier]) or attempt).verdict
            fields = msgspec.structs.asdict(attempt)
            earlier.insert(0, append(**{k: fields[k] for k in fields.keys() - {"id", "time"}}))
    whole = combined(earlier) or attempt
    if report and whole.report:  # the pane of the job that ran shows the record too
        whole.report.job, whole.report.seconds = report.job, report.seconds
        whole.report.remembered = report.remembered
        call.project.events.emit(VerificationChanged(report.job, whole.report.checks, whole.report))
    return whole


def _gist(entry: Entry) -> object:
    """What two attempts share if the later one only repeats the earlier."""
    setting = entry.session, entry.marks, entry.guards, entry.guest
    if not (report := entry.report):
        return setting
    built = report.toolchain, {check.configuration for check in report.checks}
    tried = report.reproduction and report.reproduction.render()
    return setting, built, report.verdict, report.findings, report.gaps, tried, report.executed
