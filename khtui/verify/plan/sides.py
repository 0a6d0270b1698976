"""One configuration's guest kernel, built and booted for either side of the change."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from khtui.settings.guest import GuestSettings
from khtui.verify.change.survey import Survey
from khtui.verify.guest.machines import Machine
from khtui.verify.guest.request import Booted, BootKernel, RecallBoot
from khtui.verify.guest.steps import Agenda
from khtui.verify.lab.stage import Stage
from khtui.verify.report import Finding, Side
from khtui.verify.steps import BuildKernel, Cell, Configuration, Kernel, Plan


@dataclass
class Sides:
    survey: Survey
    settings: GuestSettings
    machine: Machine
    cell: Cell
    configuration: Configuration
    stage: Stage | None
    """What puts the trial and the wrappers in, if this is the lab."""
    asked_about: Sequence[str]
    traced: Sequence[str]
    counted: Sequence[str]
    selftests: Sequence[str]
    agenda: Agenda = field(default_factory=Agenda)
    broken: dict[str, Finding] = field(default_factory=dict)
    """The first error of each tree whose kernel does not build."""
    _built: str = ""

    def build(self, tree: str, asked: bool = False) -> Plan[Kernel]:
        image, about = Path(self.machine.image).name, self.asked_about if asked else ()
        self._built = ""
        step = BuildKernel(
            self.cell, self.configuration, self._staged(tree), image, about, self.traced
        )
        kernel = yield from step
        if kernel.link.finished:
            self._built = tree
            self.broken.pop(tree, None)
        else:
            self.broken[tree] = kernel.link.findings[0]
        return kernel

    def boot(
        self, tree: str, side: Side, label: str = "", agenda: Agenda | None = None
    ) -> Plan[Booted | None]:
        """Boot the tree's kernel, and build it first if need be. None if it does not build."""
        step = BootKernel(
            *(self.settings, self.machine, self.configuration, self._staged(tree), self.selftests),
            agenda=agenda or self.agenda,
            side=side,
            label=label,
            counted=self.counted if (tree, side) == (self.survey.tree, "change") else (),
        )
        if self.stage and (booted := (yield from RecallBoot(step))):
            return booted
        if self._built != tree and tree not in self.broken:
            yield from self.build(tree)
        return None if tree in self.broken else (yield from step)

    def _staged(self, tree: str) -> str:
        return self.stage.on(tree).tree if self.stage else tree
