"""What the ledger's keys do to a rule, a series, a patch or an entry."""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from khtui import api
from khtui.core.errors import KhtuiError, explain
from khtui.guards.verdicts import Rule
from khtui.ledger.entries import Entry, Row, TaskType
from khtui.series.model import Admission, FixesChoice, Patch, ProposalRow, Series
from khtui.tui.i18n import _, translated
from khtui.tui.panes.base import Pane
from khtui.tui.panes.ledger import rows
from khtui.tui.panes.ledger.choosing import EVERYTHING, Choice
from khtui.tui.terminal.editor import has_editor
from khtui.tui.widgets.dialogs import ask, ask_message, confirm
from khtui.tui.widgets.lines import Line, diff_lines, text_lines, verdict_span
from khtui.tui.widgets.viewer import Decision, choose
from khtui.tui.work import tell

_NEW_SERIES = object()
_FIXES = re.compile(r"(?<!\S)--fixes(?:[= ]+(\S+)|$) *")


class _Answers(NamedTuple):
    override_hold: bool = False
    task_type: TaskType | None = None
    accept_incomplete: str = ""


async def show_details(pane: Pane, item: Rule | Series | Patch | Row) -> None:
    if isinstance(item, Rule | Series):
        await choose(pane, _("Details"), text_lines(item.render()), wrap=True)
    elif entry := await _entry(pane, item):
        is_stale = isinstance(item, Patch) and item.evidence == "stale"
        note = _("Stale: this is for an earlier form or base of the patch. v verifies it again.")
        lines = [*text_lines(note, "warn") * is_stale, *rows.evidence_lines(entry)]
        await choose(pane, entry.title, lines, wrap=True)


async def show_diff(pane: Pane, item: Patch | Row) -> None:
    if isinstance(item, Patch):
        title, diff = item.subject, await pane.link.invoke(api.series_show, commit=item.commit)
    else:
        title, diff = item.title, (await pane.link.invoke(api.ledger_entry, id=item.id)).diff
    await choose(pane, title, diff_lines(diff))


async def show_log(pane: Pane, item: Patch | Row) -> None:
    entry = await _entry(pane, item)
    job = entry.report.job if entry and entry.report else ""
    log = (await pane.link.invoke(api.job_log, job)).text if job else ""
    await choose(pane, _("Log"), text_lines(log or _("Nothing was logged.")))


async def open_session(pane: Pane, item: Patch | Row) -> None:
    entry = await _entry(pane, item)
    pane.show_session(entry.session if entry else None, entry.id if entry else None)


async def queue(pane: Pane, row: Row) -> None:
    if series := await _choose_series(pane):
        await commit(pane, series, "", row.id)


async def commit(
    pane: Pane,
    series: str | None,
    summary: str,
    entry: int | None = None,
    part: Choice = EVERYTHING,
    seen: str = "",
) -> None:
    """Queue an attempt's patch, or else the uncommitted change or `part` of it."""
    if not (series := series or await _series_for_a_commit(pane)):
        return

    async def take(message: str) -> None:
        def offer(answers: _Answers) -> Awaitable[Admission]:
            return pane.link.invoke(
                api.series_commit,
                message,
                series,
                entry,
                part.paths,
                task_type=answers.task_type,
                accept_incomplete=answers.accept_incomplete,
                lines=part.lines,
                seen=seen,
                override_hold=answers.override_hold,
            )

        await _see_it_queued(pane, offer)

    asked = _FIXES.search(summary)
    question = _("The summary; leave it empty, and the model drafts the message")
    if (subject := await ask(pane, question, _FIXES.sub("", summary, 1).strip())) is None:
        return
    question = _("Why is it needed? This becomes the commit's body.")
    why = await ask(pane, question) if subject and not has_editor(pane.app) else ""
    if why is None:
        return
    which = (asked[1] or "auto") if asked else ""
    try:
        choice = await pane.link.invoke(api.series_draft_fixes, which, entry, *part)
    except KhtuiError as error:
        if not which:
            raise
        choice = FixesChoice(why_none=explain(error))  # a mistyped commit must not cost the text
    if fixes := await _settle_fixes(pane, choice):
        if not subject:
            tell(pane, _("The model is drafting the message."))
        draft = await pane.link.invoke(
            api.series_draft, subject, why, entry, part.paths, fixes=fixes, lines=part.lines
        )
        await ask_message(pane, draft, take)


