"""The first screen: the tree, the work that is under way, and what to do next."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult

from khtui import api
from khtui.agent.records import FilesChanged, SessionChanged, SessionRow, Setup, SetupChanged
from khtui.agent.work_state import Overview
from khtui.core.jobs import JobChanged, JobState
from khtui.core.text import some
from khtui.ledger.entries import LedgerGrew
from khtui.series.model import Series
from khtui.tui.i18n import _, ngettext, translated
from khtui.tui.jumps import OpenSession, OpenUncommitted
from khtui.tui.panes.base import Pane
from khtui.tui.widgets.lines import Line, LineView, remark, time_span, verdict_span

_MOST = 4


class _Pane(NamedTuple):
    name: str
    about: str = ""
    """It tells one line from another, so that the cursor stays on its own."""


class _Typed(NamedTuple):
    """Text to put in the prompt."""

    text: str


class HomePane(Pane):
    RELOADS_ON = (SetupChanged, FilesChanged, LedgerGrew, SessionChanged)
    _jobs: frozenset[str] = frozenset()

    def compose(self) -> ComposeResult:
        self._view = LineView(wrap=True)
        self._view.show([Line((_("Reading the tree…"), "muted"))])
        yield self._view

    async def reload(self) -> None:
        tree, setup, series, sessions, jobs = await asyncio.gather(
            self.link.invoke(api.work_overview),
            self.link.invoke(api.agent_setup),
            self.link.invoke(api.series_list),
            self.link.invoke(api.session_list, limit=_MOST + 1),
            self.link.invoke(api.job_list),
        )
        running = [job for job in jobs if not job.ended and job.kind != "agent"]
        self._jobs = frozenset(job.id for job in running)
        sections = {
            _("Uncommitted"): _uncommitted(tree),
            _("Series"): map(_series_line, series[:_MOST]),
            _("Running"): map(_job_line, running[:_MOST]),
            _("Next"): _next_steps(tree, series),
            _("Sessions"): [_session_line(each) for each in sessions if each.title][:_MOST],
        }
        lines = list(_heading(tree, setup))
        for title, rows in sections.items():
            lines += [Line((title, "heading")), *listed] if (listed := list(rows)) else []
        self._view.update(lines, str)

    def receive(self, event: object) -> None:
        is_news = isinstance(event, JobChanged) and bool(event.job.ended) == (
            event.job.id in self._jobs
        )
        if is_news or isinstance(event, self.RELOADS_ON):
            self.request_reload()

    @on(LineView.Chosen)
    async def _chosen(self) -> None:
        match self._view.data:
            case _Pane(name):
                self.call_later(self.ide.action_pane, name)
            case _Typed(text):
                self.ide.action_prompt(text)
            case OpenSession(session):
                self.post_message(OpenSession(session))
            case OpenUncommitted():
                self.post_message(OpenUncommitted())


def _heading(tree: Overview, setup: Setup) -> Iterator[Line]:
    kinds = {"kernel": f"Linux {tree.version}", "module": _("An outside module"), "other": ""}
    yield Line((kinds[tree.kind] + "  " * (tree.kind != "other"), "heading"), (tree.root, "muted"))
    apart = _("{ahead} ahead of {upstream}, {behind} behind") if tree.ahead or tree.behind else ""
    apart = (apart or _("level with {upstream}")) if tree.upstream else ""
    yield Line(
        (setup.branch, "accent"),
        (f"  {translated(setup.git_is_at)}" if setup.git_is_at else "", "warn"),
        remark(
            apart.format(ahead=tree.ahead, behind=tree.behind, upstream=tree.upstream)
            or tree.subject
        ),
    )


def _uncommitted(tree: Overview) -> Iterator[Line]:
    if count := tree.changed_count:
        verdict = verdict_span(tree.verdict, evidence=tree.evidence)
        files = ngettext("{count} file", "{count} files", count).format(count=count)
        shown = verdict if tree.verdict else (_("not verified"), "warn")
        yield Line("  ", shown, f"  {files}", remark(some(tree.changed, 2)), data=OpenUncommitted())
    if tree.finding:
        yield Line("  ", (tree.finding, "bad"), data=_Pane("verify"))


def _series_line(series: Series) -> Line:
    patches = [patch for patch in series.patches if not patch.is_empty]
    passed = sum(patch.passes for patch in patches)
    state = _("{passed} of {count} patches pass").format(passed=passed, count=len(patches))
    if stale := sum(patch.evidence != "fresh" for patch in patches):
        state = _("{stale} of {count} patches to verify").format(stale=stale, count=len(patches))
    version = series.mailing and series.mailing.exported
    facts = (
        _("its base has moved") if series.drift else _("checked out") * series.checked_out,
        _("exported as v{n}").format(n=version) if version else "",
    )
    return Line(
        f"  {series.name}  ",
        (state, "good" if passed == len(patches) else "warn"),
        remark(" · ".join(filter(None, facts))),
        data=_Pane("ledger", series.name),
    )


def _job_line(job: JobState) -> Line:
    return Line("  ", (job.title, "accent"), data=_Pane("verify", job.id))


def _session_line(session: SessionRow) -> Line:
    running = remark(_("running")) if session.running else ""
    return Line(
        "  ", time_span(session.updated), session.title, running, data=OpenSession(session.id)
    )


def _towards_the_list(series: Series) -> Iterator[tuple[str, str]]:
    if not (mailing := series.mailing):
        return
    if count := mailing.unsigned:
        lack = ngettext(
            "{count} patch lacks your sign-off", "{count} patches lack your sign-off", count
        )
        yield "/signoff", lack.format(count=count)
    if mailing.has_replies:
        yield "/comments", _("go through the replies to v{n}").format(n=mailing.exported)
    elif mailing.exported:
        yield (
            "/replies",
            _("once you have sent v{n}, import its replies").format(n=mailing.exported),
        )
    elif not count and all(each.passes or each.is_empty for each in series.patches):
        yield "/mail", _("export {name} as mail").format(name=series.name)


def _next_steps(tree: Overview, series: Sequence[Series]) -> Iterator[Line]:
    here = next((each for each in series if each.checked_out and each.patches), None)
    steps = []
    if tree.changed_count and tree.verdict == "pass":
        steps.append(("/commit", _("queue the change in a series")))
    elif tree.changed_count:
        yield Line(("  F4 v", "accent"), remark(_("verify your change")), data=_Pane("verify", "v"))
    if here and any(each.evidence != "fresh" for each in here.patches):
        what = _("verify {name} again").format(name=here.name)
        yield Line(
            (f"  F5 {'r' if here.drift else 'v'}", "accent"), remark(what), data=_Pane("ledger")
        )
    if here:
        steps += _towards_the_list(here)
    steps += [
        ("/report", _("start from a splat or a bug report")),
        ("/review", _("review a series")),
    ]
    for command, what in steps:
        yield Line((f"  {command}", "accent"), remark(what), data=_Typed(f"{command} "))
    example = _("Check the error paths of lm75_probe, and prove any fix with a trial")
    example = example if tree.kind == "kernel" else _("Find a bug in this code, and fix it")
    yield Line((_("  Or type a task: "), "muted"), example, data=_Typed(example))
