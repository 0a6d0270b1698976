"""Lines over the IDE, to read or to choose from."""

from collections.abc import Sequence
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

    def __init__(self, title: str, lines: Sequence[Line], *, wrap: bool = False) -> None:
        view = LineView(wrap=wrap, searchable=self.SEARCHABLE)
        super().__init__(heading(title), view)
        self._view, self._lines = view, lines

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._view.show(self._lines)

    @on(LineView.Chosen)
    def _chosen(self) -> None:
        if (chosen := self._view.data) is not None:
            self.dismiss(chosen)
        if isinstance(chosen, OpenLine | OpenSession):
            self.app.post_message(chosen)


class Approval(Viewer):
    SEARCHABLE = False  # here n is no
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,ctrl+y", "dismiss(True)", _("Approve"), priority=True, id="dialog.approve"),
        Binding("n,ctrl+n", "dismiss(False)", _("Refuse"), priority=True, id="dialog.refuse"),
    ]
