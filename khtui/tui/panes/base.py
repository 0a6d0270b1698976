"""What every pane is built on, and what panes ask of each other."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from textual.containers import Vertical
from textual.dom import DOMNode
from textual.message import Message

from khtui.core.errors import explain
from khtui.core.text import printable
from khtui.tui.link import Link, ServiceEvent

if TYPE_CHECKING:
    from khtui.tui.app import KhtuiApp


@dataclass
class OpenLine(Message):
    """Show a line of the tree in the code pane."""

    path: str
    line: int


@dataclass
class OpenSession(Message):
    """Show a conversation in the agent pane."""

    session: str


@dataclass
class TellAgent(Message):
    """Send the person's words to the agent, as if typed at the prompt."""

    text: str


def tell(node: DOMNode, text: str, *, error: bool = False) -> None:
    """A passing message. It is never read as markup."""
    if error:
        node.app.notify(printable(text), severity="error", markup=False, timeout=10)
    else:
        node.app.notify(printable(text), markup=False)


def spawn(node: DOMNode, work: Callable[[], Awaitable[object]], replaces: str = "") -> None:
    """Run `work` beside the UI and report its failure. It cancels work with the same `replaces`."""

    async def guarded() -> None:
        try:
            await work()
        except Exception as error:
            tell(node, explain(error), error=True)

    job: Callable[[], Any] = guarded
    node.run_worker(job, group=replaces or "default", exclusive=bool(replaces))


class Pane(Vertical):
    """A side pane is imported and mounted when first shown. It has one stylesheet in `styles/`."""

    @property
    def link(self) -> Link:
        return cast("KhtuiApp", self.app).link

    @property
    def session(self) -> str:
        """The session in the agent pane."""
        return cast("KhtuiApp", self.app).session

    @property
    def draft(self) -> str:
        """What stands in the prompt, unsent."""
        return cast("KhtuiApp", self.app).agent.prompt.text

    def draft_changed(self) -> None:
        """The person typed."""

    async def reload(self) -> None:
        """Read the pane's state afresh: when shown, and when events were missed."""

    def receive(self, event: ServiceEvent) -> None:
        """Take one service event. Only visible panes get them."""

    def request_reload(self) -> None:
        spawn(self, self.reload, replaces="reload")

    def focus_first(self) -> None:
        for widget in self.query():
            if widget.focusable and widget.display:
                widget.focus()
                return
