"""Small screens over the IDE. Await one with `app.push_screen_wait` inside `spawn`."""

from collections.abc import Sequence
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, Static

from khtui.core.i18n import _
from khtui.core.text import printable
from khtui.tui.widgets.lines import Line, LineView


def heading(text: str) -> Static:
    return Static(printable(text), markup=False, classes="heading")


class Viewer(ModalScreen[Any]):
    """Shows lines. Enter on one that has data dismisses it with that data."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", _("Close"), id="dialog.close")
    ]

    def __init__(self, title: str, lines: Sequence[Line], *, wrap: bool = False) -> None:
        super().__init__()
        self._heading = title
        self._view = LineView(wrap=wrap)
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
        if self._view.data is not None:
            self.dismiss(self._view.data)


class Approval(Viewer):
    """Shows what is to be approved. Dismisses with True, False, or None to decide later."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,ctrl+y", "dismiss(True)", _("Approve"), id="dialog.approve"),
        Binding("n,ctrl+n", "dismiss(False)", _("Refuse"), id="dialog.refuse"),
    ]


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", _("Yes"), id="dialog.yes"),
        Binding("n,escape", "dismiss(False)", _("No"), id="dialog.no"),
    ]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(printable(self._question), markup=False)
            yield Static(_("y yes · n no"), classes="hint")


class AskText(ModalScreen[str | None]):
    """Dismisses with the text, or None when cancelled."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", _("Cancel"), id="dialog.cancel")
    ]

    def __init__(self, question: str, value: str = "", *, secret: bool = False) -> None:
        super().__init__()
        self._question = question
        self._input = Input(printable(value), password=secret, compact=True)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield heading(self._question)
            yield self._input
            yield Static(_("Enter confirms · Esc cancels"), classes="hint")

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)
