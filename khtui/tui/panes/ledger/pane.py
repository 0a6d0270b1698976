"""The ledger pane: rules, series and every attempt, with their evidence."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from khtui import api
from khtui.agent.records import SetupChanged
from khtui.guards.verdicts import Rule
from khtui.ledger.entries import LedgerGrew, Row
from khtui.series.model import Patch, Series
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.panes.ledger import flows, rows
from khtui.tui.panes.ledger.steps import STEPS, LedgerStep, Steps
from khtui.tui.widgets.dialogs import ask
from khtui.tui.widgets.lines import Line, LineView
from khtui.tui.widgets.viewer import Viewer
from khtui.tui.work import converse, spawn, spawned

_PAGE = 200
_KEYS = {step.name: step.key for step in STEPS}


class _Flow(NamedTuple):
    run: Callable[["LedgerPane", Any], Awaitable[object]]
    suits: Callable[[Any], object]
    """Whether it is offered on this item."""


def _has_diff(item: object) -> object:
    return (
        (item.tree or item.kind == "turned_down")
        if isinstance(item, Row)
        else isinstance(item, Patch)
    )


def _has_session(item: object) -> object:
    return item.session if isinstance(item, Row) else isinstance(item, Patch) and item.entry


def _did_not_fail(item: object, *kinds: str) -> bool:
    return isinstance(item, Row) and item.kind in kinds and item.verdict != "fail"


_FLOWS = {
    "diff": _Flow(flows.show_diff, _has_diff),
    "log": _Flow(flows.show_log, lambda item: isinstance(item, Row | Patch) and item.marks),
    "session": _Flow(flows.open_session, _has_session),
    "queue": _Flow(flows.queue, lambda item: _did_not_fail(item, "attempt")),
    "waive": _Flow(flows.waive, lambda item: _did_not_fail(item, "attempt", "guard")),
    "confirm": _Flow(
        flows.confirm_cure,
        lambda item: isinstance(item, Row | Patch) and item.marks.get("L4") == "pass",
    ),
    "detach": _Flow(
        flows.detach, lambda item: isinstance(item, Row | Patch) and "L4" in item.marks
    ),
    "approve": _Flow(
        partial(flows.decide, True),
        lambda item: isinstance(item, Rule) and item.state == "proposed",
    ),
    "dismiss": _Flow(partial(flows.decide, False), lambda item: isinstance(item, Rule)),
    "finish": _Flow(flows.finish, lambda item: isinstance(item, Series)),
    "abandon": _Flow(flows.abandon, lambda item: isinstance(item, Series)),
}


class StepMenu(Viewer):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(s.key, f"dismiss({s.name!r})", s.description, False, id=f"ledger.{s.name}")
        for s in STEPS
    ]


class LedgerPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        keys.CODE.does("flow('diff')", _("Diff"), "ledger.diff"),
        keys.OUTPUT.does("flow('log')", _("Log"), "ledger.output"),
        keys.SESSION.does("flow('session')", _("Session"), "ledger.conversation"),
        Binding("Q", "flow('queue')", _("Queue"), id="ledger.queue"),
        Binding("W", "flow('waive')", _("Waive"), id="ledger.waive"),
        keys.ACCEPT.does("flow('confirm')", _("Confirm"), "ledger.confirm"),
        keys.ACCEPT.does("flow('approve')", _("Approve"), "ledger.approve"),
        keys.REJECT.does("flow('dismiss')", _("Dismiss"), "ledger.dismiss_rule"),
        keys.REJECT.does("flow('detach')", _("Detach trial"), "ledger.detach"),
        keys.SWITCH.does("fold", _("Attempts"), "ledger.attempts"),
        keys.EDIT.does("step('reword')", _("Message"), "ledger.edit_message"),
        Binding(_KEYS["reorder"], "step('reorder')", _("Arrange"), id="ledger.arrange"),
        Binding(_KEYS["split"], "step('split')", _("Split"), id="ledger.split_patch"),
        keys.REMOVE.does("step('drop')", _("Drop"), "ledger.drop_patch"),
        keys.AGAIN.does("rebase", _("Rebase"), "ledger.rebase"),
        keys.VERIFY.does("verify", _("Verify"), "ledger.verify"),
        Binding("Z", "flow('finish')", _("Finish"), id="ledger.finish"),
        keys.REMOVE.does("flow('abandon')", _("Abandon"), "ledger.abandon"),
        keys.SEARCH.does("filter", _("Filter"), "ledger.filter"),
        keys.NEW.does("new_series", _("New series"), "ledger.new_series", show=False),
        keys.EXPORT.does("export", _("Export"), "ledger.export", show=False),
        Binding("S", "steps", _("Steps"), id="ledger.steps"),
    ]
    RELOADS_ON = (LedgerGrew, SetupChanged)

    def __init__(self, ide: Ide, id: str) -> None:
        super().__init__(ide, id)
        self._view = LineView(searchable=False)
        self._series: list[Series] = []
        self._limit = _PAGE
        self._text = ""
        self._unfolded: set[str] = set()

    def compose(self) -> ComposeResult:
        yield self._view

    async def reload(self) -> None:
        rules, self._series, entries = await asyncio.gather(
            self.link.invoke(api.rule_list),
            self.link.invoke(api.series_list),
            self.link.invoke(api.ledger_list, limit=self._limit, text=self._text),
        )
        shown = [] if self._text else self._series
        filed, more = rows.filed_under_patches(shown, entries), len(entries) == self._limit
        lines = [
            *(line for each in shown for line in rows.series_lines(each, filed, self._unfolded)),
            *([] if self._series else [rows.key_line(rows.TO_START), Line()]),
            *rows.rule_lines(rules),
            *rows.entry_lines(filed[""], self._text, more, alone=not shown),
        ]
        is_between_items = self._view.data is None and any(e.data for e in self._view.lines)
        self._view.update(lines, _identity)
        if not is_between_items:  # there the person is on their way, and counts the lines
            self._view.move_to_an_item(Rule | Series | Patch | Row | str)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Whether an action suits the line under the cursor."""
        if action == "flow":
            return bool(_FLOWS[str(parameters[0])].suits(self._view.data))
        series = self._chosen_series()
        if action in ("step", "fold"):
            return isinstance(self._view.data, Patch)
        if action == "rebase":
            return bool(series and series.drift)
        return bool(series) if action == "verify" else True

    def action_flow(self, name: str) -> None:
        converse(self, partial(_FLOWS[name].run, self, self._view.data))

    def action_fold(self) -> None:
        self._unfolded ^= {self._view.data.subject}
        self.request_reload()

    def action_rebase(self) -> None:
        if series := self._chosen_series():
            spawn(self, partial(flows.rebase, self, series))

    def action_verify(self) -> None:
        if series := self._chosen_series():
            spawn(self, partial(flows.verify, self, series))

    def action_new_series(self) -> None:
        spawn(self, partial(flows.new_series, self))

    def action_export(self) -> None:
        """Export a series as mail; anywhere else, the ledger."""
        if series := self._chosen_series():
            converse(self, partial(Steps(self, series.name).mail, ""))
        else:
            spawn(self, partial(flows.export, self))

    @spawned()
    async def action_filter(self) -> None:
        text = await ask(self, _("Show entries whose title or files contain"), self._text)
        if text is not None:
            self._text, self._limit = text, _PAGE
            self.request_reload()

    @spawned(asks=True)
    async def action_steps(self) -> None:
        """Offer the steps, to act on the series, patch or report under the cursor."""
        lines = [Line((f"{s.key}  ", "accent"), s.description, data=s.name) for s in STEPS]
        name = await self.app.push_screen_wait(StepMenu(_("From report to mail"), lines))
        await self._take_step(name)

    @spawned(asks=True)
    async def action_step(self, name: str) -> None:
        await self._take_step(name)

    async def _take_step(self, name: str | None) -> None:
        item, series = self._view.data, self._chosen_series()
        if step := next((each for each in STEPS if each.name == name), None):
            patch = series.patches.index(item) + 1 if series and isinstance(item, Patch) else None
            subject = await self._subject(step, item, series)
            await step.method(Steps(self, series.name if series else None, patch), subject)

    @on(LineView.Moved)
    def _moved(self) -> None:
        self.refresh_bindings()

    @on(LineView.Chosen)
    def _chosen(self) -> None:
        if self._view.data == rows.OLDER:
            self._limit *= 4
            self.request_reload()
        elif self._view.data is not None:
            converse(self, partial(flows.show_details, self, self._view.data))

    async def _subject(self, step: LedgerStep, item: object, series: Series | None) -> str:
        """Return what the person would have typed after the step's slash command."""
        if isinstance(item, Patch) and step.name in ("review", "fixes"):
            return item.commit
        if series and step.name == "review":
            return f"{series.base}..{series.tip}"
        if isinstance(item, Row) and step.name in ("debug", "prove"):
            return (await self.link.invoke(api.ledger_entry, id=item.id)).known.report
        return ""

    def _chosen_series(self) -> Series | None:
        item = self._view.data
        holding = (s for s in self._series if s is item or any(p is item for p in s.patches))
        return next(holding, None)


def _identity(item: object) -> object:
    match item:
        case Rule() | Row():
            return type(item), item.id
        case Series():
            return Series, item.name
        case Patch():
            return Patch, item.subject
    return object()  # "older entries" moves on, and the cursor stays among those that it brought
