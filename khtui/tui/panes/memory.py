"""The memory pane: browse and search the tiers, and decide on the inbox."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import groupby
from pathlib import Path, PurePath
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from khtui.core.errors import KhtuiError
from khtui.memory.model import Candidate, Listed, Overview, Promotion, Reviewed
from khtui.tui import keys
from khtui.tui.i18n import _, translated
from khtui.tui.link import ServiceEvent
from khtui.tui.panes.base import Pane, converse, spawn, tell
from khtui.tui.terminal.editor import edit_at
from khtui.tui.widgets.dialogs import ask, confirm
from khtui.tui.widgets.lines import Line, LineView, diff_lines, text_lines
from khtui.tui.widgets.viewer import approve


class MemoryPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        keys.ACCEPT.does("promote", _("Promote"), "memory.promote"),
        keys.REJECT.does("discard", _("Discard"), "memory.discard"),
        keys.EDIT.does("edit", _("Edit"), "memory.rule"),
        Binding("ctrl+e", "editor", _("Open in your editor"), False, id="memory.editor"),
        keys.AGAIN.does("review", _("Review"), "memory.review"),
        keys.SEARCH.does("search", _("Search"), "memory.search"),
        keys.NEW.does("init", _("Create what is missing"), "memory.init", show=False),
        keys.EXPORT.does("export", _("Export the events"), "memory.export", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._files = LineView(id="files", searchable=False)
        self._text = LineView(id="text", wrap=True)
        self._folder, self._query = "", ""

    def compose(self) -> ComposeResult:
        yield from (self._files, self._text)

    async def reload(self) -> None:
        overview = await self.link.call("memory_browse", Overview, query=self._query)
        self._folder, lines = overview.folder, _lines(overview, self._query)
        self._files.update(lines, lambda row: getattr(row, "path", row))
        self._files.move_to_an_item(Listed)
        self._follow()

    def receive(self, event: ServiceEvent) -> None:
        if event["event"] == "memory":
            self.request_reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        row = self._files.data
        if action in ("promote", "discard"):
            return isinstance(row, Listed) and row.group == "inbox"
        return isinstance(row, Listed) if action in ("edit", "editor") else True

    def action_promote(self) -> None:
        async def promote(candidate: Candidate) -> None:
            if not candidate.rule and not await self._ask_rule(candidate):
                return
            change = await self.link.call("memory_promotion", Promotion, id=candidate.id)
            if await approve(self, _("Promote? y yes · n no"), diff_lines(change.diff)):
                await self.link.send("memory_promote", id=candidate.id, digest=change.digest)
                tell(self, _("Promoted. New sessions get it."))

        self._with_candidate(promote)

    def action_edit(self) -> None:
        if self._files.data.group == "inbox":
            self._with_candidate(self._ask_rule)
        else:
            self.action_editor()

    def action_discard(self) -> None:
        name = PurePath(self._files.data.path).stem

        async def discard() -> None:
            if await confirm(self, _("Discard {name}?").format(name=name)):
                await self.link.send("memory_discard", id=name)

        spawn(self, discard)

    def action_editor(self) -> None:
        async def edit(row: Listed) -> None:
            edit_at(self.app, Path(self._folder, row.path), row.line)
            self.request_reload()

        spawn(self, partial(edit, self._files.data))

    def action_review(self) -> None:
        async def review() -> None:
            reviewed = await self.link.call("memory_review", Reviewed)
            said = _("{count} new in the inbox.").format(count=len(reviewed.added))
            self._query = ""
            self._files.show([])  # so that the cursor goes to the inbox
            self.request_reload()
            tell(self, said)

        spawn(self, review)

    def action_search(self) -> None:
        async def search() -> None:
            query = await ask(self, _("Search memory; nothing shows all"), self._query)
            if query is not None:
                self._query = query
                self.request_reload()

        spawn(self, search)

    def action_init(self) -> None:
        spawn(self, lambda: self.link.send("memory_init"))

    def action_export(self) -> None:
        async def export() -> None:
            files = await self.link.call("memory_export", list[str])
            tell(self, "\n".join(files) or _("There are no events yet."))

        spawn(self, export)

    @on(LineView.Moved, "#files")
    def _follow(self) -> None:
        async def show(row: object) -> None:
            if not isinstance(row, Listed):
                self._text.show(text_lines(row if isinstance(row, str) else ""), 0)
                return
            try:
                text = await self.link.call("memory_show", str, path=row.path)
            except KhtuiError as error:
                text = translated(str(error))
            lines = text.split("\n")
            self._text.show([Line((each, "heading" * each.startswith("#"))) for each in lines], 0)

        self.refresh_bindings()
        spawn(self, partial(show, self._files.data), replaces="show")

    @on(LineView.Chosen, "#files")
    def _read(self) -> None:
        self._text.focus()

    @on(LineView.Chosen, "#text")
    def _back(self) -> None:
        self._files.focus()

    def _with_candidate(self, act: Callable[[Candidate], Awaitable[object]]) -> None:
        name = PurePath(self._files.data.path).stem

        async def find() -> None:
            waiting = await self.link.call("memory_inbox", list[Candidate])
            if not (candidate := next((each for each in waiting if each.id == name), None)):
                raise KhtuiError(
                    _("That candidate cannot be read. Ctrl+E opens it in your editor.")
                )
            await act(candidate)

        converse(self, find)

    async def _ask_rule(self, candidate: Candidate) -> bool:
        question = _("What should be done about it?")
        if candidate.kind == "skill":
            question = _("What does this skill do, and when is it used?")
        if rule := await ask(self, f"{candidate.title}\n{question}", candidate.rule):
            await self.link.send("memory_amend", id=candidate.id, rule=rule)
        return bool(rule)


def _lines(overview: Overview, query: str) -> list[Line]:
    lines = [Line((_("A review is due: r runs it."), "warn"))] if overview.review_due else []
    if query:
        count = _("{count} hold “{query}”").format(count=len(overview.files), query=query)
        lines.append(Line((count, "accent")))
    elif not any(row.group == "L1" for row in overview.files):
        lines.append(Line((_("i creates the memory folder and its templates."), "muted")))
    for problem in overview.problems:
        short = translated(problem).replace(f"{overview.folder}/", "")
        lines.append(Line((short, "bad"), data=problem))
    titles = {"inbox": _("Inbox"), "gate": _("Gate"), "skills": _("Skills")}
    titles |= {"L1": _("L1, always in the prompt"), "L2": _("L2, at session start")}
    for group, rows in groupby(overview.files, lambda row: row.group):
        lines.append(Line((titles.get(group, f"L3 {group}"), "heading"), data=overview.folder))
        lines += map(_row, rows)
    return lines


def _row(row: Listed) -> Line:
    path = PurePath(row.path)
    if row.group == "inbox":
        return Line((f"  {path.stem.partition('-')[0]:10}", "warn"), row.title, data=row)
    name = f"/{path.parent.name}" if row.group == "skills" else row.path.split("/", 2)[-1]
    return Line(
        f"  {name.removeprefix('.agents/')}", (f"  {translated(row.title)}", "muted"), data=row
    )
