"""What clients are told about memory. Nothing here is heavy to import."""

from typing import Literal

import msgspec

from khtui.core.events import Event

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
    """A path within the memory folder, or an absolute one for a skill from elsewhere."""
    group: str
    title: str
    line: int = 1


class MemoryOverview(msgspec.Struct):
    folder: str
    files: list[Listed]
    problems: list[str]
    review_due: bool


class Candidate(msgspec.Struct):
    id: str
    kind: Literal["pitfall", "skill"]
    title: str
    rule: str
    """What to do about a pitfall, or a skill draft's description."""
    text: str


class Reviewed(msgspec.Struct):
    events: int
    added: list[str]
    waiting: list[Candidate]
    held_back: int

    def render(self) -> str:
        lines = [
            f"Reviewed {self.events:,} events and the ledger: {len(self.added)} new, "
            f"{len(self.waiting)} in the inbox.",
            *(f"  {each.id}  {each.title}" for each in self.waiting),
        ]
        if not all(each.title for each in self.waiting):
            lines.append("Only a person reads them: run `khtui memory inbox` at a terminal.")
        if self.held_back:
            lines.append(f"{self.held_back:,} weaker candidates wait for the next review.")
        return "\n".join(lines)


class Promotion(msgspec.Struct):
    diff: str
    digest: str
    """The fingerprint of this exact change. Promoting takes it, and refuses any other."""


class MemoryChanged(Event, tag="memory"):
    pass
