"""The screen's arrangement: which pane shows, how large, in which colours, under which keys."""

import asyncio
import gc
import os
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar, get_args

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.theme import Theme
from textual.widgets import Footer

from khtui.core.text import printable
from khtui.tui.i18n import _
from khtui.tui.keys import anywhere
from khtui.tui.panes.agent.pane import AgentPane
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.panes.table import PANES, SIDE_PANES
from khtui.tui.preferences import Preferences, Share
from khtui.tui.terminal import paste
from khtui.tui.terminal.clipboard import keep_copy
from khtui.tui.terminal.pacing import MeteredDriver
from khtui.tui.terminal.typeahead import TypeaheadApp
from khtui.tui.themes import DARK, LIGHT, THEMES
from khtui.tui.widgets.bars import StatusLine, TabBar
from khtui.tui.widgets.lines import PaneArea
from khtui.tui.work import spawn, tell

SIDE_BY_SIDE_COLUMNS = 120
THREE_PANE_COLUMNS = 240
_STYLES = Path(resolve_name("khtui.styles").__file__).parent


class IdeFrame(TypeaheadApp):
    TITLE = "khtui"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (SIDE_BY_SIDE_COLUMNS, "wide")]  # noqa: RUF012
    AUTO_FOCUS = "Prompt, Input, LineView"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(anywhere(p.key, p.action, p.title, f"pane.{p.name}") for p in PANES),
        Binding("escape", "prompt", _("Back to the prompt"), show=False, id="app.prompt"),
        anywhere("ctrl+o", "zoom", _("Zoom"), "app.zoom"),
        Binding("less_than_sign", "share(-1)", _("Less room for the agent"), False, id="app.less"),
        Binding(
            "greater_than_sign", "share(1)", _("More room for the agent"), False, id="app.more"
        ),
    ]

    def __init__(self, ide: Ide, preferences: Preferences) -> None:
        sheets = [_STYLES / f"{name}.tcss" for name in ("app", "lines", "agent")]
        # Without `ansi_color`, Textual meets NO_COLOR with greys, and with black on black.
        no_colour = "NO_COLOR" in os.environ
        super().__init__(MeteredDriver, css_path=[*sheets], ansi_color=no_colour or None)
        paste.install()
        self._ide, self.preferences = ide, preferences
        rebound = preferences.settings.keys
        self.agent = AgentPane(ide, rebound)
        self.sides: list[Pane] = []
        """The side panes in view. The one used last is last."""
        self._used: list[Pane] = []
        self._columns = 0
        self.body = PaneArea(self.agent, id="body", classes=preferences.layout.share)
        tabs = [(p.name, rebound.get(f"pane.{p.name}", p.key), p.title) for p in PANES]
        self._tabs, self._status = TabBar(tabs), StatusLine()
        self.animation_level = "none"
        for own in (DARK, LIGHT):
            self.register_theme(own)
        self.theme = THEMES["terminal"] if no_colour else self._first_theme()

    @property
    def session(self) -> str:
        return self.agent.session_id

    @property
    def draft(self) -> str:
        return self.agent.prompt.text

    @property
    def side(self) -> Pane | None:
        return self.sides[-1] if self.sides else None

    @property
    def _room(self) -> int:
        """How many side panes fit."""
        return 2 if self._columns >= THREE_PANE_COLUMNS else 1

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self.body, self._status, Footer(compact=True))

    def on_ready(self) -> None:
        """Set up what the first frame can do without."""
        gc.set_threshold(100_000)  # at the default, collecting takes most of a long session's load
        gc.enable()
        self.stylesheet.read_all(sorted({*_STYLES.glob("*.tcss")}.difference(self.css_path)))
        if self.preferences.settings.keys:
            self.set_keymap(self.preferences.settings.keys)
        for problem in self.preferences.key_problems():
            tell(self, problem, error=True)
        self.theme_changed_signal.subscribe(self, self._remember_theme)

    async def show_pane(self, name: str) -> Pane:
        spec = next(pane for pane in SIDE_PANES if pane.name == name)
        pane = next((each for each in self.body.children if each.id == name), None)
        if not isinstance(pane, Pane):
            await self.body.mount(pane := spec.build(self._ide).add_class("side"))
        if self.session and pane in self.sides:
            pane.request_reload()
        self._use(pane)
        return pane

    async def restore_panes(self) -> None:
        """Fill the room beside the agent. On a narrow screen it starts alone."""
        if self._columns >= SIDE_BY_SIDE_COLUMNS and len(self.sides) < self._room:
            layout, names = self.preferences.layout, [pane.name for pane in SIDE_PANES]
            wanted = dict.fromkeys(n for n in (layout.pane, layout.other, *names) if n in names)
            for name in reversed([*wanted][: self._room]):
                await self.show_pane(name)

    async def leave_home(self) -> None:
        """Give its place to the pane that was used last."""
        if self.side and self.side.id == "home" and not self.body.has_class("in-side"):
            self._used.pop()
            self._fit()
            await self.restore_panes()

    async def action_pane(self, name: str) -> None:
        if name != "agent":
            pane = await self.show_pane(name)
            pane.focus_first()
            self.clear_notifications()  # they would cover it
            if pane.reloading:
                self.hold_keys_for(pane.reloading)
            return
        if self._columns < SIDE_BY_SIDE_COLUMNS:
            self._used.clear()
            self._fit()
        self.action_prompt()

    def say(self, text: str) -> None:
        self.agent.say(text)

    def action_prompt(self, text: str = "") -> None:
        if text:
            self.agent.add_to_prompt(text)
        self.body.remove_class("in-side")
        self.agent.focus_first()

    def action_zoom(self) -> None:
        self.body.toggle_class("zoomed")

    def action_share(self, step: int) -> None:
        shares = get_args(Share)
        at = shares.index(self.preferences.layout.share) + step
        if 0 <= at < len(shares):
            self.body.remove_class(*shares).add_class(shares[at])
            self.preferences.remember(share=shares[at])

    def bell(self) -> None:
        if self.preferences.settings.bell:
            super().bell()

    def copy_to_clipboard(self, text: str) -> None:
        text = printable(text)
        if not text.strip():
            tell(self, _("There is nothing to copy."))
            return

        async def keep() -> None:
            tell(self, await asyncio.to_thread(keep_copy, text))

        super().copy_to_clipboard(text)
        spawn(self, keep)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if pane := next((each for each in event.widget.ancestors if isinstance(each, Pane)), None):
            self._tabs.current = pane.id or ""
            self.body.set_class(pane is not self.agent, "in-side")
            if pane in self.sides[:-1]:
                self._use(pane)

    async def on_resize(self, event: events.Resize) -> None:
        self._columns = event.size.width  # `size` follows later
        self._fit()
        if self.session:
            await self.restore_panes()

    def _use(self, pane: Pane) -> None:
        self._used = [*(each for each in self._used if each is not pane), pane]
        if len(self.sides) > 1 and pane not in self.sides:  # the pane that stays keeps its place
            self.body.move_child(pane, before=self.sides[0])
        self._fit()
        names = [each.id or "" for each in reversed(self._used) if each.id != "home"]
        self.preferences.remember(**dict(zip(("pane", "other"), names, strict=False)))

    def _fit(self) -> None:
        before, self.sides = self.sides, self._used[-self._room :]
        for pane in {*before, *self.sides}:
            pane.display = pane in self.sides
            pane.set_class(pane is self.side, "current")
            if self.session and pane not in before:  # it got no events while it was hidden
                pane.request_reload()
        self.body.set_class(len(self.sides) > 1, "three")

    def _first_theme(self) -> str:
        settings, remembered = self.preferences.settings, self.preferences.layout.theme
        if not settings.theme and remembered in self.available_themes:
            return remembered
        few_colours = self.console.color_system in ("standard", None)
        return THEMES[settings.theme or ("terminal" if few_colours else "dark")]

    def _remember_theme(self, theme: Theme) -> None:
        self.preferences.remember(theme=theme.name)
