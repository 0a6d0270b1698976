"""The task composer, above the prompt: what to do, which type of task, and at what target."""

from typing import ClassVar, cast, get_args

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Static

from khtui import api
from khtui.context.graph.model import TARGET_PREFIX
from khtui.core.errors import KhtuiError
from khtui.ledger.entries import TaskType
from khtui.tui.i18n import _
from khtui.tui.panes.agent.pane import AgentPane
from khtui.tui.panes.agent.prompt import Prompt
from khtui.tui.widgets.bars import Tabs
from khtui.tui.widgets.dialogs import steady_input
from khtui.tui.widgets.lines import Line, LineView, remark
from khtui.tui.work import spawn, spawned

_TYPES: tuple[TaskType, ...] = get_args(TaskType)


class _TypeChooser(Tabs, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "turn(-1)", _("Previous type"), show=False, id="composer.previous_type"),
        Binding("right,l,space", "turn(1)", _("Next type"), id="composer.next_type"),
    ]
    value: TaskType = "develop"

    def labels(self) -> list[tuple[str, Text]]:
        """Return all the types if they fit, and else those from the chosen one on."""
        fits, muted = len(" ".join(_TYPES)) <= self.size.width, self.role_style("muted")
        return [
            (each, Text.assemble((each, "bold reverse" if each == self.value else muted), " "))
            for each in _TYPES[0 if fits else _TYPES.index(self.value) :]
        ]

    def choose(self, name: str) -> None:
        self.value = cast(TaskType, name)
        self.refresh()

    def action_turn(self, step: int) -> None:
        self.choose(_TYPES[(_TYPES.index(self.value) + step) % len(_TYPES)])


class _TaskText(Prompt):
    def action_submit(self) -> None:
        """Submit the text, which stays until the task exists."""
        self.post_message(self.Submitted(self.text))


class Composer(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "send", _("Create and send"), id="composer.send"),
        Binding("ctrl+g", "add", _("Add to input"), id="composer.add"),
        Binding("escape", "close", _("Close"), id="composer.close"),
        Binding("tab", "field(1)", _("Next field"), show=False, priority=True, id="composer.next"),
        Binding("shift+tab", "field(-1)", _("Previous field"), show=False, id="composer.previous"),
        Binding("down", "offer(1)", _("Next target"), show=False, id="composer.down"),
        Binding("up", "offer(-1)", _("Previous target"), show=False, id="composer.up"),
    ]

    def __init__(self, agent: AgentPane) -> None:
        super().__init__()
        self._agent, self._text = agent, _TaskText()
        self._text.placeholder = _("What should be done?")
        self._type = _TypeChooser()
        self._target = steady_input(placeholder=_("a node, path or symbol; none infers it"))
        self._offers = LineView("targets", focusable=False)
        self._sending = False

    def compose(self) -> ComposeResult:
        fields = ((_("Task"), self._text), (_("Type"), self._type), (_("Target"), self._target))
        for label, field in fields:
            yield Horizontal(Static(label, classes="label"), field)
        yield self._offers
        yield Static(_("Enter sends · Ctrl+G adds to input · Tab next · Esc"), classes="hint")

    def open(self, target: str) -> None:
        self.display = True
        if target:
            self._set_target(target)
        self.screen.set_focus(self._text)

    def action_close(self) -> None:
        self._agent.prompt.focus()
        self.display = False

    def action_field(self, step: int) -> None:
        fields = [self._text, self._type, self._target]
        current = next((at for at, field in enumerate(fields) if field.has_focus), 0)
        self.screen.set_focus(fields[(current + step) % len(fields)])
        self._show_offers([])
        if self._target.has_focus:
            self._look_up()

    def action_offer(self, step: int) -> None:
        if self._offers.display:
            self._offers.action_move(step if self._offers.has_class("keeps-cursor") else 0)
            self._take_offer()

    def action_add(self) -> None:
        target, prompt = self._target.value.strip(), self._agent.prompt
        lines = [f"/task {self._type.value} {self._text.text.strip()}", prompt.text]
        prompt.put("\n".join(filter(None, [*lines, target and f"Target: {target}"])))
        self._finish()

    def action_send(self) -> None:
        if not self._sending:
            self._sending = True
            spawn(self, self._send)

    @on(Prompt.Submitted)
    @on(Input.Submitted)
    def _submitted(self, event: Prompt.Submitted | Input.Submitted) -> None:
        event.stop()
        self.action_send()

    @on(LineView.Moved)
    @on(LineView.Chosen)
    def _take_offer(self) -> None:
        self._offers.add_class("keeps-cursor")
        self._set_target(self._offers.data)

    @on(Input.Changed)
    @spawned("targets")
    async def _look_up(self) -> None:
        offers = await self._agent.link.invoke(api.graph_targets, self._target.value)
        self._show_offers(offers if self._target.has_focus else [])

    async def _send(self) -> None:
        text, kind = self._text.text.strip(), self._type.value
        try:
            if not text:
                raise KhtuiError(_("Say what should be done."))
            task = await self._agent.link.invoke(api.task_create, text, kind, self._target.value)
        finally:
            self._sending = False
        self._agent.say(text, kind, target=TARGET_PREFIX + task.id)
        self._finish()

    def _finish(self) -> None:
        self._text.text, self._type.value = "", "develop"
        self._set_target("")
        self._show_offers([])
        self.action_close()

    def _set_target(self, target: str) -> None:
        with self._target.prevent(Input.Changed):
            self._target.value = target
        self._target.cursor_position = len(target)

    def _show_offers(self, offers: list[tuple[str, str]]) -> None:
        self._offers.display = bool(offers)
        self._offers.remove_class("keeps-cursor")
        lines = [Line(name, remark(hint), data=name) for name, hint in offers]
        self._offers.show(lines, 0)


async def open_composer(agent: AgentPane, target: str) -> None:
    if not agent.query(Composer):
        await agent.mount(Composer(agent), before=agent.prompt)
    agent.ide.action_prompt()
    agent.app.call_later(agent.query_one(Composer).open, target)
