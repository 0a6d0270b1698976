"""Operations that change which patches a series has, and their order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import msgspec

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import CLIENTS, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import first_line
from khtui.kernel.git import Git
from khtui.kernel.parts import choosable_diff
from khtui.mail.messages import persons_tags, squashed
from khtui.series.model import Choosable, Series
from khtui.series.queue import SeriesName
from khtui.series.rewriting import Number, Pick, picks_of, place_of, require_vouched, rewrite
from khtui.series.selection import Lines, Paths, narrowed, select

Numbers = Annotated[list[int], doc("The patches' places, from 1.", min_length=1)]


@operation(Effect.READS, CLIENTS)
def series_choosable(call: Call, patch: Number = None, series: SeriesName = None) -> Choosable:
    """Read the diff that `lines` choose from: a patch's, or else the uncommitted change."""
    if patch is None:
        base, tree, _ = select(call, None, ["."], phrase("Nothing has changed."))
    else:
        picks = picks_of(call, series)[1]
        base, tree = picks[place_of(picks, patch)].changes[0]
    return Choosable(tree, choosable_diff(call.part(Git), base, tree))


@operation(Effect.RUNS, CLIENTS)
def series_split(
    call: Call,
    message: Annotated[str, doc("For the new patch. The rest keeps its own.")],
    patch: Number = None,
    paths: Paths = (),
    lines: Lines = (),
    series: SeriesName = None,
) -> Series:
    """Move some files or lines of a patch into a new one before it, if both then pass."""
    found, picks = picks_of(call, series)
    whole = picks[at := place_of(picks, patch)]
    if not (paths or lines):
        raise KhtuiError("Name the files, or with --lines the lines, that go into the new patch.")
    base, tree = whole.changes[0]
    part = narrowed(call, base, tree, paths, lines)
    if part in (base, tree):
        share = phrase("nothing") if part == base else phrase("all")
        raise KhtuiError("That is {0} of patch {1}, so there is nothing to split.", share, at + 1)
    require_vouched(call, message, whole.commit.message)
    unknown = msgspec.structs.replace(
        whole.patch, commit="", entry=None, subject=first_line(message, 200)
    )
    first = Pick(unknown, whole.commit, [(base, part)], message)
    picks[at : at + 1] = [first, replace(whole, changes=[(part, tree)])]
    return rewrite(call, found, picks, f"split patch {at + 1}")


@operation(Effect.RUNS, CLIENTS)
def series_squash(
    call: Call,
    patches: Numbers,
    message: Annotated[str, doc("By default their messages, joined.")] = "",
    series: SeriesName = None,
) -> Series:
    """Join patches into the first of them, or one into the one before, if all then pass."""
    found, picks = picks_of(call, series)
    group = _to_squash(picks, patches)
    groups = [group if n == group[0] else [n] for n in _numbers(picks) if n not in group[1:]]
    return _arranged(call, found, picks, groups, message)


@operation(Effect.READS, CLIENTS)
def series_squash_message(call: Call, patches: Numbers, series: SeriesName = None) -> str:
    """Read the message that squashing these patches would give."""
    picks = picks_of(call, series)[1]
    return squashed([picks[number - 1].commit.message for number in _to_squash(picks, patches)])


@operation(Effect.RUNS, CLIENTS)
def series_drop(call: Call, patches: Numbers, series: SeriesName = None) -> Series:
    """Take patches out of a series and its files, if the later ones pass without them."""
    found, picks = picks_of(call, series)
    gone = {place_of(picks, number) + 1 for number in patches}
    return _arranged(call, found, picks, [[n] for n in _numbers(picks) if n not in gone])


@operation(Effect.RUNS, CLIENTS)
def series_reorder(
    call: Call,
    order: Annotated[list[int], doc("Every patch's number, in the new order.")],
    series: SeriesName = None,
) -> Series:
    """Reorder the patches, if each still passes on its new parent."""
    found, picks = picks_of(call, series)
    if sorted(order) != _numbers(picks):
        raise KhtuiError("Name each of the patches 1 to {0} once, in the new order.", len(picks))
    return _arranged(call, found, picks, [[number] for number in order])


@operation(Effect.RUNS, CLIENTS)
def series_arrange(
    call: Call,
    groups: Annotated[list[list[int]], doc("Each new patch, as the old ones that it joins.")],
    tip: Annotated[str, doc("The series' tip when the numbers were read.")],
    series: SeriesName = None,
) -> Series:
    """Reorder, squash and drop in one step. A patch that is in no group is dropped."""
    found, picks = picks_of(call, series)
    if found.tip != tip:
        raise KhtuiError("The branch {0} moved meanwhile. Run this again.", found.name)
    named = Counter(place_of(picks, number) for group in groups for number in group)
    if not all(groups) or max(named.values(), default=0) > 1:
        raise KhtuiError("Name each patch at most once, and leave no group empty.")
    return _arranged(call, found, picks, groups)


def _numbers(picks: Sequence[Pick]) -> list[int]:
    return list(range(1, len(picks) + 1))


def _to_squash(picks: Sequence[Pick], patches: Sequence[int]) -> list[int]:
    group = sorted({place_of(picks, number) + 1 for number in patches})
    if group == [1]:
        raise KhtuiError("Patch 1 has none before it. Name the patches to join, such as: 1 2")
    return group if len(group) > 1 else [group[0] - 1, *group]


def _arranged(
    call: Call, series: Series, old: list[Pick], groups: list[list[int]], message: str = ""
) -> Series:
    picks, steps, notes = [], [], []
    for group in groups:
        first, *others = members = [old[number - 1] for number in group]
        if others:
            before = "\n".join(each.commit.message for each in members)
            text = message or squashed([each.commit.message for each in members])
            require_vouched(call, text, before)
            notes += [
                phrase("Left out, as it was not given for all of the patch: {0}", tag)
                for tag in sorted(persons_tags(before) - persons_tags(text))
            ]
            first = replace(first, changes=[each.changes[0] for each in members], message=text)
            steps.append(f"squashed patches {', '.join(map(str, group))}")
        picks.append(first)
    kept = {number for group in groups for number in group}
    dropped = {n: pick.commit for n, pick in enumerate(old, 1) if n not in kept}
    for number, commit in dropped.items():
        steps.append(f"dropped patch {number}")
        back = "Dropped `{0}`. To get it back: git cherry-pick {1}"
        notes.append(phrase(back, commit.subject, commit.id[:12]))
    steps += ["reordered"] * (groups != sorted(groups))
    return rewrite(call, series, picks, "; ".join(steps), loses=bool(dropped)).noting(notes)
