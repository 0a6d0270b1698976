"""The board: activity, pipelines, a form for a new one, and the archive."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from khtui import api
from khtui.core.events import Event
from khtui.pipeline.model import LIVE, BoardChanged, PipelineStatus, Visit, VisitState
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.panes.board import flows, rows
from khtui.tui.panes.board.form import CREATE, Form
from khtui.tui.panes.board.rows import BoardItem
from khtui.tui.widgets.lines import Line, LineView, text_lines
from khtui.tui.work import converse, spawn, spawned

_VIEWS = (_("Activity"), _("Pipelines"), _("New"), _("Archive"))
ACTIVITY, PIPELINES, NEW, ARCHIVE = range(4)
_REFRESH_SECONDS = 0.2
_SHOWN = 200
_UNFINISHED: tuple[VisitState, ...] = (*LIVE[1:], "failed")
_FLOWS: dict[str, tuple[Callable[[Pane, BoardItem], Awaitable[object]], tuple[int, ...]]] = {
    "push": (flows.push, (ACTIVITY, PIPELINES)),
    "run": (flows.start_or_pause, (ACTIVITY, PIPELINES)),
    "decide": (flows.decide, (ACTIVITY, PIPELINES)),
    "retry": (flows.retry, (ACTIVITY, PIPELINES)),
    "session": (flows.open_session, (ACTIVITY, PIPELINES)),
    "pack": (flows.pack, (PIPELINES,)),
    "archive": (flows.archive, (PIPELINES,)),
    "restore": (flows.restore, (ARCHIVE,)),
    "delete": (flows.delete, (ARCHIVE,)),
}
"""What a key does to the place under the cursor, and the views that offer it."""


class _Columns(LineView):
    """The board's list. In the Pipelines view, left and right choose a role's column."""

    def action_sideways(self, direction: int) -> None:
        assert isinstance(self.parent, BoardPane)
        if not self.parent.move_column(direction):
            super().action_sideways(direction)


class BoardPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(str(n + 1), f"view({n})", name, False, id=f"board.view{n}")
            for n, name in enumerate(_VIEWS)
        ),
        keys.SWITCH.does("next_view", _("Next view"), "board.next_view", show=False),
        keys.NEW.does(f"view({NEW})", _("New"), "board.new", show=False),
        keys.TASK.does("flow('push')", _("Task"), "board.push"),
        Binding("P", "flow('run')", _("Start/pause"), id="board.run"),
        keys.ACCEPT.does("flow('decide')", _("Approve"), "board.decide"),
        keys.AGAIN.does("flow('retry')", _("Retry"), "board.retry"),
        keys.SESSION.does("flow('session')", _("Session"), "board.session"),
        keys.EXPORT.does("flow('pack')", _("Pack"), "board.pack", show=False),
        keys.REJECT.does("flow('archive')", _("Archive"), "board.archive"),
        keys.IMPORT.does("unpack", _("Import"), "board.unpack", show=False),
        keys.UNDO.does("flow('restore')", _("Restore"), "board.restore"),
        keys.REMOVE.does("flow('delete')", _("Delete for good"), "board.delete"),
    ]

    def __init__(self, ide: Ide, id: str) -> None:
        super().__init__(ide, id)
        self._tabs, self._list = LineView("views", focusable=False), _Columns()
        self._pipelines: list[tuple[PipelineStatus, list[Visit]]] = []
        self._form = Form()
        self._view = self._column = 0
        self._stale = False
        self._reading = asyncio.Lock()
        self._offered = (ACTIVITY, False)

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self._list)

    async def reload(self) -> None:
        async with self._reading:  # or a slow reading would be drawn over a later one
            overview = await self.link.invoke(api.pipeline_status)
            self._pipelines = [(each, await self._visits(each)) for each in overview.pipelines]
        self._draw()

    def receive(self, event: Event) -> None:
        async def soon() -> None:
            await asyncio.sleep(_REFRESH_SECONDS)  # a busy board is drawn five times a second
            self._stale = False
            await self.reload()

        if isinstance(event, BoardChanged) and not self._stale:
            self._stale = True
            spawn(self, soon)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action != "flow":
            return True
        return (
            isinstance(self._list.data, BoardItem) and self._view in _FLOWS[str(parameters[0])][1]
        )

    def action_view(self, view: int) -> None:
        self._view = view
        self._draw(cursor=0)

    def action_next_view(self) -> None:
        self.action_view((self._view + 1) % len(_VIEWS))

    @spawned(asks=True)
    async def action_unpack(self) -> None:
        if await flows.unpack(self):
            self.action_view(PIPELINES)

    def action_flow(self, name: str) -> None:
        converse(self, partial(_FLOWS[name][0], self, self._list.data))

    def move_column(self, direction: int) -> bool:
        if self._view == PIPELINES and isinstance(place := self._list.data, BoardItem):
            self._column = max(0, min(self._column + direction, len(place.pipeline.roles) - 1))
            self._draw(self._list.cursor)
        return self._view == PIPELINES

    def on_resize(self) -> None:
        self._draw()

    @on(LineView.Chosen)
    def _open(self) -> None:
        if isinstance(place := self._list.data, str):
            self._fill_in(place)
        elif place and place.visit:
            converse(self, partial(flows.inspect, self, place.visit))
        elif place and place.role:
            self.action_flow("session")

    async def _visits(self, status: PipelineStatus) -> list[Visit]:
        """Return, newest first, all that need a person or are under way, and the latest others."""
        found: dict[int, Visit] = {}
        for states in (_UNFINISHED, ()) if status.state != "archived" else ():
            listed = await self.link.invoke(
                api.pipeline_list, status.definition.id, states, limit=_SHOWN, newest_first=True
            )
            found |= {visit.task_id: visit for visit in listed.tasks}
        return sorted(found.values(), key=lambda visit: -visit.task_id)

    def _draw(self, cursor: int | None = None) -> None:
        names = [
            (f"{n + 1} {name}  ", "heading" if n == self._view else "muted")
            for n, name in enumerate(_VIEWS)
        ]
        self._tabs.show([Line(*names)])
        active = [each for each in self._pipelines if each[0].state != "archived"]
        empty = _("A pipeline passes tasks through a team of agents.\ni makes one.")
        if self._view == NEW:
            lines = self._form.lines()
        elif self._view == ARCHIVE:
            lines = list(
                rows.archive([p for p, _visits in self._pipelines if p.state == "archived"])
            )
            empty = _("Nothing is archived. x in Pipelines puts one here, deleting nothing.")
        elif self._view == PIPELINES:
            width = max(1, self.size.width - 2)
            lines = [line for each in active for line in rows.columns(*each, width, self._column)]
        else:
            lines = list(rows.activity(active))
        if lines and cursor is None:
            self._list.update(lines, self._identity)
        else:
            self._list.show(lines or text_lines(empty, "muted"), cursor)
        if self._offered != (offered := (self._view, bool(lines))):  # redrawing the footer is slow
            self._offered = offered
            self.refresh_bindings()

    def _identity(self, place: BoardItem | str) -> object:
        if isinstance(place, str):
            return place
        return place.name, place.visit and place.visit.task, place.role and place.role.name

    @spawned(asks=True)
    async def _fill_in(self, field: str) -> None:
        if field == CREATE:
            await self._form.create(self)
            self._form = Form()
            self.action_view(PIPELINES)
        else:
            await self._form.edit(self, field)
            self._draw()
