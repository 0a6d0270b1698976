"""Turning a boot of the change, and one of the base, into facts. It runs nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from khtui.code.parsing.parse import definitions
from khtui.core.phrases import joined, phrase
from khtui.core.text import first_line, some
from khtui.kernel.paths import C_OR_ASSEMBLY
from khtui.verify.change.files import ChangedFile
from khtui.verify.facts import Concluded, Fact, Gap, Note
from khtui.verify.guest.problems import NOT_FOUND, Problem, outcome, split_new, tool_of
from khtui.verify.guest.qemu import Boot
from khtui.verify.report import CaseResult, Finding
from khtui.verify.steps import Cell

_MOST_PER_TOOL = 30
_STOPPED = phrase("The guest stopped first.")


@dataclass(frozen=True)
class BootVerdict:
    files: Mapping[str, ChangedFile]
    configuration: str
    boot: Boot

    def facts(
        self, problems: Sequence[Problem], on_base: Sequence[Problem], expects_kunit: bool
    ) -> Iterator[Fact]:
        new, old = split_new(problems, on_base)
        cases = self.boot.cases_of_suites()
        newly_failing = {each.identity[1] for each in new if each.tool == "kunit"}
        for case in cases:
            is_old = case.state == "fail" and case.full_title not in newly_failing
            yield CaseResult(case.full_title, "old" if is_old else case.state)
        tools = ["boot", *["kunit"] * bool(expects_kunit or cases), *map(tool_of, self.boot.steps)]
        for tool in dict.fromkeys([*tools, *(each.tool for each in new)]):
            cell = Cell("L4", tool, self.configuration)
            failing = [(each, "") for each in new if each.tool == tool]
            known = [each for each in old if each.tool == tool]
            if known and known[0].step and known[0].step.is_users:
                failing += [(each, phrase(" (as on the base)")) for each in known]
            elif known:
                yield self._of_old(cell, known)
            findings = [self.finding(tool, *each) for each in failing[:_MOST_PER_TOOL]]
            if (more := len(failing) - _MOST_PER_TOOL) > 0:
                yield Note(phrase("L4 {0}: {1} more failures are in the console log.", tool, more))
            sum_up = {"boot": self._booted, "kunit": self._kunit, "trial": self._trial}
            obstacle, detail = sum_up.get(tool, self._steps)(tool)
            yield Concluded(cell, list(dict.fromkeys(findings)), detail)
            if obstacle and not failing:
                yield Gap(obstacle, cell)
            elif detail and tool != "boot":
                yield Note(f"L4 {tool} ({self.configuration}): " + detail)
        yield Note(phrase("L4 console log ({0}): {1}", self.configuration, self.boot.log))

    def finding(self, tool: str, problem: Problem, remark: str = "") -> Finding:
        message = problem.message + remark
        return Finding("L4", tool, *self._place(problem), message, True, self.configuration)

    def _of_old(self, cell: Cell, old: Sequence[Problem]) -> Fact:
        """Return a note of the base's own problems, or a gap if they kept the change untried."""
        if cell.tool == "module" or (cell.tool == "boot" and self.boot.console.taint is None):
            return Gap(phrase("On the base too, {0}", old[-1].message), cell)
        more = phrase(" (and {0} more)", len(old) - 1) * (len(old) > 1)
        return Note(phrase("L4, on the base too: {0}{1}", first_line(old[0].message, 200), more))

    def _booted(self, _tool: str) -> tuple[str, str]:
        """Return why the check does not count, and what it did. So do `_kunit` and `_steps`."""
        if self.boot.console.lockdep_off:
            return phrase("An earlier report made lockdep stop checking."), ""
        if not self.boot.console.reached_userspace:
            return _STOPPED, ""
        return "", phrase("reached userspace under {0}", self.boot.accelerator)

    def _kunit(self, _tool: str) -> tuple[str, str]:
        cases = self.boot.cases_of_suites()
        states: Counter[str] = Counter(case.state for case in cases)
        if not self.boot.console.reached_userspace:
            return _STOPPED, ""
        if not cases:
            return phrase("Suites were chosen, but none reported a result."), ""
        suites = some(dict.fromkeys(case.suite for case in cases))
        detail = phrase("{0} in {1}", _tally(states), suites)
        return phrase("No case of the chosen suites passed.") * (not states["pass"]), detail

    def _trial(self, _tool: str) -> tuple[str, str]:
        states: Counter[str] = Counter(case.state for case in self.boot.cases_of_trial())
        ends = map(self.boot.console.endings.get, self.boot.numbers_of("trial"))
        if any(end and (end.how, end.number) == ("exit", NOT_FOUND) for end in ends):
            return phrase("kmemleak has turned itself off."), ""
        if states["pass"]:
            return "", _tally(states)
        if states or self.boot.console.taint is not None:
            return phrase("None of its cases passed. Does it end with kunit_test_suite()?"), ""
        return _STOPPED, ""

    def _steps(self, tool: str) -> tuple[str, str]:
        endings = self.boot.console.endings
        steps = {n: step for n, step in enumerate(self.boot.steps) if tool_of(step) == tool}
        outcomes = {n: outcome(step, endings[n]) for n, step in steps.items() if n in endings}
        states = Counter(outcomes.values())
        if len(outcomes) < len(steps):
            return _STOPPED, ""
        if tool == "kselftest":
            skipped = [steps[n].name for n, state in outcomes.items() if state == "skip"]
            detail = _tally(states) + phrase(" ({0})", some(skipped)) * bool(skipped)
            obstacle = phrase("None of the kselftests passes in this guest.")
            return "" if states["pass"] else obstacle, detail
        if states["skip"]:
            said = " ".join(endings[next(iter(steps))].output[-1:])
            advice = phrase("Name host programs in guest.programs, or use --runner virtme-ng.")
            return phrase("A program is not in the guest ({0}). {1}", said, advice), ""
        names = some(dict.fromkeys(step.name for step in steps.values()))
        return "", phrase("loaded {0}" if tool == "module" else "ran {0}", names)

    def _place(self, problem: Problem) -> tuple[str, int]:
        """Return the line that complained if its file changed, or changed code on the stack."""
        if problem.place and problem.place[0] in self.files:
            return problem.place
        code = [f for f in self.files.values() if f.after and f.path.endswith(C_OR_ASSEMBLY)]
        known = {
            each.name: (file.path, min(file.added & {*lines}, default=each.line))
            for file in (code if problem.functions else ())
            for each in definitions(file.new_text.encode(), file.path)
            if each.kind == "function" and (lines := range(each.start_line, each.end_line + 1))
        }
        places = [*filter(None, map(known.get, problem.functions)), problem.place]
        places += [(f.path, min(f.added, default=0)) for f in code or self.files.values()]
        return next(filter(None, places), ("", 0))


def _tally(count: Mapping[str, int]) -> str:
    parts = {
        "pass": phrase("{0} passed", count["pass"]),
        "fail": phrase("{0} failed", count["fail"]),
        "skip": phrase("{0} skipped", count["skip"]),
    }
    return joined(", ", (part for state, part in parts.items() if count[state]))
