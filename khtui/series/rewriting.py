"""Rebuilding a series, to reword, fix up and sign off. The branch moves once, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.commits import Commit, commits_between, read_commit
from khtui.kernel.git import Git
from khtui.kernel.merge import merge_trees
from khtui.ledger.attached import Change
from khtui.ledger.entries import Entry
from khtui.ledger.standing import as_it_counts
from khtui.ledger.store import Ledger
from khtui.mail.messages import is_signed_last_by, persons_tags, signed
from khtui.series import admission, signoffs
from khtui.series.branches import (
    advance_branch,
    carry_notes,
    require_movable,
    switch_branch,
    with_cover,
)
from khtui.series.commits import recommit, tidy
from khtui.series.messages import identity
from khtui.series.model import Patch, Series
from khtui.series.queue import OverrideHold, Queue, SeriesName, held, require_person_for
from khtui.series.required import lacking
from khtui.series.selection import Lines, Paths, require_as_seen, require_resolved, select

Number = Annotated[int, doc("The patch's place, from 1; by default the last.")] | None


@dataclass
class Pick:
    """A patch of the series as it is to become."""

    patch: Patch
    commit: Commit
    changes: list[Change]
    """What it is made of, in order."""
    message: str | None = None
    fix: Change | None = None
    """An uncommitted change to fold in."""


def picks_of(call: Call, name: str | None) -> tuple[Series, list[Pick]]:
    series = call.part(Queue).usable(name)
    git = call.part(Git)
    commits = commits_between(git, series.start, series.top)
    if not commits:
        raise KhtuiError("{0} has no patch yet. Add one: khtui series commit", series.name)
    if merge := next((each for each in commits if len(each.parents) != 1), None):
        raise KhtuiError("{0} is a merge. Flatten {1} with git rebase.", merge.id[:12], series.name)
    belows = [git.resolve(series.base), *(each.tree for each in commits)]
    rows = zip(series.patches, commits, belows, strict=False)
    return series, [Pick(patch, commit, [(below, commit.tree)]) for patch, commit, below in rows]


def place_of(picks: Sequence[Pick], number: int | None) -> int:
    """The index of the patch with this number, or of the last."""
    if number is not None and not 1 <= number <= len(picks):
        raise KhtuiError("There is no patch {0}: the series has {1}.", number, len(picks))
    return (number or len(picks)) - 1


def require_vouched(call: Call, message: str, before: str) -> None:
    added = persons_tags(message) - persons_tags(before)
    if added and call.caller is not Caller.PERSON:
        raise Refused("Only a person at a terminal can add `{0}`.", min(added))


@operation(Effect.READS, CLIENTS)
def series_message(call: Call, patch: Number = None, series: SeriesName = None) -> str:
    """Read a patch's commit message."""
    picks = picks_of(call, series)[1]
    return picks[place_of(picks, patch)].commit.message + "\n"


@operation(Effect.WRITES, CLIENTS)
def series_reword(
    call: Call, message: str, patch: Number = None, series: SeriesName = None
) -> Series:
    """Give a patch another message. Only a person can add a sign-off or a review tag."""
    found, picks = picks_of(call, series)
    at = place_of(picks, patch)
    require_vouched(call, message, picks[at].commit.message)
    picks[at].message = message
    return rewrite(call, found, picks, f"reworded patch {at + 1}")


@operation(Effect.RUNS, CLIENTS, listed=True, not_from_models=("override_hold", "seen"))
def series_fixup(
    call: Call,
    patch: Number = None,
    series: SeriesName = None,
    paths: Paths = (),
    lines: Lines = (),
    seen: Annotated[str, doc("The tree that `lines` were read from.")] = "",
    override_hold: OverrideHold = False,
) -> Series:
    """Fold the uncommitted change into a patch, if it and the later ones still pass."""
    git, nothing = call.part(Git), phrase("There is no uncommitted change to fold in.")
    require_person_for(call, override_hold)
    require_as_seen(call, seen, lines)
    base, tree, notes = select(call, None, paths, nothing, lines=lines)
    found, picks = picks_of(call, series)
    require_resolved(git, base, tree)
    at = place_of(picks, patch)
    call.progress("folding {0} into patch {1}", some(git.changed_paths(base, tree)), at + 1)
    picks[at].fix = base, tree
    what = f"fixed up patch {at + 1}"
    return rewrite(call, found, picks, what, despite_holds=override_hold).noting(notes)


@operation(Effect.WRITES, PEOPLE)
def series_signoff(
    call: Call,
    series: SeriesName = None,
    patches: Annotated[tuple[int, ...], doc("By default all.")] = (),
) -> Series:
    """Add your Signed-off-by, which certifies the Developer's Certificate of Origin."""
    found, picks = picks_of(call, series)
    me = identity(call)
    places = {place_of(picks, number) for number in patches} or range(len(picks))
    for pick in (picks[at] for at in places):
        if not is_signed_last_by(pick.commit.message, me):
            pick.message = signed(pick.commit.message, me)
    found = rewrite(call, found, picks, "signed off")
    if len(places) == len(picks):
        signoffs.record_confirmed(call, found)
    return found


