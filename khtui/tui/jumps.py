"""Where a line can lead. Posting one of these takes the person there."""

from dataclasses import dataclass

from textual.message import Message


@dataclass
class OpenLine(Message):
    """Show a line of the tree in the code pane."""

    path: str
    line: int
    callers: bool = False
    """With those of the function that holds it."""


@dataclass
class OpenUncommitted(Message):
    """Show all uncommitted changes in the diff pane."""


@dataclass
class OpenSession(Message):
    """Show a conversation in the agent pane."""

    session: str
    entry: int | None = None
    """The ledger entry whose verdict to show."""
