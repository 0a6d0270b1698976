"""What a checker consists of. `table` lists them."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from khtui.core.phrases import phrase
from khtui.verify.change.survey import Survey
from khtui.verify.host.bench import Bench
from khtui.verify.host.programs import Missing
from khtui.verify.steps import Cell, Examine, Reading

DRIVERS = Path(__file__).with_name("drivers")
WHOLE = phrase("the change")
"""The subject of a checker that does not go file by file."""


class Sampled(NamedTuple):
    """Subjects that may be only some of those that a change affects."""

    paths: list[str]
    notes: list[str]
    """What was left out, with the counts."""


@dataclass(frozen=True)
class Checker:
    cell: Cell
    subjects: Callable[[Survey], list[str] | Sampled]
    """Lists the files of a change that it has to read."""
    read: Callable[[Bench, Examine], dict[str, Reading]]
    """Gives a reading for each of the step's paths, which are all in the step's tree."""
    identify: Callable[[Bench], None]
    """Puts its version in the evidence. Raises Missing if it is not installed."""
    known_fault: Mapping[str, str] = field(default_factory=dict)
    """A new file that it must complain of."""
    proves_lines: bool = False
    """Whether it compiles C, and so can say which changed lines it saw."""
    beside_fault: Mapping[str, str] = field(default_factory=dict)
    """More new files, which the known fault needs."""
    answers_for: Callable[[Survey], list[str]] = lambda _: []
    """Lists the changed files that need no other check."""
    is_optional: bool = False
    """Whether only some kinds of change need its tool."""


def sample(paths: Collection[str], most: int) -> list[str]:
    """All the paths, or an even sample of them."""
    ordered, count = sorted(paths), min(most, len(paths))
    return [ordered[index * len(ordered) // count] for index in range(count)]


def beside(own: list[str], others: Set[str], most: int, tool: str, kind: str) -> Sampled:
    """The changed files and a sample of the others, which a phrase names as their `kind`."""
    left = others - {*own}
    note = phrase("{0} read a sample: {1} of the {2} {3}.", tool, most, len(left), kind)
    return Sampled([*own, *sample(left, most)], [note] * (len(left) > most))


def first_in(bench: Bench, places: Sequence[str]) -> str:
    """Where the base has a script that has moved between releases."""
    if found := next((each for each in places if (bench.scripts / each).exists()), None):
        return found
    raise Missing("The base has no {0}.", places[0])


def file_by_file(
    read: Callable[[Bench, Examine, str], Reading],
) -> Callable[[Bench, Examine], dict[str, Reading]]:
    """Make a `Checker.read` from a function that reads one file. The files are read in parallel."""

    def read_all(bench: Bench, step: Examine) -> dict[str, Reading]:
        readings = bench.each(lambda path: read(bench, step, path), step.paths)
        return dict(zip(step.paths, readings, strict=True))

    return read_all
