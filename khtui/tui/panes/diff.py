"""The diff pane: review the agent's patch hunk by hunk."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType

from khtui import api
from khtui.agent.records import Edited, HunkAccepted, Judged, PatchView, RecordAdded, hunk_id
from khtui.core.errors import KhtuiError
from khtui.core.events import Event
from khtui.kernel.diffs import FileDiff, Hunk, split_diff
from khtui.ledger.entries import LedgerGrew
from khtui.tui import keys
from khtui.tui.i18n import _, ngettext
from khtui.tui.jumps import OpenLine
from khtui.tui.panes.base import Pane
from khtui.tui.widgets.dialogs import ask
from khtui.tui.widgets.lines import (
    LazyLines,
    Line,
    LineView,
    Span,
    diff_role,
    text_lines,
    verdict_span,
)
from khtui.tui.work import spawn, spawned, tell
from khtui.verify.report import SourceLine

_GUTTER = 6
_LOOK_SECONDS = 2
_MOST_WATCHED = 200
_RAN, _NOT_RUN = ("✓", "good"), ("✗", "warn")
_Marks = dict[SourceLine, Span]


class _Place(NamedTuple):
    hunk: str
    path: str
    line: int
    text: str


class DiffPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        keys.NEXT.does("hunk(1)", _("Next"), "diff.next"),
        keys.PREVIOUS.does("hunk(-1)", _("Previous hunk"), "diff.previous", show=False),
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
    _paths: Sequence[str] = ()
    _stamp = ""

    def compose(self) -> ComposeResult:
        self._view = LineView()
        yield self._view

    async def reload(self) -> None:
        patch = await self.link.invoke(api.session_patch, self.session, self._whole_tree)
        files = split_diff(patch.diff)
        lines = self._lines(patch, files)
        self._view.show(lines, self._same_place_in(lines))
        self._paths = [file.path for file in files[:_MOST_WATCHED]]
        self._stamp = await self._read_stamp()

    def on_mount(self) -> None:
        self.set_interval(_LOOK_SECONDS, self._notice_edits)

    def receive(self, event: Event) -> None:
        if isinstance(event, LedgerGrew) and event.row.kind in ("attempt", "look", "dismissal"):
            self.request_reload()
        if isinstance(event, RecordAdded):
            # An edit is recorded before it is written, so wait for whatever follows it.
            was_edited, self._edited = self._edited, isinstance(event.record, Edited)
            if isinstance(event.record, Judged | HunkAccepted) or (was_edited and not self._edited):
                self.request_reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (self._whole_tree and action in ("accept", "revert", "verify"))

    def action_hunk(self, direction: int) -> None:
        lines, cursor = self._view.lines, self._view.cursor
        starts = lines.hunk_starts if isinstance(lines, _PatchLines) else []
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
        self.action_open()

    def _place(self) -> _Place | None:
        place: _Place | None = self._view.data
        if not place:
            tell(self, _("Move to a hunk first: ] goes to the next."))
        return place

    @spawned("look")
    async def _notice_edits(self) -> None:
        """Reload if a file has changed, since the person's editor sends no event."""
        with suppress(KhtuiError, OSError):  # a lost service is reported elsewhere
            if self.display and self._paths and self._stamp != await self._read_stamp():
                self.request_reload()

    async def _read_stamp(self) -> str:
        return await self.link.invoke(api.files_stamp, [*self._paths])

    def _same_place_in(self, lines: Sequence[Line]) -> int | None:
        """Return the cursor's row in its hunk, so that no key acts on one that slid under it."""
        before, place = self._view.lines, self._view.data
        if not (place and isinstance(before, _PatchLines) and isinstance(lines, _PatchLines)):
            return None
        old, new = before.start_of(place), lines.start_of(place)
        return None if old is None or new in (None, old) else self._view.cursor - old + (new or 0)

    def _lines(self, patch: PatchView, files: list[FileDiff]) -> Sequence[Line]:
        title = _("All uncommitted changes") if self._whole_tree else _("The agent's patch")
        if not files:
            hint = _(
                "Nothing has changed.\nw switches between the agent's patch and the whole tree."
            )
            return [Line((title, "heading")), *text_lines(hint, "muted")]
        count = ngettext("{count} file", "{count} files", len(files)).format(count=len(files))
        verdict = verdict_span(patch.verdict or "", evidence=patch.evidence)
        verdict = verdict if patch.verdict else (_("not verified"), "warn")
        heading = [Line((title, "heading"), f" · {count} · ", verdict)]
        marks = dict.fromkeys(patch.executed, _RAN) | dict.fromkeys(patch.not_executed, _NOT_RUN)
        if marks:
            ran = _(" {count} executed  ").format(count=len(patch.executed))
            left = _(" {count} not executed").format(count=len(patch.not_executed))
            heading.append(Line(_RAN, (ran, "muted"), _NOT_RUN, (left, "muted")))
        return _PatchLines(heading, files, set(patch.accepted), marks)


