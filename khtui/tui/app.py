"""The IDE: its frame, joined to the service and to what the person types."""

import asyncio
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, cast

import msgspec
from textual import on
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.message import Message
from textual.screen import Screen
from textual.theme import ThemeProvider

from khtui.agent.records import SessionView, Setup
from khtui.core.errors import KhtuiError, explain
from khtui.core.jobs import JobChanged, JobState
from khtui.service.backend import Backend
from khtui.tui.commands import COMMANDS, Command
from khtui.tui.engine_setup import choose_engine
from khtui.tui.frame import Frame
from khtui.tui.help import greeting, help_lines
from khtui.tui.i18n import _, translated
from khtui.tui.link import Link, ServiceEvent
from khtui.tui.panes.agent.conversation import PAGE
from khtui.tui.panes.agent.pane import AgentPane
from khtui.tui.panes.agent.prompt import Prompt
from khtui.tui.panes.base import OpenLine, OpenSession, TellAgent, converse, spawn, tell
from khtui.tui.panes.code.completion import complete_name
from khtui.tui.preferences import Preferences
from khtui.tui.unsent import Unsent
from khtui.tui.widgets.viewer import Viewer

if TYPE_CHECKING:
    from khtui.tui.panes.code.pane import CodePane

_QUIT_SECONDS = 1


def _palette() -> type:
    from khtui.tui.palette import Palette

    return Palette


@dataclass
class _Arrived(Message):
    events: list[ServiceEvent]


@dataclass
class _Unreachable(Message):
    error: Exception


