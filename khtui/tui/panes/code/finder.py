"""The fuzzy finder of files and symbols."""

import asyncio
from typing import ClassVar

from textual import on
from textual.binding import Binding, BindingType
from textual.widgets import Input

from khtui import api
from khtui.code.results import Hit
from khtui.tui.i18n import _
from khtui.tui.link import Link
from khtui.tui.panes.code.tree import describe
from khtui.tui.widgets.dialogs import Dialog, heading, steady_input
from khtui.tui.widgets.lines import Line, LineView
from khtui.tui.work import spawned

_TYPING_SECONDS = 0.08
_LONGEST = 200


class Finder(Dialog[Hit | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", _("Cancel"), id="finder.cancel"),
        Binding("up", "move(-1)", _("Up"), id="finder.up"),
        Binding("down", "move(1)", _("Down"), id="finder.down"),
    ]

    def __init__(self, link: Link) -> None:
        self._input = steady_input(max_length=_LONGEST)
        self._matches = LineView(focusable=False).add_class("keeps-cursor")
        hint = _("Enter opens · Esc cancels · add :LINE to a file")
        super().__init__(heading(_("Find a file or symbol")), self._input, self._matches, hint=hint)
        self._link, self._answered = link, ""

    def action_move(self, step: int) -> None:
        self._matches.action_move(step)

    @on(Input.Changed)
    @spawned("find")
    async def _search_soon(self) -> None:
        await asyncio.sleep(_TYPING_SECONDS)
        await self._search()

    @on(Input.Submitted)
    @on(LineView.Chosen)
    @spawned("find", asks=True)
    async def _choose(self) -> None:
        await self._search()  # Enter may come before the matches for the last letters
        if hit := self._matches.data:
            line = self._input.value.partition(":")[2]
            hit.line = max(1, int(line)) if line.isdecimal() else hit.line
            self.dismiss(hit)

    async def _search(self) -> None:
        text = self._input.value.partition(":")[0].strip()
        if text != self._answered:
            page = await self._link.invoke(api.code_find, text=text)
            self._answered = "" if page.partial else text
            lines = [Line(*describe(hit), data=hit) for hit in page.results]
            if page.partial:
                lines.append(Line((_("Still indexing: some may be missing."), "warn")))
            self._matches.show(lines or [Line((_("Nothing matches."), "muted"))], 0)
