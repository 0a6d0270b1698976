"""The task composer, above the prompt: what to do, which type of task, and at what target."""

from typing import TYPE_CHECKING, ClassVar, cast, get_args

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Static

from khtui.context.graph.model import TARGET_PREFIX, Node
from khtui.core.errors import KhtuiError
from khtui.ledger.entries import TaskType
from khtui.tui.i18n import _
from khtui.tui.panes.agent.prompt import Prompt
from khtui.tui.panes.base import spawn
from khtui.tui.widgets.lines import Line, LineView, RoleStyled

if TYPE_CHECKING:
    from khtui.tui.app import KhtuiApp

_TYPES: tuple[TaskType, ...] = get_args(TaskType)


class _TypeChooser(RoleStyled, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "turn(-1)", _("Previous type"), show=False, id="composer.previous_type"),
        Binding("right,l,space", "turn(1)", _("Next type"), id="composer.next_type"),
    ]
    value: TaskType = "develop"

    def render(self) -> Text:
        text = Text(no_wrap=True)
        for each in self._shown():
            text.append(each, "bold reverse" if each == self.value else self.role_style("muted"))
            text.append(" ")
        return text

    def action_turn(self, step: int) -> None:
        self.value = _TYPES[(_TYPES.index(self.value) + step) % len(_TYPES)]
        self.refresh()

    def on_click(self, event: events.Click) -> None:
        shown = self._shown()
        self.value = shown[min(" ".join(shown)[: event.x].count(" "), len(shown) - 1)]
        self.refresh()

    def _shown(self) -> tuple[TaskType, ...]:
        """All of them if they fit, and else from the chosen one on."""
        fits = len(" ".join(_TYPES)) <= self.size.width
        return _TYPES if fits else _TYPES[_TYPES.index(self.value) :]


class _TaskText(Prompt):
    def action_submit(self) -> None:
        """The text stays until the task exists."""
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

    def __init__(self) -> None:
        super().__init__()
        self._text = _TaskText()
        self._text.placeholder = _("What should be done?")
        self._type = _TypeChooser()
        self._target = Input(placeholder=_("a node, path or symbol; none infers it"), compact=True)
        self._target.cursor_blink = False
        self._offers = LineView(id="targets")
        self._offers.can_focus = self._sending = False

    @property
    def _ide(self) -> "KhtuiApp":
        return cast("KhtuiApp", self.app)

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
        self._ide.agent.prompt.focus()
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
        target, prompt = self._target.value.strip(), self._ide.agent.prompt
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
    def _look_up(self) -> None:
        async def look_up() -> None:
            typed = self._target.value
            offers = await self._ide.link.call("graph_targets", list[tuple[str, str]], typed=typed)
            self._show_offers(offers if self._target.has_focus else [])

        spawn(self, look_up, replaces="targets")

    async def _send(self) -> None:
        text, kind = self._text.text.strip(), self._type.value
        try:
            if not text:
                raise KhtuiError(_("Say what should be done."))
            task = await self._ide.link.call(
                "task_create", Node, text=text, task_type=kind, target=self._target.value
            )
        finally:
            self._sending = False
        self._ide.agent.say(text, kind, target=TARGET_PREFIX + task.id)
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
        lines = [Line(name, (f"  {hint}", "muted"), data=name) for name, hint in offers]
        self._offers.show(lines, 0)


async def open_composer(app: "KhtuiApp", target: str) -> None:
    if not app.agent.query(Composer):
        await app.agent.mount(Composer(), before=app.agent.prompt)
    app.action_prompt()
    app.call_later(app.agent.query_one(Composer).open, target)
