"""What was chosen for a turn, and why. Clients import this, so it imports nothing heavy."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from khtui.ledger.entries import TaskType

NO_CONTEXT = "context.none"
LATE_RULES = "context.rules"
"""Names a snapshot of rules alone, which adds to the one that went with the message."""


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """What steers the compiler, besides the message."""

    budget: int = 6000
    max_files: int = 12
    depth: int = 2
    task_type: TaskType | None = None
    target: str | None = None
    """A graph node, a symbol, a file or a folder, chosen by the person."""
    pinned: tuple[str, ...] = ()
    """Sources that go in whatever their rank."""
    dropped: tuple[str, ...] = ()
    """Sources that stay out whatever their rank."""
    only_target: bool = False
    """A target that is found brings its neighbours, and nothing that merely matches."""
    edited: tuple[str, ...] = ()
    """The files of the agent's patch."""
    findings: tuple[tuple[str, int], ...] = ()
    """Where its last verification found something."""


class Remark(NamedTuple):
    """Prose that goes with the code: a statement of the semantic graph, or an entry of memory."""

    source: str
    kind: str
    text: str
    reason: str
    forced: bool
    """Whether a person chose it. The others get only a share of the budget."""


class Item(msgspec.Struct, omit_defaults=True):
    source: str
    """`path:symbol`, `path`, or `node:ID`. It can be pinned or dropped by this name."""
    reason: str
    tokens: int
    path: str | None = None
    start_line: int | None = None
    end_line: int | None = None


class Snapshot(msgspec.Struct, kw_only=True):
    name: str = NO_CONTEXT
    """What the snapshot is about."""
    text: str = ""
    """Exactly what the model is sent. The same choice of the same code gives the same text."""
    tokens: int = 0
    budget: int
    included: list[Item] = []
    excluded: list[Item] = []
    notes: list[str] = []
    """What the person should know, such as that the index is not ready."""

    def render(self) -> str:
        text = self.text or "Nothing matches. Name a function, a file or a subsystem.\n"
        return (text + "\n".join(self.notes)).rstrip("\n")


def tokens_by_source(snapshots: Iterable[Snapshot]) -> dict[str, int]:
    tokens: dict[str, int] = {}
    for item in (each for snapshot in snapshots for each in snapshot.included):
        tokens[item.source] = tokens.get(item.source, 0) + item.tokens
    return tokens
