"""The verify pane: jobs, levels against configurations, findings and the live log."""

import time
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from khtui import api
from khtui.core.events import Event, typed_events
from khtui.core.jobs import JobChanged, JobLogGrew, JobState, LogPage
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenLine
from khtui.tui.panes.base import Ide, Pane
from khtui.tui.terminal.editor import edit_at
from khtui.tui.widgets.dialogs import ask
from khtui.tui.widgets.evidence import check_table, finding_lines, report_lines
from khtui.tui.widgets.lines import Line, LineView, text_lines, time_span, verdict_span
from khtui.tui.widgets.viewer import choose
from khtui.tui.work import spawn, spawned, tell
from khtui.verify.report import DEFAULT_LEVELS, Level, Report, VerificationChanged

_LOG_CHARACTERS = 256 * 1024
_RECALLED = 10
_ELSEWHERE = "/"
_HALF_A_DAY = 12 * 3600
_ASIDE = ("check", "index", "command", "own command")
"""Jobs that run beside the person's work, and so never take a verdict off the screen."""
_OF_PATCHES = ("series", "review", "backport")
"""Jobs that verify patch after patch. They are done whatever the verdicts."""


class VerifyPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        keys.VERIFY.does("verify(False)", _("Verify tree"), "verify.run"),
        Binding("V", "verify(True)", _("With boot"), id="verify.boot"),
        keys.AGAIN.does("trial", _("Trial"), "verify.trial"),
        Binding("exclamation_mark", "sweep", _("Sweep"), id="verify.sweep"),
        keys.OUTPUT.does("output", _("Log"), "verify.log"),
        keys.EDIT.does("edit", _("Open the whole log in your editor"), "verify.edit", show=False),
        keys.NEXT.does("job(1)", _("Older"), "verify.older", show=False),
        keys.PREVIOUS.does("job(-1)", _("Newer job"), "verify.newer", show=False),
        keys.REJECT.does("cancel", _("Cancel"), "verify.cancel"),
        keys.TASK.does("task", _("Have it fixed"), "verify.task"),
        keys.CODE.does("open", _("Open the line"), "verify.code", show=False),
        keys.CALLERS.does("open(True)", _("Callers"), "verify.callers", show=False),
        keys.SESSION.does("session", _("Open its session"), "verify.session", show=False),
    ]

    def __init__(self, ide: Ide, id: str) -> None:
        super().__init__(ide, id)
        self._jobs: dict[str, JobState] = {}
        self._states: dict[str, VerificationChanged] = {}
        self._selected = self._pointed_at = self._trial_file = ""
        self._log = LogPage("", 0, 0)
        self._log_wanted = False
        self._list = LineView("jobs", focusable=False)
        self._evidence = LineView(wrap=True, id="evidence")
        self._output = LineView(id="output")

    def compose(self) -> ComposeResult:
        yield from (self._list, self._evidence, self._output)

    async def reload(self) -> None:
        before = dict(self._jobs)
        jobs = await self.link.invoke(api.job_list)
        # What was heard while the list was on its way may be newer than the list.
        heard = {id: job for id, job in self._jobs.items() if job is not before.get(id)}
        self._jobs = {job.id: job for job in jobs if job.kind != "agent"} | heard
        await self._recall()
        reported = {job for job, state in self._states.items() if state.report}
        for id in self._jobs.keys() - reported:
            for event in typed_events(await self.link.invoke(api.job_events, id)):
                known = self._states.get(id)
                if isinstance(event, VerificationChanged) and not (known and known.report):
                    self._states[id] = event
        listed = self._newest_first()
        newest = next(filter(self._is_of_interest, listed), listed[-1] if listed else None)
        self._select((self._standing_for(newest) or newest.id) if newest else "")

    def receive(self, event: Event) -> None:
        match event:
            case JobChanged(job=job) if job.kind != "agent":
                is_new, self._jobs[job.id] = job.id not in self._jobs, job
                leads = job.kind not in _ASIDE or (job.kind != "check" and not self._selected)
                if is_new and leads:
                    self._select(job.id)
                elif job.id == self._selected and job.ended and (after := self._after(job)):
                    self._select(after)
                elif job.id == self._selected:
                    self._read_log()
                self._draw()
            case VerificationChanged():
                known = self._jobs.get(event.job)
                was_unseen = known and known.kind == "check" and known.id not in self._states
                self._states[event.job] = event
                if was_unseen:
                    self._select(event.job)
                self._draw()
            case JobLogGrew(job=self._selected):
                self._read_log()

    @spawned()
    async def action_verify(self, boot: bool) -> None:
        await self._verify(boot=boot)

    @spawned()
    async def action_sweep(self) -> None:
        await self._verify(sweep=True)

    @spawned(asks=True)
    async def action_trial(self) -> None:
        file = _ELSEWHERE
        if saved := await self.link.invoke(api.trial_list):
            lines = [Line(path, data=path) for path in saved]
            lines.append(Line((_("Another file…"), "accent"), data=_ELSEWHERE))
            file = await choose(self, _("Run which trial?"), lines)
        if file == _ELSEWHERE:
            question = _("The trial's file, whose first line is // in: PATH")
            file = self._trial_file = await ask(self, question, self._trial_file) or ""
        if file:
            text = await self.link.invoke(api.trial_read, file)
            spawn(self, lambda: self._verify(trial=text))

    async def _verify(self, *, boot: bool = False, trial: str = "", sweep: bool = False) -> None:
        levels: tuple[Level, ...] = (*DEFAULT_LEVELS, "L4") if boot else DEFAULT_LEVELS
        report = await self.link.invoke(
            api.verify_and_record, levels=levels, trial=trial, sweep=sweep
        )
        if report.remembered:  # so no job began
            self._add_past(report, "", time.time(), None)
            self._select(report.job)
            tell(self, _("This content was verified before. That result is shown."))

    def action_output(self) -> None:
        self._log_wanted = not self._log_wanted
        self._draw()
        (self._output if self._log_wanted else self._evidence).focus()

    @spawned()
    async def action_edit(self) -> None:
        if self._selected:
            edit_at(self.app, Path(await self.link.invoke(api.job_log_path, self._selected)), 1)

    def action_job(self, step: int) -> None:
        if jobs := [job.id for job in self._newest_first()]:
            self._select(jobs[max(0, min(self._list.cursor + step, len(jobs) - 1))])

    def action_cancel(self) -> None:
        if self._selected:
            spawn(self, lambda: self.link.invoke(api.job_cancel, self._selected))

    def action_open(self, callers: bool = False) -> None:
        if place := self._evidence.data:
            self.post_message(OpenLine(place.path, place.line, callers))

    def action_task(self) -> None:
        """Put the finding at the prompt as the tool gave it, for the person to send."""
        state, place = self._states.get(self._selected), self._evidence.data
        findings = state.report.findings if state and state.report and place else []
        if here := [f for f in findings if (f.path, f.line) == (place.path, place.line)]:
            rows = (f"{f.path}:{f.line}: {f.tool}: {f.message}" for f in here)
            self.ide.action_prompt("\n".join(["Fix this:", *rows]))
        else:
            tell(self, _("Move to a finding first."))

    def action_session(self) -> None:
        job = self._jobs.get(self._selected)
        self.show_session(job.session if job else None)

    @on(LineView.Moved, "#jobs")
    def _job_clicked(self) -> None:
        self._select(self._list.data)

    @on(LineView.Chosen, "#evidence")
    def _chosen(self) -> None:
        self.action_open()

    async def _recall(self) -> None:
        """Add the ledger's last verifications, whose jobs an earlier service may have run."""
        for row in await self.link.invoke(api.ledger_list, kind="attempt", limit=_RECALLED):
            if row.marks and (entry := await self.link.invoke(api.ledger_entry, row.id)).report:
                self._add_past(entry.report, ", ".join(row.files[:2]), row.time, row.session)

    def _add_past(self, report: Report, title: str, ended: float, session: str | None) -> None:
        job = JobState(report.job, "verify", title, ended - report.seconds, session, "done")
        self._jobs.setdefault(job.id, replace(job, ended=ended))
        self._states[job.id] = VerificationChanged(job.id, report.checks, report)

    def _newest_first(self) -> list[JobState]:
        """A check that was made ahead is listed while it runs, and once it is someone's verdict."""
        jobs = self._jobs.values()
        shown = (j for j in jobs if j.kind != "check" or not j.ended or j.id in self._states)
        return sorted(shown, key=lambda job: -job.started)

    def _is_of_interest(self, job: JobState) -> bool:
        is_awaited = not job.ended and job.kind not in _ASIDE
        return is_awaited or job.kind == "verify" or job.id in self._states

    def _whole_of(self, job: JobState) -> JobState | None:
        """The job that this one is a part of, while that goes on."""
        whole = self._jobs.get(job.part_of)
        return whole if whole and not whole.ended else None

    def _standing_for(self, job: JobState) -> str:
        """What would be shown in place of a part that has ended, had the pane followed the work."""
        if not (job.ended and (whole := self._jobs.get(job.part_of))):
            return ""
        if not whole.ended:
            return whole.id
        return self._after(whole) if whole.kind in _OF_PATCHES else ""

    def _after(self, job: JobState) -> str:
        """What to show once a job ends: the work that it was part of, or its parts' verdict."""
        if whole := self._whole_of(job):
            return whole.id
        parts = [each.id for each in self._newest_first() if each.part_of == job.id]
        reports = [r for part in parts if part in self._states and (r := self._states[part].report)]
        if faulty := [each.job for each in reports if each.verdict != "pass"]:
            return faulty[-1]
        return reports[0].job if reports and job.state == "done" else ""

    def _select(self, job: str) -> None:
        self._selected, self._pointed_at, self._log = job, "", LogPage("", 0, 0)
        self._evidence.move_to(0)
        self._output.show([])
        self._draw()
        self._read_log()

    @spawned("log")
    async def _read_log(self) -> None:
        if not self._selected:
            return
        page = await self.link.invoke(api.job_log, self._selected, after=self._log.end)
        if page.text:
            text = (("" if page.skipped else self._log.text) + page.text)[-_LOG_CHARACTERS:]
            self._log = LogPage(text, page.end, 0)
            self._show_log()

    @on(events.DescendantFocus, "#output")
    def _show_log(self) -> None:
        """Show the log; until someone looks into it only its end, so that nothing scrolls."""
        following = self._output.cursor >= len(self._output.lines) - 1
        text = self._log.text
        if following and not self._output.has_focus:
            shown = self.app.size.height
            text = "\n".join(text.removesuffix("\n").rsplit("\n", shown)[-shown:])
        lines = text_lines(text, "muted")
        self._output.show(lines, len(lines) if following else None)

    def _draw(self) -> None:
        jobs = self._newest_first()
        at = next((index for index, job in enumerate(jobs) if job.id == self._selected), 0)
        self._list.show([self._job_line(job) for job in jobs], at)
        job, state = self._jobs.get(self._selected), self._states.get(self._selected)
        if not job:
            hint = _("The agent's work is verified here.\nv verifies all your uncommitted changes.")
            self._evidence.show(text_lines(hint, "muted"))
        elif state and state.report:
            self._evidence.show(report_lines(state.report))
            if self._pointed_at != job.id:  # at the first finding, once
                self._pointed_at = job.id
                if state.report.verdict != "pass":  # of a pass, the top says the most
                    self._evidence.move_to_an_item(OpenLine)
        else:
            table = check_table(state.checks if state else [])
            found = finding_lines(state.findings if state else [])
            whole = self._whole_of(job)
            above = [Line((whole.progress, "accent"))] if whole and whole.progress else []
            self._evidence.show([*above, *table, *found, Line(job.progress)])
        running = bool(job and not job.ended)
        if self._output.has_focus and not (running or self._log_wanted):
            self._evidence.focus()
        self._output.display = running or self._log_wanted
        self.set_class(self._log_wanted, "log-wanted")

    def _job_line(self, job: JobState) -> Line:
        state = self._states.get(job.id)
        # That a verification ended says nothing of its verdict.
        outcome: str = "…" if (job.kind, job.state) == ("verify", "done") else job.state
        outcome = state.report.verdict if state and state.report else outcome
        took = f" {job.ended - job.started:.0f} s" if job.ended else ""
        is_old = time.time() - job.started > _HALF_A_DAY
        clock = time_span(job.started, "%Y-%m-%d " if is_old else "%H:%M:%S ")
        evidence = state.report.evidence if state and state.report else None
        words, role = verdict_span(outcome, 12, evidence)
        role = "muted" if outcome == "done" and job.kind in _OF_PATCHES else role
        spans = clock, (words, role), job.title, (took, "muted")
        return Line(("▸ " if job.id == self._selected else "  ", "accent"), *spans, data=job.id)
