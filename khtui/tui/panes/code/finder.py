"""The fuzzy finder of files and symbols."""

import asyncio
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from khtui.code.results import Hit, Page
from khtui.tui.i18n import _
from khtui.tui.link import Link
from khtui.tui.panes.base import spawn
from khtui.tui.panes.code.tree import describe
from khtui.tui.widgets.dialogs import heading
from khtui.tui.widgets.lines import Line, LineView

_TYPING_SECONDS = 0.08
_LONGEST = 200


class Finder(ModalScreen[Hit | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", _("Cancel"), id="finder.cancel"),
        Binding("up", "move(-1)", _("Up"), id="finder.up"),
        Binding("down", "move(1)", _("Down"), id="finder.down"),
    ]

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._input = Input(compact=True, max_length=_LONGEST)
        self._input.cursor_blink = False
        self._matches = LineView().add_class("keeps-cursor")
        self._matches.can_focus = False
        self._answered = ""

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog tall"):
            yield heading(_("Find a file or symbol"))
            yield from (self._input, self._matches)
            yield Static(_("Enter opens · Esc cancels · add :LINE to a file"), classes="hint")

    def action_move(self, step: int) -> None:
        self._matches.action_move(step)

    @on(Input.Changed)
    def _changed(self) -> None:
        async def search_soon() -> None:
            await asyncio.sleep(_TYPING_SECONDS)
            await self._search()

        spawn(self, search_soon, replaces="find")

    @on(Input.Submitted)
    @on(LineView.Chosen)
    def _chosen(self) -> None:
        async def choose() -> None:
            await self._search()  # Enter may come before the matches for the last letters
            if hit := self._matches.data:
                line = self._input.value.partition(":")[2]
                hit.line = max(1, int(line)) if line.isdecimal() else hit.line
                self.dismiss(hit)

        spawn(self, choose, replaces="find")

    async def _search(self) -> None:
        text = self._input.value.partition(":")[0].strip()
        if text != self._answered:
            page = await self._link.call("code_find", Page, text=text)
            self._answered = "" if page.partial else text
            lines = [Line(*describe(hit), data=hit) for hit in page.results]
            if page.partial:
                lines.append(Line((_("Still indexing: some may be missing."), "warn")))
            self._matches.show(lines or [Line((_("Nothing matches."), "muted"))], 0)
