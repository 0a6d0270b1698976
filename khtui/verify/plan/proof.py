"""Running a test on both sides often enough to believe it, and deciding what it proves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from khtui.core.phrases import phrase
from khtui.kernel.git import HunkRange
from khtui.verify.change.avoidance import avoided
from khtui.verify.change.execution import Counts, Execution, has_run, merged
from khtui.verify.change.files import ChangedFile
from khtui.verify.guest.reproduction import Test, base_with_case
from khtui.verify.guest.request import Booted
from khtui.verify.guest.steps import LEAK_SCAN, Agenda
from khtui.verify.luck import passes_needed
from khtui.verify.plan.sides import Sides
from khtui.verify.record import Record
from khtui.verify.report import Outcome, Reproduction, Side
from khtui.verify.steps import Plan

_CHANCE = 0.02
"""How likely it may be that a flaky test passes every run by luck."""
_MOST_RUNS = 60
_PATIENCE = 3
"""How many times `repeats` a reproducer is run on a base where it has yet to fail."""
_HUNK_GAP = 6
"""Edits this near each other are one hunk in a diff."""


class Runs:
    """The boots of one kernel in which the tests were run: with the change, and on the base."""

    def __init__(self, sides: Sides, tests: Sequence[Test], first: Booted) -> None:
        self._sides, self._tests = sides, tests
        self.base = base_with_case(sides.survey, sides.settings)
        self.after, self.before = [first], list[Booted]()

    def repeat_change(self, times: int) -> Plan[None]:
        while len(self.after) < times and not self._fails(self.after[-1]):
            if _was_slow(self.after[-1]) or not (yield from self._again(self.after, "change")):
                return

    def run_base(self) -> Plan[None]:
        """Run it until its rate of failure is known; then the change, if luck could explain it."""
        repeats = 1 if self._fails(self.after[-1]) else self._sides.settings.repeats
        most = repeats * (_PATIENCE if self._tests[0].tool == "reproducer" and repeats > 1 else 1)
        while len(self.before) < (repeats if any(map(self._fails, self.before)) else most):
            if not (yield from self._again(self.before, "base")):
                break
            # A busy host makes a timeout too, so one alone is not believed.
            if _loops(self.before[-1]) or sum(map(_was_slow, self.before)) > 1:
                break
        yield from self.repeat_change(self._runs_needed() or _MOST_RUNS)

    def telling(self, boots: Sequence[Booted]) -> Booted:
        """Return a boot that fails, or else the first, with what went wrong in any of them."""
        chosen = next(filter(self._fails, boots), boots[0])
        known = {problem.identity for problem in chosen.problems}
        more = {p.identity: p for each in boots for p in each.problems if p.identity not in known}
        return chosen._replace(problems=[*chosen.problems, *more.values()])

    @property
    def could_be_luck(self) -> bool:
        needed = self._runs_needed() or _MOST_RUNS + 1
        return len(self.after) < needed and not _was_slow(self.after[-1])

    def _runs_needed(self) -> int | None:
        failures, runs = sum(map(self._fails, self.before)), len(self.before)
        return passes_needed(failures, runs, _CHANCE, _MOST_RUNS) if 0 < failures < runs else 1

    def _fails(self, booted: Booted) -> bool:
        return any(test.problems(booted) for test in self._tests)

    def _again(self, boots: list[Booted], side: Side) -> Plan[bool]:
        survey = self._sides.survey
        if boots and survey.out_of_time:
            return False
        tree, label = self.base if side == "base" else survey.tree, f"run {len(boots) + 1}"
        agenda = self._sides.agenda
        agenda = agenda if not boots or _leaked(boots[0]) else _without_scan(agenda)
        booted = yield from self._sides.boot(tree, side, label * bool(boots), agenda)
        boots += [booted] if booted else []
        return bool(booted)


def _leaked(booted: Booted) -> bool:
    return any(each.step and each.step.target == LEAK_SCAN for each in booted.problems)


def _without_scan(agenda: Agenda) -> Agenda:
    """kmemleak takes longer than all the rest, so it is not repeated where it found nothing."""
    return replace(agenda, then=tuple(step for step in agenda.then if step.target != LEAK_SCAN))


def _loops(booted: Booted) -> bool:
    return any(ending.how == "looping" for ending in booted.boot.console.endings.values())


def _was_slow(booted: Booted) -> bool:
    """Whether it took all its time. One that loops has repeated itself already."""
    endings = booted.boot.console.endings.values()
    return bool(booted.boot.stopped) or any(e.how in ("timeout", "looping") for e in endings)


def reproduction(
    sides: Sides, record: Record, execution: Execution, test: Test, runs: Runs
) -> Plan[Reproduction]:
    found = Reproduction(test.name, test.outcome(runs.before), test.outcome(runs.after))
    found.kind = "trial" if test.tool == "trial" else "reproducer"
    if sides.survey.listing:
        found.before, found.after = found.after, Outcome()
    if not found.proves:
        return found
    # The lab counts the boot, then the loading of the trial's module and the trial, then the rest.
    dumps = (each.counts[1:2] if test.tool == "trial" else each.counts for each in runs.after)
    counts = merged(dump for some in dumps for dump in some)
    found.doubt = _doubt(execution, counts, test, runs)
    if found.proves:
        problem = test.problems(runs.telling(runs.before))[0]
        found.look = avoided(execution, counts, found.before.functions, problem.place)
        if _loops(runs.after[0]) and not (found.before.functions or _loops(runs.before[0])):
            found.look = phrase("the reproducer ends on the base, and with the change never does")
    if found.proves and test.tool == "trial":
        leaked = _leaked(runs.telling(runs.before))
        yield from _take_back_each_hunk(sides, record, execution, counts, test, found, leaked)
    return found


def _doubt(execution: Execution, counts: Counts, test: Test, runs: Runs) -> str:
    if runs.could_be_luck:
        return phrase("it is flaky, and was not run often enough to rule out luck")
    if any(execution.witnesses.values()):
        if not counts:
            return phrase("gcov could not say which lines it executed")
        if not execution.executed(counts):
            return phrase("it executes none of the changed lines")
    elif test.tool == "trial" and not any(
        has_run(statement, counts.get(path, {}))
        for path in execution.paths
        for statement in execution.statements_of(path)
    ):
        return phrase("it executes none of the code that uses the change")

    def skipped(booted: Booted) -> set[str]:
        return {case.full_title for case in booted.boot.cases_of_trial() if case.state == "skip"}

    if only_after := skipped(runs.after[0]) - skipped(runs.telling(runs.before)):
        return phrase("with the change it skips {0}", min(only_after))
    return ""


def _take_back_each_hunk(
    sides: Sides,
    record: Record,
    execution: Execution,
    counts: Counts,
    test: Test,
    found: Reproduction,
    leaked: bool,
) -> Plan[None]:
    survey, executed = sides.survey, execution.executed(counts)
    edited = (file for file in execution.files if file.is_edited)
    hunks = [(file, hunk) for file in edited for hunk in _hunks_with_code(file)]
    if len(hunks) == 1 == len(survey.files):
        return
    unneeded_lines, agenda = set(), replace(sides.agenda, usual=False)
    agenda = agenda if leaked else _without_scan(agenda)
    for number, (file, hunk) in enumerate(hunks):
        if survey.out_of_time:
            record.note(phrase("L4: no time was left to take back {0} hunks.", len(hunks) - number))
            break
        first, last = hunk.added.start, max(hunk.added.start, hunk.added.stop - 1)
        name = f"{file.path}:{first}" + f"-{last}" * (last > first)
        tree = survey.with_files(survey.tree, {file.path: _taken_back(sides, file, hunk)})
        booted = yield from sides.boot(tree, "change", f"without hunk {number + 1}", agenda)
        if booted and test.outcome([booted]).state == "pass":
            found.unneeded.append(name)
            unneeded_lines |= {(file.path, line) for line in range(first - 1, last + 2)}
    if executed and all((each.path, each.line) in unneeded_lines for each in executed):
        found.look = found.look or phrase("the trial needs none of the hunks that it executes")


def _hunks_with_code(file: ChangedFile) -> Iterator[HunkRange]:
    joined: list[list[HunkRange]] = []
    for hunk in file.hunks:
        if joined and hunk.added.start - joined[-1][-1].added.stop <= _HUNK_GAP:
            joined[-1].append(hunk)
        else:
            joined.append([hunk])
    for parts in joined:
        removed = range(parts[0].removed.start, parts[-1].removed.stop)
        added = range(parts[0].added.start, parts[-1].added.stop)
        old = " ".join(file.old_code.lines[removed.start : removed.stop])
        if old.split() != " ".join(file.new_code.lines[added.start : added.stop]).split():
            yield HunkRange(removed, added)


def _taken_back(sides: Sides, file: ChangedFile, hunk: HunkRange) -> str:
    assert file.before and file.after
    old, new = (sides.survey.git.read(blob).split(b"\n") for blob in (file.before, file.after))
    new[hunk.added.start - 1 : hunk.added.stop - 1] = old[
        hunk.removed.start - 1 : hunk.removed.stop - 1
    ]
    return b"\n".join(new).decode(errors="surrogateescape")
