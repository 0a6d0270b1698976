"""What the reproducer did in one boot, to set the base beside the change."""

import re
from collections.abc import Sequence

from khtui.settings.guest import GuestSettings
from khtui.verify.change.survey import Survey
from khtui.verify.guest.problems import Problem, outcome
from khtui.verify.guest.qemu import Boot
from khtui.verify.report import Trial


def reproducer_name(settings: GuestSettings) -> str:
    return settings.reproducer.rpartition("/")[2] or settings.kunit


def base_with_case(survey: Survey, settings: GuestSettings) -> str:
    """Return the base's tree plus the change's new KUnit case, to try that on the old code."""
    case = settings.kunit.rpartition(".")[2]
    tests = {
        file.path: file.after
        for file in survey.present(".c")
        if case and case in file.new_text and "<kunit/" in file.new_text
        if case not in file.old_text or re.search("test|kunit", file.path)  # else it is the fix
    }
    return survey.git.edit_tree(survey.base, tests)


def trial_of(settings: GuestSettings, boot: Boot, problems: Sequence[Problem]) -> Trial:
    """Return how the reproducer fared. It was not run if the kernel died before it began."""
    if settings.reproducer:
        own = [each for each in problems if each.tool == "reproducer"]
        passed = any(
            boot.steps[number].kind == "reproducer" and outcome(boot.steps[number], end) == "pass"
            for number, end in boot.console.endings.items()
            if number < len(boot.steps)
        )
    else:
        cases = [c for c in boot.console.cases() if settings.kunit in (c.title, c.suite, c.name)]
        titles = {case.title for case in cases}
        name = settings.kunit.rpartition(".")[2]
        own = [
            each
            for each in problems
            if name in each.functions
            or (each.tool == "kunit" and str(each.identity[1]).partition(" [")[0] in titles)
        ]
        passed = any(case.state == "pass" for case in cases)
    if not own:
        return Trial("pass" if passed else "not_run", log=str(boot.log))
    functions = [function for each in own for function in each.functions]
    return Trial("fail", own[0].message, list(dict.fromkeys(functions)), str(boot.log))
