"""The pane's first line, which leaves out whole facts sooner than cut one."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

from khtui.tui.widgets.lines import Line, Span


class Fact(NamedTuple):
    value: object
    """Without one it is not shown."""
    template: str
    role: str
    spare: int = 0
    """The higher, the sooner it gives way."""


def header_line(facts: Sequence[Fact], width: int) -> Line:
    kept = [each for each in facts if each.value]
    while cell_len((line := _line(kept)).text) > width > 0 and len(kept) > 1:
        kept.remove(max(reversed(kept), key=lambda each: each.spare))
    return line


def _line(facts: Sequence[Fact]) -> Line:
    spans: list[Span] = [
        (" · " * bool(at) + each.template.format(each.value), each.role)
        for at, each in enumerate(facts)
    ]
    return Line(*spans)
