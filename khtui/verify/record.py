"""Collecting a verification's facts as they come, and picking the findings out of each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.phrases import phrase
from khtui.verify.change.files import ChangedFile
from khtui.verify.facts import Concluded, Examined, Fact, Gap, Note
from khtui.verify.findings import is_error, new_findings, on_changed_line
from khtui.verify.host.programs import Missing
from khtui.verify.report import Finding
from khtui.verify.steps import Cell


class Record:
    """The facts that a verification has learnt so far. Any thread may add one."""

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
        """Add the fact, and return its findings that fail the change."""
        self.facts.append(fact)
        failing = [each for each in findings_in(fact, self._files) if each.fails]
        for finding in failing:
            if (anywhere := replace(finding, configuration="")) not in self.failures:
                self.failures.append(anywhere)
                self._on_failure(finding)
        return failing

    def gap(
        self, template: str, *values: object, cell: Cell | None = None, lasting: bool = True
    ) -> None:
        self.add(Gap(phrase(template, *values), cell, lasting))

    def note(self, text: str) -> None:
        self.add(Note(text))

    @contextmanager
    def attempt(self, cell: Cell | None = None) -> Iterator[None]:
        """Turn an error in the block into a gap, which leaves the cell not run."""
        try:
            yield
        except Cancelled:
            raise
        except (KhtuiError, OSError) as error:
            # Without a cell the whole run was stopped, which is never worth remembering.
            self.gap(explain(error), cell=cell, lasting=bool(cell) and isinstance(error, Missing))


def findings_in(fact: Fact, files: Mapping[str, ChangedFile]) -> Sequence[Finding]:
    """Return the findings of a fact that the base did not have.

    If the tool did not finish on the base, there is nothing sound to compare with. Then only a
    fatal error, or a finding on a changed line, fails the change.
    """
    if not isinstance(fact, Examined):
        return fact.findings if isinstance(fact, Concluded) else ()
    old = fact.before.findings if fact.before else []
    comparable = bool(fact.before and fact.before.finished)

    def blamed(finding: Finding) -> bool:
        in_new_file = finding.path in files and not files[finding.path].before
        fatal = is_error(finding) and not fact.after.finished and finding.level == "L3"
        return comparable or fatal or in_new_file or on_changed_line(finding, files)

    return [
        replace(each, fails=each.fails and blamed(each), configuration=fact.cell.configuration)
        for each in new_findings(old, fact.after.findings, files)
    ]
