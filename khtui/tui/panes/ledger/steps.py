"""The steps from a bug report to a sent series. Slash commands and the ledger's keys share them."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from khtui import api
from khtui.mail.trailers import prefix_of
from khtui.series.correspondence import Checklist
from khtui.series.model import Series
from khtui.tui.i18n import _, translated
from khtui.tui.jumps import OpenLine
from khtui.tui.link import unchecked
from khtui.tui.panes.base import Pane
from khtui.tui.panes.ledger import backporting, flows
from khtui.tui.panes.ledger.arranging import arrange
from khtui.tui.panes.ledger.choosing import Choice, choose_lines
from khtui.tui.panes.ledger.reviewing import ReviewScreen
from khtui.tui.widgets.dialogs import ask, ask_lines, ask_message, ask_until_taken, confirm
from khtui.tui.widgets.lines import Line, diff_lines, text_lines, time_span, verdict_span
from khtui.tui.widgets.viewer import choose
from khtui.tui.work import tell

_Method = Callable[["Steps", str], Awaitable[None]]


class LedgerStep(NamedTuple):
    name: str
    key: str
    """Its key in the ledger's menu of steps, and in the ledger itself if it has one there."""
    description: str
    method: _Method

    async def run(self, pane: Pane, typed: str) -> None:
        await self.method(Steps(pane), typed)


STEPS: list[LedgerStep] = []


def _step(key: str, description: str) -> Callable[[_Method], _Method]:
    def listed(method: _Method) -> _Method:
        STEPS.append(LedgerStep(method.__name__, key, description, method))
        return method

    return listed