def rewrite(
    call: Call,
    series: Series,
    picks: Sequence[Pick],
    what: str,
    *,
    loses: bool = False,
    despite_holds: bool = False,
) -> Series:
    """Make the series `picks`, after verifying each patch whose content or parent's changed.

    Unless it `loses` a patch, the series must end with the content that the files have.
    """
    git, queue = call.part(Git), call.part(Queue)
    require_movable(git, series.name)
    base, *trees = stack = _stacked(git, series, picks, loses)
    if despite_holds:
        queue.override(series.name, queue.holders(series, base, stack[-1]))
    messages = [None if p.message is None else tidy(call, p.message) for p in picks]
    evidence = _evidence(call, series, picks, stack)
    with queue.changing(call):
        holders = queue.holders(series, base, stack[-1])
        if newly := {path: name for path, name in holders.items() if path not in series.files}:
            raise KhtuiError("Nothing was changed: {0}", held(newly))
        top, made = series.start, []
        for pick, tree, message in zip(picks, trees, messages, strict=True):
            same = (tree, [top]) == (pick.commit.tree, pick.commit.parents) and not message
            top = pick.commit.id if same else recommit(call, pick.commit.id, tree, top, message)
            made.append(top)
        if (tip := with_cover(call, series, top)) == series.tip:
            return series
        carry_notes(call, {pick.commit.id: new for pick, new in zip(picks, made, strict=True)})
        if loses:
            notes = switch_branch(call, series.name, series.tip, tip, what)
        else:  # a fix is in the files already
            notes = advance_branch(call, series.name, series.tip, tip, what, supersedes=True)
        for pick, commit, entry in zip(picks, made, evidence, strict=True):
            if entry and commit != pick.commit.id:
                subject = read_commit(git, commit).subject
                admission.record_queued(call, series.name, subject, entry, commit)
        facts = {"old tip": series.tip, "tip": tip}
        title = f"{series.name}: {what}"
        call.part(Ledger).append("series", title, "rewritten", series=series.name, facts=facts)
    return queue.get(series.name).noting(notes)


def _stacked(git: Git, series: Series, picks: Sequence[Pick], loses: bool) -> list[str]:
    """The base's tree, then each patch's."""
    trees, final = [git.resolve(series.base)], git.resolve(series.tip)
    for pick in picks:
        tree, changes = trees[-1], [*pick.changes, *filter(None, [pick.fix])]
        for change in pick.changes:
            tree = _carried(git, series, pick, change, tree)
        if pick.fix:
            unfixed = tree, final
            tree, final = (_carried(git, series, pick, pick.fix, each) for each in unfixed)
            if (tree, final) == unfixed:  # the files may hold what was queued on another branch
                raise KhtuiError(
                    "There is nothing to fix up: {0} has that change already.", series.name
                )
        if tree == trees[-1] and any(before != after for before, after in changes):
            raise KhtuiError("Nothing was changed: `{0}` would become empty.", pick.commit.subject)
        trees.append(tree)
    if trees[-1] != final and not loses:
        raise KhtuiError(
            "Nothing was changed: the patches undo each other, so the series would end with other "
            "content. Use `git rebase -i {0} {1}`.",
            series.base[:12],
            series.name,
        )
    return trees


def _carried(git: Git, series: Series, pick: Pick, change: Change, onto: str) -> str:
    tree, conflicts = merge_trees(git, change[0], onto, change[1])
    if conflicts:
        raise KhtuiError(
            "Nothing was changed: `{0}` would conflict in {1}. Resolve it with `git rebase -i {2} "
            "{3}`, then run `khtui series verify`.",
            pick.commit.subject,
            ", ".join(conflicts),
            series.base[:12],
            series.name,
        )
    return tree


def _evidence(
    call: Call, series: Series, picks: Sequence[Pick], stack: Sequence[str]
) -> list[Entry | None]:
    """Each patch's. That of one which stays as it was is kept, and an empty one has none."""
    git, ledger = call.part(Git), call.part(Ledger)
    evidence: list[Entry | None] = [None] * len(picks)
    changed = []
    for at, (pick, change) in enumerate(zip(picks, pairwise(stack), strict=True)):
        if change != (git.resolve(pick.commit.parents[0]), pick.commit.tree):
            changed += [at] * (change[0] != change[1])
        elif pick.patch.entry:
            last = as_it_counts(ledger, ledger.entry(pick.patch.entry))
            evidence[at] = last if (last.base, last.tree) == change else None
    if changed:
        with admission.checking(call, series.name) as job:
            for at in changed:
                job.progress("patch {0} of {1}: {2}", at + 1, len(picks), picks[at].patch.subject)
                evidence[at] = _passed(job, series, picks[at], stack[at], stack[at + 1])
    return evidence


def _passed(call: Call, series: Series, pick: Pick, below: str, tree: str) -> Entry:
    entry = admission.judge_again(call, series, pick.patch, below, tree, pick.changes)
    was_accepted = entry.verdict == "incomplete" == pick.patch.verdict
    if entry.verdict != "pass" and not was_accepted:
        raise KhtuiError(
            "Nothing was changed: `{0}` would not pass.\n{1}", pick.patch.subject, entry.render()
        )
    if why := lacking(call, entry):
        raise KhtuiError("Nothing was changed: `{0}` falls short. {1}", pick.patch.subject, why)
    return entry
