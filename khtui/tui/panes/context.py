"""The Context Preview: what the model is sent and why, beside the audit of every request."""

import asyncio
from typing import ClassVar

import msgspec
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from khtui import api
from khtui.agent.records import Configured, ContextChosen, Preview, RecordAdded
from khtui.context.audit import RequestAudited, RequestRow
from khtui.context.manifest import Item
from khtui.core.events import Event
from khtui.core.phrases import to_json
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenLine
from khtui.tui.link import unchecked
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.widgets.dialogs import ask, confirm
from khtui.tui.widgets.lines import Line, LineView, remark, text_lines, time_span
from khtui.tui.widgets.viewer import Viewer, choose
from khtui.tui.words import state_word
from khtui.tui.work import spawn, spawned, tell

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

    def __init__(self, ide: Ide, id: str) -> None:
        super().__init__(ide, id)
        self._preview: Preview | None = None
        self._items = LineView(id="items")
        self._audit = LineView(id="audit")

    def compose(self) -> ComposeResult:
        yield Container(self._items, self._audit)

    async def reload(self) -> None:
        await self._read_audit()
        draft = "" if self.ide.draft.startswith("/") else self.ide.draft
        self._preview = await self.link.invoke(api.context_preview, self.session, draft)
        self._items.update(_preview_lines(self._preview), lambda row: getattr(row, "source", row))

    @spawned("reload")
    async def draft_changed(self) -> None:
        await asyncio.sleep(_TYPING_PAUSE_SECONDS)
        await self.reload()

    def receive(self, event: Event) -> None:
        match event:
            case RequestAudited():
                spawn(self, self._read_audit, replaces="audit")
            case RecordAdded(record=ContextChosen() | Configured()):
                self.request_reload()

    @spawned()
    async def action_select(self, how: str) -> None:
        if not (self._preview and isinstance(item := self._items.data, Item)):
            tell(self, _("Move to an item first."))
            return
        config, these = self._preview.config, (item.source,)
        if item.source in (config.pinned if how == "pin" else config.dropped):
            await self.link.invoke(api.context_select, self.session, release=these)
        elif how == "pin":
            await self.link.invoke(api.context_select, self.session, pin=these)
        else:
            await self.link.invoke(api.context_select, self.session, drop=these)

    @spawned()
    async def action_exclude(self, always: bool) -> None:
        if isinstance(under_cursor := self._items.data, str):
            await self._lift(under_cursor)
            return
        question = _("Keep which file, folder or glob from the model?")
        path = getattr(under_cursor, "path", None) or await ask(self, question)
        if path and always:
            await self.link.invoke(api.exclusion_add, path)
            self.request_reload()
        elif path:
            await self.link.invoke(api.context_session_config, self.session, exclude=(path,))

    @spawned()
    async def action_budget(self) -> None:
        now = str(self._preview.snapshot.budget) if self._preview else ""
        if typed := await ask(self, _("Tokens per snapshot"), now):
            await self.link.invoke(api.context_session_config, self.session, unchecked(typed))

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
    @spawned()
    async def _open_request(self) -> None:
        if row := self._audit.data:
            body = await self.link.invoke(api.context_request_body, row.id)
            json = msgspec.json.format(to_json(body), indent=1).decode()
            # Break at escaped newlines and keep them, so that it reads well and stays exact.
            lines = text_lines(json.replace("\\n", "\\n\n"))
            title = f"{row.id} {state_word(row.status)} → {row.destination} "
            await choose(self, title + row.reason, lines)

    async def _lift(self, pattern: str) -> None:
        question = _("Let the model see {path} again?").format(path=pattern)
        if not (await confirm(self, question) and self._preview):
            return
        if pattern in self._preview.config.excluded:
            await self.link.invoke(api.context_session_config, self.session, lift=(pattern,))
        else:
            await self.link.invoke(api.exclusion_lift, pattern=pattern)
            self.request_reload()

    async def _read_audit(self) -> None:
        rows = await self.link.invoke(api.context_audit, self.session, limit=5000)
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
        *(Line((note, "warn")) for note in snapshot.notes),
    ]
    if not snapshot.included:
        lines.append(Line((_("Type a task at the prompt to see what it would bring."), "muted")))
    for tier in preview.memory:
        size = f"={tier.tokens:>5} ", "accent"
        lines.append(Line(size, tier.source, remark(tier.reason)))
    for sign, role, items in (("+", "good", snapshot.included), ("-", "muted", snapshot.excluded)):
        for item in items:
            mark = _("pinned ") if item.source in config.pinned else ""
            mark = _("dropped ") if item.source in config.dropped else mark
            spans = (f"{sign}{item.tokens:>5} ", role), (mark, "warn"), item.source
            lines.append(Line(*spans, remark(item.reason), data=item))
    for pattern in preview.exclusions:
        idle = _("  matches nothing") if pattern in preview.unmatched else ""
        remarks = (idle, "warn"), (_("  x lifts it"), "muted")
        lines.append(Line((_("excluded "), "bad"), pattern, *remarks, data=pattern))
    return lines


def _request_line(row: RequestRow) -> Line:
    return Line(
        time_span(row.time, "%H:%M:%S "),
        (f"{state_word(row.status)} ", "good" if row.status == "sent" else "bad"),
        f"{row.tokens:,} {row.purpose} ",
        (row.reason or row.destination, "muted"),
        data=row,
    )
