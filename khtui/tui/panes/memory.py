"""The memory pane: browse and search the tiers, and decide on the inbox."""

from itertools import groupby
from pathlib import Path, PurePath
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from khtui import api
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.memory.model import Candidate, Listed, MemoryChanged, MemoryOverview
from khtui.tui import keys
from khtui.tui.i18n import _, translated
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.terminal.editor import edit_at
from khtui.tui.widgets.dialogs import ask, confirm
from khtui.tui.widgets.lines import Line, LineView, diff_lines, remark, text_lines
from khtui.tui.widgets.viewer import approve
from khtui.tui.work import spawn, spawned, tell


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
    RELOADS_ON = (MemoryChanged,)

    def __init__(self, ide: Ide, id: str) -> None:
        super().__init__(ide, id)
        self._files = LineView(id="files", searchable=False)
        self._text = LineView(id="text", wrap=True)
        self._folder, self._query = "", ""

    def compose(self) -> ComposeResult:
        yield from (self._files, self._text)

    async def reload(self) -> None:
        overview = await self.link.invoke(api.memory_browse, query=self._query)
        self._folder, lines = overview.folder, _lines(overview, self._query)
        self._files.update(lines, lambda row: getattr(row, "path", row))
        self._files.move_to_an_item(Listed)
        self._follow()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        row = self._files.data
        if action in ("promote", "discard"):
            return isinstance(row, Listed) and row.group == "inbox"
        return isinstance(row, Listed) if action in ("edit", "editor") else True

    @spawned(asks=True)
    async def action_promote(self) -> None:
        candidate = await self._candidate()
        if candidate.rule or await self._ask_rule(candidate):
            change = await self.link.invoke(api.memory_promotion, candidate.id)
            if await approve(self, _("Promote? y yes · n no"), diff_lines(change.diff)):
                await self.link.invoke(api.memory_promote, candidate.id, change.digest)
                tell(self, _("Promoted. New sessions get it."))

    @spawned(asks=True)
    async def action_edit(self) -> None:
        if self._files.data.group == "inbox":
            await self._ask_rule(await self._candidate())
        else:
            self.action_editor()

    @spawned()
    async def action_discard(self) -> None:
        name = PurePath(self._files.data.path).stem
        if await confirm(self, _("Discard {name}?").format(name=name)):
            await self.link.invoke(api.memory_discard, name)

    @spawned()
    async def action_editor(self) -> None:
        row: Listed = self._files.data
        edit_at(self.app, Path(self._folder, row.path), row.line)
        self.request_reload()

    @spawned()
    async def action_review(self) -> None:
        reviewed = await self.link.invoke(api.memory_review)
        self._query = ""
        self._files.show([])  # so that the cursor goes to the inbox
        self.request_reload()
        tell(self, _("{count} new in the inbox.").format(count=len(reviewed.added)))

    @spawned()
    async def action_search(self) -> None:
        query = await ask(self, _("Search memory; nothing shows all"), self._query)
        if query is not None:
            self._query = query
            self.request_reload()

    def action_init(self) -> None:
        spawn(self, lambda: self.link.invoke(api.memory_init))

    @spawned()
    async def action_export(self) -> None:
        files = await self.link.invoke(api.memory_export)
        tell(self, "\n".join(files) or _("There are no events yet."))

    @on(LineView.Moved, "#files")
    @spawned("show")
    async def _follow(self) -> None:
        self.refresh_bindings()
        if not isinstance(row := self._files.data, Listed):
            self._text.show(text_lines(row if isinstance(row, str) else ""), 0)
            return
        try:
            text = await self.link.invoke(api.memory_show, row.path)
        except KhtuiError as error:
            text = str(error)
        rows = translated(text).split("\n")
        self._text.show([Line((each, "heading" * each.startswith("#"))) for each in rows], 0)

    @on(LineView.Chosen, "#files")
    def _read(self) -> None:
        self._text.focus()

    @on(LineView.Chosen, "#text")
    def _back(self) -> None:
        self._files.focus()

    async def _candidate(self) -> Candidate:
        name = PurePath(self._files.data.path).stem
        for candidate in await self.link.invoke(api.memory_inbox):
            if candidate.id == name:
                return candidate
        raise KhtuiError(_("That candidate cannot be read. Ctrl+E opens it in your editor."))

    async def _ask_rule(self, candidate: Candidate) -> bool:
        question = _("What should be done about it?")
        if candidate.kind == "skill":
            question = _("What does this skill do, and when is it used?")
        if rule := await ask(self, f"{translated(candidate.title)}\n{question}", candidate.rule):
            await self.link.invoke(api.memory_amend, id=candidate.id, rule=rule)
        return bool(rule)


def _lines(overview: MemoryOverview, query: str) -> list[Line]:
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
    title = phrase(row.title) if row.group == "skills" else row.title  # khtui's own are translated
    return Line(f"  {name.removeprefix('.agents/')}", remark(title), data=row)
