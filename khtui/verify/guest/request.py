"""The steps by which the planner asks for a guest. `steps` has those for builds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from khtui.kernel.arch import Target
from khtui.settings.guest import GuestSettings
from khtui.verify.change.execution import Counts
from khtui.verify.guest.machines import Machine
from khtui.verify.guest.problems import Problem
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.steps import Agenda
from khtui.verify.report import Side
from khtui.verify.steps import Configuration, VerifyStep


class Booted(NamedTuple):
    boot: Boot
    problems: list[Problem]
    counts: Sequence[Counts] = ()
    """What was executed up to each of the boot's `cover` steps, since the one before."""


@dataclass(frozen=True)
class PrepareGuest(VerifyStep[object]):
    """Make the guest's files without a kernel, so a bad reproducer is found before a build."""

    settings: GuestSettings
    machine: Machine
    target: Target


@dataclass(frozen=True)
class BootKernel(VerifyStep[Booted]):
    """Boot `tree`'s kernel, which must be the one built last in this configuration."""

    settings: GuestSettings
    machine: Machine
    configuration: Configuration
    tree: str
    selftests: Sequence[str] = ()
    agenda: Agenda = field(default_factory=Agenda)
    side: Side = "change"
    label: str = ""
    """What tells it from the other boots of this kernel, such as the number of a repeat."""
    counted: Sequence[str] = ()
    """The source files whose executed lines are wanted."""


@dataclass(frozen=True)
class RecallBoot(VerifyStep[Booted | None]):
    """Return what this boot of the lab showed when it was last done, without building."""

    boot: BootKernel
