"""Questions over the IDE. Await them inside `spawn`."""

from collections.abc import Awaitable, Callable
from typing import ClassVar, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.dom import DOMNode
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static, TextArea

from khtui.core.errors import KhtuiError, explain
from khtui.core.text import printable
from khtui.mail.trailers import has_summary
from khtui.tui.i18n import _, translated
from khtui.tui.terminal.editor import edited, has_editor
from khtui.tui.work import spawned, tell

_CANCEL = Binding("escape", "dismiss", _("Cancel"), id="dialog.cancel")
Answer = TypeVar("Answer")


async def confirm(node: DOMNode, question: str) -> bool:
    text = Static(printable(question), markup=False)
    return await node.app.push_screen_wait(Confirm(text, hint=_("y yes · n no"), tall=False))


async def ask(node: DOMNode, question: str, value: str = "") -> str | None:
    """Return one line, without the space around it, or None when cancelled."""
    hint = _("Enter confirms · Esc cancels")
    dialog = AskText(heading(question), steady_input(value), hint=hint, tall=False)
    return await node.app.push_screen_wait(dialog)


async def ask_lines(node: DOMNode, question: str, text: str = "") -> str | None:
    area = TextArea(printable(text), compact=True)
    area.cursor_blink = False
    area.move_cursor(area.document.end)
    dialog = EditText(
        heading(question), area, hint=_("Ctrl+S confirms · Ctrl+X opens your editor · Esc cancels")
    )
    return await node.app.push_screen_wait(dialog)


async def ask_until_taken(
    node: DOMNode, question: str, text: str, take: Callable[[str], Awaitable[object]]
) -> None:
    """Ask for several lines. While `take` refuses them, they come back to be mended."""
    while (typed := await ask_lines(node, question, text)) is not None:
        try:
            await take(text := typed)
        except KhtuiError as error:
            tell(node, explain(error), error=True)
        else:
            return


async def ask_message(node: DOMNode, text: str, take: Callable[[str], Awaitable[object]]) -> None:
    """Have a commit message written, in the person's editor if they have one."""
    if has_editor(node.app):
        text = edited(node.app, text, "COMMIT_EDITMSG", 1)
        if not has_summary(text):
            tell(node, _("The message has no summary, so nothing was changed."))
            if "\n" not in text:
                return
        else:
            try:
                await take(text)
            except KhtuiError as error:
                tell(node, explain(error), error=True)
            else:
                return
    await ask_until_taken(node, _("The commit message"), text, take)


def heading(text: str) -> Static:
    return Static(printable(translated(text)), markup=False, classes="heading")


def steady_input(value: str = "", placeholder: str = "", max_length: int = 0) -> Input:
    """Return a field whose cursor does not blink, so that an idle screen sends nothing."""
    field = Input(printable(value), placeholder, max_length=max_length, compact=True)
    field.cursor_blink = False
    return field


class Dialog(ModalScreen[Answer]):
    """A box over the IDE, with its parts above a hint."""

    def __init__(self, *parts: Widget, hint: str = "", tall: bool = True) -> None:
        super().__init__()
        hints = [Static(hint, classes="hint")] if hint else []
        self._box = Vertical(*parts, *hints, classes="dialog tall" if tall else "dialog")

    def compose(self) -> ComposeResult:
        yield self._box


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", _("Yes"), id="dialog.yes"),
        Binding("n,escape", "dismiss(False)", _("No"), id="dialog.no"),
    ]


class AskText(Dialog[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [_CANCEL]

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


class EditText(Dialog[str | None]):
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "accept", _("Done"), id="dialog.accept"),
        Binding("ctrl+x", "editor", _("Open it in your editor"), priority=True, id="dialog.editor"),
        _CANCEL,
    ]

    def action_accept(self) -> None:
        self.dismiss(self.query_one(TextArea).text)

    @spawned()
    async def action_editor(self) -> None:
        area = self.query_one(TextArea)
        area.text = printable(edited(self.app, area.text, "COMMIT_EDITMSG"))
