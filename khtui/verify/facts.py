"""What a verification has learnt. The judge makes the report from this alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.verify.change.files import ChangedFile
from khtui.verify.findings import is_error, new_findings, on_changed_line
from khtui.verify.host.programs import Missing
from khtui.verify.report import CaseResult, Finding, Reproduction, UncompiledLine
from khtui.verify.steps import Cell, Reading


@dataclass(frozen=True)
class Examined:
    """What a tool said of a file after the change, and before it if that had to be asked."""

    cell: Cell
    path: str
    after: Reading
    before: Reading | None = None

    def new(self, files: Mapping[str, ChangedFile]) -> list[Finding]:
        """With nothing sound to compare with, only an error or a changed line is blamed on it."""
        old = self.before.findings if self.before else []
        comparable = bool(self.before and self.before.finished)

        def blamed(finding: Finding) -> bool:
            in_new_file = finding.path in files and not files[finding.path].before
            fatal = is_error(finding) and not self.after.finished and finding.level == "L3"
            return comparable or fatal or in_new_file or on_changed_line(finding, files)

        return [
            replace(each, fails=each.fails and blamed(each), configuration=self.cell.configuration)
            for each in new_findings(old, self.after.findings, files)
        ]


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


class Record:
    """The facts so far. Any thread may add one."""

    def __init__(
        self,
        files: Mapping[str, ChangedFile],
        on_failure: Callable[[Finding], object] = lambda _: None,
    ) -> None:
        self.facts: list[Fact] = []
        self.failures: list[Finding] = []
        self._files = files
        self._on_failure = on_failure

    def add(self, fact: Fact) -> list[Finding]:
        """Returns the findings that the fact fails the change for."""
        self.facts.append(fact)
        failing = [each for each in findings_in(fact, self._files) if each.fails]
        for finding in failing:
            if (anywhere := replace(finding, configuration="")) not in self.failures:
                self.failures.append(anywhere)
                self._on_failure(finding)
        return failing

    def gap(self, text: str, cell: Cell | None = None, *, lasting: bool = True) -> None:
        self.add(Gap(text, cell, lasting))

    def note(self, text: str) -> None:
        self.add(Note(text))

    @contextmanager
    def attempt(self, cell: Cell) -> Iterator[None]:
        """An error ends the block, and leaves the cell not run."""
        try:
            yield
        except Cancelled:
            raise
        except (KhtuiError, OSError) as error:
            self.gap(explain(error), cell, lasting=isinstance(error, Missing))


def findings_in(fact: Fact, files: Mapping[str, ChangedFile]) -> Sequence[Finding]:
    if isinstance(fact, Examined):
        return fact.new(files)
    return fact.findings if isinstance(fact, Concluded) else ()
