"""The ledger pane: rules, series and every attempt, with their evidence."""

import asyncio
import textwrap
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, cast

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from khtui.core.i18n import _
from khtui.core.jobs import LogPage
from khtui.patches.entries import Entry, Row
from khtui.patches.series import Admission, Patch, Series
from khtui.patches.verdicts import Rule
from khtui.tui.link import ServiceEvent
from khtui.tui.panes.base import OpenLine, OpenSession, Pane, spawn, tell
from khtui.tui.panes.ledger import rows
from khtui.tui.panes.ledger.step_table import STEPS
from khtui.tui.widgets.dialogs import AskText, Confirm, Viewer
from khtui.tui.widgets.lines import Line, LineView, diff_lines, text_lines

if TYPE_CHECKING:
    from khtui.tui.app import KhtuiApp

_PAGE = 200
_NEW_SERIES = object()


def _key(key: str, action: str, description: str, *, show: bool = True) -> Binding:
    return Binding(key, f"start({action!r})", description, show=show, id=f"ledger.{action}")


def _identity(data: object) -> object:
    return type(data), next(
        (getattr(data, n) for n in ("id", "name", "subject") if hasattr(data, n)), None
    )


class LedgerPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("d", "diff", _("Diff")),
        _key("o", "output", _("Log")),
        _key("c", "conversation", _("Chat")),
        _key("a", "queue", _("Queue")),
        _key("w", "waive", _("Waive")),
        _key("y", "approve", _("Approve")),
        _key("x", "dismiss_rule", _("Dismiss")),
        _key("r", "rebase", _("Rebase")),
        _key("v", "verify", _("Verify")),
        _key("f", "finish", _("Finish")),
        _key("X", "abandon", _("Abandon")),
        _key("slash", "filter", _("Filter")),
        _key("n", "new_series", _("New series"), show=False),
        _key("e", "export", _("Export"), show=False),
        Binding("S", "steps", _("Steps"), id="ledger.steps"),
        *(
            Binding(s.key, f"step({s.name!r})", s.description, show=False, id=f"ledger.{s.name}")
            for s in STEPS
        ),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._view = LineView()
        self._series: list[Series] = []
        self._limit = _PAGE
        self._text = ""

    def compose(self) -> ComposeResult:
        yield self._view

    async def reload(self) -> None:
        rules, self._series, entries = await asyncio.gather(
            self.link.call("rule_list", list[Rule]),
            self.link.call("series_list", list[Series]),
            self.link.call("ledger_list", list[Row], limit=self._limit, text=self._text),
        )
        lines = [
            *rows.rule_lines(rules),
            *(line for series in self._series for line in rows.series_lines(series)),
            *rows.entry_lines(entries, self._text, more=len(entries) == self._limit),
        ]
        self._view.show(lines, self._place_in(lines))
        self.refresh_bindings()

    def _place_in(self, lines: Sequence[Line]) -> int | None:
        """The cursor stays on its item, so that a key never acts on one that slid under it."""
        if self._view.data == rows.OLDER:
            return None
        chosen = [at for at, line in enumerate(lines) if line.data is not None]
        same = (at for at in chosen if _identity(lines[at].data) == _identity(self._view.data))
        return next(same, chosen[0] if chosen else 0)

    def receive(self, event: ServiceEvent) -> None:
        if event["event"] == "ledger":
            self.request_reload()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """The footer offers only what suits the line under the cursor."""
        if action != "start":
            return True
        data = self._view.data
        row = data if isinstance(data, Row) else None
        in_series = isinstance(data, Series | Patch)
        verified = bool(isinstance(data, Row | Patch) and data.marks)
        suits = {
            "diff": isinstance(data, Patch) or (row and (row.tree or row.kind == "turned_down")),
            "output": verified,
            "conversation": (row and row.session) or (isinstance(data, Patch) and data.entry),
            "queue": row and row.kind == "attempt" and row.verdict != "fail",
            "waive": row and row.kind in ("attempt", "guard") and row.verdict != "fail",
            "approve": isinstance(data, Rule) and data.state == "proposed",
            "dismiss_rule": isinstance(data, Rule),
            "rebase": in_series and self._series_of(data).drift,
            "verify": in_series,
            "finish": isinstance(data, Series),
            "abandon": isinstance(data, Series),
        }
        return bool(suits.get(str(parameters[0]), True))

    def action_start(self, name: str) -> None:
        """Work belongs to the app, so it reports its end even from behind another pane."""
        step: Callable[[Any], Awaitable[object]] = getattr(self, f"_{name}")
        spawn(self.app, partial(step, self._view.data))

    def action_steps(self) -> None:
        """The footer has no room for their keys."""

        async def choose() -> None:
            lines = [Line((f"{s.key}  ", "accent"), s.description, data=s.name) for s in STEPS]
            if name := await self.app.push_screen_wait(Viewer(_("From report to mail"), lines)):
                self.action_step(name)

        spawn(self.app, choose)

    def action_step(self, name: str) -> None:
        """A step acts on the series, patch or report under the cursor."""
        step, item = next(each for each in STEPS if each.name == name), self._view.data
        series = self._series_of(item) if isinstance(item, Series | Patch) else None
        patch = series.patches.index(item) + 1 if series and isinstance(item, Patch) else None

        async def run() -> None:
            typed = ""
            if series and name in ("review", "fixes"):
                typed = (
                    item.commit if patch else f"{series.base}..{series.tip}" * (name == "review")
                )
            elif isinstance(item, Row) and name in ("debug", "prove"):
                entry = await self.link.call("ledger_entry", Entry, id=item.id)
                typed = entry.facts.get("report", "")
            await step.run(
                cast("KhtuiApp", self.app), typed, series.name if series else None, patch
            )

        spawn(self.app, run)

    @on(LineView.Moved)
    def _moved(self) -> None:
        self.refresh_bindings()

    @on(LineView.Chosen)
    def _chosen(self) -> None:
        if self._view.data == rows.OLDER:
            self._limit *= 4
            self.request_reload()
        elif self._view.data is not None:
            self.action_start("open")

    async def _open(self, item: Rule | Series | Patch | Row) -> None:
        if isinstance(item, Rule | Series):
            await self._show(_("Details"), text_lines(item.render()))
        elif entry := await self._entry(item):
            await self._show(entry.title, rows.evidence_lines(entry))

    async def _diff(self, item: Patch | Row) -> None:
        if isinstance(item, Patch):
            title, diff = item.subject, await self.link.call("series_show", str, commit=item.commit)
        else:
            title, diff = item.title, (await self.link.call("ledger_entry", Entry, id=item.id)).diff
        await self.app.push_screen_wait(Viewer(title, diff_lines(diff)))

    async def _output(self, item: Patch | Row) -> None:
        entry = await self._entry(item)
        job = entry.report.job if entry and entry.report else ""
        log = (await self.link.call("job_log", LogPage, job=job)).text if job else ""
        await self.app.push_screen_wait(
            Viewer(_("Log"), text_lines(log or _("Nothing was logged.")))
        )

    async def _conversation(self, item: Patch | Row) -> None:
        entry = await self._entry(item)
        if entry and entry.session:
            self.post_message(OpenSession(entry.session))
        else:
            tell(self, _("This was not made in a session."))

    async def _queue(self, row: Row) -> None:
        series = await self._choose_series()
        subject = series and await self._ask(
            _("The commit's subject"), row.title if row.session else ""
        )
        if not subject:
            return
        body = await self._ask(_("Why is it needed? This becomes the commit's body."))
        if body is None:
            return
        tell(self, _("Checking the patch on {series}…").format(series=series))
        message = f"{subject}\n\n{textwrap.fill(body, 75, break_long_words=False)}"
        offer = partial(
            self.link.call, "series_commit", Admission, series=series, entry=row.id, message=message
        )
        admission = await offer()
        question = _("The evidence is incomplete. To queue it anyway, give a reason.")
        if admission.verdict == "incomplete" and (reason := await self._ask(question)):
            admission = await offer(accept_incomplete=reason)
        tell(self, admission.message, error=admission.verdict != "queued")

    async def _choose_series(self) -> str | None:
        if not self._series:
            return await self._new_series(None)
        lines = [Line(series.name, data=series.name) for series in self._series]
        lines.append(Line((_("A new series…"), "accent"), data=_NEW_SERIES))
        chosen = await self.app.push_screen_wait(Viewer(_("Queue it in which series?"), lines))
        return await self._new_series(None) if chosen is _NEW_SERIES else chosen

    async def _new_series(self, _item: object) -> str | None:
        if name := await self._ask(_("A name for the new series, and for its branch")):
            await self.link.send("series_new", name=name)
        return name

    async def _waive(self, row: Row) -> None:
        entry = await self.link.call("ledger_entry", Entry, id=row.id)
        findings = [f for f in entry.guards.findings if not f.waiver] if entry.guards else []
        if not findings:
            tell(self, _("The guards have no finding here."))
            return
        lines = [rows.finding_line(finding, finding) for finding in findings]
        finding = await self.app.push_screen_wait(
            Viewer(_("Waive which finding?"), lines, wrap=True)
        )
        if finding and (reason := await self._ask(_("Why? The ledger keeps the reason."))):
            await self.link.send("guard_waive", finding=finding.id, reason=reason)
            tell(self, _("Waived. The next check of this change lets it through."))

    async def _approve(self, rule: Rule) -> None:
        if await self._confirm(_("Run this rule as a guard?\n{rule}").format(rule=rule.sentence)):
            await self.link.send("rule_decide", id=rule.id, approve=True)

    async def _dismiss_rule(self, rule: Rule) -> None:
        if await self._confirm(_("Dismiss this rule?\n{rule}").format(rule=rule.sentence)):
            await self.link.send("rule_decide", id=rule.id, approve=False)

    async def _rebase(self, item: Series | Patch) -> None:
        series = self._series_of(item)
        question = _("Rebase {name} onto {branch}, and verify each patch again?")
        if await self._confirm(question.format(name=series.name, branch=series.upstream)):
            await self._check_series("series_rebase", series)

    async def _verify(self, item: Series | Patch) -> None:
        await self._check_series("series_verify", self._series_of(item))

    async def _check_series(self, operation: str, series: Series) -> None:
        tell(self, _("Verifying {name}: the verify pane shows progress.").format(name=series.name))
        patches = (await self.link.call(operation, Series, series=series.name)).patches
        passed = sum(patch.verdict == "pass" for patch in patches)
        text = _("{name}: {passed} of {count} patches pass.")
        tell(
            self,
            text.format(name=series.name, passed=passed, count=len(patches)),
            error=passed < len(patches),
        )
        self.request_reload()

    async def _finish(self, series: Series) -> None:
        question = _("Finish {name}? Its files are released, and its branch stays.")
        if await self._confirm(question.format(name=series.name)):
            await self.link.send("series_finish", series=series.name)

    async def _abandon(self, series: Series) -> None:
        question = _("Abandon {name}? Its files are released, and its branch stays.")
        if await self._confirm(question.format(name=series.name)):
            await self.link.send("series_abandon", series=series.name)

    async def _filter(self, _item: object) -> None:
        text = await self._ask(_("Show entries whose title or files contain"), self._text)
        if text is not None:
            self._text, self._limit = text, _PAGE
            self.request_reload()

    async def _export(self, _item: object) -> None:
        paths = await self.link.call("ledger_export", list[str])
        tell(self, _("Wrote {paths}").format(paths=", ".join(paths)))

    def _series_of(self, item: Series | Patch) -> Series:
        if isinstance(item, Series):
            return item
        return next(each for each in self._series if any(p is item for p in each.patches))

    async def _entry(self, item: Patch | Row) -> Entry | None:
        number = item.entry if isinstance(item, Patch) else item.id
        if number is None:
            tell(self, _("This commit has no evidence yet: v verifies it."))
            return None
        return await self.link.call("ledger_entry", Entry, id=number)

    async def _show(self, title: str, lines: list[Line]) -> None:
        if place := await self.app.push_screen_wait(Viewer(title, lines, wrap=True)):
            self.post_message(OpenLine(place.path, place.line))

    async def _ask(self, question: str, value: str = "") -> str | None:
        answer = await self.app.push_screen_wait(AskText(question, value))
        return None if answer is None else answer.strip()

    async def _confirm(self, question: str) -> bool:
        return await self.app.push_screen_wait(Confirm(question))
