"""What a checker consists of. `table` lists them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from khtui.core.phrases import phrase
from khtui.verify.change.survey import Survey
from khtui.verify.host.bench import Bench
from khtui.verify.steps import Cell, Examine, Reading

WHOLE = phrase("the change")
"""The subject of a checker that does not go file by file."""


@dataclass(frozen=True)
class Checker:
    cell: Cell
    subjects: Callable[[Survey], list[str]]
    """Lists the files of a change that it has to read."""
    read: Callable[[Bench, Examine], dict[str, Reading]]
    """Gives a reading for each of the step's paths, which are all in the step's tree."""
    identify: Callable[[Bench], None]
    """Puts its version in the evidence. Raises Missing if it is not installed."""
    known_fault: Mapping[str, str] = field(default_factory=dict)
    """A new file that it must complain of."""
    proves_lines: bool = False
    """Whether it compiles C, and so can say which changed lines it saw."""


def file_by_file(
    read: Callable[[Bench, Examine, str], Reading],
) -> Callable[[Bench, Examine], dict[str, Reading]]:
    """Make a `Checker.read` from a function that reads one file. The files are read in parallel."""

    def read_all(bench: Bench, step: Examine) -> dict[str, Reading]:
        readings = bench.each(lambda path: read(bench, step, path), step.paths)
        return dict(zip(step.paths, readings, strict=True))

    return read_all
