"""Judging a change, and recording the attempt."""

from collections.abc import Iterator, Mapping, Sequence

from khtui import __version__
from khtui.core.call import Call
from khtui.core.text import decode, first_line
from khtui.kernel.git import Git
from khtui.patches.diffs import split_diff
from khtui.patches.entries import Entry, Mark, TaskType
from khtui.patches.guards.repository import guard_trees
from khtui.patches.guards.rules import Rules
from khtui.patches.ledger import Filter, Ledger
from khtui.patches.verdicts import GuardReport
from khtui.reports.model import BugReport
from khtui.reports.store import Reports, reproducing, symptom_differs, with_guest
from khtui.verify.pyramid import verify_trees
from khtui.verify.report import DEFAULT_LEVELS, Level, Report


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
) -> Entry:
    """Guard the change between two trees, verify it unless it is rejected, and record it.

    The fix for a bug report is always put to its reproducer. `model` is the one that wrote it.
    """
    bug = bug or call.part(Reports).of_session(call.session) or bug_behind(call, base, tree)
    facts = {"model": model} if model else {}
    if bug:
        facts["report"] = str(bug.id)
    if bug and (bug.reproducer or bug.kunit):
        call, levels = reproducing(call, bug), sorted({*levels, "L4"})
    elif "L4" in levels and not (call.settings.guest.reproducer or call.settings.guest.kunit):
        call = _with_last_reproducer(call, base, tree)
    guards = guard_trees(call.project, base, tree, task_type)
    report = None if guards.verdict == "reject" else verify_trees(call, base, tree, levels)
    tried = report.reproduction if report else None
    if report and bug and not tried:
        report.notes.append(
            f"No reproducer was run, so nothing shows that report {bug.id} is fixed."
        )
    if bug and tried and (doubt := symptom_differs(bug, tried.before)):
        facts["symptom"] = doubt
    return record(call, base, tree, title, task_type, guards, report, facts)


def bug_of(call: Call, entry: Entry) -> BugReport | None:
    return call.part(Reports).get(int(entry.facts["report"])) if "report" in entry.facts else None


def bug_behind(call: Call, base: str, tree: str) -> BugReport | None:
    """The report that this very change was last tried against."""
    return next(filter(None, (bug_of(call, each) for each in _attempts(call, base, tree))), None)


def _attempts(call: Call, base: str, tree: str) -> Iterator[Entry]:
    ledger = call.part(Ledger)
    rows = ledger.rows(Filter(kind="attempt", tree=tree), limit=100)
    return (ledger.entry(row.id) for row in rows if row.base == base)


def _with_last_reproducer(call: Call, base: str, tree: str) -> Call:
    """A change that failed its reproducer must not pass by booting without it."""
    for entry in _attempts(call, base, tree):
        if tried := {k: v for k, v in entry.facts.items() if k in ("reproducer", "kunit")}:
            return with_guest(call, **tried)
    return call


def record(
    call: Call,
    base: str,
    tree: str,
    title: str,
    task_type: TaskType | None,
    guards: GuardReport,
    report: Report | None,
    facts: Mapping[str, str] = {},
) -> Entry:
    """Append the attempt, unless this session's last one at these levels says the same."""
    ledger = call.part(Ledger)
    verdict = report.verdict if report and guards.verdict != "reject" else "reject"
    marks = _marks(report) if report else {}
    guest = call.settings.guest
    tried = {"reproducer": guest.reproducer, "kunit": guest.kunit} if "L4" in marks else {}
    tried["reproduction"] = report.reproduction.render() if report and report.reproduction else ""
    facts = {name: value for name, value in (tried | dict(facts)).items() if value}
    diff = decode(call.part(Git).diff(base, tree))
    paths = (path for file in split_diff(diff) for path in (file.old_path, file.new_path))
    with ledger.step() as (_, append):
        for row in ledger.rows(Filter(kind="attempt", tree=tree), limit=100):
            if (row.session, row.base, row.marks.keys()) == (call.session, base, marks.keys()):
                last = ledger.entry(row.id)
                same = (last.guards, _outcome(last.report)) == (guards, _outcome(report))
                if same and facts.items() <= last.facts.items():
                    return last
                break
        call.part(Rules).learn_from_rejection(guards, append)
        return append(
            "attempt",
            first_line(title, 200),
            verdict,
            session=call.session,
            base=base,
            tree=tree,
            files=sorted(set(filter(None, paths))),
            marks=marks,
            diff=diff,
            report=report,
            guards=guards,
            task_type=task_type,
            facts={"khtui": __version__, "caller": call.caller.value, **facts},
        )


def _outcome(report: Report | None) -> object:
    if not report:
        return None
    configurations = {check.configuration for check in report.checks}
    tried = report.reproduction and report.reproduction.render()
    return report.verdict, report.findings, report.gaps, report.toolchain, configurations, tried


def _marks(report: Report) -> dict[Level, Mark]:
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
