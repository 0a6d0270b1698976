"""What every pane is built on, and what panes ask of each other."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.dom import DOMNode
from textual.message import Message
from textual.worker import Worker

from khtui.core.errors import explain
from khtui.core.text import printable
from khtui.tui.i18n import _, translated
from khtui.tui.link import Link, ServiceEvent

if TYPE_CHECKING:
    from khtui.tui.app import KhtuiApp


@dataclass
class OpenLine(Message):
    """Show a line of the tree in the code pane."""

    path: str
    line: int
    callers: bool = False
    """With those of the function that holds it."""


@dataclass
class OpenSession(Message):
    """Show a conversation in the agent pane."""

    session: str
    entry: int | None = None
    """The ledger entry whose verdict to show."""


@dataclass
class TellAgent(Message):
    """Send the person's words to the agent, as if typed at the prompt."""

    text: str


def tell(node: DOMNode, text: str, *, error: bool = False) -> None:
    """A passing message. It is never read as markup."""
    shown = printable(translated(text))
    if error:
        node.app.notify(shown, severity="error", markup=False, timeout=10)
    else:
        node.app.notify(shown, markup=False)


def spawn(node: DOMNode, work: Callable[[], Awaitable[object]], replaces: str = "") -> Worker[Any]:
    """Run `work` beside the UI and report its failure. It cancels work with the same `replaces`."""

    async def guarded() -> None:
        try:
            await work()
        except Exception as error:
            tell(node, explain(error), error=True)

    job: Callable[[], Any] = guarded
    return node.run_worker(job, group=replaces or "default", exclusive=bool(replaces))


def converse(
    node: DOMNode, flow: Callable[[], Awaitable[object]], is_asking: Callable[[], bool] = bool
) -> None:
    """`spawn` for work that asks questions. What is typed ahead waits for them."""
    cast("KhtuiApp", node.app).hold_keys_for(spawn(node, flow), is_asking)


class Pane(Vertical):
    """A side pane is imported and mounted when first shown. It has one stylesheet in `styles/`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "tab,shift+tab", "other_part", _("The pane's other part"), False, id="move.other_part"
        )
    ]

    reloading: Worker[Any] | None = None

    @property
    def ide(self) -> "KhtuiApp":
        return cast("KhtuiApp", self.app)

    @property
    def link(self) -> Link:
        return self.ide.link

    @property
    def session(self) -> str:
        """The session in the agent pane."""
        return self.ide.session

    def draft_changed(self) -> None:
        """The person typed."""

    async def reload(self) -> None:
        """Read the pane's state afresh: when shown, and when events were missed."""

    def receive(self, event: ServiceEvent) -> None:
        """Take one service event. Only visible panes get them."""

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
