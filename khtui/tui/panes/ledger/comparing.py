"""Two forms of a patch, side by side."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from textual.binding import BindingType
from textual.dom import DOMNode

from khtui.core.text import printable
from khtui.kernel.side_by_side import Pair, fitted, side_by_side
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.widgets.lines import Line, diff_role, wrapped
from khtui.tui.widgets.viewer import FittedViewer

_DIFFERS = object()


async def compare(
    node: DOMNode, title: str, names: tuple[str, str], sides: tuple[str, str], above: Sequence[Line]
) -> None:
    await node.app.push_screen_wait(Comparison(title, names, side_by_side(*sides), above))


class Comparison(FittedViewer):
    BINDINGS: ClassVar[list[BindingType]] = [
        keys.NEXT.does("stop(1)", _("Next difference"), "compare.next"),
        keys.PREVIOUS.does("stop(-1)", _("Previous difference"), "compare.previous", show=False),
    ]

    def __init__(
        self, title: str, names: tuple[str, str], pairs: list[Pair], above: Sequence[Line]
    ) -> None:
        super().__init__(title)
        self._names, self._pairs, self._above = names, pairs, above

    def lines_for(self, width: int) -> Iterator[Line]:
        yield from (row for line in self._above for row in wrapped(line, width))
        if all(pair.mark == " " for pair in self._pairs):
            yield Line((_("They are the same."), "good"))
        yield Line(
            (" ".join(next(fitted(Pair(self._names[0], " ", self._names[1]), width))), "heading")
        )
        for left, mark, right in self._pairs:
            roles = [diff_role(side) if mark != " " else "muted" for side in (left, right)]
            for row in fitted(Pair(printable(left), mark, printable(right)), width):
                middle = (
                    (" │ ", "muted") if mark == " " else (f" {mark.replace('|', '≠')} ", "warn")
                )
                data = None if mark == " " else _DIFFERS
                yield Line((row.left, roles[0]), middle, (row.right, roles[1]), data=data)

    def is_a_stop(self, data: object) -> bool:
        return data is _DIFFERS
