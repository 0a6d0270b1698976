"""The board: activity, pipelines, a form for a new one, and the archive."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from khtui.core.i18n import _
from khtui.pipeline.definition import Definition
from khtui.pipeline.model import (
    LIVE,
    Inspection,
    Overview,
    PackageReview,
    PipelineStatus,
    Visit,
    Visits,
)
from khtui.tui.link import ServiceEvent
from khtui.tui.panes.base import OpenSession, Pane, spawn, tell
from khtui.tui.panes.board import rows
from khtui.tui.panes.board.form import CREATE, Form
from khtui.tui.panes.board.rows import Place
from khtui.tui.widgets.dialogs import Approval, AskText, Viewer
from khtui.tui.widgets.lines import Line, LineView, text_lines

_VIEWS = (_("Activity"), _("Pipelines"), _("New"), _("Archive"))
ACTIVITY, PIPELINES, NEW, ARCHIVE = range(4)
_REFRESH_SECONDS = 0.2
_SHOWN = 200
# Each action: its key, its label, and the views that offer it.
_ACTIONS = {
    "push": ("t", _("Task"), (ACTIVITY, PIPELINES)),
    "run": ("s", _("Start/pause"), (ACTIVITY, PIPELINES)),
    "decide": ("a", _("Approve"), (ACTIVITY,)),
    "retry": ("r", _("Retry"), (ACTIVITY,)),
    "pack": ("e", _("Pack"), (PIPELINES,)),
    "archive": ("x", _("Archive"), (PIPELINES,)),
    "unpack": ("i", _("Import"), (PIPELINES, NEW)),
    "restore": ("u", _("Restore"), (ARCHIVE,)),
    "delete": ("X", _("Delete for good"), (ARCHIVE,)),
}


class _Columns(LineView):
    """In the Pipelines view, left and right choose a role's column."""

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
        *(
            Binding(key, f"do({name!r})", label, id=f"board.{name}")
            for name, (key, label, _in) in _ACTIONS.items()
        ),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._tabs, self._list = LineView(id="views"), _Columns()
        self._tabs.can_focus = False
        self._pipelines: list[tuple[PipelineStatus, list[Visit]]] = []
        self._form = Form()
        self._view = self._column = 0
        self._stale = False

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self._list)

    async def reload(self) -> None:
        overview = await self.link.call("pipeline_status", Overview)
        self._pipelines = [(each, await self._visits(each)) for each in overview.pipelines]
        self._draw()

    def receive(self, event: ServiceEvent) -> None:
        async def soon() -> None:
            await asyncio.sleep(_REFRESH_SECONDS)  # a busy board is drawn five times a second
            self._stale = False
            await self.reload()

        if event["event"] == "board" and not self._stale:
            self._stale = True
            spawn(self, soon)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "do" or self._view in _ACTIONS[str(parameters[0])][2]

    def action_view(self, view: int) -> None:
        self._view = view
        self._draw(cursor=0)
        self.refresh_bindings()

    def action_do(self, name: str) -> None:
        if name == "unpack":
            spawn(self, self._unpack)
        elif isinstance(place := self._list.data, Place):
            act: Callable[[Place], Awaitable[None]] = getattr(self, f"_{name}")
            spawn(self, lambda: act(place))
        else:
            tell(self, _("Move to a pipeline first."))

    def move_column(self, direction: int) -> bool:
        if self._view == PIPELINES and isinstance(place := self._list.data, Place):
            self._column = max(0, min(self._column + direction, len(place.pipeline.roles) - 1))
            self._draw()
        return self._view == PIPELINES

    def on_resize(self) -> None:
        self._draw()

    @on(LineView.Chosen)
    def _open(self) -> None:
        if isinstance(place := self._list.data, str):
            spawn(self, lambda: self._fill_in(place))
        elif place and (visit := self._visit(place)):
            spawn(self, lambda: self._inspect(visit))
        elif place and place.role and place.role.session:
            self.post_message(OpenSession(place.role.session))

    async def _visits(self, status: PipelineStatus) -> list[Visit]:
        """Newest first: all that need a person or are under way, and the latest others."""
        found: dict[int, Visit] = {}
        for states in ((*LIVE[1:], "failed"), ()) if status.state != "archived" else ():
            asked = {"pipeline_id": status.definition.id, "limit": _SHOWN, "newest_first": True}
            listed = await self.link.call("pipeline_list", Visits, states=states, **asked)
            found |= {visit.task_id: visit for visit in listed.tasks}
        return sorted(found.values(), key=lambda visit: -visit.task_id)

    def _draw(self, cursor: int | None = None) -> None:
        names = [
            (f"{n + 1} {name}  ", "heading" if n == self._view else "muted")
            for n, name in enumerate(_VIEWS)
        ]
        self._tabs.show([Line(*names)])
        active = [each for each in self._pipelines if each[0].state != "archived"]
        empty = _("A pipeline passes tasks through a team of agents.\n3 makes one.")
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
        self._list.show(lines or text_lines(empty, "muted"), cursor)

    def _visit(self, place: Place) -> Visit | None:
        return place.visits[min(self._column, len(place.visits) - 1)] if place.visits else None

    async def _ask(self, question: str, value: str = "") -> str | None:
        return await self.app.push_screen_wait(AskText(question, value))

    async def _send(self, name: str, place: Place, **arguments: object) -> None:
        await self.link.send(name, pipeline_id=place.pipeline.definition.id, **arguments)

    async def _inspect(self, visit: Visit, dialog: type[Viewer] = Viewer) -> object:
        inspection = await self.link.call("pipeline_inspect", Inspection, task_id=visit.task_id)
        lines = list(rows.inspector(inspection))
        chosen = await self.app.push_screen_wait(
            dialog(f"#{visit.task} {visit.title}", lines, wrap=True)
        )
        if isinstance(chosen, OpenSession):
            self.post_message(OpenSession(chosen.session))
        return chosen

    async def _fill_in(self, field: str) -> None:
        if field == CREATE:
            await self.link.call("pipeline_define", Definition, **self._form.definition())
            self._form = Form()
            self.action_view(PIPELINES)
        else:
            await self._form.edit(self.app, self.link, field)
            self._draw()

    async def _push(self, place: Place) -> None:
        if title := await self._ask(_("The task's title, which becomes the patch's subject")):
            description = await self._ask(_("Describe it (optional)"))
            await self._send("pipeline_push", place, title=title, description=description or "")

    async def _run(self, place: Place) -> None:
        await self._send(
            "pipeline_pause" if place.pipeline.state == "running" else "pipeline_deploy", place
        )

    async def _decide(self, place: Place) -> None:
        if not ((visit := self._visit(place)) and visit.state == "waiting"):
            tell(self, _("Move to a task that is waiting for you."))
        elif (answer := await self._inspect(visit, Approval)) is True:
            await self.link.send("pipeline_approve", task_id=visit.task_id)
        elif answer is False and (reason := await self._ask(_("Why does it go back?"))):
            await self.link.send(
                "pipeline_approve", task_id=visit.task_id, approve=False, reason=reason
            )

    async def _retry(self, place: Place) -> None:
        if visit := self._visit(place):
            await self.link.send("pipeline_retry", task_id=visit.task_id)

    async def _pack(self, place: Place) -> None:
        name = place.pipeline.definition.id
        if to := await self._ask(_("Pack it, with any finished patches, as"), f"~/{name}.zip"):
            await self._send("pipeline_pack", place, to=to, run=True)
            tell(self, _("Written to {path}").format(path=to))

    async def _unpack(self) -> None:
        if not (package := await self._ask(_("The package's full path"))):
            return
        review = await self.link.call("pipeline_review_package", PackageReview, package=package)
        lines = text_lines(review.needs_approval)
        dialog = Approval(_("Import these commands and skills?"), lines, wrap=True)
        if not review.needs_approval or await self.app.push_screen_wait(dialog):
            await self.link.send("pipeline_import", package=package, approved=review.digest)
            self.action_view(PIPELINES)

    async def _archive(self, place: Place) -> None:
        await self._send("pipeline_archive", place)

    async def _restore(self, place: Place) -> None:
        await self._send("pipeline_archive", place, undo=True)

    async def _delete(self, place: Place) -> None:
        question = _("This cannot be undone. Type {id} to delete it and its tasks")
        if typed := await self._ask(question.format(id=place.pipeline.definition.id)):
            await self._send("pipeline_delete", place, confirm=typed)
