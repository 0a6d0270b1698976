"""The graph pane's state: what is shown, what is selected, and keeping edits safe."""

import asyncio
import gc
from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult

from khtui import api
from khtui.agent.records import (
    Configured,
    ContextChosen,
    Edited,
    FilesChanged,
    Judged,
    RecordAdded,
    SetupChanged,
    Stopped,
    ToolAnswered,
    Undone,
    UserSaid,
)
from khtui.context.graph.model import (
    MAX_COORDINATE,
    Edit,
    Graph,
    GraphChanged,
    GraphItem,
    Node,
)
from khtui.context.graph.task_map import Touched
from khtui.core.errors import KhtuiError
from khtui.core.events import Event
from khtui.ledger.entries import LedgerGrew
from khtui.tui.i18n import _, translated
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.panes.graph.asking import Question
from khtui.tui.panes.graph.canvas import Canvas
from khtui.tui.panes.graph.draft import Draft
from khtui.tui.panes.graph.grid import TITLES
from khtui.tui.panes.graph.header import Fact, header_line
from khtui.tui.panes.graph.layout import Slot, placing
from khtui.tui.panes.graph.panel import Panel
from khtui.tui.panes.graph.scene import CodeScene, Scene, SemanticScene
from khtui.tui.panes.graph.task_scene import TaskScene
from khtui.tui.panes.graph.weighing import Tokens, Weighed
from khtui.tui.widgets.lines import LazyLines, Line
from khtui.tui.work import Work, converse, spawn, tell

_RETRY_SECONDS = 2
_SETTLE_SECONDS = 0.05
_FOLLOW_SECONDS = 0.3
_STEPS = (UserSaid, ContextChosen, Configured, ToolAnswered, Edited, Undone, Judged, Stopped)
_EMPTY = (
    _("The graph says what the system does, and what a change must respect."),
    _("i adds a node · F proposes capabilities for a folder"),
    _("T proposes rules from the conversation · F1 lists the keys"),
)


