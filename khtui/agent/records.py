"""What a transcript holds, and what clients are told. Nothing here is heavy to import."""

import hashlib
from typing import Literal

import msgspec

from khtui.context.manifest import Item, Snapshot
from khtui.core.events import Event
from khtui.engines.messages import Channel, Reply, ToolCall, Usage
from khtui.kernel.diffs import FileDiff, Hunk
from khtui.ledger.entries import TaskType
from khtui.settings.context import History
from khtui.settings.schema import Mode
from khtui.verify.report import Evidence, Finding, SourceLine

TRANSCRIPT_FORMAT = 1
Outcome = Literal["done", "failed", "incomplete", "limit", "interrupted", "error"]
FileVersion = tuple[str, str]
"""A git mode and blob id."""


class _Record(msgspec.Struct, tag_field="type", omit_defaults=True):
    pass


class Started(_Record, tag="started"):
    format: int
    system: str
    """Fixed for the session, so that every request starts alike and stays cached."""


class UserSaid(_Record, tag="user"):
    text: str
    turn: int
    task_type: TaskType | None = None
    target: str | None = None
    files: list[str] = []
    """The real paths of the files outside the tree that it names, and so lets the model read."""


class ModelSaid(_Record, tag="model"):
    reply: Reply
    saw: int
    """How many records existed when it was asked. Later messages follow it in requests."""
    cost: float | None = None


class Spent(_Record, tag="spent"):
    """A request outside the conversation: a summary, the scout or the thinker."""

    usage: Usage
    cost: float | None = None


class ContextChosen(_Record, tag="context"):
    message: int
    """The index of the message that it was compiled for."""
    snapshot: Snapshot
    reused: bool = False
    choices: str = ""
    """A digest of what the person had pinned and excluded."""
    afresh: bool = False
    """Those choices had changed, so earlier snapshots are no longer sent."""
    wording: str = ""
    """A digest of the rules that it holds."""


class Rebased(_Record, tag="rebased"):
    """Which records make up the history from here on. Each number is a record's index."""

    start: int = 0
    dropped_before: int = 0
    """Only the person's messages are kept before this."""
    trimmed_before: int = 0
    """Tool output becomes a reference before this."""
    sealed_before: int = 0
    """No reference reaches before this."""
    task_start: int = 0
    preface: str = ""
    excluded: list[str] = []
    """The exclusions that the history has been screened for."""

    def sealed(self, end: int, excluded: list[str]) -> "Rebased":
        """The history that holds nothing from before record `end` but the person's messages."""
        cuts = dict.fromkeys(("dropped_before", "trimmed_before", "sealed_before"), end)
        return msgspec.structs.replace(self, preface="", excluded=excluded, **cuts)


class PlanStep(msgspec.Struct):
    text: str
    state: Literal["todo", "doing", "done"] = "todo"


class Planned(_Record, tag="plan"):
    steps: list[PlanStep]


class SessionConfig(msgspec.Struct, frozen=True, omit_defaults=True):
    """A session's own context settings. None follows the `[context]` setting of that name."""

    budget: int | None = None
    max_files: int | None = None
    depth: int | None = None
    reuse: bool | None = None
    history: History | None = None
    target: str | None = None
    pinned: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


class Configured(_Record, tag="configured"):
    config: SessionConfig


class OpenQuestion(msgspec.Struct):
    id: str
    text: str
    detail: str
    about: ToolCall | None = None


class Asked(_Record, tag="asked"):
    question: OpenQuestion | None
    """None once it is answered or withdrawn."""


class ToolAnswered(_Record, tag="tool"):
    call_id: str
    name: str
    text: str
    failed: bool = False


class Noted(_Record, tag="note"):
    """khtui's own words, shown to the person."""

    text: str
    for_model: bool = False
    unfolded: bool = False
    """The person asked to see it."""


class GitTold(_Record, tag="git"):
    """Where git stood, as the model was told. Only a change is told again."""

    text: str


class Judged(_Record, tag="judged"):
    entry: int
    verdict: str
    base: str
    tree: str
    evidence: Evidence | None = None


class ProposedPatch(msgspec.Struct):
    base: str
    tree: str
    message: str
    entry: int
    turn: int


class Proposed(_Record, tag="proposed"):
    """All the patches that wait to be queued, from here on."""

    turn: int
    """0 when the person's queueing left these."""
    patches: list[ProposedPatch]


class Stopped(_Record, tag="stopped"):
    outcome: Outcome
    summary: str
    passed: bool = False
    """There is a change, and it passed."""
    evidence: Evidence | None = None
    """What that pass rests on."""


class FileSeen(_Record, tag="seen"):
    """The content of a file as the model last knew it."""

    path: str
    digest: str


