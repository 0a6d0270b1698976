"""The Context Preview: what the model is sent and why, beside the audit of every request."""

import asyncio
import time
from typing import Any, ClassVar

import msgspec
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from khtui.agent.records import Preview
from khtui.context.audit import RequestRow
from khtui.context.manifest import Item
from khtui.core.phrases import to_json
from khtui.tui import keys
from khtui.tui.i18n import _, translated
from khtui.tui.link import ServiceEvent
from khtui.tui.panes.base import OpenLine, Pane, spawn, tell
from khtui.tui.widgets.dialogs import ask, confirm
from khtui.tui.widgets.lines import Line, LineView, text_lines
from khtui.tui.widgets.viewer import Viewer, choose
from khtui.tui.words import state_word

_TYPING_PAUSE_SECONDS = 0.25
_BAR_CELLS = 20


class ContextPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        keys.PIN.does("select('pin')", _("Pin"), "context.pin"),
        Binding("D", "select('drop')", _("Drop"), id="context.drop"),
        keys.REJECT.does("exclude(False)", _("Exclude"), "context.exclude"),
        keys.REMOVE.does(
            "exclude(True)", _("Exclude in every session"), "context.always", show=False
        ),
        Binding("dollar_sign", "budget", _("Budget"), id="context.budget"),
        keys.OUTPUT.does("text", _("Text"), "context.text"),
        keys.SWITCH.does("switch", _("Audit"), "context.audit"),
        keys.CODE.does("open", _("Open the code"), "context.code", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._preview: Preview | None = None
        self._items = LineView(id="items")
        self._audit = LineView(id="audit")

    def compose(self) -> ComposeResult:
        yield Container(self._items, self._audit)

    async def reload(self) -> None:
        await self._read_audit()
        typed = self.ide.agent.prompt.text
        draft = "" if typed.startswith("/") else typed
        self._preview = await self.link.call(
            "context_preview", Preview, session=self.session, text=draft
        )
        self._items.update(_preview_lines(self._preview), lambda row: getattr(row, "source", row))

    def draft_changed(self) -> None:
        async def after_pause() -> None:
            await asyncio.sleep(_TYPING_PAUSE_SECONDS)
            await self.reload()

        spawn(self, after_pause, replaces="reload")

    def receive(self, event: ServiceEvent) -> None:
        if event["event"] == "request":
            spawn(self, self._read_audit, replaces="audit")
        elif event["event"] == "record" and event["record"]["type"] in ("context", "configured"):
            self.request_reload()

    def action_select(self, how: str) -> None:
        if not (self._preview and isinstance(item := self._items.data, Item)):
            tell(self, _("Move to an item first."))
            return
        chosen = self._preview.config.pinned if how == "pin" else self._preview.config.dropped
        change = {"release" if item.source in chosen else how: [item.source]}
        spawn(self, lambda: self.link.send("context_select", session=self.session, **change))

    def action_exclude(self, always: bool) -> None:
        async def exclude() -> None:
            under_cursor = self._items.data
            if isinstance(under_cursor, str):
                await self._lift(under_cursor)
                return
            question = _("Keep which file, folder or glob from the model?")
            path = getattr(under_cursor, "path", None) or await ask(self, question)
            if path and always:
                await self.link.send("exclusion_add", pattern=path)
                self.request_reload()
            elif path:
                await self._configure(exclude=[path])

        spawn(self, exclude)

    def action_budget(self) -> None:
        async def set_budget() -> None:
            now = str(self._preview.snapshot.budget) if self._preview else ""
            if budget := await ask(self, _("Tokens per snapshot"), now):
                await self._configure(budget=budget)

        spawn(self, set_budget)

    def action_text(self) -> None:
        if self._preview:
            snapshot = self._preview.snapshot
            self.app.push_screen(Viewer(snapshot.name, text_lines(snapshot.text)))

    def action_switch(self) -> None:
        (self._items if self._audit.has_focus else self._audit).focus()

    @on(LineView.Chosen, "#items")
    def action_open(self) -> None:
        if isinstance(item := self._items.data, Item) and item.path:
            self.post_message(OpenLine(item.path, item.start_line or 1))

    @on(LineView.Chosen, "#audit")
    def _open_request(self) -> None:
        async def show(row: RequestRow) -> None:
            body = await self.link.call("context_request_body", dict[str, Any], id=row.id)
            json = msgspec.json.format(to_json(body), indent=1).decode()
            # Break at escaped newlines and keep them, so that it reads well and stays exact.
            lines = text_lines(json.replace("\\n", "\\n\n"))
            title = (
                f"{row.id} {state_word(row.status)} → {row.destination} {translated(row.reason)}"
            )
            await choose(self, title, lines)

        if row := self._audit.data:
            spawn(self, lambda: show(row))

    async def _configure(self, **change: object) -> None:
        await self.link.send("context_session_config", session=self.session, **change)

    async def _lift(self, pattern: str) -> None:
        question = _("Let the model see {path} again?").format(path=pattern)
        confirmed = await confirm(self, question)
        if not (confirmed and self._preview):
            return
        if pattern in self._preview.config.excluded:
            await self._configure(lift=[pattern])
        else:
            await self.link.send("exclusion_lift", pattern=pattern)
            self.request_reload()

    async def _read_audit(self) -> None:
        rows = await self.link.call(
            "context_audit", list[RequestRow], session=self.session, limit=5000
        )
        title = _("Requests: Enter shows the body") if rows else _("No request has been sent.")
        self._audit.update(
            [Line((title, "heading")), *map(_request_line, rows)], lambda row: row.id
        )


def _preview_lines(preview: Preview) -> list[Line]:
    snapshot, config = preview.snapshot, preview.config
    filled = round(_BAR_CELLS * min(1, snapshot.tokens / snapshot.budget))
    lines = [
        Line(
            ("█" * filled, "accent"),
            ("░" * (_BAR_CELLS - filled), "muted"),
            f" {snapshot.tokens:,}/{snapshot.budget:,} ",
            (_("last sent") if preview.sent else _("as you type"), "muted"),
            (f" {snapshot.name}", "heading"),
        ),
        *(Line((translated(note), "warn")) for note in snapshot.notes),
    ]
    if not snapshot.included:
        lines.append(Line((_("Type a task at the prompt to see what it would bring."), "muted")))
    for tier in preview.memory:
        size = f"={tier.tokens:>5} ", "accent"
        lines.append(Line(size, tier.source, (f"  {translated(tier.reason)}", "muted")))
    for sign, role, items in (("+", "good", snapshot.included), ("-", "muted", snapshot.excluded)):
        for item in items:
            mark = _("pinned ") if item.source in config.pinned else ""
            mark = _("dropped ") if item.source in config.dropped else mark
            spans = (f"{sign}{item.tokens:>5} ", role), (mark, "warn"), item.source
            lines.append(Line(*spans, (f"  {translated(item.reason)}", "muted"), data=item))
    for pattern in preview.exclusions:
        idle = _("  matches nothing") if pattern in preview.unmatched else ""
        remarks = (idle, "warn"), (_("  x lifts it"), "muted")
        lines.append(Line((_("excluded "), "bad"), pattern, *remarks, data=pattern))
    return lines


def _request_line(row: RequestRow) -> Line:
    return Line(
        (time.strftime("%H:%M:%S ", time.localtime(row.time)), "muted"),
        (f"{state_word(row.status)} ", "good" if row.status == "sent" else "bad"),
        f"{row.tokens:,} {row.purpose} ",
        (translated(row.reason) or row.destination, "muted"),
        data=row,
    )
