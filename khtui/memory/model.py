"""What clients are told about memory. Nothing here is heavy to import."""

from typing import Literal

import msgspec

from khtui.core.events import Event
from khtui.core.phrases import joined, phrase

Point = Literal[
    "session_start", "before_tool", "after_tool", "before_compaction", "stop", "session_end"
]


class Happening(msgspec.Struct):
    """A row of the event log."""

    time: float
    point: Point
    session: str
    agent: str = "khtui"
    tool: str = ""
    subject: str = ""
    """A tool's command or path, a run's outcome, or why a session began or ended."""
    failed: bool = False
    detail: str = ""


class Listed(msgspec.Struct):
    path: str
    """Within the memory folder; absolute for a skill from elsewhere."""
    group: str
    title: str
    line: int = 1


class Overview(msgspec.Struct):
    folder: str
    files: list[Listed]
    problems: list[str]
    review_due: bool


class Candidate(msgspec.Struct):
    id: str
    kind: Literal["pitfall", "skill"]
    title: str
    rule: str
    """For a skill draft, its description."""
    text: str


class Reviewed(msgspec.Struct):
    events: int
    added: list[str]
    waiting: list[Candidate]
    held_back: int

    def render(self) -> str:
        lines = [
            phrase(
                "Reviewed {0:,} events and the ledger: {1} new, {2} in the inbox.",
                self.events,
                len(self.added),
                len(self.waiting),
            ),
            *(f"  {each.id}  {each.title}" for each in self.waiting),
        ]
        if not all(each.title for each in self.waiting):
            lines.append(
                phrase("Only a person reads them: run `khtui memory inbox` at a terminal.")
            )
        if self.held_back:
            lines.append(
                phrase("{0:,} weaker candidates wait for the next review.", self.held_back)
            )
        return joined("\n", lines)


class Promotion(msgspec.Struct):
    diff: str
    digest: str
    """Names this exact change: promoting takes it, and refuses any other."""


class MemoryChanged(Event, tag="memory"):
    pass
