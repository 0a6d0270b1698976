"""Whether a Makefile's changed assignments had any effect on what was built.

That make reads one shows nothing. So it is given another value, and make is asked for the commands
of a build that got through. If they stay the same, the line had no part in that build.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from khtui.kernel.kbuild_syntax import ASSIGNMENT, RULE
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey
from khtui.verify.plan.make_marks import Statement, read
from khtui.verify.record import Record
from khtui.verify.steps import ListCommands, MakeGoals, MakeProject, Plan

_MOST_TRIED = 24
_OPPOSITES = {"y": "n", "1": ""}
"""Another word would do as well as these: Kbuild takes any but n for a yes, and `ifdef` any."""


class Assignment(NamedTuple):
    statement: Statement
    variable: str
    value: str

    def with_value(self, value: str) -> str:
        return f"{self.statement.text.removesuffix(self.value)} {value}"


def changed(file: ChangedFile) -> list[Assignment]:
    """Those that the base does not have under the same conditions, wherever in the file."""

    def gist(each: Assignment) -> object:
        return "".join(each.with_value("").split()), *each.value.split(), each.statement.guard

    old = set(map(gist, _all_in(file.old_text)))
    return [each for each in _all_in(file.new_text) if gist(each) not in old]


def _all_in(text: str) -> Iterator[Assignment]:
    for each in (each for each in read(text) if each.kind == "other"):
        for_a_target = RULE.match(each.text)
        if found := ASSIGNMENT.match(for_a_target["needs"] if for_a_target else each.text):
            yield Assignment(each, found["variable"], found["value"])


def rewritten(text: str, values: Iterable[tuple[Assignment, str]]) -> str:
    """The Makefile with these values in place, and each statement on the line where it was."""
    lines = text.split("\n")
    for each, value in values:
        first, last = each.statement.line, each.statement.last
        lines[first - 1 : last] = [each.with_value(value), *[""] * (last - first)]
    return "\n".join(lines)


def without_effect(
    survey: Survey, file: ChangedFile, wanted: Sequence[Assignment], build: MakeGoals | MakeProject
) -> Plan[list[Assignment]]:
    """Return those that were not shown to bear on the commands of `build`."""
    if not (tried := wanted[:_MOST_TRIED]):
        return []
    others = ((each, _OPPOSITES.get(each.value.strip(), "khtui_other")) for each in tried)
    varied = (rewritten(file.new_text, [each]) for each in others)
    # Two that differ only by a comment show whether anything else makes the commands differ.
    texts = [f"{file.new_text}\n# before\n", *varied, f"{file.new_text}\n# after\n"]
    trees = [survey.with_files(survey.tree, {file.path: text}) for text in texts]
    usual, *commands, again = yield from ListCommands(build, trees)
    idle = (each for each, own in zip(tried, commands, strict=True) if own == usual)
    return [*(idle if usual == again else tried), *wanted[_MOST_TRIED:]]


def admit(record: Record, path: str, idle: Sequence[Assignment]) -> None:
    for each in idle[:3]:
        record.gap(
            "{0}:{1} sets {2}, which was not seen to affect anything that was built. "
            "Check its name, or run what uses it yourself.",
            path,
            each.statement.line,
            each.variable,
        )
