"""Operations that reword, reorder, fix up and sign off. The branch moves once, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import CLIENTS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.commits import Commit, commits_between, read_commit
from khtui.kernel.git import Git
from khtui.kernel.merge import merge_trees
from khtui.ledger.entries import Entry
from khtui.ledger.standing import as_it_counts
from khtui.ledger.store import Ledger
from khtui.mail.messages import is_signed_last_by, persons_tags, signed
from khtui.series import admission, signoffs
from khtui.series.branches import advance_branch, carry_notes, require_movable
from khtui.series.commits import recommit, tidy
from khtui.series.messages import identity
from khtui.series.model import Patch, Series
from khtui.series.queue import Queue, SeriesName
from khtui.series.required import lacking
from khtui.series.selection import require_resolved, select

Number = Annotated[int, doc("The patch's place, from 1; by default the last.")] | None


@dataclass
class Pick:
    """A patch of the series as it is to become."""

    patch: Patch
    commit: Commit
    message: str | None = None
    fix: tuple[str, str] | None = None
    """A change to fold in, as two trees."""


def picks_of(call: Call, name: str | None) -> tuple[Series, list[Pick]]:
    series = call.part(Queue).usable(name)
    commits = commits_between(call.part(Git), series.base, series.tip)
    if not commits:
        raise KhtuiError("{0} has no patch yet. Add one: khtui series commit", series.name)
    if merge := next((each for each in commits if len(each.parents) != 1), None):
        raise KhtuiError("{0} is a merge. Flatten {1} with git rebase.", merge.id[:12], series.name)
    return series, [Pick(*pair) for pair in zip(series.patches, commits, strict=True)]


def _place_of(picks: Sequence[Pick], number: int | None) -> int:
    """The index of the patch with this number, or of the last."""
    if number is not None and not 1 <= number <= len(picks):
        raise KhtuiError("There is no patch {0}: the series has {1}.", number, len(picks))
    return (number or len(picks)) - 1


@operation(Effect.READS, CLIENTS)
def series_message(call: Call, patch: Number = None, series: SeriesName = None) -> str:
    """Read a patch's commit message."""
    picks = picks_of(call, series)[1]
    return picks[_place_of(picks, patch)].commit.message + "\n"


@operation(Effect.WRITES, CLIENTS)
def series_reword(
    call: Call, message: str, patch: Number = None, series: SeriesName = None
) -> Series:
    """Give a patch another message. Only a person can add a sign-off or a review tag."""
    found, picks = picks_of(call, series)
    at = _place_of(picks, patch)
    added = persons_tags(message) - persons_tags(picks[at].commit.message)
    if added and call.caller is not Caller.PERSON:
        raise Refused("Only a person at a terminal can add `{0}`.", min(added))
    picks[at].message = message
    return rewrite(call, found, picks, f"reworded patch {at + 1}")


@operation(Effect.RUNS, CLIENTS)
def series_reorder(
    call: Call,
    order: Annotated[list[int], doc("Every patch's number, in the new order.")],
    series: SeriesName = None,
) -> Series:
    """Reorder the patches, if each still passes on its new parent."""
    found, picks = picks_of(call, series)
    if sorted(order) != list(range(1, len(picks) + 1)):
        raise KhtuiError("Name each of the patches 1 to {0} once, in the new order.", len(picks))
    return rewrite(call, found, [picks[number - 1] for number in order], "reordered")


@operation(Effect.RUNS, CLIENTS, listed=True)
def series_fixup(
    call: Call,
    patch: Number = None,
    series: SeriesName = None,
    paths: Annotated[tuple[str, ...], doc("Take these files or folders, not what is staged.")] = (),
) -> Series:
    """Fold the uncommitted change into a patch, if it and the later ones still pass."""
    git, nothing = call.part(Git), phrase("There is no uncommitted change to fold in.")
    base, tree, notes = select(call, None, paths, nothing)
    found, picks = picks_of(call, series)
    require_resolved(git, base, tree)
    at = _place_of(picks, patch)
    call.progress("folding {0} into patch {1}", some(git.changed_paths(base, tree)), at + 1)
    picks[at].fix = base, tree
    return rewrite(call, found, picks, f"fixed up patch {at + 1}").noting(notes)


