"""What the board's views show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import set_cell_size

from khtui.core.text import first_line, printable
from khtui.pipeline.model import LIVE, Inspection, PipelineStatus, RoleState, Visit
from khtui.tui.i18n import _, translated
from khtui.tui.jumps import OpenSession
from khtui.tui.widgets.lines import Line, Span, diff_lines, remark, text_lines
from khtui.tui.words import padded, state_word

_ROLES = {
    "failed": "bad",
    "waiting": "warn",
    "finished": "good",
    "running": "good",
    "paused": "warn",
}
_URGENCY = ("failed", "waiting", "claimed", "done", "open", "finished")
_MARKS = {"open": "·", "claimed": "▸", "done": "…", "waiting": "?", "failed": "✗"}
_COLUMN_ROWS = 30
_NARROWEST_COLUMN = 14


@dataclass
class BoardItem:
    """What the cursor is on."""

    pipeline: PipelineStatus
    visit: Visit | None = None
    """The line's task, or that in the chosen column."""
    role: RoleState | None = None

    @property
    def name(self) -> str:
        return self.pipeline.definition.id


def activity(pipelines: Sequence[tuple[PipelineStatus, list[Visit]]]) -> Iterator[Line]:
    shown = [(p, v) for p, visits in pipelines for v in visits if v.state in _URGENCY]
    shown.sort(key=lambda pair: (_URGENCY.index(pair[1].state), -pair[1].moved))
    urgent = sum(visit.state in ("failed", "waiting") for _status, visit in shown)
    yield from (_task(*pair) for pair in shown[:urgent])
    for status, _visits in pipelines:
        yield _title(status)
        for role in status.roles:
            waiting = _("  {count} waiting").format(count=role.waiting) if role.waiting else ""
            state = (state_word(role.state), "accent" if role.state == "working" else "muted")
            yield Line(
                f"  {padded(role.name, 14)}", state, waiting, data=BoardItem(status, role=role)
            )
        for alert in status.alerts[:1]:
            yield Line(
                (f"  ! {first_line(translated(alert.text), 300)}", "warn"), data=BoardItem(status)
            )
    yield from (_task(*pair) for pair in shown[urgent:])


def columns(status: PipelineStatus, visits: list[Visit], width: int, column: int) -> Iterator[Line]:
    place, cell = BoardItem(status), max(_NARROWEST_COLUMN, width // len(status.roles))
    first = max(0, min(column, len(status.roles) - 1) - max(1, width // cell) + 1)
    yield _title(status)
    yield Line("  ", *_chain(status), data=place)
    yield Line(remark(status.figures.render()), data=place)
    heads = []
    for index, role in enumerate(status.roles):
        mean = f" {role.mean_seconds:.0f}s" if role.mean_seconds is not None else ""
        heads.append(
            (set_cell_size(f"{role.name}{mean}", cell), "accent" if index == column else "heading")
        )
    yield Line(
        *heads[first:], data=BoardItem(status, role=status.roles[min(column, len(heads) - 1)])
    )
    live = [visit for visit in reversed(visits) if visit.state in (*LIVE, "failed")]
    stacks = [[v for v in live if v.role == role.name][:_COLUMN_ROWS] for role in status.roles]
    for row in zip_longest(*stacks):
        cells = [_cell(visit, cell, chosen=index == column) for index, visit in enumerate(row)]
        yield Line(*cells[first:], data=BoardItem(status, row[min(column, len(row) - 1)]))


def archive(pipelines: Sequence[PipelineStatus]) -> Iterator[Line]:
    for status in pipelines:
        tasks = _("  {count} tasks").format(count=sum(status.counts.values()))
        yield Line((status.definition.id, "heading"), (tasks, "muted"), data=BoardItem(status))


def inspector(inspection: Inspection) -> Iterator[Line]:
    """Yield a task's route and diff. A visit's lines open its role's session."""
    last = inspection.visits[-1]
    yield from text_lines(inspection.visits[0].description, "muted")
    yield Line((_("Route (Enter opens the role's session)"), "heading"))
    for visit in inspection.visits:
        session = inspection.sessions.get(visit.role)
        data = OpenSession(session) if session else None
        about = _(" attempt {attempt} · {tokens} tokens").format(
            attempt=visit.attempt, tokens=visit.tokens
        )
        yield Line(_state(visit.state), (visit.role, "accent"), (about, "muted"), data=data)
        yield from (text_lines(_indented(visit.result), data=data) if visit.result else ())
        for gate in visit.gates:
            yield Line(("  ✓ ", "good") if gate.passed else ("  ✗ ", "bad"), gate.gate, data=data)
            if not gate.passed:
                yield from text_lines(_indented(gate.evidence), "muted", data)
    yield Line((last.note, _ROLES.get(last.state, "")))
    yield Line((_("Artifacts: "), "heading"), ", ".join(last.artifacts) or "-")
    yield from diff_lines(inspection.diff)


def _title(status: PipelineStatus) -> Line:
    definition = status.definition
    spans = (f"{definition.id} ", "heading"), _state(status.state), (definition.folder, "muted")
    return Line(*spans, data=BoardItem(status))


def _task(status: PipelineStatus, visit: Visit) -> Line:
    where = f"#{visit.task} {visit.role}" + (f" ({visit.attempt})" if visit.attempt > 1 else "")
    note = remark(first_line(translated(visit.note), 300))
    return Line(
        _state(visit.state),
        (f"{where} ", "accent"),
        visit.title,
        note,
        data=BoardItem(status, visit),
    )


def _chain(status: PipelineStatus) -> Iterator[Span]:
    for role in status.definition.chain:
        gates = [
            gate.name.partition(" after ")[0]
            for gate in status.definition.gates
            if gate.after == role
        ]
        yield f"({role})", "accent"
        yield (f"─[{first_line(', '.join(gates), 24)}]─▶", "warn") if gates else ("─▶", "muted")
    yield _("queue"), "good"


def _cell(visit: Visit | None, width: int, chosen: bool) -> Span:
    text = printable(f"{_MARKS[visit.state]} #{visit.task} {visit.title}") if visit else ""
    role = _ROLES.get(visit.state if visit else "", "" if chosen else "muted")
    return f"{set_cell_size(text.expandtabs(1), width - 1)} ", role


def _state(state: str) -> Span:
    return state_word(state, 9), _ROLES.get(state, "muted")


def _indented(text: str) -> str:
    return "    " + translated(text).strip().replace("\n", "\n    ")
