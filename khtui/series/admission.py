"""Letting a patch into a series, and keeping a series' evidence fresh."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, cast

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import joined, phrase
from khtui.core.text import some
from khtui.guards.hook import not_run
from khtui.kernel.commits import commits_between, read_commit
from khtui.kernel.git import Blob, Git, GitError
from khtui.kernel.history import check_fixes
from khtui.kernel.indexes import DoesNotApply, applied
from khtui.kernel.merge import merge_trees
from khtui.ledger.attached import Change, guest_for, origins
from khtui.ledger.attempts import bug_behind, bug_of, judge
from khtui.ledger.entries import Entry, Facts, TaskType
from khtui.ledger.standing import as_it_counts, entries_of, first_failure
from khtui.ledger.store import Filter, Ledger
from khtui.reports.model import BugReport
from khtui.series.branches import (
    advance_branch,
    carry_notes,
    require_movable,
    switch_branch,
    with_cover,
)
from khtui.series.commits import new_commit, recommit, tidy
from khtui.series.model import Admission, Patch, Series
from khtui.series.queue import Queue, held
from khtui.series.required import held_to_it, lacking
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
    is_part: bool = False
    """Whether it is only some lines, and so says nothing of those that were queued before."""
    despite_holds: bool = False


def admit(call: Call, name: str | None, offer: Offer) -> Admission:
    git, queue = call.part(Git), call.part(Queue)
    series = queue.usable(name)
    require_movable(git, series.name)
    message = tidy(call, offer.message)
    subject = " ".join(message.strip().partition("\n\n")[0].split("\n")).strip()
    below, start = git.resolve(series.tip), _not_yet_queued(call, series, offer)
    offer = _added_to(git, start, offer) if offer.is_part else offer
    if start == offer.tree:
        raise KhtuiError("There is nothing to queue: no change, or it is in the series already.")
    require_resolved(git, start, offer.tree)
    try:
        tree = offer.tree if below == start else applied(git, below, git.diff(start, offer.tree))
    except DoesNotApply as error:
        text = phrase(
            "Not queued: it does not apply to {0}. git apply --check says:\n{1}", series.name, error
        )
        refusal = None if offer.despite_holds else _held(queue, series, start, offer.tree)
        return refusal or Admission("conflict", text, series.name)
    if offer.despite_holds:
        queue.override(series.name, queue.holders(series, below, tree))
    if refusal := _held(queue, series, below, tree):
        return refusal
    levels = [*offer.levels, *_levels_run(call, offer.base, offer.tree)]
    placed = replace(offer, base=below, tree=tree, message=subject, levels=levels)
    offered_as = offer.base, offer.tree
    attempt = _judged(call, placed, bug_behind(call, *offered_as), [offered_as])
    accepted = offer.accept_incomplete if attempt.verdict == "incomplete" else ""
    if attempt.verdict != "pass" and not accepted:
        verdict = cast(Refusal, attempt.verdict)
        text = joined("\n", filter(None, [_REFUSALS[verdict], first_failure(attempt)]))
        return Admission(verdict, text, series.name, attempt=attempt)
    if why := lacking(call, attempt):
        text = phrase("Not queued: {0}", why)
        return Admission("short", text, series.name, attempt=attempt)
    with queue.changing(call):  # verification is slow, so look again
        queue.get(series.name)
        if refusal := _held(queue, series, below, tree):
            return refusal
        commit = new_commit(call, tree, series.top, message)
        tip = with_cover(call, series, commit)
        git.keep(offer.base, offer.tree)
        notes = advance_branch(
            call, series.name, series.tip, tip, subject, supersedes=offer.from_files
        )
        offered = Facts(from_base=offer.base, from_tree=offer.tree, accepted=accepted)
        record_queued(call, series.name, subject, attempt, commit, offered.stored())
    number = len(series.patches) + 1
    text = phrase("Queued as patch {0} of {1}: {2} {3}", number, series.name, commit[:12], subject)
    text += phrase("\nIt changes {0}.", some(attempt.files))
    for checked in check_fixes(call, message, series.tip):
        if checked.verdict != "pass":
            text += phrase("\nReword it before export. {0}", checked.render())
    if hooks := not_run(git):
        notes.append(phrase("Your git hooks were not run: {0}.", ", ".join(hooks)))
    return Admission("queued", joined("\n", [text, *notes]), series.name, commit, attempt=attempt)


def rebase(call: Call, name: str | None, onto: str | None) -> Series:
    """Move a series onto another base. On a conflict the branch stays where it is."""
    git, queue = call.part(Git), call.part(Queue)
    with queue.changing(call):
        series = queue.usable(name)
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
            tree, conflicts = merge_trees(git, parent, below, commit.tree)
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
            notes = switch_branch(call, series.name, series.tip, tip, f"rebase onto {upstream}")
        if (base, upstream) != (series.base, series.upstream):
            with call.part(Ledger).step() as (db, append):
                queue.record_base(db, series.name, upstream, base)
                facts = {"old tip": series.tip, "dropped": "; ".join(dropped) or "none"}
                title = f"{series.name} onto {upstream}"
                append("series", title, "rebased", series=series.name, base=base, facts=facts)
    return queue.get(series.name).noting(notes)


def verify_again(call: Call, name: str | None) -> Series:
    """Judge each patch on its own parent, as deeply as it was judged before."""
    git, queue, ledger = call.part(Git), call.part(Queue), call.part(Ledger)
    series = queue.usable(name)
    below = git.resolve(series.base)
    with checking(call, series.name) as job:
        for number, patch in enumerate(series.patches, 1):
            if patch.is_empty:
                continue
            job.progress("patch {0} of {1}: {2}", number, len(series.patches), patch.subject)
            tree = git.resolve(patch.commit)
            last = ledger.entry(patch.entry) if patch.entry else None
            entry = judge_again(job, series, patch, below, tree)
            if not last or (last.kind, last.tree, last.verdict) != ("queued", tree, entry.verdict):
                record_queued(job, series.name, patch.subject, entry, patch.commit)
            below = tree
    return held_to_it(call, queue.get(series.name))


def checking(call: Call, name: str) -> AbstractContextManager[Call]:
    """One job for all of a series' patches, whose progress says which is being checked."""
    return call.as_job("series", phrase("checking the series {0}", name))


