"""The step by which the planner asks for a trial in a project that is not a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

from khtui.verify.guest.request import Booted
from khtui.verify.report import Side
from khtui.verify.steps import Cell, VerifyStep

TRIAL_CELL = Cell("L4", "trial")


@dataclass(frozen=True)
class RunProgram(VerifyStep[list[Booted] | str]):
    """Build `tree`, which holds a trial, and run that. Text says why it does not build.

    Each run is told as a guest's boot is, so that the same rules decide what it proves.
    """

    tree: str
    side: Side
    label: str
    runs: int
    seconds: int
    counted: Sequence[str]
    """The source files whose executed lines are wanted."""
