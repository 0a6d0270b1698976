"""The steps by which the planner asks for a guest. `steps` has those for builds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from khtui.kernel.arch import Target
from khtui.settings.guest import GuestSettings
from khtui.verify.guest.machines import Machine
from khtui.verify.guest.problems import Problem
from khtui.verify.guest.qemu import Boot
from khtui.verify.steps import Configuration, VerifyStep


class Booted(NamedTuple):
    boot: Boot
    problems: list[Problem]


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
