"""Letting a patch into a series, and keeping a series' evidence fresh."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, cast

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import joined, phrase
from khtui.core.text import some
from khtui.guards.hook import not_run
from khtui.kernel.git import Blob, Git, GitError
from khtui.kernel.history import check_fixes
from khtui.ledger.attempts import bug_behind, bug_of, judge
from khtui.ledger.entries import Entry, TaskType
from khtui.ledger.store import Filter, Ledger
from khtui.reports.model import BugReport
from khtui.series.branches import advance_branch, carry_notes, require_movable, switch_branch
from khtui.series.commits import (
    DoesNotApply,
    applied,
    commits_between,
    merged,
    new_commit,
    recommit,
    tidy,
)
from khtui.series.model import Admission, Series
from khtui.series.queue import Queue
from khtui.series.selection import require_resolved
from khtui.verify.report import DEFAULT_LEVELS, Level

Refusal = Literal["reject", "fail", "incomplete"]
_REFUSALS: dict[Refusal, str] = {
    "reject": phrase("Not queued: the guards reject it."),
    "fail": phrase("Not queued: verification fails."),
    "incomplete": phrase(
        "Not queued: verification is incomplete. Supply what it lacks, or, as a person, "
        "accept that with a reason (--accept-incomplete)."
    ),
}


@dataclass(frozen=True)
class Offer:
    """A patch, as the difference between two trees."""

    base: str
    tree: str
    message: str
    task_type: TaskType | None
    session: str | None = None
    levels: Sequence[Level] = ()
    accept_incomplete: str = ""
    from_files: bool = False
    """Whether it is the work tree's change as it is now."""


def admit(call: Call, name: str | None, offer: Offer) -> Admission:
    git, queue = call.part(Git), call.part(Queue)
    series = usable(queue.get(name))
    require_movable(git, series.name)
    message = tidy(call, offer.message)
    subject = " ".join(message.strip().partition("\n\n")[0].split("\n")).strip()
    below, start = git.resolve(series.tip), _not_yet_queued(call, series, offer)
    if start == offer.tree:
        raise KhtuiError("There is nothing to queue: no change, or it is in the series already.")
    require_resolved(git, start, offer.tree)
    try:
        tree = applied(git, below, start, offer.tree)
    except DoesNotApply as error:
        holders = queue.holders(series.name, start, offer.tree)
        text = phrase(
            "Not queued: it does not apply to {0}. git apply --check says:\n{1}", series.name, error
        )
        return _held(series, holders) or Admission(
            verdict="conflict", message=text, series=series.name
        )
    if refusal := _held(series, queue.holders(series.name, below, tree)):
        return refusal
    bug, as_offered = bug_behind(call, offer.base, offer.tree), replace(call, session=offer.session)
    levels = [*offer.levels, *_levels_run(call, offer.base, offer.tree)]
    attempt = _judged(as_offered, below, tree, subject, offer.task_type, levels, bug)
    accepted = attempt.verdict == "incomplete" and offer.accept_incomplete
    if attempt.verdict != "pass" and not accepted:
        verdict = cast(Refusal, attempt.verdict)
        text = _REFUSALS[verdict]
        return Admission(verdict=verdict, message=text, series=series.name, attempt=attempt)
    with queue.changing(call):  # verification is slow, so look again
        queue.get(series.name)
        if refusal := _held(series, queue.holders(series.name, below, tree)):
            return refusal
        commit = new_commit(call, tree, series.tip, message)
        git.keep(offer.base, offer.tree)
        notes = advance_branch(
            call, series.name, series.tip, commit, subject, supersedes=offer.from_files
        )
        facts = {"commit": commit, "from_base": offer.base, "from_tree": offer.tree}
        if accepted:
            facts[phrase("incomplete, accepted by a person")] = offer.accept_incomplete
        record_queued(call, series.name, subject, attempt, facts)
    text = phrase(
        "Queued as patch {0} of {1}: {2} {3}",
        len(series.patches) + 1,
        series.name,
        commit[:12],
        subject,
    )
    text += phrase("\nIt changes {0}.", some(attempt.files))
    for checked in check_fixes(call, message, series.tip):
        if checked.verdict != "pass":
            text += phrase("\nReword it before export. {0}", checked.render())
    if hooks := not_run(git):
        notes.append(phrase("Your git hooks were not run: {0}.", ", ".join(hooks)))
    text = joined("\n", [text, *notes])
    return Admission(
        verdict="queued", message=text, series=series.name, commit=commit, attempt=attempt
    )


