"""Turning a boot of the change, and one of the base, into findings, gaps and notes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from khtui.code.parsing.parse import definitions
from khtui.core.text import first_line
from khtui.verify.context import Verification
from khtui.verify.guest.problems import Problem, outcome, split_new, tool_of
from khtui.verify.guest.qemu import Boot
from khtui.verify.report import Check, Finding

_MOST_PER_TOOL = 30
_NAMES_SHOWN = 8


class Verdict:
    def __init__(self, verification: Verification, configuration: str, boot: Boot) -> None:
        self._verification = verification
        self._configuration = configuration
        self._boot = boot

    def give(
        self, problems: Sequence[Problem], on_base: Sequence[Problem], expects_kunit: bool
    ) -> None:
        new, old = split_new(problems, on_base)
        cases = self._boot.console.cases()
        tools = ["boot", *["kunit"] * bool(expects_kunit or cases), *map(tool_of, self._boot.steps)]
        for tool in dict.fromkeys(tools):
            with self._verification.check("L4", tool, self._configuration) as check:
                self._fail(check, [each for each in new if each.tool == tool], "")
                self._weigh_old(check, [each for each in old if each.tool == tool])
                if tool == "boot":
                    self._sum_up_boot(check)
                elif tool == "kunit":
                    self._sum_up_kunit(check)
                else:
                    self._sum_up_steps(check)

    def _fail(self, check: Check, problems: Sequence[Problem], remark: str) -> None:
        findings = [
            Finding(
                "L4",
                check.tool,
                *self._place(each),
                each.message + remark,
                True,
                check.configuration,
            )
            for each in problems[:_MOST_PER_TOOL]
        ]
        self._verification.found(check, dict.fromkeys(findings))
        if len(problems) > _MOST_PER_TOOL:
            more = len(problems) - _MOST_PER_TOOL
            self._verification.note(
                f"L4 {check.tool}: {more} more failures are in the console log."
            )

    def _weigh_old(self, check: Check, old: Sequence[Problem]) -> None:
        """An old problem is not the change's fault, but it can keep the change from being tried."""
        if not old:
            return
        if old[0].step and old[0].step.is_users:
            self._fail(check, old, " (as on the base)")
        elif check.tool == "module" or (check.tool == "boot" and self._boot.console.taint is None):
            self._verification.skip(check, f"On the base too, {old[-1].message}")
        else:
            more = f" (and {len(old) - 1} more)" * (len(old) > 1)
            self._verification.note(f"L4, on the base too: {first_line(old[0].message, 200)}{more}")

    def _sum_up_boot(self, check: Check) -> None:
        console = self._boot.console
        if console.lockdep_off and check.state == "running":
            self._verification.skip(check, "An earlier report made lockdep stop checking.")
        elif console.reached_userspace:
            check.detail = f"reached userspace under {self._boot.accelerator}"
        self._verification.note(f"L4 console log ({self._configuration}): {self._boot.log}")

    def _sum_up_kunit(self, check: Check) -> None:
        cases = self._boot.console.cases()
        states: Counter[str] = Counter(case.state for case in cases)
        if not self._boot.console.reached_userspace:
            self._cut_short(check)
        elif not cases:
            self._verification.skip(check, "Suites were chosen, but none reported a result.")
        elif states.keys() == {"skip"}:
            self._verification.skip(check, "Every case of the chosen suites was skipped.")
        else:
            suites = _some(list(dict.fromkeys(case.suite for case in cases)))
            self._describe(check, f"{_tally(states)} in {suites}")

    def _sum_up_steps(self, check: Check) -> None:
        endings = self._boot.console.endings
        steps = {n: step for n, step in enumerate(self._boot.steps) if tool_of(step) == check.tool}
        outcomes = {n: outcome(step, endings[n]) for n, step in steps.items() if n in endings}
        states = Counter(outcomes.values())
        if len(outcomes) < len(steps):
            self._cut_short(check)
        elif states["skip"] and check.tool != "kselftest":
            said = " ".join(endings[next(iter(steps))].output[-1:])
            advice = "Name host programs in guest.programs, or use --runner virtme-ng."
            self._verification.skip(check, f"A program is not in the guest ({said}). {advice}")
        elif check.tool == "kselftest":
            self._describe(check, _tally(states))
            if skipped := [steps[n].name for n, state in outcomes.items() if state == "skip"]:
                self._verification.note(f"L4 kselftests that could not run here: {_some(skipped)}")
            if not states["pass"] and check.state == "running":
                self._verification.skip(check, "None of the kselftests passes in this guest.")
        elif check.state == "running":
            names = list(dict.fromkeys(step.name for step in steps.values()))
            self._describe(check, f"{'loaded' if check.tool == 'module' else 'ran'} {_some(names)}")

    def _describe(self, check: Check, detail: str) -> None:
        check.detail = detail
        self._verification.note(f"L4 {check.tool} ({self._configuration}): {detail}")

    def _cut_short(self, check: Check) -> None:
        if check.state != "fail":
            self._verification.skip(check, "The guest stopped first.")

    def _place(self, problem: Problem) -> tuple[str, int]:
        """The line that complained if it is the change's; else the change's part of the stack."""
        files = self._verification.files
        if problem.place and problem.place[0] in files:
            return problem.place
        known = {
            each.name: (file.path, min(file.added & {*lines}, default=each.line))
            for file in self._verification.present(".c", ".h")
            for each in (
                definitions(file.new_text.encode(), file.path) if problem.functions else ()
            )
            if each.kind == "function" and (lines := range(each.start_line, each.end_line + 1))
        }
        for function in problem.functions:
            if place := known.get(function):
                return place
        first = next(iter(self._verification.present(".c", ".h", ".S") or files.values()))
        return problem.place or (first.path, min(first.added, default=0))


def _tally(count: Mapping[str, int]) -> str:
    words = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    return ", ".join(f"{count[state]} {word}" for state, word in words.items() if count[state])


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
    return ", ".join(names[:_NAMES_SHOWN]) + more
