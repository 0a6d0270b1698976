"""Reading a reviewed series: each patch with its findings in place, and what a maintainer adds."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from textual.binding import Binding, BindingType

from khtui import api
from khtui.review.model import Exchange, Review, ReviewedPatch, ReviewFinding
from khtui.review.placing import Row, placed
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.panes.base import Pane
from khtui.tui.panes.ledger.comparing import compare
from khtui.tui.widgets.dialogs import ask, ask_until_taken, confirm
from khtui.tui.widgets.lines import LazyLines, Line, diff_role, text_lines, verdict_span, wrapped
from khtui.tui.widgets.viewer import FittedViewer, Viewer, choose
from khtui.tui.work import spawned, tell

_Tag = Literal["Reviewed-by", "Acked-by", "Tested-by", "none"]
_TAGS: tuple[_Tag, ...] = ("Reviewed-by", "Acked-by", "Tested-by")
_BAR = "    ┃ "


class ReviewScreen(FittedViewer):
    BINDINGS: ClassVar[list[BindingType]] = [
        keys.NEXT.does("stop(1)", _("Next"), "review.next"),
        keys.PREVIOUS.does("stop(-1)", _("Previous finding"), "review.previous", show=False),
        Binding("tab", "patch(1)", _("Patch"), priority=True, id="review.next_patch"),
        Binding(
            "shift+tab",
            "patch(-1)",
            _("Previous patch"),
            False,
            priority=True,
            id="review.previous_patch",
        ),
        keys.NEW.does("comment", _("Comment"), "review.comment"),
        keys.TASK.does("ask", _("Ask"), "review.ask"),
        keys.REJECT.does("put_away", _("Dismiss"), "review.dismiss"),
        keys.UNDO.does("restore", _("Restore"), "review.restore", show=False),
        keys.SWITCH.does("against", _("Last version"), "review.against"),
        keys.ACCEPT.does("tag", _("Tag"), "review.tag"),
        keys.EXPORT.does("reply", _("Reply"), "review.reply"),
        keys.CODE.does("open", _("Open the patched file"), "review.code", show=False),
        keys.OUTPUT.does("trial", _("Trial"), "review.trial"),
    ]

    def __init__(self, pane: Pane, review: Review, diffs: list[str]) -> None:
        super().__init__(review.title)
        self._pane, self._invoke = pane, pane.link.invoke
        self._review, self._diffs = review, diffs
        self._number = next((each.number for each in review.patches if each.findings), 1)

    @classmethod
    async def open(cls, pane: Pane, review: Review) -> None:
        diffs = [
            await pane.link.invoke(api.review_diff, p.number, review.id) for p in review.patches
        ]
        await pane.app.push_screen_wait(cls(pane, review, diffs))

    @property
    def _patch(self) -> ReviewedPatch:
        return self._review.patch(self._number)

    @property
    def _finding(self) -> ReviewFinding | None:
        return self._view.data if isinstance(self._view.data, ReviewFinding) else None

    def lines_for(self, width: int) -> Iterator[Line]:
        patch, review = self._patch, self._review
        strip = ((f"{p.number}", verdict_span(p.verdict)[1]) for p in review.patches)
        tabs = [(f"[{n}]" if n == str(patch.number) else f" {n} ", role) for n, role in strip]
        heading = Line(
            f"v{review.version} ",
            *tabs,
            "  ",
            verdict_span(patch.verdict),
            (f"  {patch.tag}", "good"),
        )
        said = [*review.notes, patch.opinion and _("The model: ") + patch.opinion]
        above = [heading, *(Line((text, "muted")) for text in said if text)]
        above += [Line((gap, "warn")) for gap in patch.gaps]
        yield from (row for line in above for row in wrapped(line, width))
        new = [each for each in patch.findings if each.origin == "new"]
        rows, elsewhere = placed(
            patch.message, self._diffs[patch.number - 1], [*new, *patch.comments]
        )
        yield Line()
        for row in rows:
            yield from _row_lines(row)
            for note in row.notes:
                yield from self._note_lines(note, width, False)
        sections = {
            _("Outside the diff"): elsewhere,
            _("Old bugs, which this patch did not bring"): [
                f for f in patch.findings if f not in new
            ],
        }
        for title, notes in sections.items():
            yield from [Line(), Line((title, "heading"))] * bool(notes)
            yield from (line for note in notes for line in self._note_lines(note, width, True))
        yield from _talk_lines([each for each in patch.talk if not each.finding], width, None)
        yield from [
            Line(),
            Line((patch.aside, "muted"), (_(" u brings one back."), "muted")),
        ] * bool(patch.aside)

    def _note_lines(self, note: ReviewFinding, width: int, with_place: bool) -> Iterator[Line]:
        role = "accent" if note.source == "person" else "bad" if note.counts else "warn"
        lines = [
            Line(
                (f"{note.id}. ", role),
                (note.label, role),
                (f"  {note.place}" * with_place, "accent"),
            )
        ]
        lines += [Line((note.code, "muted"))] * bool(with_place and note.code)
        lines += [*text_lines(note.message), *[Line((note.shown, "bad"))] * bool(note.shown)]
        for row in (row for line in lines for row in wrapped(line, width - len(_BAR))):
            yield Line((_BAR, role), *row.spans, data=note)
        yield from _talk_lines(
            [each for each in self._patch.talk if each.finding == note.id], width, note
        )

    def is_a_stop(self, data: object) -> bool:
        return isinstance(data, ReviewFinding)

    def past_the_last_stop(self, direction: int) -> None:
        ahead = [
            p
            for p in self._review.patches[::direction]
            if (p.number - self._number) * direction > 0
        ]
        if patch := next((each for each in ahead if each.findings or each.comments), None):
            self._number = patch.number
            self.refit(0)
            self.action_stop(1)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        finding = self._finding
        offered = {
            "put_away": finding,
            "trial": finding and finding.trial,
            "against": self._patch.earlier,
            "patch": len(self._review.patches) > 1,
        }
        return bool(offered.get(action, True))

    def on_line_view_moved(self) -> None:
        self.refresh_bindings()

    def chosen(self) -> None:
        self.action_open()

    def action_patch(self, direction: int) -> None:
        self._number = (self._number - 1 + direction) % len(self._review.patches) + 1
        self.refit(0)

    @spawned(asks=True)
    async def action_open(self) -> None:
        place = self._view.data
        if not (isinstance(place, Row | ReviewFinding) and place.path):
            return
        text = await self._invoke(
            api.review_file, self._number, place.path, place.removed, self._review.id
        )
        rows = text.removesuffix("\n").split("\n")
        title = _("{path}, before patch {n}") if place.removed else _("{path}, with patch {n}")
        lines = LazyLines(len(rows), lambda at: Line((f"{at + 1:>5} ", "muted"), rows[at]))
        await self.app.push_screen_wait(
            Viewer(title.format(path=place.path, n=self._number), lines, at=place.line - 1)
        )

    @spawned(asks=True)
    async def action_comment(self) -> None:
        place = self._view.data if isinstance(self._view.data, Row | ReviewFinding) else None
        path, line, removed = (place.path, place.line, place.removed) if place else ("", 0, False)

        async def take(text: str) -> None:
            if text.strip():
                self._show(
                    await self._invoke(
                        api.review_comment, self._number, text, path, line, removed, self._review.id
                    )
                )

        where = f"{path}:{line}" if path else _("the message")
        await ask_until_taken(self, _("Comment on {where}").format(where=where), "", take)

    @spawned(asks=True)
    async def action_ask(self) -> None:
        about, place, review = self._finding, self._view.data, self._review.id
        if question := await ask(
            self,
            _("Ask the model about this finding") if about else _("Ask the model about this patch"),
        ):
            if isinstance(place, Row) and place.kind == "line":
                question = f"{place.path}:{place.line}: {question}"
            tell(self, _("The model is reading. Its answer will appear here."))
            asked = question, self._number, about.id if about else 0, review, self._pane.session
            self._show(await self._invoke(api.review_ask, *asked))

    @spawned(asks=True)
    async def action_put_away(self) -> None:
        if not (finding := self._finding):
            return
        if finding.source == "person":
            reason = "" if await confirm(self, _("Remove your comment?")) else None
        else:
            reason = await ask(self, _("Dismiss it, for later versions too. Why? (optional)"))
        if reason is not None:
            self._show(
                await self._invoke(api.review_dismiss, finding.id, reason, False, self._review.id)
            )

    @spawned(asks=True)
    async def action_restore(self) -> None:
        lines = [
            Line(
                (f"{each.place} ", "accent"),
                each.message,
                (f"  {each.dismissed or each.disproved}", "muted"),
                data=each,
            )
            for each in self._patch.set_aside
        ]
        if lines and (
            finding := await choose(self, _("Enter brings a finding back"), lines, wrap=True)
        ):
            self._show(
                await self._invoke(api.review_dismiss, finding.id, "", True, self._review.id)
            )

    @spawned(asks=True)
    async def action_tag(self) -> None:
        lines = [*(Line(tag, data=tag) for tag in _TAGS), Line(_("No tag"), data="none")]
        if tag := await choose(self, _("Your tag for this patch, in its reply"), lines):
            self._show(await self._invoke(api.review_tag, self._number, tag, self._review.id))

    @spawned(asks=True)
    async def action_against(self) -> None:
        patch = self._patch
        said = [Line((f"{each.place} ", "accent"), each.message) for each in patch.earlier_notes]
        above = [Line((_("What was said of the last version"), "heading")), *said, Line()] * bool(
            said
        )
        sides = patch.earlier, f"{patch.message}\n\n{self._diffs[patch.number - 1]}"
        await compare(self, patch.subject, (_("the last version"), _("this version")), sides, above)

    @spawned(asks=True)
    async def action_trial(self) -> None:
        if self._finding:
            await choose(self, _("The trial"), text_lines(self._finding.trial))

    @spawned(asks=True)
    async def action_reply(self) -> None:
        files = await self._invoke(api.review_reply, "", self._review.id)
        closing = _("Read each reply, then send it yourself: git send-email FILE")
        text = "\n".join([*files, closing]) if files else _("There is nothing to reply.")
        await choose(self, _("Drafts"), text_lines(text), wrap=True)

    def _show(self, review: Review) -> None:
        self._review = review
        self.refit()


def _row_lines(row: Row) -> Iterator[Line]:
    if row.kind == "file":
        yield from (Line(), Line((row.path, "heading"), data=row))
    elif row.kind == "line":
        role, number = diff_role(row.text[0]), "" if row.removed else row.line
        yield Line((f"{number:>5} ", "muted"), (row.text[0], role), (row.text[1:], role), data=row)
    else:
        role = "accent" if row.kind == "hunk" else "heading" if row.line == 1 else ""
        yield Line((row.text, role), data=row)


def _talk_lines(talk: list[Exchange], width: int, about: ReviewFinding | None) -> Iterator[Line]:
    for each in talk:
        lines = [Line(), *text_lines(f"> {each.question}", "accent"), *text_lines(each.answer)]
        for row in (row for line in lines for row in wrapped(line, width - len(_BAR))):
            yield Line((_BAR, "muted"), *row.spans, data=about)
