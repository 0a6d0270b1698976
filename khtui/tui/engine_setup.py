"""The first-run screen: pick an engine, probe it, and save the choice."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, Static

from khtui import api
from khtui.agent.setup.results import EngineChoice, ProbeReport
from khtui.core.errors import KhtuiError
from khtui.core.text import printable
from khtui.tui.i18n import _, translated
from khtui.tui.link import Link
from khtui.tui.panes.base import Pane
from khtui.tui.widgets.dialogs import heading
from khtui.tui.widgets.lines import Line, LineView
from khtui.tui.words import state_word
from khtui.tui.work import spawned, tell


async def choose_engine(pane: Pane, problem: str = "") -> None:
    choices = await pane.link.invoke(api.engine_list)
    if report := await pane.app.push_screen_wait(EngineSetup(pane.link, choices, problem)):
        await pane.ide.open_session(pane.session or None)
        facts = ", ".join(f"{translated(c.name)}: {state_word(c.state)}" for c in report.checks[:5])
        tell(pane, _("Saved {model} ({facts}).").format(model=report.model, facts=facts))


class EngineSetup(ModalScreen[ProbeReport | None]):
    AUTO_FOCUS = "LineView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", _("Not now"), id="engine.cancel")
    ]

    def __init__(self, link: Link, choices: list[EngineChoice], problem: str) -> None:
        super().__init__()
        self._link = link
        self._choices = choices
        self._shown: EngineChoice | None = None
        self._list = LineView()
        self._url, self._model = Input(compact=True), Input(compact=True)
        self._key = Input(password=True, compact=True)
        self._outcome = Static(printable(translated(problem)), markup=False, id="outcome")

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False):
            yield heading(_("Choose the engine that the agent uses"))
            yield self._list
            fields = (_("Address"), self._url), (_("Model"), self._model), (_("API key"), self._key)
            for label, field in fields:
                yield Horizontal(Label(label), field)
            yield Static(_("Tab moves · Enter probes and saves · Esc: not now"), classes="hint")
            yield self._outcome

    def on_mount(self) -> None:
        lines = [
            Line(
                each.name.ljust(11),
                (each.title, "muted"),
                (_("  key found") if each.key_source else "", "good"),
                data=each,
            )
            for each in self._choices
        ]
        current = next((n for n, each in enumerate(self._choices) if each.current), 0)
        self._list.show(lines, current)
        self._fill()

    @on(LineView.Moved)
    def _fill(self) -> None:
        choice: EngineChoice = self._list.data
        if choice is self._shown:
            return
        self._shown = choice
        self._url.value, self._model.value = printable(choice.base_url), printable(choice.model)
        self._key.value = ""  # it was typed for another provider
        self._url.placeholder = "http://127.0.0.1:8080/v1"
        self._model.placeholder = _("the first that the server lists")
        found = _("from {source}").format(source=translated(choice.key_source))
        self._key.placeholder = found if choice.key_source else _("paste it, if one is needed")

    @on(LineView.Chosen)
    def _chosen(self) -> None:
        (self._key if self._url.value else self._url).focus()

    @on(Input.Submitted)
    @spawned("probe")
    async def _probe(self) -> None:
        self._outcome.update(_("Probing: a short chat, then a tool call…"))
        try:
            report = await self._link.invoke(
                api.engine_choose,
                engine=self._list.data.name,
                base_url=self._url.value,
                model=self._model.value,
                api_key=self._key.value,
            )
            problems = [each.detail for each in report.checks if each.state == "fail"]
        except KhtuiError as error:
            problems = [str(error)]
        if problems:
            why = translated(problems[0])
            self._outcome.update(printable(_("Not saved. {why}").format(why=why)))
            self.call_after_refresh(self._outcome.scroll_visible)
        else:
            self.dismiss(report)
