"""What a verification has learnt. The judge makes the report from this alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from khtui.verify.report import CaseResult, Finding, Reproduction, UncompiledLine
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
    """Why there can be no pass, with what to install or set."""

    text: str
    cell: Cell | None = None
    lasting: bool = True
    """False when another run might go otherwise, as after a full disk."""


@dataclass(frozen=True)
class Silent:
    """A tool that missed its known fault."""

    tool: str


@dataclass(frozen=True)
class Accounted:
    """Changed files that some check answers for."""

    paths: Sequence[str]


@dataclass(frozen=True)
class Lines:
    """The changed lines that no compiler has seen. The latest of these holds."""

    total: int
    left: Sequence[UncompiledLine]


@dataclass(frozen=True)
class Note:
    text: str
    lasting: bool = True


Fact = Examined | Concluded | Gap | Silent | Accounted | Lines | Note | Reproduction | CaseResult