async def _settle_fixes(pane: Pane, choice: FixesChoice) -> str | None:
    """Return a commit, `none`, or None to give up. It asks, as an editor would hide a message."""
    if not choice.why_none:
        return choice.commit or "none"
    lines = [Line((_("Go on without the tag"), "accent"), data="none")]
    lines += [Line((_("Take this guess"), "accent"), data=choice.guess)] * bool(choice.guess)
    lines += [Line(), *text_lines(choice.why_none)]
    answer: str | None = await pane.app.push_screen_wait(Decision("Fixes:", lines, wrap=True))
    return answer


async def _see_it_queued(pane: Pane, offer: Callable[[_Answers], Awaitable[Admission]]) -> None:
    """Offer a patch, and again after each refusal that the person can answer."""
    tell(pane, _("Checking the patch: the verify pane shows progress."))
    admission = await offer(answers := _Answers())
    if admission.verdict == "held":
        why = "\n".join(
            _("{path} is held by series {name}.").format(path=path, name=name)
            for path, name in admission.holders.items()
        )
        if await confirm(pane, _("{why}\nChange it in both series?").format(why=why)):
            admission = await offer(answers := answers._replace(override_hold=True))
    if await _is_meant_as_a_cleanup(pane, admission):
        admission = await offer(answers := answers._replace(task_type="cleanup"))
    question = _("The evidence is incomplete. To queue it anyway, give a reason.")
    if admission.verdict == "incomplete" and (reason := await ask(pane, question)):
        admission = await offer(answers._replace(accept_incomplete=reason))
    if admission.verdict != "queued":
        raise KhtuiError(admission.message)
    tell(pane, admission.message)
    listed = await pane.link.invoke(api.series_list)
    if any(each.name == admission.series and not each.checked_out for each in listed):
        tell(pane, _("It is on the series' branch. Your own branch and files are as they were."))


async def _is_meant_as_a_cleanup(pane: Pane, admission: Admission) -> bool:
    """Ask, if the guards reject the change only because its kind of task is not known."""
    if not (admission.verdict == "reject" and (attempt := admission.attempt)) or attempt.task_type:
        return False
    as_cleanup = await pane.link.invoke(api.graph_guard, attempt.diff, task_type="cleanup")
    question = _("{why}\nIs it meant as a cleanup?").format(why=translated(admission.message))
    return as_cleanup.verdict != "reject" and await confirm(pane, question)


async def proposal(pane: Pane, series: str | None) -> None:
    proposed = await pane.link.invoke(api.session_proposal, pane.session)
    if not proposed.patches:
        raise KhtuiError(proposed.render())
    lines = [Line((_("Queue them all"), "accent"), data=proposed), Line()]
    for number, row in enumerate(proposed.patches, 1):
        verdict = verdict_span(row.verdict, 12, row.evidence)
        lines.append(Line(f"{number}. ", verdict, row.subject, data=row))
    lines += text_lines(proposed.warning, "warn")
    title = _("Proposed patches: Enter shows one")
    while isinstance(chosen := await choose(pane, title, lines, wrap=True), ProposalRow):
        diff = (await pane.link.invoke(api.ledger_entry, chosen.entry)).diff
        await choose(pane, chosen.subject, [*text_lines(chosen.message), *diff_lines(diff)])
    if chosen and (series := series or await _choose_series(pane)):
        tell(pane, _("Checking the patch: the verify pane shows progress."))
        outcomes = await pane.link.invoke(api.session_queue, pane.session, series)
        tell(pane, outcomes[-1].message, error=outcomes[-1].verdict != "queued")


async def new_series(pane: Pane, why: str = "") -> str | None:
    name: str | None = ""
    while name := await ask(
        pane, why + _("A name for the new series, and for its branch"), name or ""
    ):
        try:
            await pane.link.invoke(api.series_new, name=name, switch=True)
        except KhtuiError as error:
            why = f"{translated(explain(error))}\n"
        else:
            break
    return name


