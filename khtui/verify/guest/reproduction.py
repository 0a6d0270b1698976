"""What a reproducer, a named KUnit case or a trial did in some boots of one side."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from khtui.core.phrases import phrase
from khtui.settings.guest import GuestSettings
from khtui.verify.change.survey import Survey
from khtui.verify.guest.problems import Problem, how_it_ended, outcome
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.request import Booted
from khtui.verify.guest.steps import LEAK_SCAN
from khtui.verify.report import GuestOutput, Outcome, Side

_MOST_LINES = 2000


class Test(NamedTuple):
    tool: Literal["reproducer", "kunit", "trial"]
    name: str

    def problems(self, booted: Booted) -> list[Problem]:
        if self.tool != "kunit":
            return [each for each in booted.problems if each.tool == self.tool]
        cases = (c for c in booted.boot.console.cases() if self.name in (c.title, c.suite, c.name))
        titles, name = {case.title for case in cases}, self.name.rpartition(".")[2]
        return [
            each
            for each in booted.problems
            if name in each.functions
            or (each.tool == "kunit" and str(each.identity[1]).partition(" [")[0] in titles)
        ]

    def outcome(self, boots: Sequence[Booted]) -> Outcome:
        """Return how it fared. It was not run if a kernel died before it began."""
        failing = [each for each in boots if self.problems(each)]
        if not failing:
            passed = bool(boots) and all(self._passed(each.boot) for each in boots)
            log = str(boots[0].boot.log) if boots else ""
            return Outcome("pass" if passed else "not_run", log=log, runs=max(len(boots), 1))
        own = self.problems(failing[0])
        functions = list(dict.fromkeys(name for each in own for name in each.functions))
        log = str(failing[0].boot.log)
        return Outcome("fail", own[0].message, functions, log, len(boots), len(failing))

    def _passed(self, boot: Boot) -> bool:
        if self.tool == "kunit":
            named = (c for c in boot.console.cases() if self.name in (c.title, c.suite, c.name))
            return any(case.state == "pass" for case in named)
        if self.tool == "trial" and not any(c.state == "pass" for c in boot.cases_of_trial()):
            return False
        ends = [(boot.steps[n], boot.console.endings.get(n)) for n in boot.numbers_of(self.tool)]
        return bool(ends) and all(end and outcome(step, end) == "pass" for step, end in ends)


def tests_in(settings: GuestSettings, in_lab: bool) -> list[Test]:
    tests = [Test("reproducer", settings.reproducer.rpartition("/")[2])] * bool(settings.reproducer)
    tests = tests or [Test("kunit", settings.kunit)] * bool(settings.kunit)
    return tests + [Test("trial", phrase("the trial"))] * bool(settings.trial and in_lab)


def base_with_case(survey: Survey, settings: GuestSettings) -> str:
    """Return the base's tree plus the change's new KUnit case, to try that on the old code."""
    case = "" if settings.reproducer else settings.kunit.rpartition(".")[2]
    tests = {
        file.path: file.after
        for file in survey.present(".c")
        if case and case in file.new_text and "<kunit/" in file.new_text
        if case not in file.old_text or re.search("test|kunit", file.path)  # else it is the fix
    }
    return survey.git.edit_tree(survey.base, tests)


def outputs_of(boot: Boot, side: Side) -> Iterator[GuestOutput]:
    """Yield what was printed during each step that the person asked for."""
    for number, lines in boot.console.transcripts.items():
        if number >= len(boot.steps) or not (step := boot.steps[number]).is_users:
            continue
        if lines or step.target != LEAK_SCAN:
            shown = lines if len(lines) <= _MOST_LINES else [*lines[:1000], "…", *lines[-999:]]
            ending = how_it_ended(step, boot.console.endings.get(number))
            yield GuestOutput(step.title, side, ending, shown, str(boot.log))
