"""Lines over the IDE, to read or to choose from."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.widgets import Footer

from khtui.tui.i18n import _
from khtui.tui.jumps import OpenLine, OpenSession
from khtui.tui.widgets.dialogs import Dialog, heading
from khtui.tui.widgets.lines import Line, LineView


async def choose(node: DOMNode, title: str, lines: Sequence[Line], *, wrap: bool = False) -> Any:
    """Return the chosen line's data, or None. A jump is followed."""
    return await node.app.push_screen_wait(Viewer(title, lines, wrap=wrap))


async def approve(node: DOMNode, title: str, lines: Sequence[Line]) -> bool | None:
    """Return the person's yes or no to these lines, or None if they leave it for later."""
    answer = await node.app.push_screen_wait(Approval(title, lines, wrap=True))
    return answer if isinstance(answer, bool) else None


class Viewer(Dialog[Any]):
    """A dialog of lines. Enter on a line that has data dismisses it with that data."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", _("Close"), id="dialog.close")
    ]

    SEARCHABLE = True
    GIVES_WAY = True
    """Whether a pane's key closes it. One that waits for a decision stays."""

    def __init__(
        self, title: str, lines: Sequence[Line], *, wrap: bool = False, at: int = 0
    ) -> None:
        view = LineView(wrap=wrap, searchable=self.SEARCHABLE)
        super().__init__(heading(title), view)
        self._view, self._lines, self._first = view, lines, at

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._view.show(self._lines)
        if self._first > 0:
            self._view.call_after_refresh(self._view.bring_to_the_middle, self._first)

    @on(LineView.Chosen)
    def _chosen(self) -> None:
        self.chosen()

    def chosen(self) -> None:
        if (chosen := self._view.data) is not None:
            self.dismiss(chosen)
        if isinstance(chosen, OpenLine | OpenSession):
            self.app.post_message(chosen)


class FittedViewer(Viewer):
    """A viewer that fills the screen, with lines that are made for its width."""

    def __init__(self, title: str) -> None:
        super().__init__(title, [])

    def lines_for(self, width: int) -> Iterable[Line]:
        raise NotImplementedError

    def is_a_stop(self, data: object) -> bool:
        """Whether `]` and `[` stop at lines that stand for this."""
        raise NotImplementedError

    def past_the_last_stop(self, direction: int) -> None: ...

    def chosen(self) -> None: ...

    def on_resize(self) -> None:
        self.refit()

    def refit(self, cursor: int | None = None) -> None:
        self._view.show(list(self.lines_for(self.app.size.width - 2)), cursor)
        self.refresh_bindings()

    def action_stop(self, direction: int) -> None:
        data = [None, *(line.data for line in self._view.lines)]
        pairs = enumerate(pairwise(data))
        stops = [at for at, (above, own) in pairs if own is not above and self.is_a_stop(own)]
        if ahead := [at for at in stops[::direction] if (at - self._view.cursor) * direction > 0]:
            self._view.bring_to_the_middle(ahead[0])
        else:
            self.past_the_last_stop(direction)


class Decision(Viewer):
    GIVES_WAY = False


class Approval(Decision):
    SEARCHABLE = False  # here n is no
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,ctrl+y", "dismiss(True)", _("Approve"), priority=True, id="dialog.approve"),
        Binding("n,ctrl+n", "dismiss(False)", _("Refuse"), priority=True, id="dialog.refuse"),
    ]