@operation(Effect.WRITES, PEOPLE)
def series_signoff(
    call: Call,
    series: SeriesName = None,
    patches: Annotated[tuple[int, ...], doc("By default all.")] = (),
) -> Series:
    """Add your Signed-off-by, which certifies the Developer's Certificate of Origin."""
    found, picks = picks_of(call, series)
    me = identity(call)
    places = {_place_of(picks, number) for number in patches} or range(len(picks))
    for pick in (picks[at] for at in places):
        if not is_signed_last_by(pick.commit.message, me):
            pick.message = signed(pick.commit.message, me)
    found = rewrite(call, found, picks, "signed off")
    if len(places) == len(picks):
        signoffs.record_confirmed(call, found)
    return found


def rewrite(call: Call, series: Series, picks: Sequence[Pick], what: str) -> Series:
    """Make the series `picks`, after verifying each patch whose content or parent's changed."""
    git, queue = call.part(Git), call.part(Queue)
    require_movable(git, series.name)
    trees = _trees(git, series, picks)
    messages = [None if p.message is None else tidy(call, p.message) for p in picks]
    belows = [git.resolve(series.base), *trees[:-1]]
    evidence = [_evidence(call, series, *each) for each in zip(picks, belows, trees, strict=True)]
    with queue.changing(call):
        if holders := queue.holders(series.name, belows[0], trees[-1]):
            path, holder = min(holders.items())
            raise KhtuiError("Nothing was changed: {0} is held by series {1}.", path, holder)
        tip, made = series.base, []
        for pick, tree, message in zip(picks, trees, messages, strict=True):
            same = (tree, [tip]) == (pick.commit.tree, pick.commit.parents) and not message
            tip = pick.commit.id if same else recommit(call, pick.commit.id, tree, tip, message)
            made.append(tip)
        if tip == series.tip:
            return series
        carry_notes(call, {pick.commit.id: new for pick, new in zip(picks, made, strict=True)})
        # A fix is in the files already, and no other rewriting changes the final content.
        notes = advance_branch(call, series.name, series.tip, tip, what, supersedes=True)
        for pick, commit, entry in zip(picks, made, evidence, strict=True):
            if entry and commit != pick.commit.id:
                subject = read_commit(git, commit).subject
                admission.record_queued(call, series.name, subject, entry, commit)
        facts = {"old tip": series.tip, "tip": tip}
        title = f"{series.name}: {what}"
        call.part(Ledger).append("series", title, "rewritten", series=series.name, facts=facts)
    return queue.get(series.name).noting(notes)


def _trees(git: Git, series: Series, picks: Sequence[Pick]) -> list[str]:
    trees, below, final = [], git.resolve(series.base), git.resolve(series.tip)
    for pick in picks:
        parent = git.resolve(pick.commit.parents[0])
        tree = _carried(git, series, pick, (parent, pick.commit.tree), below)
        if pick.fix:
            tree = _carried(git, series, pick, pick.fix, tree)
            final = _carried(git, series, pick, pick.fix, final)
        if tree == below and (pick.fix or pick.commit.tree != parent):
            raise KhtuiError("Nothing was changed: `{0}` would become empty.", pick.commit.subject)
        trees.append(below := tree)
    if below != final:
        raise KhtuiError(
            "Nothing was changed: the patches undo each other, so the series would end with other "
            "content. Use `git rebase -i {0} {1}`.",
            series.base[:12],
            series.name,
        )
    return trees


def _carried(git: Git, series: Series, pick: Pick, change: tuple[str, str], onto: str) -> str:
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


def _evidence(call: Call, series: Series, pick: Pick, below: str, tree: str) -> Entry | None:
    ledger = call.part(Ledger)
    last = as_it_counts(ledger, ledger.entry(pick.patch.entry)) if pick.patch.entry else None
    if (below, tree) == (call.part(Git).resolve(pick.commit.parents[0]), pick.commit.tree):
        return last if last and (last.base, last.tree) == (below, tree) else None
    if below == tree:  # it began empty, as b4's cover letter does
        return None
    call.progress("verifying {0}", pick.commit.subject)
    entry = admission.judge_again(call, series, pick.patch, below, tree)
    was_accepted = entry.verdict == "incomplete" == pick.patch.verdict
    if entry.verdict != "pass" and not was_accepted:
        raise KhtuiError(
            "Nothing was changed: `{0}` would not pass.\n{1}", pick.commit.subject, entry.render()
        )
    if why := lacking(call, entry):
        raise KhtuiError("Nothing was changed: `{0}` falls short. {1}", pick.commit.subject, why)
    return entry
