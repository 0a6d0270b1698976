"""What every pane is built on, and all that a pane may ask of the IDE."""

from typing import Any, ClassVar, Protocol

from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.worker import Worker

from khtui.core.events import Event
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenSession
from khtui.tui.link import Link
from khtui.tui.work import spawn, tell


class Ide(Protocol):
    """The app, as a pane sees it."""

    link: Link

    @property
    def session(self) -> str:
        """The session in the agent pane."""

    @property
    def draft(self) -> str:
        """What is typed at the prompt."""

    def say(self, text: str) -> None:
        """Send the person's words to the agent, as if typed at the prompt."""

    def action_prompt(self, text: str = "") -> None:
        """Go to the prompt, and put any `text` there for the person to send."""

    async def action_composer(self, target: str = "") -> None: ...

    async def action_pane(self, name: str) -> None: ...

    async def open_session(self, session: str | None) -> None: ...


class Pane(Vertical):
    """A part of the screen, with one sheet in `styles/`. A side pane loads when first shown."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "tab,shift+tab", "other_part", _("The pane's other part"), False, id="move.other_part"
        )
    ]

    RELOADS_ON: ClassVar[tuple[type[Event], ...]] = ()
    reloading: Worker[Any] | None = None

    def __init__(self, ide: Ide, id: str) -> None:
        super().__init__(id=id)
        self.ide, self.link = ide, ide.link

    @property
    def session(self) -> str:
        return self.ide.session

    def draft_changed(self) -> None:
        """Take note that the person typed at the prompt."""

    async def reload(self) -> None:
        """Read the pane's state afresh: when shown, and when events were missed."""

    def receive(self, event: Event) -> None:
        """Take one service event. Only visible panes get them."""
        if isinstance(event, self.RELOADS_ON):
            self.request_reload()

    def request_reload(self) -> None:
        self.reloading = spawn(self, self.reload, replaces="reload")

    def show_session(self, session: str | None, entry: int | None = None) -> None:
        """Open the session behind an item, if it has one."""
        if session:
            self.post_message(OpenSession(session, entry))
        else:
            tell(self, _("This was not made in a session."))

    def action_other_part(self) -> None:
        self.screen.focus_next(f"#{self.id} *")

    def focus_first(self) -> None:
        for widget in self.query():
            if widget.focusable and widget.display:
                widget.focus()
                return
