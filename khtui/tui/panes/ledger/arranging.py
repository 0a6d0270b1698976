"""Reordering, squashing and dropping patches with keys. Nothing happens until Enter."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from textual.binding import Binding, BindingType
from textual.dom import DOMNode

from khtui.series.model import Series
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.widgets.lines import LazyLines, Line
from khtui.tui.widgets.viewer import Viewer
from khtui.tui.words import padded

_Fate = Literal["keep", "squash", "drop"]
_SHOWN = {"keep": ("", ""), "squash": (_("↑ squash"), "accent"), "drop": (_("drop"), "bad")}


@dataclass
class _Step:
    number: int
    subject: str
    fate: _Fate = "keep"


async def arrange(node: DOMNode, series: Series, patch: int) -> list[list[int]] | None:
    """Return each new patch as the numbers of the old ones that it joins."""
    groups = await node.app.push_screen_wait(Arrangement(series, patch))
    return groups if isinstance(groups, list) else None


class Arrangement(Viewer):
    GIVES_WAY = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("K,shift+up", "shift(-1)", _("Move up"), id="arrange.up"),
        Binding("J,shift+down", "shift(1)", _("Move down"), id="arrange.down"),
        Binding("m", "mark('squash')", _("Squash"), id="arrange.squash"),
        keys.REJECT.does("mark('drop')", _("Drop"), "arrange.drop"),
        Binding("enter", "done", _("Apply"), priority=True, id="arrange.done"),
    ]

    def __init__(self, series: Series, patch: int) -> None:
        self._steps = [_Step(n, each.subject) for n, each in enumerate(series.patches, 1)]
        title = _("Arrange {name}. Each patch that changes is checked again.")
        super().__init__(title.format(name=series.name), LazyLines(len(self._steps), self._line))
        self._view.cursor = patch - 1

    def action_shift(self, direction: int) -> None:
        at, steps = self._view.cursor, self._steps
        if 0 <= (to := at + direction) < len(steps):
            steps[at], steps[to] = steps[to], steps[at]
            self._view.move_to(to)

    def action_mark(self, fate: _Fate) -> None:
        step = self._steps[self._view.cursor]
        step.fate = "keep" if step.fate == fate else fate
        self._view.refresh()

    def action_done(self) -> None:
        groups: list[list[int]] = []
        for step in self._steps:
            if step.fate == "squash" and groups:
                groups[-1].append(step.number)
            elif step.fate != "drop":
                groups.append([step.number])
        self.dismiss(groups)

    def _line(self, index: int) -> Line:
        step = self._steps[index]
        word, role = _SHOWN[step.fate]
        subject = (step.subject, "muted" if step.fate == "drop" else "")
        return Line((f"{step.number:>3} ", "muted"), (padded(word, 10), role), subject)