class Edited(_Record, tag="edited"):
    turn: int
    """0 when a person took back an edit."""
    path: str
    before: FileVersion | None
    after: FileVersion | None
    head: str


class Changing(_Record, tag="changing"):
    """A program is about to change the tree; with no fields, its changes have been journalled."""

    before: str = ""
    turn: int = 0
    only: list[str] | None = None
    head: str = ""


class Undone(_Record, tag="undone"):
    turn: int
    left: list[str] = []
    """Files whose edits were not in the tree then, and can still be undone."""


class HunkAccepted(_Record, tag="accepted"):
    hunk: str


class ModeChosen(_Record, tag="mode"):
    mode: Mode


class Assigned(_Record, tag="assigned"):
    """A pipeline gives a role's session a task; with no fields, it takes the task away."""

    worktree: str = ""
    prompt: str = ""
    tools: list[str] = []
    title: str = ""


class SkillLoaded(_Record, tag="skill"):
    name: str
    text: str
    tools: list[str]
    typed: bool
    """By the person, as a slash command. Otherwise the text is a tool's result."""


Record = (
    Started
    | UserSaid
    | ModelSaid
    | ToolAnswered
    | Noted
    | GitTold
    | Judged
    | Proposed
    | Stopped
    | FileSeen
    | Edited
    | Changing
    | Undone
    | HunkAccepted
    | ModeChosen
    | Spent
    | ContextChosen
    | Rebased
    | Planned
    | Configured
    | Asked
    | Assigned
    | SkillLoaded
)


class Status(msgspec.Struct):
    running: bool = False
    activity: str = ""
    usage: Usage = msgspec.field(default_factory=Usage)
    cost: float | None = None
    window: int = 0
    window_used: int = 0
    plan: list[PlanStep] = []
    mode: Mode | None = None
    """None follows the `agent.mode` setting."""
    question: OpenQuestion | None = None


class SessionView(msgspec.Struct):
    """A session as it stands. Events after `last_event` continue it exactly."""

    id: str
    title: str
    records: list[Record]
    streaming: dict[Channel, str]
    status: Status
    last_event: int
    earlier: int = 0
    """How many records come before `records`. `session_records` gives them."""
    warning: str = ""
    """Damage that was found in opening it."""


class RecordPage(msgspec.Struct):
    records: list[Record]
    earlier: int


class SessionRow(msgspec.Struct):
    id: str
    title: str
    updated: float
    running: bool


class AuditLine(msgspec.Struct):
    """One tool call that policy allowed or refused."""

    time: float
    session: str
    tool: str
    subject: str
    allowed: bool
    reason: str


class Setup(msgspec.Struct):
    """What the status line shows, and what keeps the agent from starting."""

    model: str
    branch: str
    mode: Mode
    engine_problem: str | None
    sandbox_problem: str | None
    review_due: bool = False
    is_series: bool = False
    git_is_at: str = ""
    """What git has under way, and how many files conflict."""
    root: str = ""


class Preview(msgspec.Struct):
    snapshot: Snapshot
    sent: bool
    config: SessionConfig
    exclusions: list[str]
    memory: list[Item] = []
    """L1 and L2, which are in the system prompt."""
    unmatched: list[str] = []
    """The exclusions that match nothing in the tree."""


class PatchView(msgspec.Struct):
    base: str
    tree: str
    diff: str
    accepted: list[str] = []
    verdict: str | None = None
    """The ledger's verdict on exactly this content, if it has one."""
    evidence: Evidence | None = None
    executed: list[SourceLine] = []
    not_executed: list[SourceLine] = []
    is_compiled: bool = False
    """Whether a compiler has seen its changed C lines, other than those `not_compiled`."""
    not_compiled: list[SourceLine] = []
    findings: list[Finding] = []


def hunk_id(file: FileDiff, hunk: Hunk | None) -> str:
    """Names a hunk, or a file change that has none, for as long as it stays the same."""
    text = [file.path, str(hunk.old_start), *hunk.lines] if hunk else file.header
    return hashlib.sha256("\n".join(text).encode()).hexdigest()[:16]


class RecordAdded(Event, tag="record"):
    session: str
    record: Record


class Streamed(Event, tag="stream"):
    session: str
    channel: Channel
    text: str


class StreamDropped(Event, tag="stream_dropped"):
    """What was streamed will not become a reply."""

    session: str


class StatusChanged(Event, tag="status"):
    session: str
    status: Status


class SetupChanged(Event, tag="setup"):
    """`agent_setup` would now give another answer."""


class FilesChanged(Event, tag="files"):
    """Files of the work tree may have been written, so a verdict may be for other content."""


class SessionChanged(Event, tag="session"):
    session: str
    title: str
