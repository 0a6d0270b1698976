"""The steps from a bug report to a sent series. Slash commands and the ledger's keys share them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from khtui.agent.review.results import Review
from khtui.core.operations import as_text
from khtui.kernel.history import Proposal
from khtui.ledger.entries import Proof
from khtui.reports.model import BugReport
from khtui.series.correspondence import Checklist, Export
from khtui.series.model import Series
from khtui.tui.i18n import _, translated
from khtui.tui.panes.base import OpenLine, tell
from khtui.tui.panes.ledger import flows
from khtui.tui.widgets.dialogs import ask, ask_lines, ask_until_taken, confirm
from khtui.tui.widgets.lines import Line, diff_lines, text_lines
from khtui.tui.widgets.viewer import choose

if TYPE_CHECKING:
    from khtui.tui.app import KhtuiApp

Result = TypeVar("Result")


class Steps:
    """Each takes what was typed after its command. `series` and `patch` are the chosen ones."""

    def __init__(
        self, app: "KhtuiApp", series: str | None = None, patch: int | None = None
    ) -> None:
        self._app = app
        self._call = app.link.call
        self._series = series
        self._patch = patch

    async def report(self, typed: str) -> None:
        question = _("Paste the report, or give its file's path")
        if not (typed := typed or await ask_lines(self._app, question) or "").strip():
            return
        report = await self._call("report_import", BugReport, **_input(typed))
        await self._app.open_session(report.session)
        lines = [Line((_("Start the agent on it"), "accent"), data=report), Line()]
        places = {f"  {f.render()}": OpenLine(f.path, f.line) for f in report.frames if f.path}
        lines += [
            Line(translated(row), data=places.get(row)) for row in report.render().split("\n")
        ]
        if await self._choose(report.title, lines) is report:
            await self.debug(str(report.id))

    async def debug(self, typed: str) -> None:
        report = await self._call("report_debug", BugReport, report=typed or None)
        await self._app.open_session(report.session)

    async def prove(self, typed: str) -> None:
        report = await self._call("report_attach", BugReport, report=typed or None)
        if not (report.reproducer or report.kunit):
            question = _("The reproducer: a file's path, or kunit:SUITE.CASE")
            if not (given := await ask(self._app, question)):
                return
            case = given.removeprefix("kunit:")
            attached = {"kunit": case} if case != given else {"reproducer": given}
            await self._call("report_attach", BugReport, report=report.id, **attached)
        tell(self._app, _("Booting: the verify pane shows progress."))
        proof = await self._call("report_prove", Proof, report=report.id)
        await self._show(report.title, f"{proof.message}\n\n{proof.details}")

    async def history(self, typed: str) -> None:
        question = _("log PATH FUNCTION, blame PATH FUNCTION, or search PATH TEXT")
        if typed := typed or await ask(self._app, question) or "":
            kind, path, text = [*typed.split(maxsplit=2), "", "", ""][:3]
            found = await self._call("history", str, kind=kind, path=path, text=text)
            await choose(self._app, typed, diff_lines(found))

    async def fixes(self, typed: str) -> None:
        await self._show("Fixes:", await self._call("fixes_propose", Proposal, commit=typed))

    async def review(self, typed: str) -> None:
        """A file is told from a commit by how its path starts."""
        what = _input(typed) if typed[:1] in ("/", "~") or "\n" in typed else {"commits": typed}
        tell(self._app, _("A fresh agent is reviewing."))
        review = await self._call("review_patches", Review, session=self._app.session, **what)
        lines = [
            line
            for each in review.findings
            for line in text_lines(each.render(), data=OpenLine(each.path, each.line))
        ]
        summary = translated(Review(review.verdict, [], review.gaps).render())
        await self._choose(_("Review"), lines + text_lines(summary))

    async def adopt(self, typed: str) -> None:
        question = _("Adopt which branch? Empty for the current one; BRANCH BASE names its base")
        if (answer := typed or await ask(self._app, question)) is not None:
            branch, base = [*answer.split(), "", ""][:2]
            self._done(await self._call("series_adopt", Series, branch=branch, base=base))

    async def commit(self, typed: str) -> None:
        await flows.commit(self._app, self._series, typed)

    async def reword(self, typed: str) -> None:
        which = {"series": self._series, "patch": typed or self._patch}
        old = await self._call("series_message", str, **which)

        async def take(message: str) -> None:
            self._done(await self._call("series_reword", Series, message=message, **which))

        await ask_until_taken(self._app, _("The commit message"), old, take)

    async def reorder(self, typed: str) -> None:
        question = _("The patches' numbers in their new order, such as: 2 1 3")
        if order := (typed or await ask(self._app, question) or "").split():
            self._done(await self._in_series("series_reorder", Series, order=order))

    async def fixup(self, typed: str) -> None:
        patch = typed or self._patch
        question = _("Fold what is staged, or else every edit, into patch {patch}, and verify it?")
        if await confirm(self._app, question.format(patch=patch or _("(the last)"))):
            self._done(await self._in_series("series_fixup", Series, patch=patch))

    async def signoff(self, _typed: str) -> None:
        question = _("Sign off {which}? You certify the Developer's Certificate of Origin.")
        which = _("patch {n}").format(n=self._patch) if self._patch else _("every patch")
        if await confirm(self._app, question.format(which=which)):
            patches = [self._patch] if self._patch else []
            self._done(await self._in_series("series_signoff", Series, patches=patches))

    async def mail(self, typed: str) -> None:
        async def take(text: str) -> None:
            title, _newline, blurb = text.strip().partition("\n")
            wishes = {"folder": typed, "title": title, "blurb": blurb}
            await self._show(
                _("Exported"), await self._in_series("series_export", Export, **wishes)
            )

        question = _("The cover letter: a title, then what it is for. Empty keeps the last one")
        await ask_until_taken(self._app, question, "", take)

    async def replies(self, typed: str) -> None:
        question = _("Paste the replies, or give their mbox's path")
        if (typed := typed or await ask_lines(self._app, question) or "").strip():
            await self._work_through(
                await self._in_series("series_import", Checklist, **_input(typed))
            )

    async def comments(self, _typed: str) -> None:
        await self._work_through(await self._in_series("series_comments", Checklist))

    async def tags(self, _typed: str) -> None:
        await self._show(_("Review tags"), await self._in_series("series_tags", Checklist))

    async def _work_through(self, checklist: Checklist) -> None:
        lines = [
            Line((_("Have the agent work through the open comments"), "accent"), data="address"),
            Line((_("Write the answers as mail drafts"), "accent"), data="replies"),
            Line((_("Take the review tags"), "accent"), data="tags"),
            Line(),
        ]
        for reply in checklist.replies:
            for comment in reply.comments:
                lines += text_lines(reply.render(comment), data=comment)
            lines += [Line((tag, "good")) for tag in reply.tags]
        lines += [Line((translated(note), "muted")) for note in checklist.notes]
        chosen = await self._choose(_("Comments: Enter answers one"), lines)
        if chosen == "address":
            await self._in_series("series_address", str, session=self._app.session)
            self._app.action_prompt()
        elif chosen == "replies":
            await self._show(
                _("Drafts"), "\n".join(await self._in_series("series_replies", list[str]))
            )
        elif chosen == "tags":
            await self.tags("")
        elif chosen:
            await self._answer(chosen.id, chosen.answer)

    async def _answer(self, comment: int, old: str) -> None:
        if (text := await ask(self._app, _("Your answer"), old)) is not None:
            done = await confirm(self._app, _("Does the next version do what it asks?"))
            state = "done" if done else "declined"
            await self._in_series("series_answer", str, comment=comment, state=state, answer=text)
        await self.comments("")

    async def _in_series(self, name: str, result: type[Result], **arguments: object) -> Result:
        return await self._call(name, result, series=self._series, **arguments)

    def _done(self, series: Series) -> None:
        tell(self._app, series.render())

    async def _show(self, title: str, result: object) -> None:
        await self._choose(title, text_lines(translated(as_text(result))))

    async def _choose(self, title: str, lines: Sequence[Line]) -> Any:
        return await choose(self._app, title, lines, wrap=True)


def _input(typed: str) -> dict[str, str]:
    """One word is a path; anything longer is the text itself."""
    text = typed.strip()
    is_path = "\n" not in text and (" " not in text or text[0] in "/~")
    return {"file": str(Path(text).expanduser().absolute())} if is_path else {"text": typed}
