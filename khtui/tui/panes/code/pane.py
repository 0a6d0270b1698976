"""The code pane: read a file, follow its names, and come back."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from khtui import api
from khtui.agent.records import RecordAdded
from khtui.code.results import Hit, Page
from khtui.core.text import printable
from khtui.kernel.paths import is_kconfig
from khtui.tui import keys
from khtui.tui.i18n import _, translated
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.panes.code.finder import Finder
from khtui.tui.panes.code.listing import CodeLines
from khtui.tui.panes.code.tree import Asked, CallBranch, More
from khtui.tui.panes.code.view import CodeView
from khtui.tui.terminal.editor import edit_at
from khtui.tui.widgets.lines import LineView, text_lines
from khtui.tui.widgets.viewer import Viewer
from khtui.tui.work import Work, converse, spawned


class Spot(NamedTuple):
    path: str
    line: int
    word: str = ""


class Answers(LineView):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l", "unfold", _("Unfold"), id="code.unfold"),
        Binding("left,h", "fold", _("Fold"), id="code.fold"),
    ]

    def __init__(self, unfold: Callable[[], None], fold: Callable[[], None]) -> None:
        super().__init__("answers")
        self.action_unfold, self.action_fold = unfold, fold


class CodePane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "find", _("Find"), id="code.find"),
        keys.CODE.does("definition", _("Def"), "code.definition"),
        keys.CALLERS.does("ask('callers')", _("Callers"), "code.callers"),
        Binding("C", "ask('callees')", _("Callees"), id="code.callees"),
        Binding("asterisk", "ask('references')", _("References"), False, id="code.references"),
        Binding("I", "interface", _("Interface"), show=False, id="code.interface"),
        Binding("O", "owners", _("Options and maintainers"), show=False, id="code.owners"),
        Binding("b,backspace", "history(-1)", _("Back"), id="code.back"),
        Binding("B", "history(1)", _("Forward"), show=False, id="code.forward"),
        keys.EDIT.does("edit", _("Edit"), "code.edit"),
        keys.TASK.does("task", _("Compose a task for it"), "code.task", show=False),
        keys.REJECT.does("close_answers", _("Close the tree"), "code.close", show=False),
    ]
    RELOADS_ON = (RecordAdded,)
    """Every record, since the agent's edit is recorded before it is written."""

    def __init__(self, ide: Ide, id: str) -> None:
        super().__init__(ide, id)
        self._title = Static(markup=False, classes="title")
        self._view = CodeView().add_class("keeps-cursor")
        self._subject = Static(markup=False, classes="title answers")
        self._answers = Answers(self._unfold, self._fold).add_class("answers")
        self._root: CallBranch | None = None
        self._history: list[Spot] = []
        self._position = -1

    def compose(self) -> ComposeResult:
        yield from (self._title, self._view, self._subject, self._answers)

    def on_mount(self) -> None:
        hint = _(
            "f finds a file or symbol.\nThe arrows choose a word; Enter goes to its definition."
        )
        self._view.show(text_lines(hint, "muted"))

    @property
    def spot(self) -> Spot | None:
        listing = self._view.listing
        return Spot(listing.excerpt.path, self._view.line, self._view.word) if listing else None

    async def reload(self) -> None:
        if (spot := self.spot) and (shown := self._view.listing):
            listing = await self._read(spot)
            if listing is not shown and self._view.listing is shown:
                self._view.open(listing, self._view.line, self._view.word)

    @spawned("navigate", asks=True)
    async def open(self, path: str, line: int, word: str = "", *, callers: bool = False) -> None:
        await self._go(spot := Spot(path, max(1, line), word))
        if callers:
            await self._ask_about_holder("callers", spot)

    @spawned(asks=True)
    async def action_find(self) -> None:
        if hit := await self.app.push_screen_wait(Finder(self.link)):
            self.open(hit.path, hit.line, hit.name)
            self._view.focus()

    @on(LineView.Chosen, "#text")
    def action_definition(self) -> None:
        async def follow(spot: Spot) -> None:
            page = await self.link.invoke(api.code_definition_at, *spot)
            if page.total == 1:
                await self._go(Spot(page.results[0].path, page.results[0].line, spot.word))
            else:
                await self._show_answers(CallBranch("definition", spot.word), page)

        self._with_word(follow)

    def action_ask(self, asked: Asked) -> None:
        async def ask(spot: Spot) -> None:
            root = CallBranch(asked, spot.word)
            if is_kconfig(spot.path):
                root.name = f"CONFIG_{spot.word}"
            elif root.opens:
                found = await self.link.invoke(api.code_definition_at, *spot)
                members = [hit for hit in found.results[:1] if hit.kind == "member" and hit.parent]
                root.name = f"{members[0].parent}.{spot.word}" if members else spot.word
                root.path = found.results[0].path if found.total == 1 and not members else ""
            await self._show_answers(root)

        if self._view.word_is_meant:
            self._with_word(ask)
        elif self.spot:
            self._run(partial(self._ask_about_holder, asked, self.spot))

    def action_interface(self) -> None:
        async def show(spot: Spot) -> None:
            page = await self.link.invoke(api.dependency_extract_interface, name=spot.word)
            self.app.push_screen(Viewer(spot.word, text_lines(page.render()), wrap=True))

        self._with_word(show)

    def action_owners(self) -> None:
        async def show(spot: Spot) -> None:
            found = await self.link.invoke(api.code_owners, path=spot.path, line=spot.line)
            title, _newline, text = translated(found.render()).partition("\n")
            self.app.push_screen(Viewer(title, text_lines(text), wrap=True))

        if self.spot:
            self._run(partial(show, self.spot))

    def action_history(self, step: int) -> None:
        if self.spot and 0 <= self._position + step < len(self._history):
            self._remember()
            self._position += step
            self._run(partial(self._show, self._history[self._position]))

    def action_edit(self) -> None:
        async def edit(spot: Spot) -> None:
            edit_at(self.app, self.link.root / spot.path, spot.line)
            await self.reload()

        if self.spot:
            self._run(partial(edit, self.spot))

    async def action_task(self) -> None:
        await self.ide.action_composer(self.spot.path if self.spot else "")

    def action_close_answers(self) -> None:
        self._view.focus()
        self.remove_class("answering")

    @on(LineView.Moved, "#text")
    def _retitle(self) -> None:
        if spot := self.spot:
            self._title.update(printable(f"{spot.path}:{spot.line}"))

    @on(LineView.Chosen, "#answers")
    def _open_answer(self) -> None:
        chosen = self._answers.data
        if isinstance(chosen, More):
            self._run(partial(self._grow, chosen.branch))
        elif chosen and chosen.hit:
            hit: Hit = chosen.hit
            used = chosen.parent.name.rpartition(".")[2]
            self.open(hit.path, hit.line, hit.name if chosen.asked == "callees" else used)

    def _unfold(self) -> None:
        branch = self._answers.data
        if isinstance(branch, CallBranch) and branch.opens and not branch.is_open:
            branch.children.clear()
            self._run(partial(self._grow, branch))

    def _fold(self) -> None:
        if isinstance(branch := self._answers.data, CallBranch):
            branch = branch if branch.is_open else branch.parent
            if branch and branch is not self._root:
                branch.is_open = False
                self._draw_answers()
                rows = [line.data for line in self._answers.lines]
                self._answers.move_to(rows.index(branch))

    def _run(self, work: Work) -> None:
        converse(self, work, replaces="navigate")

    def _with_word(self, work: Callable[[Spot], Awaitable[object]]) -> None:
        if (spot := self.spot) and spot.word:
            self._run(partial(work, spot))

    def _remember(self) -> None:
        if (spot := self.spot) and spot.path == self._history[self._position].path:
            self._history[self._position] = spot

    async def _go(self, spot: Spot) -> None:
        self._remember()
        await self._show(spot)
        self._position += 1
        self._history[self._position :] = [spot]

    async def _show(self, spot: Spot) -> None:
        self._view.open(await self._read(spot), spot.line, spot.word)
        self._view.centre()
        self._retitle()

    async def _read(self, spot: Spot) -> CodeLines:
        excerpt = await self.link.invoke(api.code_read, path=spot.path, line=spot.line)
        shown = self._view.listing
        unchanged = shown and shown.excerpt == excerpt
        return shown if shown and unchanged else await asyncio.to_thread(CodeLines, excerpt)

    async def _ask_about_holder(self, asked: Asked, spot: Spot) -> None:
        name = await self.link.invoke(api.code_name_around, path=spot.path, line=spot.line)
        root = CallBranch(asked, name)
        root.path = spot.path if root.opens else ""
        await self._show_answers(root)

    async def _show_answers(self, root: CallBranch, page: Page | None = None) -> None:
        await root.grow(self.link, page)
        self._root = root
        self.add_class("answering")
        self._draw_answers(0)
        self._answers.focus()
        self._view.centre()

    async def _grow(self, branch: CallBranch) -> None:
        await branch.grow(self.link)
        self._draw_answers()

    def _draw_answers(self, cursor: int | None = None) -> None:
        if self._root and self._root.page:
            self._subject.update(printable(translated(self._root.page.heading)))
            self._answers.show(list(self._root.lines()), cursor)
