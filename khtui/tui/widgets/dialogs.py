"""Questions over the IDE. Await them inside `spawn`."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.dom import DOMNode
from textual.screen import ModalScreen
from textual.widgets import Input, Static, TextArea

from khtui.core.errors import KhtuiError, explain
from khtui.core.text import printable
from khtui.tui.i18n import _
from khtui.tui.panes.base import tell

_CANCEL = Binding("escape", "dismiss", _("Cancel"), id="dialog.cancel")


async def confirm(node: DOMNode, question: str) -> bool:
    return await node.app.push_screen_wait(Confirm(question))


async def ask(node: DOMNode, question: str, value: str = "") -> str | None:
    """One line, without the space around it. None when cancelled."""
    return await node.app.push_screen_wait(AskText(question, value))


async def ask_lines(node: DOMNode, question: str, text: str = "") -> str | None:
    return await node.app.push_screen_wait(EditText(question, text))


async def ask_until_taken(
    node: DOMNode, question: str, text: str, take: Callable[[str], Awaitable[object]]
) -> None:
    """Several lines. While `take` refuses them, they come back to be mended."""
    while (typed := await ask_lines(node, question, text)) is not None:
        try:
            await take(text := typed)
        except KhtuiError as error:
            tell(node, explain(error), error=True)
        else:
            return


def heading(text: str) -> Static:
    return Static(printable(text), markup=False, classes="heading")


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
    BINDINGS: ClassVar[list[BindingType]] = [_CANCEL]

    def __init__(self, question: str, value: str = "") -> None:
        super().__init__()
        self._question = question
        self._input = Input(printable(value), compact=True)
        self._input.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield heading(self._question)
            yield self._input
            yield Static(_("Enter confirms · Esc cancels"), classes="hint")

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


class EditText(ModalScreen[str | None]):
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "accept", _("Done"), id="dialog.accept"),
        _CANCEL,
    ]

    def __init__(self, question: str, text: str = "") -> None:
        super().__init__()
        self._question = question
        self._area = TextArea(printable(text), compact=True)
        self._area.cursor_blink = False
        self._area.move_cursor(self._area.document.end)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog tall"):
            yield heading(self._question)
            yield self._area
            yield Static(_("Ctrl+S confirms · Esc cancels"), classes="hint")

    def action_accept(self) -> None:
        self.dismiss(self._area.text)