async def waive(pane: Pane, row: Row) -> None:
    entry = await pane.link.invoke(api.ledger_entry, id=row.id)
    findings = [f for f in entry.guards.findings if not f.waiver] if entry.guards else []
    if not findings:
        tell(pane, _("The guards have no finding here."))
        return
    lines = [rows.finding_line(finding, finding) for finding in findings]
    finding = await choose(pane, _("Waive which finding?"), lines, wrap=True)
    if finding and (reason := await ask(pane, _("Why? The ledger keeps the reason."))):
        await pane.link.invoke(api.guard_waive, finding=finding.id, reason=reason)
        tell(pane, _("Waived. The next check of this change lets it through."))


async def confirm_cure(pane: Pane, item: Patch | Row) -> None:
    if not (entry := await _entry(pane, item)):
        return
    question = _("Why does avoiding the failing code cure the cause?")
    if reason := await ask(pane, f"{translated(entry.waits_for)}\n{question}".lstrip()):
        await pane.link.invoke(api.ledger_confirm, entry.id, reason)
        tell(pane, _("Confirmed. The ledger keeps the reason."))


async def detach(pane: Pane, item: Patch | Row) -> None:
    if not (entry := await _entry(pane, item)):
        return
    if reason := await ask(pane, _("Why take the trial and the sweep off this change?")):
        await pane.link.invoke(api.ledger_detach, entry.id, reason)
        tell(pane, _("Detached. A failure stands until it is dismissed."))


async def decide(approve: bool, pane: Pane, rule: Rule) -> None:
    text = _("Run this rule as a guard?\n{rule}") if approve else _("Dismiss this rule?\n{rule}")
    if await confirm(pane, text.format(rule=translated(rule.sentence))):
        await pane.link.invoke(api.rule_decide, rule.id, approve)


async def rebase(pane: Pane, series: Series) -> None:
    question = _("Rebase {name} onto {branch}, and verify each patch again?")
    if await confirm(pane, question.format(name=series.name, branch=series.upstream)):
        await verify(pane, series, rebased=True)


async def verify(pane: Pane, series: Series, rebased: bool = False) -> None:
    tell(pane, _("Verifying {name}: the verify pane shows progress.").format(name=series.name))
    if rebased:
        checked = await pane.link.invoke(api.series_rebase, series.name)
    else:
        checked = await pane.link.invoke(api.series_verify, series.name)
    report(pane, checked)
    pane.request_reload()


def report(pane: Pane, series: Series) -> None:
    """Say in a line or two how a step left the series. The ledger has the rest."""
    patches = [patch for patch in series.patches if not patch.is_empty]
    passed = sum(patch.passes for patch in patches)
    text = _("{name}: {passed} of {count} patches pass.")
    said = [text.format(name=series.name, passed=passed, count=len(patches))]
    said += map(translated, filter(None, [series.problem, *series.notes]))
    tell(pane, "\n".join(said), error=passed < len(patches))


async def finish(pane: Pane, series: Series) -> None:
    question = _("Finish {name}? Its files are released, and its branch stays.")
    if await confirm(pane, question.format(name=series.name)):
        await pane.link.invoke(api.series_finish, series=series.name)


async def abandon(pane: Pane, series: Series) -> None:
    question = _("Abandon {name}? Its files are released, and its branch stays.")
    if await confirm(pane, question.format(name=series.name)):
        await pane.link.invoke(api.series_abandon, series=series.name)


async def export(pane: Pane) -> None:
    paths = await pane.link.invoke(api.ledger_export)
    tell(pane, _("Wrote {paths}").format(paths=", ".join(paths)))


async def _series_for_a_commit(pane: Pane) -> str | None:
    here = (each.name for each in await pane.link.invoke(api.series_list) if each.checked_out)
    return next(here, None) or await _choose_series(pane)


async def _choose_series(pane: Pane) -> str | None:
    if not (existing := await pane.link.invoke(api.series_list)):
        return await new_series(pane, _("No series is open yet.") + "\n")
    lines = [Line(series.name, data=series.name) for series in existing]
    lines.append(Line((_("A new series…"), "accent"), data=_NEW_SERIES))
    chosen = await choose(pane, _("Queue it in which series?"), lines)
    return await new_series(pane) if chosen is _NEW_SERIES else chosen


async def _entry(pane: Pane, item: Patch | Row) -> Entry | None:
    number = item.entry if isinstance(item, Patch) else item.id
    if number is None:
        tell(pane, _("This commit has no evidence yet: v verifies it."))
        return None
    return await pane.link.invoke(api.ledger_entry, id=number)
