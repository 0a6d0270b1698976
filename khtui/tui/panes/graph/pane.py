"""The graph pane's keys, and what each does."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

from textual import on
from textual.binding import Binding, BindingType

from khtui import api
from khtui.context.graph import editing
from khtui.context.graph.model import (
    INFERRED_PREFIX,
    TARGET_PREFIX,
    Edit,
    GraphItem,
    Mapping,
    Mode,
    Node,
    Relation,
)
from khtui.context.graph.task_map import Touched
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenLine
from khtui.tui.panes.graph import flows
from khtui.tui.panes.graph.canvas import Canvas
from khtui.tui.panes.graph.layout import lay_out, placing
from khtui.tui.panes.graph.panel import Panel
from khtui.tui.panes.graph.scene import CodeScene
from khtui.tui.panes.graph.view import GraphViewer
from khtui.tui.work import converse, spawn, spawned, tell

_IN_CODE_VIEW = ("save", "open", "outline", "view", "source", "task", "cancel")


def _key(key: keys.Shared | str, action: str, label: str, name: str, show: bool = False) -> Binding:
    if isinstance(key, keys.Shared):
        return key.does(action, label, f"graph.{name}", show=show, priority=True)
    return keys.anywhere(key, action, label, f"graph.{name}", show)


class GraphPane(GraphViewer):
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("full_stop", "whole", _("Task or all"), "whole", show=True),
        _key(keys.NEW, "flow('add')", _("New"), "add", show=True),
        _key(keys.PIN, "force('FORCE_INCLUDE')", _("Pin"), "force_force_include", show=True),
        _key(keys.REJECT, "reject", _("Exclude/reject"), "force_force_exclude", show=True),
        _key(keys.SEARCH, "flow('search')", _("Search"), "search", show=True),
        _key("ctrl+s", "save", _("Save"), "save", show=True),
        _key(keys.EDIT, "flow('edit')", _("Edit"), "edit"),
        _key("R", "flow('link')", _("Relate"), "link"),
        _key("m", "flow('map_to_code')", _("Map"), "map"),
        _key("M", "flow('merge')", _("Merge another node into this one"), "merge"),
        _key("vertical_line", "flow('split')", _("Split the node"), "split"),
        _key(keys.IMPORT, "flow('infer')", _("Propose capabilities for a folder"), "infer"),
        _key("T", "flow('extract')", _("Propose rules from the conversation"), "extract"),
        _key(keys.NEXT, "review(1)", _("Next proposal"), "review"),
        _key(keys.PREVIOUS, "review(-1)", _("Previous proposal"), "review_back"),
        _key(keys.ACCEPT, "accept", _("Accept the proposal, or confirm stale code"), "accept"),
        _key("A", "flow('review_all')", _("Accept or reject all proposals"), "review_all"),
        _key(keys.REMOVE, "remove", _("Remove"), "remove"),
        _key("exclamation_mark", "stale", _("Next stale mapping"), "stale"),
        _key("tab", "cycle(1)", _("Next relation or mapping"), "cycle"),
        _key("shift+tab", "cycle(-1)", _("Previous relation or mapping"), "cycle_back"),
        _key("enter", "open", _("Open its detail or its code, follow it, or edit"), "open"),
        _key(keys.UNDO, "undo", _("Undo"), "undo"),
        _key("U,ctrl+r", "redo", _("Redo"), "redo"),
        _key("equals_sign", "lay_out", _("Lay the graph out"), "lay_out"),
        _key(keys.SWITCH, "outline", _("Outline, or canvas"), "outline"),
        _key(keys.CALLERS, "view", _("Implementation view, or semantic view"), "view"),
        _key(keys.CODE, "source", _("Open the code"), "source"),
        _key(keys.SESSION, "session", _("Open the session that it came from"), "session"),
        _key(keys.TASK, "task", _("Compose a task for it"), "task"),
        _key("escape", "cancel", _("Cancel"), "cancel"),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.question.is_open:
            return False
        if action == "cancel":
            return bool(self.item) or self.shows_code
        if action == "lay_out":
            return self.scene is self.semantic
        return not self.shows_code or action in _IN_CODE_VIEW or parameters == ("search",)

    def action_flow(self, name: str) -> None:
        """Run the function of this name in `flows`."""
        self.converse(partial(getattr(flows, name), self))

    def action_save(self) -> None:
        spawn(self, self.save)

    def action_cancel(self) -> None:
        if self.shows_code:
            self.action_view()
        else:
            self.select(self.node)

    def action_whole(self) -> None:
        if not self.task_view.slots:
            tell(self, _("There is no task yet. Describe one at the prompt."))
            return
        node, self.prefers_task = self.node, self.scene is not self.task_view
        self.redraw()
        if node in self.scene.slots:
            self.select(node)

    def action_cycle(self, step: int) -> None:
        items = ["", *(each.key for each in self.scene.attached(self.node))]
        self.select(self.node, items[(items.index(self.item) + step) % len(items)])

    @on(Canvas.Opened)
    def action_open(self) -> None:
        if isinstance(self.scene, CodeScene):
            symbol = self.scene.symbols[self.node]
            converse(self, partial(self._show_code, symbol.name, symbol.path), replaces="code")
        elif isinstance(item := self.selected, Relation):
            self.select(item.other(self.node))
        elif isinstance(item, Mapping) or self.function:
            self.action_source()
        elif item and item.key.startswith(INFERRED_PREFIX):
            self.action_flow("open_detail")
        elif item or self.scene is self.semantic:
            self.action_flow("edit")

    def action_source(self) -> None:
        if isinstance(self.scene, CodeScene):
            symbol = self.scene.symbols[self.node]
            self.post_message(OpenLine(symbol.path, symbol.line))
        elif function := self.function:
            self.post_message(OpenLine(function.path, function.line))
        elif mapping := next(iter(self._mappings()), None):
            now = self.semantic.located.get(mapping)
            self.post_message(OpenLine(now.path, now.line) if now else OpenLine(mapping.path, 1))
        else:
            tell(self, _("This is not mapped to code. m maps it."))

    def action_session(self) -> None:
        origin = item.origin if isinstance(item := self.selected, Node) else None
        self.show_session(origin.session if origin else None)

    def action_reject(self) -> None:
        if self.selected and self.selected.proposed:
            self.action_remove()
        else:
            self.action_force("FORCE_EXCLUDE")

    def action_remove(self) -> None:
        if item := self.selected:
            self.do(editing.remove(self.graph, item))
            self._go_on(item)

    def action_force(self, mode: Mode) -> None:
        item = self.selected
        # What the graph itself forces can only be lifted there, so that is what the key does.
        is_forced = item and item.mode.startswith("FORCE")
        if self.scene is self.task_view and not (self.item or is_forced):
            spawn(self, partial(flows.choose, self, self.node, pin=mode == "FORCE_INCLUDE"))
        elif item:
            self.do(editing.toggle(self.graph, item, mode))

    def action_accept(self) -> None:
        if (item := self.selected) and item.proposed:
            self.do(editing.accept(self.graph, [item]))
            self._go_on(item)
        elif stale := list(filter(self.semantic.is_stale, self._mappings())):
            spawn(self, partial(flows.confirm, self, stale))

    def action_review(self, step: int = 1) -> None:
        """Go to a proposal: nodes first, since accepting one settles most of what hangs on it."""
        waiting = [each for each in self.in_view() if each.proposed]
        nodes = [each for each in waiting if isinstance(each, Node)]
        self._next_of((nodes or waiting)[::step], _("No proposal is waiting."))

    @spawned()
    async def action_stale(self) -> None:
        await self.check_mappings()
        stale = list(filter(self.semantic.is_stale, self.graph.mappings()))
        self._next_of(stale, _("No mapping is stale."))

    def action_undo(self) -> None:
        self._stepped(self.work.undo(), _("There is nothing to undo."))

    def action_redo(self) -> None:
        self._stepped(self.work.redo(), _("There is nothing to redo."))

    def action_lay_out(self) -> None:
        self.do(placing(self.graph, lay_out(self.graph, self.graph.nodes)))

    def action_outline(self) -> None:
        self.outlined = not self.outlined
        self.redraw()

    def action_view(self) -> None:
        if self.shows_code:
            self.enter(
                self.task_view if self.prefers_task and self.task_view.slots else self.semantic
            )
        else:
            self.converse(self._choose_code)

    async def action_task(self) -> None:
        if isinstance(self.scene, CodeScene):
            symbol = self.scene.symbols[self.node]
            target = f"{symbol.path}:{symbol.name}"
        elif isinstance(item := self.function or self.selected, Mapping | Touched):
            target = item.place
        else:
            target = TARGET_PREFIX + self.node if self.node in self.graph.nodes else ""
        await self.ide.action_composer(target)

    @on(Panel.Clicked, "Canvas")
    def _outline_clicked(self, clicked: Panel.Clicked) -> None:
        self.select(self.canvas.lines[clicked.row].data)
        if clicked.twice:
            self.action_open()

    @on(Canvas.Joined)
    def _joined(self, message: Canvas.Joined) -> None:
        if self.scene is self.semantic:
            self.converse(partial(flows.join, self, message.source, message.target))

    def _mappings(self) -> list[Mapping]:
        item = self.selected
        return [item] if isinstance(item, Mapping) else self.graph.mappings(self.node)

    def _go_on(self, settled: GraphItem) -> None:
        at_next = self.selected and self.selected.proposed
        if settled.proposed and not at_next and any(e.proposed for e in self.in_view()):
            self.action_review()

    def _next_of(self, items: Sequence[Any], otherwise: str) -> None:
        if not items:
            tell(self, otherwise)
            return
        position = items.index(self.selected) + 1 if self.selected in items else 0
        self.select_item(items[position % len(items)])

    def _stepped(self, edits: list[Edit], otherwise: str) -> None:
        if not edits:
            tell(self, otherwise)
        back = [edit.after for edit in edits if edit.after]
        self.edited(min(back, key=lambda item: not isinstance(item, Node), default=None))

    async def _choose_code(self) -> None:
        mapping = next((each for each in self._mappings() if each.symbol), None)
        if function := self.function:
            await self._show_code(function.symbol, function.path)
        elif mapping and (now := self.semantic.located.get(mapping, mapping)).symbol:
            await self._show_code(now.symbol, now.path)
        elif symbol := await self.question.text(_("Around which symbol?")):
            await self._show_code(symbol, "")

    async def _show_code(self, symbol: str, path: str) -> None:
        with flows.waiting(self, _("reading the code")):
            around = await self.link.invoke(api.graph_surroundings, symbol=symbol, path=path)
        self.enter(scene := CodeScene(around))
        self.canvas.centre(scene, scene.centre)
        self.select(scene.centre)
