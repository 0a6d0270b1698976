"""What the board holds, and what clients are shown. It imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.events import Event
from khtui.core.phrases import phrase
from khtui.ledger.entries import TaskType
from khtui.pipeline.definition import PipelineDefinition

PipelineState = Literal["defined", "running", "paused", "archived"]
VisitState = Literal["open", "claimed", "done", "waiting", "routed", "finished", "failed"]
"""`done` awaits its gates and its routing, and `waiting` a person's approval."""
LIVE: tuple[VisitState, ...] = ("open", "claimed", "done", "waiting")


class GateResult(msgspec.Struct, omit_defaults=True):
    gate: str
    tree: str
    passed: bool
    evidence: str = ""
    entry: int | None = None
    """In the ledger."""


class Visit(msgspec.Struct, kw_only=True):
    """A task at one role. Each visit has its own id, so each is claimed and finished once."""

    task_id: int = 0
    task: int = 0
    """The id of the task's first visit, which names the whole task."""
    pipeline_id: str
    role: str
    attempt: int = 1
    state: VisitState = "open"
    title: str
    description: str = ""
    tags: list[str] = []
    task_type: TaskType | None = None
    stage: str | None
    """Its place in the chain, which a visit to a role outside the chain keeps."""
    base: str
    """The commit that the work starts from."""
    tree: str = ""
    """The work so far; empty until a role has had a worktree."""
    message: str = ""
    """The commit message that the work's author gave."""
    handed_over: str = ""
    """What the last role reported, or the evidence that sent the task back."""
    artifacts: list[str] = []
    result: str = ""
    route: str | None = None
    gates: list[GateResult] = []
    note: str = ""
    """Why it is waiting, was released or has failed; or where its patch went."""
    next_id: int | None = None
    claimant: str = ""
    created: float = 0
    claimed: float = 0
    woken: float = 0
    moved: float = 0
    tokens: int = 0

    @property
    def alert(self) -> "Alert":
        """What a person is told while it has failed, or waits for them."""
        text = phrase("Task {0} needs your approval: {1}", self.task, self.title)
        if self.state == "failed":
            text = phrase("Task {0} failed: {1}", self.task, self.note)
        return Alert(self.pipeline_id, self.moved, text)

    def render(self) -> str:
        then = f" → {self.next_id}" if self.next_id else ""
        head = f"{self.task_id:>5} {self.state:8} {' '.join(self.tags)}{then}  {self.title}"
        return f"{head}\n      {self.note}" if self.note else head


class Visits(msgspec.Struct):
    tasks: list[Visit]

    def render(self) -> str:
        return "\n".join(visit.render() for visit in self.tasks) or "There is no such task."


class Claim(msgspec.Struct):
    task_id: int
    brief: str

    def render(self) -> str:
        return f"task_id: {self.task_id}\n{self.brief}"


class Inspection(msgspec.Struct):
    visits: list[Visit]
    diff: str
    sessions: dict[str, str]

    def render(self) -> str:
        lines = [self.visits[0].description]
        for visit in self.visits:
            lines += [visit.render(), visit.result]
            lines += [f"gate {g.gate}: {'pass' if g.passed else 'fail'}" for g in visit.gates]
        lines += [f"artifact: {artifact}" for artifact in self.visits[-1].artifacts]
        return "\n".join(filter(None, [*lines, self.diff]))


class RoleState(msgspec.Struct):
    name: str
    state: Literal["working", "idle", "external", "unseeded"]
    session: str | None
    waiting: int
    mean_seconds: float | None


class Figures(msgspec.Struct):
    """A pipeline's rates over its latest 2,000 visits, and all that it has spent."""

    finished_per_hour: float | None
    first_pass_rate: float | None
    tokens: int
    cost: float | None

    def render(self) -> str:
        rates = ""
        if self.first_pass_rate is not None:
            rates = phrase("{0:.1f} finished an hour, ", self.finished_per_hour)
            rates += phrase("{0:.0%} at the first attempt, ", self.first_pass_rate)
        cost = "" if self.cost is None else phrase(", cost {0:.2f}", self.cost)
        return phrase("{0}{1:,} tokens{2}", rates, self.tokens, cost)


class Alert(Event, tag="alert"):
    pipeline_id: str
    time: float
    text: str


class PipelineStatus(msgspec.Struct):
    definition: PipelineDefinition
    state: PipelineState
    roles: list[RoleState]
    counts: dict[str, int]
    figures: Figures
    alerts: list[Alert]

    def render(self) -> str:
        lines = [f"{self.definition.id} ({self.state}): {' → '.join(self.definition.chain)}"]
        lines += [f"  {role.name}: {role.state}, {role.waiting} waiting" for role in self.roles]
        counts = ", ".join(f"{count} {state}" for state, count in self.counts.items())
        lines += [f"  tasks: {counts or 'none'}", f"  {self.figures.render()}"]
        return "\n".join([*lines, *(f"  ! {alert.text}" for alert in self.alerts)])


class Overview(msgspec.Struct):
    pipelines: list[PipelineStatus]

    def render(self) -> str:
        return "\n".join(each.render() for each in self.pipelines) or "No pipeline is defined."


class PackageReview(msgspec.Struct):
    pipeline_id: str
    digest: str
    needs_approval: str
    """Its commands and skills, in full; empty if it has none."""


class BoardChanged(Event, tag="board"):
    pipeline_id: str