def judge_again(
    call: Call, series: Series, patch: Patch, base: str, tree: str, parts: Iterable[Change] = ()
) -> Entry:
    """Judge a form of a patch as deeply as before, with the same reproducer, trial and sweep.

    A patch with no commit is new. `parts` are the changes that this form is made of.
    """
    ledger, title = call.part(Ledger), patch.subject
    if not patch.commit:
        return _judged(call, Offer(base, tree, title, None), None, parts)
    last = as_it_counts(ledger, ledger.entry(patch.entry)) if patch.entry else None
    # Its latest form may have been verified by itself, without the trial that an earlier one had.
    queued = ledger.rows(Filter(kind="queued", series=series.name, text=title), 100)
    forms = [each for each in (last, *(row for row in queued if row.title == title)) if each]
    if sum(each.subject == title for each in series.patches) > 1:
        forms = [each for each in forms[:1] if each is last]
    commit, siblings = (
        read_commit(call.part(Git), patch.commit),
        {p.subject for p in series.patches},
    )
    known = ((each.base, each.tree) for each in forms)
    earlier = chain(known, parts, origins(call, commit, siblings))
    if not last:
        return _judged(call, Offer(base, tree, title, None), None, earlier)
    as_before = Offer(base, tree, title, last.task_type, last.session, list(last.marks))
    return _judged(call, as_before, bug_of(call, last), earlier)


def _not_yet_queued(call: Call, series: Series, offer: Offer) -> str:
    """The offer's base with what the series took of it before: a session's change only grows."""
    git, ledger = call.part(Git), call.part(Ledger)
    subjects = {patch.subject for patch in series.patches}
    taken: dict[str, Blob | None] = {}
    for row in reversed(ledger.rows(Filter(kind="queued", series=series.name), 100)):
        facts = ledger.entry(row.id).known
        if facts.from_base == offer.base and row.title in subjects:
            with suppress(GitError):  # 0.2.0 let `git gc` prune these trees
                changes = git.changes(offer.base, facts.from_tree)
                taken |= {each.path: each.after for each in changes}
    offered = set(git.changed_paths(offer.base, offer.tree))
    return git.edit_tree(offer.base, {path: taken[path] for path in offered & taken.keys()})


def _added_to(git: Git, queued: str, offer: Offer) -> Offer:
    tree, conflicts = merge_trees(git, offer.base, queued, offer.tree)
    if conflicts:
        raise KhtuiError("Those lines collide with ones that are queued: {0}", some(conflicts))
    return replace(offer, tree=tree)


def _held(queue: Queue, series: Series, base: str, tree: str) -> Admission | None:
    if not (holders := queue.holders(series, base, tree)):
        return None
    return Admission("held", phrase("Not queued: {0}", held(holders)), series.name, holders=holders)


def _judged(call: Call, offer: Offer, bug: BugReport | None, earlier: Iterable[Change]) -> Entry:
    """Judge an offer, also at each level that this very change ran at, such as a failed boot."""
    levels = {*DEFAULT_LEVELS, *offer.levels, *_levels_run(call, offer.base, offer.tree)}
    guest = guest_for(call, offer.base, offer.tree, earlier)
    if guest or call.settings.series.require == "ran":
        levels.add("L4")
    return judge(
        call,
        offer.base,
        offer.tree,
        title=offer.message,
        task_type=offer.task_type,
        levels=sorted(levels),
        bug=bug,
        guest=guest,
        session=offer.session,
    )


def _levels_run(call: Call, base: str, tree: str) -> set[Level]:
    entries = entries_of(call.part(Ledger), base, tree)
    marks = (each for e in entries if e.kind == "attempt" for each in e.marks.items())
    return {level for level, mark in marks if mark != "not_run"}


def record_queued(
    call: Call, series: str, subject: str, attempt: Entry, commit: str, more: Mapping[str, str] = {}
) -> None:
    kept = ("session", "base", "tree", "files", "marks", "diff", "report", "guards", "task_type")
    evidence = {name: getattr(attempt, name) for name in (*kept, "guest")}
    facts = {**attempt.facts, "commit": commit, **more, "attempt": str(attempt.id)}
    facts |= Facts(authored=read_commit(call.part(Git), commit).authored).stored()
    call.part(Ledger).append(
        "queued", subject, attempt.verdict, series=series, facts=facts, **evidence
    )
