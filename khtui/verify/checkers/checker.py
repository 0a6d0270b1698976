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
    """What it has to read of this change."""
    read: Callable[[Bench, Examine], dict[str, Reading]]
    """A reading for each of the step's paths, which are all in the step's tree."""
    identify: Callable[[Bench], None]
    """Puts its version in the evidence. Raises Missing if it is not installed."""
    known_fault: Mapping[str, str] = field(default_factory=dict)
    """A new file that it must complain of."""
    proves_lines: bool = False
    """It compiles C, and says which marks it saw."""


def file_by_file(
    read: Callable[[Bench, Examine, str], Reading],
) -> Callable[[Bench, Examine], dict[str, Reading]]:
    """A `Checker.read` that takes the files side by side."""

    def read_all(bench: Bench, step: Examine) -> dict[str, Reading]:
        readings = bench.each(lambda path: read(bench, step, path), step.paths)
        return dict(zip(step.paths, readings, strict=True))

    return read_all
