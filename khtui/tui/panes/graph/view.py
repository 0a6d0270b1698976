"""The graph pane's state: what is shown, what is selected, and keeping edits safe."""

import asyncio
import gc
from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult

from khtui import api
from khtui.agent.records import Edited, RecordAdded, Undone
from khtui.context.graph.model import (
    MAX_COORDINATE,
    Edit,
    Graph,
    GraphChanged,
    GraphItem,
    Node,
)
from khtui.core.errors import KhtuiError
from khtui.core.events import Event
from khtui.tui.i18n import _, translated
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.panes.graph.asking import Question
from khtui.tui.panes.graph.canvas import Canvas
from khtui.tui.panes.graph.draft import Draft
from khtui.tui.panes.graph.layout import Slot, placing
from khtui.tui.panes.graph.panel import Panel
from khtui.tui.panes.graph.scene import CodeScene, Scene, SemanticScene
from khtui.tui.widgets.lines import LazyLines, Line, Span
from khtui.tui.work import Work, converse, spawn

_RETRY_SECONDS = 2
_SETTLE_SECONDS = 0.05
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
        self.scene: Scene = self.semantic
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
        self._talking = asyncio.Lock()
        """Drafts, saves and reloads reach the service in order."""

    @property
    def graph(self) -> Graph:
        return self.work.graph

    @property
    def selected(self) -> GraphItem | None:
        return self.graph.items.get(self.item or self.node) if self.scene is self.semantic else None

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
            case RecordAdded(record=Edited() | Undone()):
                spawn(self, self.check_mappings, replaces="check")

    async def reload(self) -> None:
        await self.read_graph()
        await self.check_mappings()

    async def read_graph(self) -> None:
        async with self._talking:
            self.work.load(await self.link.invoke(api.graph_open))
        self.redraw(reveal=False)

    async def check_mappings(self) -> None:
        if mappings := self.graph.mappings():
            found = await self.link.invoke(api.graph_check, mappings)
            self.semantic.located.update(zip(mappings, found, strict=True))
            self.redraw(reveal=False)

    async def save(self) -> None:
        async with self._talking:
            self.work.apply(placing(self.graph, self.semantic.slots))  # it reopens as it looks now
            await self._send_draft()
            edits = self.work.edits(self.work.unsaved)
            await self.link.invoke(api.graph_save, edits=edits)
            self.work.mark_saved(edits)
        self.show_header()

    def do(self, edits: Sequence[Edit], select: GraphItem | None = None) -> None:
        self.work.do(edits)
        self.edited(select)

    def edited(self, select: GraphItem | None) -> None:
        if select and select.key in self.graph.items:
            self._point_at(select)
        self.redraw()
        if not self._keeping:
            self._keeping = True
            spawn(self, self._keep_draft)

    def select(self, node: str, item: str = "") -> None:
        self.node, self.item = node, item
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
        self.semantic.follow(self.graph, was_at)
        if self.node not in (slots := self.scene.slots):
            away = {n: 4 * abs(c - was_at[0]) + abs(r - was_at[1]) for n, (c, r) in slots.items()}
            self.node = min(away, key=away.__getitem__, default="")
            reveal = True
        if self.outlined:
            scene, branches = self.scene, self.scene.branches()
            self._outline_rows = {branch.node: row for row, branch in enumerate(branches)}
            self._outline = LazyLines(len(branches), lambda row: scene.outline_line(branches[row]))
        stale = (m for m, now in self.semantic.located.items() if now.state != "fresh")
        self._counts = (
            sum(item.proposed for item in self.graph.items.values()),
            sum(self.graph.items.get(mapping.key) is not None for mapping in stale),
        )
        self.show_header()
        self._show_selection(reveal=reveal)

    def show_header(self) -> None:
        proposed, stale = self._counts
        facts: list[tuple[object, str, str]] = [
            (self.busy, "{}", "accent"),
            (self._offline, _("offline, edits are held here"), "bad"),
            (len(self.work.unsaved), _("{} unsaved (^S)"), "warn"),
            (proposed, _("{} proposed (])"), "accent"),
            (stale, _("{} stale (!)"), "warn"),
        ]
        title = _("Semantic · nodes: {count}").format(count=len(self.graph.nodes))
        if isinstance(self.scene, CodeScene):
            title = _("Implementation · {name}").format(name=self.scene.around.centre.name)
            facts[3:] = [(translated(self.scene.around.note), "{}", "muted")]
        spans: list[Span] = [(f" · {text.format(n)}", role) for n, text, role in facts if n]
        line = Line((title, "heading"), *spans)
        if [line.text] != [each.text for each in self._header.lines]:
            self._header.show_lines([line])

    def _point_at(self, item: GraphItem) -> None:
        if isinstance(item, Node):
            self.node, self.item = item.id, ""
        else:
            self.node, self.item = self.node if self.node in item.ends else item.ends[0], item.key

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