class Steps:
    """The steps on a chosen series and patch. Each takes what was typed after its command."""

    def __init__(self, pane: Pane, series: str | None = None, patch: int | None = None) -> None:
        self._pane, self._invoke = pane, pane.link.invoke
        self._series, self._patch = series, patch

    @_step("R", _("Import a splat or a report: paste it, or name its FILE"))
    async def report(self, typed: str) -> None:
        question = _("Paste the report, or give its file's path")
        if not (typed := typed or await ask_lines(self._pane, question) or "").strip():
            return
        report = await self._invoke(api.report_import, *_input(typed))
        await self._pane.ide.open_session(report.session)
        lines = [Line((_("Start the agent on it"), "accent"), data=report), Line()]
        frames = (frame for frame in report.frames if frame.path)
        places = {f"  {translated(f.render())}": OpenLine(f.path, f.line) for f in frames}
        lines += [Line(row.text, data=places.get(row.text)) for row in text_lines(report.render())]
        if await self._choose(report.title, lines) is report:
            await self.debug(str(report.id))

    @_step("D", _("Start the agent on the newest report, or on report N"))
    async def debug(self, typed: str) -> None:
        report = await self._invoke(api.report_debug, unchecked(typed or None))
        await self._pane.ide.open_session(report.session)

    @_step("P", _("Run a report's reproducer before and after the change"))
    async def prove(self, typed: str) -> None:
        report = await self._invoke(api.report_attach, unchecked(typed or None))
        if not (report.reproducer or report.kunit):
            question = _("The reproducer: a file's path, or kunit:SUITE.CASE")
            if not (given := await ask(self._pane, question)):
                return
            case = given.removeprefix("kunit:")
            reproducer, kunit = ("", case) if case != given else (given, "")
            await self._invoke(api.report_attach, report.id, reproducer, kunit)
        tell(self._pane, _("Booting: the verify pane shows progress."))
        proof = await self._invoke(api.report_prove, report=report.id)
        await self._show(report.title, proof.message + "\n\n" + proof.details)

    @_step("H", _("Ask history: log, blame or search, then PATH and TEXT"))
    async def history(self, typed: str) -> None:
        question = _("log PATH FUNCTION, blame PATH FUNCTION, or search PATH TEXT")
        if typed := typed or await ask(self._pane, question) or "":
            kind, path, text = [*typed.split(maxsplit=2), "", "", ""][:3]
            found = await self._invoke(api.history, unchecked(kind), path, text)
            await choose(self._pane, typed, diff_lines(found))

    @_step("F", _("Propose a Fixes: tag for the change, or for COMMIT"))
    async def fixes(self, typed: str) -> None:
        await self._show("Fixes:", (await self._invoke(api.fixes_propose, typed)).render())

    @_step("V", _("Build and review the change, COMMITS or an mbox; --no-model only builds"))
    async def review(self, typed: str) -> None:
        model, typed = "--no-model" not in typed.split("\n")[0], typed.replace("--no-model", "", 1)
        tell(self._pane, _("Reviewing: the verify pane shows progress."))
        what = _commits_or_input(typed)
        review = await self._invoke(api.review_patches, *what, "", self._pane.session, model)
        await ReviewScreen.open(self._pane, review)

    @_step("v", _("Open an earlier review"))
    async def reviews(self, typed: str) -> None:
        lines = [
            Line(
                time_span(row.time),
                verdict_span(row.verdict, 11),
                f"v{row.version} ",
                row.title,
                data=row.id,
            )
            for row in await self._invoke(api.review_list)
        ]
        lines = lines or text_lines(_("There is no review yet."), "muted")
        if number := typed or await choose(self._pane, _("Reviews: Enter opens one"), lines):
            review = await self._invoke(api.review_get, unchecked(number))
            await ReviewScreen.open(self._pane, review)

    @_step("B", _("Backport COMMITS or an mbox to this branch, or go on with the last one"))
    async def backport(self, typed: str) -> None:
        if not typed:
            last = await self._invoke(api.backport_list, 1)
            if last and last[0].files_before:
                await backporting.show(self._pane, last[0])
                return
            question = _("Backport which commit or mbox? Empty shows the last one")
            if (answer := await ask(self._pane, question)) == "" and last:
                await backporting.show(self._pane, last[0])
            typed = answer or ""
        if typed:
            anyway, typed = "--anyway" in typed.split("\n")[0], typed.replace("--anyway", "", 1)
            tell(self._pane, _("Checking the patch: the verify pane shows progress."))
            result = await self._invoke(
                api.backport_apply, *_commits_or_input(typed), "", True, anyway
            )
            await backporting.show_result(self._pane, result)

    @_step("A", _("Make an existing branch a series"))
    async def adopt(self, typed: str) -> None:
        question = _("Adopt which branch? Empty for the current one; BRANCH BASE names its base")
        if (answer := typed or await ask(self._pane, question)) is not None:
            branch, base = [*answer.split(), "", ""][:2]
            self._done(await self._invoke(api.series_adopt, branch=branch, base=base))

    @_step("C", _("Queue the uncommitted change, drafting its message; takes --fixes auto"))
    async def commit(self, typed: str) -> None:
        await flows.commit(self._pane, self._series, typed)

    @_step("c", _("Choose hunks or lines of the uncommitted change, and queue them"))
    async def pick(self, typed: str) -> None:
        change = await self._invoke(api.series_choosable)
        if part := await choose_lines(self._pane, _("Queue which lines?"), change.diff):
            await flows.commit(self._pane, self._series, typed, None, part, change.tree)

    @_step("p", _("Read the patches that the agent proposes, and queue them"))
    async def proposal(self, _typed: str) -> None:
        await flows.proposal(self._pane, self._series)

    @_step("e", _("Edit a patch's message"))
    async def reword(self, typed: str) -> None:
        patch = unchecked(typed or self._patch)
        old = await self._invoke(api.series_message, patch, self._series)

        async def take(message: str) -> None:
            self._done(await self._invoke(api.series_reword, message, patch, self._series))

        await ask_message(self._pane, old, take)

    @_step("%", _("Reorder, squash and drop patches with keys; or give the order, as 2 1 3"))
    async def reorder(self, typed: str) -> None:
        if order := typed.split():
            self._done(await self._invoke(api.series_reorder, unchecked(order), self._series))
            return
        series = await self._invoke(api.series_get, self._series)
        if groups := await arrange(self._pane, series, self._patch or 1):
            tell(self._pane, _("Checking the patch: the verify pane shows progress."))
            self._done(await self._invoke(api.series_arrange, groups, series.tip, series.name))
        elif groups is not None:
            await self.drop(" ".join(str(n + 1) for n in range(len(series.patches))))

    @_step("^", _("Split a patch: choose the lines of a new one before it"))
    async def split(self, typed: str) -> None:
        series = await self._invoke(api.series_get, self._series)
        patch = unchecked(typed or self._patch or len(series.patches))
        old = await self._invoke(api.series_message, patch, series.name)
        diff = (await self._invoke(api.series_choosable, patch, series.name)).diff

        async def take(part: Choice, message: str) -> None:
            tell(self._pane, _("Checking the patch: the verify pane shows progress."))
            self._done(await self._invoke(api.series_split, message, patch, *part, series.name))

        question = _("Which lines go into the new, earlier patch?")
        if part := await choose_lines(self._pane, question, diff):
            await ask_message(self._pane, prefix_of(old), partial(take, part))

    @_step("S", _("Squash a patch into the one before, or join patches N N…"))
    async def squash(self, typed: str) -> None:
        series = await self._invoke(api.series_get, self._series)
        patches = unchecked(typed.split() or [self._patch or len(series.patches)])

        async def take(message: str) -> None:
            self._done(await self._invoke(api.series_squash, patches, message, series.name))

        joined = await self._invoke(api.series_squash_message, patches, series.name)
        await ask_message(self._pane, joined, take)

    @_step("X", _("Drop a patch from its series and from your files"))
    async def drop(self, typed: str) -> None:
        if not (patches := typed.split() or [str(self._patch)] * bool(self._patch)):
            await self.reorder("")
        elif await confirm(self._pane, _("Drop patch {n}?").format(n=", ".join(patches))):
            self._done(await self._invoke(api.series_drop, unchecked(patches), self._series))

    @_step("u", _("Fold the uncommitted change into a patch"))
    async def fixup(self, typed: str) -> None:
        patch = typed or self._patch
        question = _("Fold what is staged, or else every edit, into patch {patch}, and verify it?")
        if await confirm(self._pane, question.format(patch=patch or _("(the last)"))):
            self._done(await self._invoke(api.series_fixup, unchecked(patch), self._series))

    @_step("s", _("Add your Signed-off-by"))
    async def signoff(self, _typed: str) -> None:
        question = _("Sign off {which}? You certify the Developer's Certificate of Origin.")
        which = _("patch {n}").format(n=self._patch) if self._patch else _("every patch")
        if await confirm(self._pane, question.format(which=which)):
            patches = (self._patch,) if self._patch else ()
            self._done(await self._invoke(api.series_signoff, self._series, patches))

    @_step("E", _("Export a series as mail, to DIR if given"))
    async def mail(self, typed: str) -> None:
        async def take(text: str) -> None:
            title, _newline, blurb = text.strip().partition("\n")
            sent = await self._invoke(
                api.series_export, typed, self._series, title=title, blurb=blurb
            )
            await self._show(_("Exported"), sent.render())

        question = _("The cover letter: a title, then what it is for. Empty keeps the last one")
        await ask_until_taken(self._pane, question, "", take)

    @_step("i", _("Import the replies to a series"))
    async def replies(self, typed: str) -> None:
        question = _("Paste the replies, or give their mbox's path")
        if (typed := typed or await ask_lines(self._pane, question) or "").strip():
            await self._work_through(
                await self._invoke(api.series_import, *_input(typed), self._series)
            )

    @_step("L", _("List and answer the reviewers' comments"))
    async def comments(self, _typed: str) -> None:
        await self._work_through(await self._invoke(api.series_comments, series=self._series))

    @_step("t", _("Take the review tags that came by mail"))
    async def tags(self, _typed: str) -> None:
        taken = await self._invoke(api.series_tags, self._series)
        await self._show(_("Review tags"), taken.render())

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
        lines += [Line((note, "muted")) for note in checklist.notes]
        chosen = await self._choose(_("Comments: Enter answers one"), lines)
        if chosen == "address":
            await self._invoke(api.series_address, self._pane.session, self._series)
            self._pane.ide.action_prompt()
        elif chosen == "replies":
            drafts = await self._invoke(api.series_replies, series=self._series)
            await self._show(_("Drafts"), "\n".join(drafts))
        elif chosen == "tags":
            await self.tags("")
        elif chosen:
            await self._answer(chosen.id, chosen.answer)

    async def _answer(self, comment: int, old: str) -> None:
        if (text := await ask(self._pane, _("Your answer"), old)) is not None:
            done = await confirm(self._pane, _("Does the next version do what it asks?"))
            state: Literal["done", "declined"] = "done" if done else "declined"
            await self._invoke(api.series_answer, comment, state, text, self._series)
        await self.comments("")

    def _done(self, series: Series) -> None:
        flows.report(self._pane, series)

    async def _show(self, title: str, text: str) -> None:
        await self._choose(title, text_lines(text))

    async def _choose(self, title: str, lines: Sequence[Line]) -> Any:
        return await choose(self._pane, title, lines, wrap=True)


def _input(typed: str) -> tuple[str, str]:
    """Return pasted text and a file, of which one is empty. One word is a path."""
    text = typed.strip()
    is_path = "\n" not in text and (" " not in text or text[0] in "/~")
    return ("", str(Path(text).expanduser().absolute())) if is_path else (typed, "")


def _commits_or_input(typed: str) -> tuple[str, str, str]:
    text = typed.strip()
    is_input = "\n" in text or text[:1] in ("/", "~") or Path(text[:255]).is_file()
    return ("", *_input(typed)) if is_input else (text, "", "")