class KhtuiApp(Frame):
    """Exits with the reason when it could not start."""

    COMMANDS = App.COMMANDS | {_palette}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+y", "answer(True)", _("Allow"), False, priority=True, id="app.allow"),
        Binding("ctrl+n", "answer(False)", _("Refuse"), False, priority=True, id="app.refuse"),
        Binding("f1", "help", _("Help"), priority=True, id="app.help"),
        Binding("question_mark", "help", _("Help"), show=False, id="app.help_in_pane"),
        Binding("ctrl+p", "command_palette", _("Palette"), False, priority=True, id="app.palette"),
        Binding("ctrl+t", "composer", _("Compose a task"), False, priority=True, id="app.composer"),
        Binding("ctrl+c", "interrupt", _("Interrupt"), show=False, id="app.interrupt"),
        Binding("ctrl+q", "quit", _("Quit"), False, priority=True, id="app.quit"),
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
    ) -> None:
        super().__init__(preferences or Preferences())
        self.link = Link(backend)
        self._banner, self._draft, self._resumed = banner, draft, session
        self._mode = mode
        self._unsent = Unsent(self.link)

    def on_ready(self) -> None:
        self.agent.prompt.completers["/"] = partial(_complete_command, self.link)
        self.agent.prompt.completers["@"] = partial(complete_name, self.link)
        self.agent.prompt.insert(self._draft)
        self.link.listen(
            lambda batch: self.post_message(_Arrived(batch)),
            lambda error: self.post_message(_Unreachable(error)),
        )

    def action_command_palette(self) -> None:
        if not CommandPalette.is_open(cast("App[object]", self)):
            hint = _("Search for commands…")
            self.push_screen(CommandPalette(placeholder=hint, id="--command-palette"))

    def search_themes(self) -> None:
        self.push_screen(CommandPalette([ThemeProvider], placeholder=_("Choose among all themes")))

    def get_system_commands(self, screen: Screen[object]) -> Iterator[SystemCommand]:
        """Textual's own, less those that a slash command repeats."""
        yield SystemCommand(_("Theme"), _("Choose among all themes"), self.action_change_theme)
        yield SystemCommand(
            _("Screenshot"),
            _("Save the screen as SVG"),
            lambda: self.set_timer(0.1, self.deliver_screenshot),  # once the palette is gone
        )

    def on_unmount(self) -> None:
        self.link.close()

    async def open_session(self, session: str | None) -> None:
        setup = await self._read_setup()
        view = await self.link.call("session_open", SessionView, session=session, last=PAGE)
        if setup.engine_problem and not self.session and not view.status.running:
            spawn(self, partial(choose_engine, self, setup.engine_problem))
        mode, self._mode = self._mode, None  # the flag outranks what the first session once chose
        if mode:
            await self.link.send("session_mode", session=view.id, mode=mode)
        self.agent.open(view, greeting(setup, self._banner))
        if view.warning:
            tell(self, view.warning, error=True)
        for pane in self.sides:
            pane.request_reload()
        await self.restore_panes()

    def run_command(self, command: Command, argument: str = "") -> None:
        async def run() -> None:
            async with self.agent.in_order if command.sets_terms else nullcontext():
                await command.run(self, argument)

        converse(self, run)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if (
            action in ("pane", "zoom", "help", "prompt", "answer", "composer")
            and len(self.screen_stack) > 1
        ):
            return False
        return bool(self.agent.status.question) if action == "answer" else True

    async def action_composer(self, target: str = "") -> None:
        from khtui.tui.panes.agent.composer import open_composer

        await open_composer(self, target)

    async def action_quit(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._unsent.keep(self.agent.prompt.text), _QUIT_SECONDS)
        self.exit()

    def action_answer(self, allow: bool) -> None:
        if self.body.has_class("zoomed", "in-side"):  # nobody should allow what they cannot see
            self.body.remove_class("zoomed")
        else:
            self.agent.answer(allow)

    def action_interrupt(self) -> None:
        if self.agent.status.running:
            self.agent.interrupt()
        else:
            tell(self, _("Ctrl+Q quits. Work in progress goes on without the IDE."))

    def action_help(self) -> None:
        self.clear_notifications()
        self.push_screen(Viewer(_("Help"), help_lines(self), wrap=True))

    @on(_Arrived)
    def _dispatch(self, arrived: _Arrived) -> None:
        if not self.is_running:  # events go on arriving while the panes are taken down
            return
        for event in arrived.events:
            if event["event"] == "missed":
                spawn(self, self._catch_up, replaces="catch up")
            elif event["event"] == "memory":
                spawn(self, self._read_setup, replaces="setup")
            elif event["event"] == "job":
                self._status.follow(msgspec.convert(event, JobChanged).job)
            elif event["event"] == "alert":
                self.bell()
                tell(self, f"{event['pipeline_id']}: {translated(event['text'])}", error=True)
            for pane in (self.agent, *self.sides):
                pane.receive(event)
        self.agent.transcript.redraw()

    @on(_Unreachable)
    def _report(self, unreachable: _Unreachable) -> None:
        if self.session:
            tell(self, explain(unreachable.error), error=True)
        else:
            self.exit(translated(explain(unreachable.error)))

    @on(AgentPane.StatusChanged)
    def _show_status(self, changed: AgentPane.StatusChanged) -> None:
        if self._status.status.running and not changed.status.running:
            self.bell()
            spawn(self, self._read_setup)
        if changed.status.question and self.body.has_class("in-side"):
            self.body.remove_class("zoomed")
        self._status.status = changed.status
        self._status.refresh()

    @on(Prompt.Submitted)
    def _submit(self, submitted: Prompt.Submitted) -> None:
        name, argument = [*submitted.text.split(maxsplit=1), ""][:2]
        if command := next((each for each in COMMANDS if f"/{each.name}" == name), None):
            self.run_command(command, argument)
        elif name.startswith("/") and name[1:].isalpha():
            spawn(self, partial(self._run_skill, name, submitted.text))
        else:
            self.agent.say(submitted.text)

    async def _run_skill(self, name: str, message: str) -> None:
        if name[1:] not in await self.link.call("skill_list", dict[str, str]):
            self.agent.prompt.put(message)
            raise KhtuiError(_("There is no command {name}. F1 lists them.").format(name=name))
        self.agent.say(message)

    @on(Prompt.Changed)
    def _follow_draft(self) -> None:
        spawn(self, partial(self._unsent.keep_soon, self.agent.prompt.text), replaces="unsent")
        for pane in self.sides if self.session else ():
            pane.draft_changed()

    @on(TellAgent)
    def _tell_agent(self, message: TellAgent) -> None:
        self.agent.say(message.text)

    @on(OpenSession)
    def _open_session(self, message: OpenSession) -> None:
        async def show() -> None:
            async with self.agent.in_order:
                await self.open_session(message.session)
            if message.entry:
                await self.agent.show_entry(message.entry)

        spawn(self, show)
        self.action_prompt()

    @on(OpenLine)
    async def _open_line(self, message: OpenLine) -> None:
        pane = cast("CodePane", await self.show_pane("code"))
        pane.open(message.path, message.line, callers=message.callers)
        pane.focus_first()

    async def _catch_up(self) -> None:
        try:
            await self.open_session(self.session or self._resumed)
            if left := await self._unsent.take():
                self.agent.add_to_prompt(left)
            self._status.jobs.clear()
            for job in await self.link.call("job_list", list[JobState]):
                self._status.follow(job)
            await self.link.send("agent_warm_up")
            await self.link.send("pipeline_status")  # after a restart, this resumes them
        except KhtuiError as error:
            self.post_message(_Unreachable(error))

    async def _read_setup(self) -> Setup:
        self._status.setup = setup = await self.link.call("agent_setup", Setup)
        self._status.refresh()
        return setup


async def _complete_command(link: Link, typed: str) -> list[tuple[str, str]]:
    offers = {each.name: each.description for each in COMMANDS}
    for name, description in (await link.call("skill_list", dict[str, str])).items():
        offers.setdefault(name, translated(description))
    return [offer for offer in offers.items() if offer[0].startswith(typed)]
