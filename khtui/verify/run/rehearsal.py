"""Going through a plan without building, as if each step found nothing. It is `--dry-run`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from khtui.code.parsing.c_lines import LineMap
from khtui.verify.change.coverage import MARK
from khtui.verify.guest.console import Console
from khtui.verify.guest.plain_request import RunProgram
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.request import Booted, BootKernel
from khtui.verify.run.kernel import object_of
from khtui.verify.steps import (
    BuildKernel,
    Compile,
    Configuration,
    Configure,
    Disassemble,
    Examine,
    KconfigResult,
    Kernel,
    LinkObjects,
    ListCommands,
    Made,
    MakeGoals,
    MakeProject,
    ObjectCode,
    Once,
    Preprocess,
    Probes,
    Reading,
    Seen,
    Together,
    Unit,
    VerifyStep,
    drive,
)

_A_MAKEFILES_LINES = range(10_000)


class Rehearsal:
    def __init__(self, configure: Callable[[Configure], KconfigResult], tree: str) -> None:
        """Take a way to run Kconfig, since the rest of the plan follows from its answers."""
        self.steps: list[VerifyStep[Any]] = []
        self._configure = configure
        self._tree = tree

    def perform(self, step: VerifyStep[Any]) -> object:
        self.steps.append(step)
        match step:
            case Together():
                return [drive(plan, self.perform) for plan in step.plans]
            case Once():
                return []
            case Disassemble():
                return ObjectCode("", {})
            case ListCommands():
                return ["", *step.trees[1:-1], ""]
            case Configure():
                return self._configure(step)
        return self._finding_nothing(step)

    def _finding_nothing(self, step: VerifyStep[Any]) -> object:
        match step:
            case MakeGoals() | MakeProject(is_dry=True):
                return Made(Reading(True, [], Seen(set(_A_MAKEFILES_LINES))), {*step.watched})
            case MakeProject():
                return Made(Reading(True, [], _expected(step.probes, {})), {*step.watched})
            case Examine():
                return {path: Reading(True, [], _expected(step.probes, {})) for path in step.paths}
            case Compile():
                return {path: self.unit(step, path) for path in step.objects}
            case LinkObjects():
                return Reading(True)
            case BuildKernel():
                return Kernel(Reading(True), {p: [object_of(p)] for p in step.asked_about})
            case Preprocess():
                return _expected(step.probes, self.values(step.configuration))
            case BootKernel():
                return Booted(Boot(Console(), [], Path(), ""), [])
            case RunProgram():
                return [Booted(Boot(Console(), [], Path(), ""), [])] * step.runs
        return None

    def unit(self, step: Compile, path: str) -> Unit:
        seen = _expected(step.probes, self.values(step.configuration))
        return Unit(Reading(True, [], seen), Reading(True) if step.sparse else None, "", path)

    def values(self, configuration: Configuration) -> Mapping[str, str]:
        return self._configure(Configure(configuration, self._tree)).values or {}


def _expected(probes: Probes | None, values: Mapping[str, str]) -> Seen:
    """Return the marks that a compiler should see: those whose #if lines may hold."""
    copies = (probes.code, probes.macros, probes.assembly) if probes else ()
    sources = (LineMap(text) for copy in copies for text in copy.values())
    return Seen(
        {
            int(number)
            for source in sources
            for line, arm in zip(source.lines, source.branches, strict=True)
            for number in MARK.findall(line)
            if arm.when.value(values) is not False
        }
    )
