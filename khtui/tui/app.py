"""The IDE: its frame, joined to the service and to what the person types."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, ClassVar, cast

from textual import on
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.screen import Screen
from textual.theme import ThemeProvider

from khtui import api
from khtui.agent.records import Setup, SetupChanged
from khtui.core.errors import KhtuiError, explain
from khtui.core.events import EventBatch, Missed, typed_events
from khtui.core.jobs import JobChanged
from khtui.service.backend import Backend
from khtui.tui.engine_setup import choose_engine
from khtui.tui.frame import IdeFrame
from khtui.tui.i18n import _, translated
from khtui.tui.jumps import OpenLine, OpenSession, OpenUncommitted
from khtui.tui.keys import anywhere
from khtui.tui.link import Link, unchecked
from khtui.tui.panes.agent.blocks import greeting_block
from khtui.tui.panes.agent.conversation import PAGE
from khtui.tui.panes.agent.pane import AgentPane
from khtui.tui.panes.agent.prompt import Prompt
from khtui.tui.panes.code.completion import complete_name
from khtui.tui.preferences import Preferences
from khtui.tui.terminal.pacing import MeteredDriver
from khtui.tui.unsent import Unsent
from khtui.tui.widgets.viewer import Viewer
from khtui.tui.work import spawn, spawned, tell

if TYPE_CHECKING:
    from khtui.tui.panes.code.pane import CodePane
    from khtui.tui.panes.diff.pane import DiffPane

_QUIT_SECONDS = 1
_NOT_IN_DIALOGS = ("zoom", "prompt", "answer", "composer")
_HELP = "help"


def _palette() -> type:
    from khtui.tui.palette import Palette

    return Palette


class KhtuiApp(IdeFrame):
    """The IDE. It exits with the reason when it could not start."""

    COMMANDS = App.COMMANDS | {_palette}
    BINDINGS: ClassVar[list[BindingType]] = [
        anywhere("ctrl+y", "answer(True)", _("Allow"), "app.allow"),
        anywhere("ctrl+n", "answer(False)", _("Refuse"), "app.refuse"),
        Binding("f1", "help", _("Help"), priority=True, id="app.help"),
        Binding("question_mark", "help", _("Help"), show=False, id="app.help_in_pane"),
        anywhere("ctrl+p", "command_palette", _("Palette"), "app.palette"),
        anywhere("ctrl+t", "composer", _("Compose a task"), "app.composer"),
        Binding("ctrl+c", "interrupt", _("Interrupt"), show=False, id="app.interrupt"),
        anywhere("ctrl+q", "quit", _("Quit"), "app.quit"),
    ]

    def __init__(
        self,
        backend: Backend,
        *,
        banner: str = "",
        draft: str = "",
        session: str | None = None,
        mode: str | None = None,
        preferences: Preferences | None = None,
        at_home: bool = False,
    ) -> None:
        self.link = Link(backend)
        super().__init__(self, preferences or Preferences())
        self._banner, self._draft, self._resumed = banner, draft, session
        self._mode, self._at_home = mode, at_home
        self._root = ""
        self._unsent = Unsent(self.link)

    def on_ready(self) -> None:
        self.agent.prompt.completers["/"] = self._complete_command
        self.agent.prompt.completers["@"] = partial(complete_name, self.link)
        self.agent.prompt.insert(self._draft)
        self.link.listen(
            partial(self.call_later, self._hear), partial(self.call_later, self._report)
        )

    def action_command_palette(self) -> None:
        if not CommandPalette.is_open(cast("App[object]", self)):
            hint = _("Search for commands…")
            self.push_screen(CommandPalette(placeholder=hint, id="--command-palette"))

    def search_themes(self) -> None:
        self.push_screen(CommandPalette([ThemeProvider], placeholder=_("Choose among all themes")))

    def get_system_commands(self, screen: Screen[object]) -> Iterator[SystemCommand]:
        """Yield Textual's own commands, less those that a slash command repeats."""
        yield SystemCommand(_("Theme"), _("Choose among all themes"), self.action_change_theme)
        yield SystemCommand(
            _("Screenshot"),
            _("Save the screen as SVG"),
            lambda: self.set_timer(0.1, self.deliver_screenshot),  # once the palette is gone
        )

    def on_unmount(self) -> None:
        self.link.close()

    async def open_session(self, session: str | None) -> None:
        setup, is_first = await self._read_setup(), not self.session
        self._root = setup.root
        view = await self.link.invoke(api.session_open, session=session, last=PAGE)
        if setup.engine_problem and not self.session and not view.status.running:
            spawn(self, partial(choose_engine, self.agent, setup.engine_problem))
        mode, self._mode = self._mode, None  # the flag outranks what the first session once chose
        if mode:
            await self.link.invoke(api.session_mode, view.id, unchecked(mode))
        self.agent.open(view, greeting_block(setup, self._banner))
        if view.warning:
            tell(self, view.warning, error=True)
        for pane in self.sides:
            pane.request_reload()
        at_home, self._at_home = self._at_home and not view.status.running, False
        await (self.show_pane("home") if at_home else self.restore_panes())
        if is_first:
            await self._reopen_tabs()
        self.keep_tabs()

    def keep_tabs(self) -> None:
        self.preferences.remember_tabs(self._root, list(self.agent.tabs.titles))

    async def _reopen_tabs(self) -> None:
        if wanted := [
            s for s in self.preferences.layout.tabs.get(self._root, []) if s != self.session
        ]:
            rows = {row.id: row.title for row in await self.link.invoke(api.session_list)}
            self.agent.tabs.reopen({each: rows[each] for each in wanted if each in rows})

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        dialogs = self.screen_stack[1:]
        if action == "pane":
            return all(isinstance(each, Viewer) and each.GIVES_WAY for each in dialogs)
        if action == "help":
            return all(isinstance(each, Viewer) and each.id != _HELP for each in dialogs)
        if action in _NOT_IN_DIALOGS and dialogs:
            return False
        return bool(self.agent.status.question) if action == "answer" else True

    async def action_pane(self, name: str) -> None:
        if self.check_action("pane", ()):
            for viewer in self.screen_stack[:0:-1]:
                await viewer.dismiss()
        await super().action_pane(name)

    async def action_composer(self, target: str = "") -> None:
        from khtui.tui.panes.agent.composer import open_composer

        await open_composer(self.agent, target)

    async def action_quit(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._unsent.keep(self.draft), _QUIT_SECONDS)
        self.exit()

    def action_answer(self, allow: bool) -> None:
        if self.body.has_class("zoomed", "in-side"):  # nobody should allow what they cannot see
            self.body.remove_class("zoomed")
        else:
            self.agent.answer(allow)

    def action_interrupt(self) -> None:
        if self.agent.is_busy:
            self.agent.interrupt()
        else:
            tell(self, _("Ctrl+Q quits. Work in progress goes on without the IDE."))

    def action_help(self) -> None:
        from khtui.tui.help import help_lines

        self.clear_notifications()
        viewer = Viewer(_("Help"), help_lines(self), wrap=True)
        viewer.id = _HELP
        self.push_screen(viewer)

    def _hear(self, batch: EventBatch) -> None:
        # Imported after the first frame, but in time: `typed_events` drops classes not yet loaded.
        from khtui.memory.model import MemoryChanged
        from khtui.pipeline.model import Alert
        from khtui.verify.report import SavesChecked

        if not self.is_running:  # events go on arriving while the panes are taken down
            return
        for event in typed_events(batch.events):
            match event:
                case Missed():
                    self._catch_up()
                case MemoryChanged() | SetupChanged():
                    spawn(self, self._read_setup, replaces="setup")
                case SavesChecked():
                    self._status.saves = event.state
                case JobChanged():
                    self._status.follow(event.job)
                case Alert():
                    self.bell()
                    tell(self, f"{event.pipeline_id}: {translated(event.text)}", error=True)
            for pane in (self.agent, *self.sides):
                pane.receive(event)
        self.agent.transcript.redraw()

    def _report(self, error: Exception) -> None:
        if self.session:
            tell(self, explain(error), error=True)
        else:
            self.exit(translated(explain(error)))

    @on(AgentPane.StatusChanged)
    def _show_status(self, changed: AgentPane.StatusChanged) -> None:
        if self._status.status.running and not changed.status.running:
            self.bell()
            spawn(self, self._read_setup)
        if changed.status.running and not self._status.status.running:
            spawn(self, self.leave_home)
        if changed.status.question and self.body.has_class("in-side"):
            self.body.remove_class("zoomed")
        self._status.status = changed.status

    @on(Prompt.Submitted)
    def _submit(self, submitted: Prompt.Submitted) -> None:
        MeteredDriver.expect_an_answer()
        if submitted.text.lstrip().startswith("/"):
            from khtui.tui.commands import submit

            submit(self.agent, submitted.text)
        elif submitted.text.startswith("!"):
            self.agent.run_command(submitted.text)
        else:
            self.say(submitted.text)

    @on(Prompt.Changed)
    def _follow_draft(self) -> None:
        spawn(self, partial(self._unsent.keep_soon, self.draft), replaces="unsent")
        for pane in self.sides if self.session else ():
            pane.draft_changed()

    @on(OpenSession)
    @spawned()
    async def _open_session(self, message: OpenSession) -> None:
        self.action_prompt()
        async with self.agent.in_order:
            await self.open_session(message.session)
        if message.entry:
            await self.agent.show_entry(message.entry)

    @on(OpenUncommitted)
    async def _open_uncommitted(self) -> None:
        pane = cast("DiffPane", await self.show_pane("diff"))
        pane.show_uncommitted()
        pane.focus_first()

    @on(OpenLine)
    async def _open_line(self, message: OpenLine) -> None:
        pane = cast("CodePane", await self.show_pane("code"))
        pane.open(message.path, message.line, callers=message.callers)
        pane.focus_first()

    @spawned("catch up")
    async def _catch_up(self) -> None:
        try:
            await self.open_session(self.session or self._resumed)
            if left := await self._unsent.take():
                self.agent.add_to_prompt(left)
            elif self.draft:  # typed before it could be kept
                self._follow_draft()
            self._status.jobs.clear()
            for job in await self.link.invoke(api.job_list):
                self._status.follow(job)
            await self.link.invoke(api.agent_warm_up)
            await self.link.invoke(api.pipeline_status)  # after a restart, this resumes them
        except KhtuiError as error:
            self._report(error)

    async def _read_setup(self) -> Setup:
        self._status.setup = setup = await self.link.invoke(api.agent_setup)
        return setup

    async def _complete_command(self, typed: str) -> list[tuple[str, str]]:
        from khtui.tui.commands import complete

        return await complete(self.link, typed)
