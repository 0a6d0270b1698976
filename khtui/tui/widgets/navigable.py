"""What all that lists lines has in common: vi's keys for moving, searching and copying."""

import asyncio
from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.widgets.dialogs import ask
from khtui.tui.work import spawn, spawned, tell

_LOOKED_AT_BETWEEN_KEYS = 1000


def motion(key: str, action: str, label: str, name: str, priority: bool = False) -> Binding:
    return Binding(key, action, label, show=False, priority=priority, id=f"move.{name}")


def paging_bindings(priority: bool = False) -> list[Binding]:
    return [
        motion("pageup,ctrl+u", "page(-1)", _("Page up"), "page_up", priority),
        motion("pagedown,ctrl+d,space", "page(1)", _("Page down"), "page_down", priority),
        motion("home,g", "edge(-1)", _("Top"), "top", priority),
        motion("end,G", "edge(1)", _("Bottom"), "bottom", priority),
        motion("Y", "copy", _("Copy"), "copy", priority),
    ]


class Navigable(Widget):
    """A list of entries, numbered from 0. A subclass has the actions `move`, `page` and `edge`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        motion("up,k", "move(-1)", _("Up"), "up"),
        motion("down,j", "move(1)", _("Down"), "down"),
        *paging_bindings(),
        motion("y", "copy_line", _("Copy the line"), "copy_line"),
        keys.SEARCH.does("search", _("Search"), "move.search", show=False),
        motion("n", "match(1)", _("Next match"), "next_match"),
        motion("N", "match(-1)", _("Previous match"), "previous_match"),
    ]

    searchable = True
    """False leaves `/` to the pane, which asks the service."""
    sought = ""

    async def entries(self) -> tuple[int, int]:
        """The entry under the cursor, and how many there are."""
        raise NotImplementedError

    def entry_text(self, index: int) -> str:
        raise NotImplementedError

    def show_match(self, index: int) -> None:
        raise NotImplementedError

    def matches(self, text: str) -> bool:
        """Whether `text` holds what is sought. Case counts only when a capital was typed."""
        return self.sought in (text.lower() if self.sought.islower() else text)

    def copy(self, lines: Iterable[str]) -> None:
        self.app.copy_to_clipboard("\n".join(lines))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.searchable or action not in ("search", "match")

    @spawned("search")
    async def action_search(self) -> None:
        if (text := await ask(self, _("Search for"), self.sought)) is not None:
            self.sought = text
            self.refresh()
            await self._find(1)

    def action_match(self, direction: int) -> None:
        if self.sought:
            spawn(self, lambda: self._find(direction), replaces="search")
        else:
            tell(self, _("Search with / first."))

    async def _find(self, direction: int) -> None:
        if not self.sought:
            return
        start, count = await self.entries()
        for step in range(1, count + 1):
            if step % _LOOKED_AT_BETWEEN_KEYS == 0:
                await asyncio.sleep(0)
            if self.matches(self.entry_text(index := (start + step * direction) % count)):
                self.show_match(index)
                return
        tell(self, _("Not found: {text}").format(text=self.sought))