class _PatchLines(LazyLines):
    """A patch's lines. Each hunk's are made when first shown, so a long patch opens at once."""

    def __init__(
        self, heading: list[Line], files: list[FileDiff], accepted: set[str], marks: _Marks
    ) -> None:
        self.hunk_starts: list[int] = []
        self._starts_by_path: dict[str, list[int]] = {}
        self._starts: list[int] = []
        self._parts: list[Callable[[], list[Line]]] = []
        self._length = 0
        self._add(len(heading), lambda: heading)
        for file in files:
            self._add(2, partial(_file_heading, file))
            hunks: list[Hunk | None] = [*file.hunks] or [None]
            for hunk in hunks:
                self.hunk_starts.append(self._length)
                self._starts_by_path.setdefault(file.path, []).append(self._length)
                count = 1 + len(hunk.lines if hunk else ())
                self._add(count, partial(_hunk_lines, file, hunk, accepted, marks))
        super().__init__(self._length, self._line)

    def start_of(self, place: _Place) -> int | None:
        starts = self._starts_by_path.get(place.path, ())
        return next((row for row in starts if self._line(row).data.hunk == place.hunk), None)

    def _line(self, row: int) -> Line:
        part = bisect_right(self._starts, row) - 1
        return self._parts[part]()[row - self._starts[part]]

    def _add(self, count: int, make: Callable[[], list[Line]]) -> None:
        self._starts.append(self._length)
        self._parts.append(cache(make))
        self._length += count


def _file_heading(file: FileDiff) -> list[Line]:
    name = file.path if file.old_path in (None, file.path) else f"{file.old_path} → {file.path}"
    counts = (f" +{file.added}", "added"), (f" -{file.removed}", "removed")
    return [Line(), Line((name, "heading"), *counts)]


def _hunk_lines(file: FileDiff, hunk: Hunk | None, accepted: set[str], marks: _Marks) -> list[Line]:
    name, number = hunk_id(file, hunk), max(1, hunk.new_start) if hunk else 1
    mark = (_("✓ accepted "), "good") if name in accepted else ""
    header = hunk.header if hunk else _("binary") if file.binary else " ".join(file.header[1:3])
    # The header stands for the first changed line, not for the context above it.
    above = len(list(takewhile(lambda text: text[0] == " ", hunk.lines))) if hunk else 0
    lines = [Line(mark, (header, "accent"), data=_Place(name, file.path, number + above, header))]
    for _old, new, text in hunk.numbered() if hunk else ():
        number, role = new or number, diff_role(text[0])
        gutter = [(f"{new or ''} ".rjust(_GUTTER), "muted")]
        if marks:
            gutter.insert(0, marks.get(SourceLine(file.path, new or 0), (" ", "")))
        place = _Place(name, file.path, number, text)
        lines.append(Line(*gutter, (text[0], role), (text[1:], role), data=place))
    return lines