class GraphViewer(Pane):
    def __init__(self, ide: Ide, id: str) -> None:
        super().__init__(ide, id)
        self.work = Draft()
        self.semantic = SemanticScene()
        self.task_view = TaskScene(self.semantic)
        self.scene: Scene = self.semantic
        self.prefers_task = True
        self._weighed: Weighed | None = None
        self._following = self._is_behind = self._edited = False
        self._windows: dict[Scene, tuple[str, str, int, tuple[int, int]]] = {}
        """The selection and the window of each view that is not shown."""
        self.node = ""
        self.item = ""
        """The key of the node's relation or mapping, when one of those is selected."""
        self.busy = ""
        self.canvas = Canvas(self, self.scene)
        self.outlined = False
        self.question = Question()
        self._header, self._summary, self._details = map(Panel, ("facts", "summary", "details"))
        self._outline: Sequence[Line] = []
        self._outline_rows: dict[str, int] = {}
        self._counts = (0, 0)
        self._offline = self._keeping = False
        self.choosing = asyncio.Lock()
        self._talking = asyncio.Lock()
        """Drafts, saves and reloads reach the service in order."""

    @property
    def graph(self) -> Graph:
        return self.work.graph

    @property
    def selected(self) -> GraphItem | None:
        return self.graph.items.get(self.item or self.node) if not self.shows_code else None

    @property
    def function(self) -> Touched | None:
        """The selected function of the task view."""
        return self.task_view.functions.get(self.node) if self.scene is self.task_view else None

    @property
    def shows_code(self) -> bool:
        return isinstance(self.scene, CodeScene)

    def compose(self) -> ComposeResult:
        self.question.display = False
        yield from (self._header, self.canvas, self._summary, self._details, self.question)

    def on_mount(self) -> None:
        # Walking all that start-up made would stall one key press in twenty by 100 ms or more.
        self.call_after_refresh(gc.freeze)

    def focus_first(self) -> None:
        self.screen.set_focus(self.canvas, False)

    def receive(self, event: Event) -> None:
        match event:
            case GraphChanged():
                self.request_reload()
            case RecordAdded() if isinstance(event.record, _STEPS):
                # An edit is recorded before it is written, so the step after it checks too.
                follows_edit, self._edited = self._edited, isinstance(event.record, Edited | Undone)
                if follows_edit or self._edited:
                    spawn(self, self.check_mappings, replaces="check")
                if event.session == self.session:
                    self._fall_behind()
            case LedgerGrew() | SetupChanged() | FilesChanged():
                self._fall_behind()

    async def reload(self) -> None:
        self._header.show_lines([Line((_("reading the task…"), "accent"))])
        # Keys wait for this, so inference and the check of mappings come after it.
        try:
            await self._read_task(infer=False)
        finally:
            await self.read_graph()
        self._fall_behind(at_once=True)
        spawn(self, self.check_mappings, replaces="check")

    async def read_graph(self) -> None:
        async with self._talking:
            self.work.load(await self.link.invoke(api.graph_open), self.task_view.task.suggested)
        self.redraw(reveal=False)

    async def follow_task(self) -> None:
        suggested = self.task_view.task.suggested
        await self._read_task()
        if suggested == self.task_view.task.suggested:
            self.redraw(reveal=False)
        else:
            await self.read_graph()

    def enter(self, scene: Scene) -> None:
        """Show another view, as it was left."""
        self._switch(scene)
        self.redraw()

    async def weigh(self, sent: Tokens, *, always: bool = True) -> None:
        """Say what the change just made does to the request after one that held `sent`."""
        earlier = self._weighed
        before = earlier.after if earlier and earlier.sent == sent else sent
        after = await self.link.invoke(api.context_weigh, self.session)
        if always or after != before:
            self._weighed = Weighed(sent, before, after)
            self.show_header()
            self.app.clear_notifications()
            tell(self, self._weighed.account(self.graph))

    async def check_mappings(self) -> None:
        if mappings := self.graph.mappings():
            found = await self.link.invoke(api.graph_check, mappings)
            self.semantic.located.update(zip(mappings, found, strict=True))
            self.redraw(reveal=False)

    async def save(self) -> None:
        task = self.task_view.task
        async with self._talking:
            if self.scene is self.semantic:  # it reopens as it looks now
                slots, passing = self.semantic.slots, self.work.suggested - self.work.unsaved
                self.work.apply(placing(self.graph, {n: slots[n] for n in slots.keys() - passing}))
            await self._send_draft()
            edits = self.work.to_save()
            await self.link.invoke(api.graph_save, edits=edits)
            self.work.mark_saved(edits)
        self.show_header()
        self._fall_behind()
        if task.text and edits:
            async with self.choosing:
                await self.weigh(task.sent, always=False)

    def do(self, edits: Sequence[Edit], select: GraphItem | None = None) -> None:
        self.work.do(edits)
        self.edited(select)

    def edited(self, select: GraphItem | None) -> None:
        if select and select.key in self.graph.items:
            if self.scene is self.task_view:  # to know whether it is drawn there
                self._follow_graph()
            self._point_at(select)
        self.redraw()
        if not self._keeping:
            self._keeping = True
            spawn(self, self._keep_draft)

    def select(self, node: str, item: str = "") -> None:
        self._go_to(node, item)
        self._show_selection(reveal=True)

    def carry(self, node: str, slot: Slot) -> None:
        if self.scene is self.semantic and max(map(abs, slot)) <= MAX_COORDINATE:
            self.do(placing(self.graph, {node: slot}), self.graph.nodes[node])

    def converse(self, flow: Work) -> None:
        """Run something that asks questions."""

        async def run() -> None:
            try:
                await flow()
            finally:
                self.question.put_away()

        converse(self, run, lambda: self.question.is_open)

    def select_item(self, item: GraphItem) -> None:
        self._point_at(item)
        self._show_selection(reveal=True)

    def redraw(self, *, reveal: bool = True) -> None:
        was_at = self.scene.slots.get(self.node, (0, 0))
        self._follow_graph()
        if not self.shows_code and not self.question.is_open:
            has_task = self.prefers_task and self.task_view.slots
            if (wanted := self.task_view if has_task else self.semantic) is not self.scene:
                self._switch(wanted)
                was_at = (0, 0)
        if self.node not in (slots := self.scene.slots):
            away = {n: 4 * abs(c - was_at[0]) + abs(r - was_at[1]) for n, (c, r) in slots.items()}
            self.node = min(away, key=away.__getitem__, default="")
            reveal = True
        if self.outlined:
            scene, branches = self.scene, self.scene.branches()
            self._outline_rows = {branch.node: row for row, branch in enumerate(branches)}
            self._outline = LazyLines(len(branches), lambda row: scene.outline_line(branches[row]))
        checked = (m for m in self.semantic.located if self.graph.items.get(m.key) == m)
        self._counts = (
            sum(item.proposed for item in self.in_view()),
            sum(map(self.semantic.is_stale, checked)),
        )
        self.show_header()
        self._show_selection(reveal=reveal)

    def in_view(self) -> list[GraphItem]:
        """All the graph's items or, in the task view, the nodes that are drawn."""
        if self.scene is not self.task_view:
            return list(self.graph.items.values())
        return [self.graph.nodes[name] for name in self.scene.slots if name in self.graph.nodes]

    def show_header(self) -> None:
        (proposed, stale), task = self._counts, self.task_view.task
        title, size = _("Semantic"), _("nodes: {count}").format(count=len(self.graph.nodes))
        facts = [
            Fact(self.busy, "{}", "accent"),
            Fact(self._offline, _("offline, edits are held here"), "bad"),
            Fact(len(self.work.unsaved), _("{} unsaved (^S)"), "warn"),
        ]
        if isinstance(self.scene, CodeScene):
            title, size = (
                _("Implementation · {name}").format(name=self.scene.around.centre.name),
                "",
            )
            facts.append(Fact(translated(self.scene.around.note), "{}", "muted"))
        else:
            # Once the snapshots differ, the request that was weighed has gone.
            if (weighed := self._weighed) and weighed.sent == task.sent:
                facts.append(Fact(weighed.own, "{}", "accent"))
                is_alone = not weighed.own
                facts.append(
                    Fact(
                        weighed.after != weighed.sent, weighed.total, "accent", 0 if is_alone else 3
                    )
                )
            facts.append(Fact(proposed, _("{} proposed (])"), "accent"))
            facts.append(Fact(stale, _("{} stale (!)"), "warn"))
        if self.scene is self.task_view:
            title, size = _("Task"), _("functions: {count}").format(count=len(task.functions))
            facts.append(Fact(task.more, _("{} not drawn"), "muted", 2))
        named = [Fact(title, "{}", "heading", 1), Fact(size, "{}", "heading", 4)]
        line = header_line([*named, *facts], self._header.size.width)
        if [line.text] != [each.text for each in self._header.lines]:
            self._header.show_lines([line])

    def _follow_graph(self) -> None:
        self.semantic.follow(self.graph, self.semantic.slots.get(self.node, (0, 0)))
        self.task_view.follow()

    def _switch(self, scene: Scene) -> None:
        canvas = self.canvas
        if not self.shows_code:
            self._windows[self.scene] = (self.node, self.item, canvas.zoom, canvas.origin)
        first = ("", "", TITLES, (-1, 0))
        self.node, self.item, canvas.zoom, canvas.origin = self._windows.pop(scene, first)
        self.scene = scene
        self.refresh_bindings()

    def _point_at(self, item: GraphItem) -> None:
        if isinstance(item, Node):
            self._go_to(item.id, "")
        else:
            self._go_to(self.node if self.node in item.ends else item.ends[0], item.key)

    def _go_to(self, node: str, item: str) -> None:
        if self.scene is self.task_view and node not in self.scene.slots:
            self.prefers_task = False
            self.enter(self.semantic)
        self.node, self.item = node, item

    async def _read_task(self, *, infer: bool = True) -> None:
        session, old = self.session, self.task_view.task
        task = await self.link.invoke(api.graph_task, session, infer)
        if session != self.session:
            return
        if task.text != old.text:
            self._weighed = None
        elif not infer:  # what was inferred stays drawn until it is inferred again
            owners = {each.place: each.capability for each in old.functions}
            for each in task.functions:
                each.capability = each.capability or owners.get(each.place, "")
            task.suggested, task.nodes = old.suggested, list(dict.fromkeys(old.nodes + task.nodes))
        self.task_view.task, self.semantic.pinned = task, task.pinned

    def _fall_behind(self, *, at_once: bool = False) -> None:
        """Read the task again soon. However fast the agent works, one reading runs at a time."""

        async def catch_up() -> None:
            pause = 0 if at_once else _FOLLOW_SECONDS
            try:
                while self._is_behind:
                    await asyncio.sleep(pause)
                    self._is_behind, pause = False, _FOLLOW_SECONDS
                    await self.follow_task()
            finally:
                self._following = False

        self._is_behind = True
        if not self._following:
            self._following = True
            spawn(self, catch_up)

    def _show_selection(self, *, reveal: bool) -> None:
        node, attached = self.node, self.scene.attached(self.node)
        keys = [each.key for each in attached]
        self.item = self.item if self.item in keys else ""
        self.canvas.show(self.scene, node, self.item, reveal=reveal)
        self.canvas.show_lines(self._outline if self.outlined else [], self._outline_rows.get(node))
        lines = LazyLines(len(attached), lambda row: self.semantic.item_line(node, attached[row]))
        room = (max(20, self._summary.size.width), max(1, self._summary.size.height - 1))
        self._summary.show_lines(self.scene.heading(node, room) if node else [Line(_EMPTY[0])])
        self._details.show_lines(
            lines if node else [Line((each, "muted")) for each in _EMPTY[1:]],
            keys.index(self.item) if self.item else None,
        )

    def on_resize(self) -> None:
        self.call_after_refresh(self.show_header)
        self.call_after_refresh(self._show_selection, reveal=False)

    @on(Panel.Clicked, "#details")
    def _detail_clicked(self, clicked: Panel.Clicked) -> None:
        if item := self._details.lines[clicked.row].data:
            self.select_item(item)

    async def _keep_draft(self) -> None:
        """Hand each edit to the service, which outlives this terminal. Retry while it is away."""
        try:
            while self.work.unsent:
                await asyncio.sleep(_RETRY_SECONDS if self._offline else _SETTLE_SECONDS)
                try:
                    async with self._talking:
                        await self._send_draft()
                    self._offline = False
                except (KhtuiError, OSError):
                    self._offline = True
                self.show_header()
        finally:
            self._keeping = False

    async def _send_draft(self) -> None:
        keys, self.work.unsent = self.work.unsent, set()
        try:
            if keys:
                await self.link.invoke(api.graph_keep_draft, edits=self.work.edits(keys))
        except BaseException:
            self.work.unsent |= keys
            raise
