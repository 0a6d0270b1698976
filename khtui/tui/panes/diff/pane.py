"""The diff pane: review the agent's patch hunk by hunk."""

import asyncio
from collections.abc import Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from khtui import api
from khtui.agent.records import (
    Edited,
    FilesChanged,
    HunkAccepted,
    Judged,
    PatchView,
    RecordAdded,
    SetupChanged,
)
from khtui.core.events import Event
from khtui.kernel.diffs import FileDiff, split_diff
from khtui.ledger.entries import LedgerGrew
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenLine
from khtui.tui.panes.base import Pane
from khtui.tui.panes.diff.hunks import Place
from khtui.tui.panes.diff.rows import InList, PatchLines
from khtui.tui.widgets.dialogs import ask
from khtui.tui.widgets.lines import (
    Line,
    LineView,
    text_lines,
)
from khtui.tui.work import spawn, spawned, tell

_POLL_SECONDS = 0.05


class DiffPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        keys.NEXT.does("hunk(1)", _("Next"), "diff.next"),
        keys.PREVIOUS.does("hunk(-1)", _("Previous hunk"), "diff.previous", show=False),
        Binding("right_curly_bracket", "file(1)", _("Next file"), id="diff.next_file"),
        Binding(
            "left_curly_bracket", "file(-1)", _("Previous file"), False, id="diff.previous_file"
        ),
        keys.ACCEPT.does("accept", _("Accept"), "diff.accept"),
        keys.REJECT.does("revert", _("Revert"), "diff.revert"),
        keys.TASK.does("comment", _("Comment"), "diff.comment"),
        keys.VERIFY.does("verify", _("Verify"), "diff.verify"),
        keys.SWITCH.does("scope", _("Whole tree"), "diff.scope"),
        keys.CODE.does("open", _("Open the line"), "diff.code", show=False),
        keys.CALLERS.does("open(True)", _("Callers"), "diff.callers", show=False),
        keys.AGAIN.does("reload", _("Reload"), "diff.reload", show=False),
    ]
    _whole_tree = False
    _edited = False
    _patch = PatchView("", "", "")
    _files: Sequence[FileDiff] = ()

    def compose(self) -> ComposeResult:
        self._view = LineView()
        yield self._view

    async def reload(self) -> None:
        self._patch = await self.link.invoke(api.session_patch, self.session, self._whole_tree)
        self._files = split_diff(self._patch.diff)
        self._show()

    def on_resize(self) -> None:
        if self._files:
            self.call_after_refresh(self._show)

    def show_uncommitted(self) -> None:
        if not self._whole_tree:
            self.action_scope()

    def receive(self, event: Event) -> None:
        if isinstance(event, SetupChanged | FilesChanged):
            self._reload_next()
        if isinstance(event, LedgerGrew) and event.row.kind in ("attempt", "look", "dismissal"):
            self.request_reload()
        if isinstance(event, RecordAdded):
            # An edit is recorded before it is written, so wait for whatever follows it.
            was_edited, self._edited = self._edited, isinstance(event.record, Edited)
            if isinstance(event.record, Judged | HunkAccepted) or (was_edited and not self._edited):
                self.request_reload()

    @spawned("next reload")
    async def _reload_next(self) -> None:
        """Let a reading that is under way end, as a long patch's would start again at each save."""
        while self.reloading and not self.reloading.is_finished:
            await asyncio.sleep(_POLL_SECONDS)
        self.request_reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (self._whole_tree and action in ("accept", "revert"))

    def action_hunk(self, direction: int) -> None:
        if isinstance(lines := self._view.lines, PatchLines):
            self._go_to_the_next(lines.hunk_starts, direction)

    def action_file(self, direction: int) -> None:
        if isinstance(lines := self._view.lines, PatchLines):
            self._go_to_the_next(lines.file_starts, direction)

    def _go_to_the_next(self, starts: Sequence[int], direction: int) -> None:
        cursor = self._view.cursor
        if index := next((at for at in starts[::direction] if (at - cursor) * direction > 0), 0):
            self._view.bring_to_top(index)

    def action_accept(self) -> None:
        if place := self._place():
            spawn(self, lambda: self.link.invoke(api.hunk_accept, self.session, place.hunk))
            self.action_hunk(1)

    @spawned()
    async def action_revert(self) -> None:
        if place := self._place():
            question = _("Revert this hunk of {path}. Why? (optional)").format(path=place.path)
            if (reason := await ask(self, question)) is not None:
                await self.link.invoke(api.hunk_revert, self.session, place.hunk, reason)

    @spawned()
    async def action_comment(self) -> None:
        if place := self._place():
            where = f"{place.path}:{place.line}"
            if text := await ask(self, _("Comment on {where}").format(where=where)):
                self.ide.say(f"{where}: {text}\n{place.text}")

    def action_verify(self) -> None:
        if self._whole_tree:
            spawn(self, lambda: self.link.invoke(api.verify_and_record))
        else:
            spawn(self, lambda: self.link.invoke(api.session_verify, self.session))
        self.call_later(self.ide.action_pane, "verify")

    def action_scope(self) -> None:
        self._whole_tree = not self._whole_tree
        self.refresh_bindings()
        self.request_reload()

    def action_reload(self) -> None:
        self.request_reload()

    def action_open(self, callers: bool = False) -> None:
        if place := self._place():
            self.post_message(OpenLine(place.path, place.line, callers))

    @on(LineView.Chosen)
    def _chosen(self) -> None:
        data, lines = self._view.data, self._view.lines
        if isinstance(data, InList) and isinstance(lines, PatchLines):
            self._view.bring_to_top(lines.file_starts[data.number])
        elif isinstance(data, OpenLine):
            self.post_message(OpenLine(data.path, data.line))
        else:
            self.action_open()

    def _place(self) -> Place | None:
        if isinstance(place := self._view.data, Place):
            return place
        tell(self, _("Move to a hunk first: ] goes to the next."))
        return None

    def _same_place_in(self, lines: Sequence[Line]) -> int | None:
        """Return the cursor's row in its hunk, so that no key acts on one that slid under it."""
        before, place = self._view.lines, self._view.data
        if not (isinstance(before, PatchLines) and isinstance(lines, PatchLines)):
            return None
        if not isinstance(place, Place):
            return None
        old, new = before.start_of(place), lines.start_of(place)
        return None if old is None or new in (None, old) else self._view.cursor - old + (new or 0)

    def _show(self) -> None:
        title = _("All uncommitted changes") if self._whole_tree else _("The agent's patch")
        hint = _("Nothing has changed.\nw switches between the agent's patch and the whole tree.")
        lines: Sequence[Line] = [Line((title, "heading")), *text_lines(hint, "muted")]
        if self._files:
            lines = PatchLines(title, self._patch, self._files, self._view.size.width - 1)
        self._view.show(lines, self._same_place_in(lines))
