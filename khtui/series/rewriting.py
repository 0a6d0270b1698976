"""Rewording, reordering and fixing up. The branch moves once, or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.core.phrases import phrase
from khtui.core.text import some
from khtui.kernel.git import Git
from khtui.kernel.history import describe
from khtui.ledger.entries import Entry
from khtui.ledger.store import Ledger
from khtui.series import admission, signoffs
from khtui.series.branches import advance_branch, carry_notes, require_movable
from khtui.series.commits import Commit, commits_between, merged, recommit, tidy
from khtui.series.messages import identity, persons_tags
from khtui.series.model import Patch, Series
from khtui.series.queue import Queue
from khtui.series.selection import Selection, require_resolved


@dataclass(frozen=True)
class Pick:
    """A patch of the series as it is to become."""

    patch: Patch
    commit: Commit
    message: str | None = None
    fix: tuple[str, str] | None = None
    """A change to fold in, as two trees."""


def picks_of(call: Call, name: str | None) -> tuple[Series, list[Pick]]:
    series = admission.usable(call.part(Queue).get(name))
    commits = commits_between(call.part(Git), series.base, series.tip)
    if not commits:
        raise KhtuiError("{0} has no patch yet. Add one: khtui series commit", series.name)
    if merge := next((each for each in commits if len(each.parents) != 1), None):
        raise KhtuiError("{0} is a merge. Flatten {1} with git rebase.", merge.id[:12], series.name)
    return series, [Pick(*pair) for pair in zip(series.patches, commits, strict=True)]


def message_of(call: Call, pick: Pick) -> str:
    return describe(call.part(Git), pick.commit.id, "%B") + "\n"


def place_of(picks: Sequence[Pick], number: int | None) -> int:
    """By default the last."""
    if number is not None and not 1 <= number <= len(picks):
        raise KhtuiError("There is no patch {0}: the series has {1}.", number, len(picks))
    return (number or len(picks)) - 1


def reword(call: Call, name: str | None, number: int | None, message: str) -> Series:
    series, picks = picks_of(call, name)
    at = place_of(picks, number)
    added = persons_tags(message) - persons_tags(message_of(call, picks[at]))
    if added and call.caller is not Caller.PERSON:
        raise Refused("Only a person at a terminal can add `{0}`.", min(added))
    picks[at] = replace(picks[at], message=message)
    return rewrite(call, series, picks, phrase("reworded patch {0}", at + 1))


def reorder(call: Call, name: str | None, order: Sequence[int]) -> Series:
    series, picks = picks_of(call, name)
    if sorted(order) != list(range(1, len(picks) + 1)):
        raise KhtuiError("Name each of the patches 1 to {0} once, in the new order.", len(picks))
    return rewrite(call, series, [picks[number - 1] for number in order], "reordered")


def fix_up(call: Call, name: str | None, number: int | None, taken: Selection) -> Series:
    series, picks = picks_of(call, name)
    taken.require_change(phrase("There is no uncommitted change to fold in."))
    base, tree, notes = taken
    require_resolved(call.part(Git), base, tree)
    at = place_of(picks, number)
    paths = [change.path for change in call.part(Git).changes(base, tree)]
    call.progress("folding {0} into patch {1}", some(paths), at + 1)
    picks[at] = replace(picks[at], fix=(base, tree))
    return rewrite(call, series, picks, phrase("fixed up patch {0}", at + 1)).noting(notes)


def sign_off(call: Call, name: str | None, numbers: Sequence[int]) -> Series:
    series, picks = picks_of(call, name)
    me = identity(call)
    places = {place_of(picks, number) for number in numbers} or range(len(picks))
    for at in places:
        if not signoffs.ends_with(message := message_of(call, picks[at]), me):
            picks[at] = replace(picks[at], message=signoffs.signed(message, me))
    series = rewrite(call, series, picks, phrase("signed off"))
    if len(places) == len(picks):
        signoffs.record_confirmed(call, series)
    return series


def rewrite(call: Call, series: Series, picks: Sequence[Pick], what: str) -> Series:
    """Each patch whose content or parent's content changed is verified before anything moves."""
    git, queue = call.part(Git), call.part(Queue)
    require_movable(git, series.name)
    trees = _trees(git, series, picks)
    messages = [None if p.message is None else tidy(call, p.message) for p in picks]
    belows = [git.resolve(series.base), *trees[:-1]]
    evidence = [_evidence(call, *each) for each in zip(picks, belows, trees, strict=True)]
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
                subject = describe(git, commit, "%s")
                admission.record_queued(call, series.name, subject, entry, {"commit": commit})
        facts = {phrase("old tip"): series.tip, "tip": tip}
        title = phrase("{0}: {1}", series.name, what)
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
    if onto == change[0]:
        return change[1]
    tree, conflicts = merged(git, change[0], onto, change[1])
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


def _evidence(call: Call, pick: Pick, below: str, tree: str) -> Entry | None:
    last = call.part(Ledger).entry(pick.patch.entry) if pick.patch.entry else None
    if (below, tree) == (call.part(Git).resolve(pick.commit.parents[0]), pick.commit.tree):
        return last if last and (last.base, last.tree) == (below, tree) else None
    if below == tree:  # it began empty, as b4's cover letter does
        return None
    call.progress("verifying {0}", pick.commit.subject)
    entry = admission.judge_again(call, last, below, tree, pick.commit.subject)
    was_accepted = entry.verdict == "incomplete" == pick.patch.verdict
    if entry.verdict != "pass" and not was_accepted:
        raise KhtuiError(
            "Nothing was changed: `{0}` would not pass.\n{1}", pick.commit.subject, entry.render()
        )
    return entry