def rebase(call: Call, name: str | None, onto: str | None) -> Series:
    """All of it or nothing: on a conflict the branch stays where it is."""
    git, queue = call.part(Git), call.part(Queue)
    with queue.changing(call):
        series = usable(queue.get(name))
        require_movable(git, series.name)
        tip = base = git.resolve(onto or series.upstream, "commit")
        upstream = queue.followed(onto) if onto else series.upstream
        if upstream == series.name:
            raise KhtuiError("{0} cannot be rebased onto itself.", series.name)
        dropped, rewritten, notes = [], {}, []
        for commit in commits_between(git, series.base, series.tip) if base != series.base else []:
            call.cancel.check()
            if len(commit.parents) != 1:
                raise KhtuiError(
                    "{0} is a merge. Rebase {1} with git.", commit.id[:12], series.name
                )
            parent, below = git.resolve(commit.parents[0]), git.resolve(tip)
            tree, conflicts = merged(git, parent, below, commit.tree)
            if conflicts:
                raise KhtuiError(
                    "`{0}` conflicts with {1} in {2}. Nothing was changed. Resolve it with `git "
                    "rebase --onto {1} {3} {4}`, then `khtui series verify`.",
                    commit.subject,
                    upstream,
                    ", ".join(conflicts),
                    series.base[:12],
                    series.name,
                )
            if tree == below and commit.tree != parent:  # one that began empty is meant so
                dropped.append(commit.subject)
                call.progress("dropped, as {0} has it already: {1}", upstream, commit.subject)
            else:
                tip = rewritten[commit.id] = recommit(call, commit.id, tree, tip)
        if base != series.base:
            carry_notes(call, rewritten)
            notes = switch_branch(
                call, series.name, series.tip, tip, phrase("rebase onto {0}", upstream)
            )
        if (base, upstream) != (series.base, series.upstream):
            with call.part(Ledger).step() as (db, append):
                queue.record_base(db, series.name, upstream, base)
                facts = {phrase("old tip"): series.tip, "dropped": "; ".join(dropped) or "none"}
                title = phrase("{0} onto {1}", series.name, upstream)
                append("series", title, "rebased", series=series.name, base=base, facts=facts)
    return queue.get(series.name).noting(notes)


def verify_again(call: Call, name: str | None) -> Series:
    """Judge each patch on its own parent, as deeply as it was judged before."""
    git, queue, ledger = call.part(Git), call.part(Queue), call.part(Ledger)
    series = usable(queue.get(name))
    below = git.resolve(series.base)
    for number, patch in enumerate(series.patches, 1):
        if patch.is_empty:
            continue
        call.progress("patch {0} of {1}: {2}", number, len(series.patches), patch.subject)
        tree = git.resolve(patch.commit)
        last = ledger.entry(patch.entry) if patch.entry else None
        attempt = judge_again(call, last, below, tree, patch.subject)
        if not last or (last.kind, last.tree, last.verdict) != ("queued", tree, attempt.verdict):
            record_queued(call, series.name, patch.subject, attempt, {"commit": patch.commit})
        below = tree
    return queue.get(series.name)


def judge_again(call: Call, last: Entry | None, base: str, tree: str, title: str) -> Entry:
    """As deeply as `last` was judged, and with the same reproducer."""
    if not last:
        return _judged(replace(call, session=None), base, tree, title, None, [])
    as_before, bug = replace(call, session=last.session), bug_of(call, last)
    return _judged(as_before, base, tree, title, last.task_type, list(last.marks), bug)


def usable(series: Series) -> Series:
    if series.problem:
        raise KhtuiError("{0}: {1}", series.name, series.problem)
    return series


def _not_yet_queued(call: Call, series: Series, offer: Offer) -> str:
    """A session's change grows from one base; what the series took of it is not offered twice."""
    git, ledger = call.part(Git), call.part(Ledger)
    subjects = {patch.subject for patch in series.patches}
    taken: dict[str, Blob | None] = {}
    for row in reversed(ledger.rows(Filter(kind="queued", series=series.name), 100)):
        facts = ledger.entry(row.id).facts
        if facts.get("from_base") == offer.base and row.title in subjects:
            with suppress(GitError):  # 0.2.0 let `git gc` prune these trees
                changes = git.changes(offer.base, facts["from_tree"])
                taken |= {each.path: each.after for each in changes}
    offered = {change.path for change in git.changes(offer.base, offer.tree)}
    return git.edit_tree(offer.base, {path: taken[path] for path in offered & taken.keys()})


def _held(series: Series, holders: dict[str, str]) -> Admission | None:
    if not holders:
        return None
    held = joined(
        "; ", (phrase("{0} is held by series {1}", path, name) for path, name in holders.items())
    )
    text = phrase("Not queued: {0}. Queue it there, or finish or abandon that series.", held)
    return Admission(verdict="held", message=text, series=series.name, holders=holders)


def _judged(
    call: Call,
    base: str,
    tree: str,
    title: str,
    task_type: TaskType | None,
    levels: Sequence[Level],
    bug: BugReport | None = None,
) -> Entry:
    """A level that this very change has failed, such as a boot, cannot be left out."""
    wanted = sorted({*DEFAULT_LEVELS, *levels, *_levels_run(call, base, tree)})
    return judge(call, base, tree, title=title, task_type=task_type, levels=wanted, bug=bug)


def _levels_run(call: Call, base: str, tree: str) -> set[Level]:
    rows = call.part(Ledger).rows(Filter(kind="attempt", tree=tree), 100)
    marks = (each for row in rows if row.base == base for each in row.marks.items())
    return {level for level, mark in marks if mark != "not_run"}


def record_queued(
    call: Call, series: str, subject: str, attempt: Entry, facts: dict[str, str]
) -> None:
    kept = ("session", "base", "tree", "files", "marks", "diff", "report", "guards", "task_type")
    evidence = {name: getattr(attempt, name) for name in kept}
    facts = attempt.facts | facts | {"attempt": str(attempt.id)}
    call.part(Ledger).append(
        "queued", subject, attempt.verdict, series=series, facts=facts, **evidence
    )
