"""Lines over the IDE, to read or to choose from."""

from collections.abc import Sequence
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.dom import DOMNode
from textual.screen import ModalScreen
from textual.widgets import Footer

from khtui.tui.i18n import _
from khtui.tui.panes.base import OpenLine, OpenSession
from khtui.tui.widgets.dialogs import heading
from khtui.tui.widgets.lines import Line, LineView


async def choose(node: DOMNode, title: str, lines: Sequence[Line], *, wrap: bool = False) -> Any:
    """The chosen line's data, or None. A link is followed."""
    return await node.app.push_screen_wait(Viewer(title, lines, wrap=wrap))


async def approve(node: DOMNode, title: str, lines: Sequence[Line]) -> bool | None:
    """None leaves the decision for later."""
    answer = await node.app.push_screen_wait(Approval(title, lines, wrap=True))
    return answer if isinstance(answer, bool) else None


class Viewer(ModalScreen[Any]):
    """Enter on a line that has data dismisses it with that data."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", _("Close"), id="dialog.close")
    ]

    SEARCHABLE = True

    def __init__(self, title: str, lines: Sequence[Line], *, wrap: bool = False) -> None:
        super().__init__()
        self._heading = title
        self._view = LineView(wrap=wrap, searchable=self.SEARCHABLE)
        self._lines = lines

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog tall"):
            yield heading(self._heading)
            yield self._view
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
