"""The kinds of fact that a verification learns. The judge makes the report from these alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from khtui.verify.report import (
    CaseResult,
    Finding,
    GuestOutput,
    Reproduction,
    SourceLine,
    UncompiledLine,
)
from khtui.verify.steps import Cell, Reading


@dataclass(frozen=True)
class Examined:
    """What a tool said of a file after the change, and before it if that had to be asked."""

    cell: Cell
    path: str
    after: Reading
    before: Reading | None = None


@dataclass(frozen=True)
class Concluded:
    """A check that ran to its end. Its findings are all new."""

    cell: Cell
    findings: Sequence[Finding] = ()
    detail: str = ""


@dataclass(frozen=True)
class Gap:
    """A reason why the verdict cannot be a pass, with what to install or set."""

    text: str
    cell: Cell | None = None
    lasting: bool = True
    """Whether another run would meet it too, as it need not after a full disk."""


@dataclass(frozen=True)
class Silent:
    """A tool that said nothing of a fault planted for it, so that its silence proves nothing."""

    tool: str


@dataclass(frozen=True)
class Accounted:
    """Changed files that some check reads. Any other changed file is listed as unchecked."""

    paths: Sequence[str]


@dataclass(frozen=True)
class LineCount:
    """How many lines changed, and those that no compiler has seen. The latest such fact counts."""

    total: int
    left: Sequence[UncompiledLine]


@dataclass(frozen=True)
class Executed:
    """The changed lines that hold a statement, and those of them that one guest ran."""

    lines: Sequence[SourceLine]
    ran: Sequence[SourceLine]


@dataclass(frozen=True)
class Note:
    text: str
    lasting: bool = True


Fact = (Examined | Concluded | Gap | Silent | Accounted | LineCount | Note) | (
    Reproduction | CaseResult | Executed | GuestOutput
)
