"""Finding where each edit of a patch belongs in an older form of its file.

`git am` and `patch` take the nearest place that looks alike. Here an edit goes only into the
function that it was made in, and only if just one place there fits.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from khtui.core.phrases import phrase
from khtui.kernel.diffs import Hunk
from khtui.kernel.paths import is_c_or_assembly, is_device_tree, is_kconfig

_CONTEXT = 3
_ONE_TAB = 8
_LABEL = re.compile(r"\w+\s*:\s*(?:/[*/].*)?$")
_DEFINED = re.compile(
    r"\b[A-Z][A-Z\d_]+\s*\(\s*\w+|\w+(?=\s*\()|\w+(?=(?:\[\w*\])*(?: __\w+)*\s*=)"
)
_CASE = re.compile(r"\s*(case\b.+?|default)\s*:")
_CONDITIONAL = re.compile(r"#\s*(?:if|el|endif|undef|pragma)")
_NOWHERE = phrase("these lines are not there")
_SEVERAL = phrase("more than one place fits")


@dataclass(frozen=True)
class Edit:
    """A run of changed lines, with the lines around it before the patch and after."""

    hunk: Hunk
    removed: list[str]
    added: list[str]
    before: tuple[list[str], list[str]]
    after: tuple[list[str], list[str]]
    heading: str
    """The line that opens its function, or whatever else it is in."""
    cases: frozenset[str] | None
    """The labels of the `switch` arm that it is in; None if too little is known to tell."""

    def reversed(self) -> "Edit":
        return replace(
            self, removed=self.added, added=self.removed, before=self.after, after=self.before
        )

    @property
    def first_line(self) -> str:
        return next((line for line in (*self.removed, *self.added) if line.strip()), "\t")

    def may_be_in(self, cases: frozenset[str] | None) -> bool:
        return self.cases in (None, cases) or bool(self.cases and cases and self.cases & cases)

    @property
    def name(self) -> str:
        return name_in(self.heading)

    @property
    def is_between_definitions(self) -> bool:
        last = next((line for line in reversed(self.before[0]) if line.strip()), "")
        own = self.first_line
        return _is_at_the_margin(own) and (own[0] != "#" or _is_at_the_margin(last or "#"))


class _Place(NamedTuple):
    at: int
    above: int
    below: int
    """With `above`, how many lines that say something match on that side."""
    is_touching: bool
    """Whether the nearest line that is not blank matches on both sides."""
    is_exact: bool
    cases: frozenset[str] | None


@dataclass
class Fit:
    lines: list[str]
    placed: list[Edit] = field(default_factory=list)
    loosely: list[Edit] = field(default_factory=list)
    """Those of `placed` whose neighbouring lines differ."""
    guessed_cases: set[str] = field(default_factory=set)
    """The arms that got an edit whose own arm is unknown."""
    present: list[Edit] = field(default_factory=list)
    misfits: list[tuple[Edit, str]] = field(default_factory=list)


def edits_of(path: str, hunks: Sequence[Hunk], upstream: Sequence[str] = ()) -> Iterator[Edit]:
    """`upstream` is the file that they were made in, if that is known."""
    for hunk in hunks:
        lines, start = _with_line_ends(hunk.lines), 0
        for is_context, group in groupby(lines, lambda line: line[0] == " "):
            run = list(group)
            above, below = lines[:start], lines[start + len(run) :]
            start += len(run)
            if not is_context:
                heading = heading_above(path, _side(above, "-"), "") or hunk.section
                old, new = (
                    (_side(above, sign)[-_CONTEXT:], _side(below, sign)[:_CONTEXT]) for sign in "-+"
                )
                edit = Edit(hunk, _side(run, "-"), _side(run, "+"), old, new, heading, None)
                known = [*upstream[: max(hunk.old_start - 1, 0)], *_side(above, "-")]
                yield replace(edit, cases=_cases_above(known, edit))


def heading_above(path: str, lines: Sequence[str], like: str) -> str:
    """The line that git would put in a hunk's header: no label, unless `like` is one."""
    for line in reversed(lines):
        if is_device_tree(path):
            if line.rstrip().endswith("{"):
                return line.strip()
        elif re.match(r"[A-Za-z_$]", line) and (_LABEL.match(like) or not _LABEL.match(line)):
            return line.strip()
    return ""


def _cases_above(lines: Sequence[str], edit: Edit) -> frozenset[str] | None:
    """The labels of the innermost arm, told by indentation, for an edit below these lines."""
    depth, labels = _indent(edit.first_line), set[str]()
    for line in reversed(lines):
        label = _CASE.match(line)
        if labels and not label:
            break
        if not line.strip() or (line[0] == "#") or (_LABEL.match(line)):
            continue
        if label and (labels or _indent(line) < depth):
            labels.add(" ".join(label[1].split()))
        elif (depth := min(depth, _indent(line))) <= _ONE_TAB:  # an arm's code is deeper
            return frozenset()
    return frozenset(labels) or None


def _indent(line: str) -> int:
    spaced = line.expandtabs()
    return len(spaced) - len(spaced.lstrip())


def name_in(heading: str) -> str:
    """What stays of a heading when a parameter or a qualifier changes."""
    found = _DEFINED.search(heading)
    return " ".join((found[0] if found else heading[:60].rstrip("{ ")).split())


def fit(path: str, edits: Sequence[Edit], lines: list[str], upstream: list[str] | None) -> Fit:
    """Make the edits that have a sure place. `upstream` is the file that they were made in."""
    result, chosen = Fit(lines), list[tuple[int, Edit]]()
    for edit in edits:
        forward, backward = (_best(path, each, lines) for each in (edit, edit.reversed()))
        if not edit.added:  # one neighbour is no sign that lines were taken out
            backward = [place for place in backward if place.is_touching or place.is_exact]
        if _is_present(path, edit, lines, forward, backward):
            result.present.append(edit)
        elif len(forward) != 1 or any(p.is_exact >= forward[0].is_exact for p in backward):
            result.misfits.append((edit, _SEVERAL if forward else _NOWHERE))
        elif upstream and len(_like(path, edit, upstream, forward[0])) > 1:
            result.misfits.append(
                (edit, phrase("upstream has two such places, and this may be the other"))
            )
        elif _is_out_of_order(chosen, forward[0].at, edit):
            result.misfits.append((edit, phrase("its place is out of order with the other hunks")))
        else:
            chosen.append((forward[0].at, edit))
            result.placed.append(edit)
            if edit.cases is None:
                result.guessed_cases |= forward[0].cases or set()
            result.loosely += [edit] * (not forward[0].is_exact)
    result.lines = list(lines)
    for at, edit in sorted(chosen, key=lambda pair: pair[0])[::-1]:
        result.lines[at : at + len(edit.removed)] = edit.added
    return result


def _best(path: str, edit: Edit, lines: list[str]) -> list[_Place]:
    """The places that fit exactly, or else those that fit well enough."""
    places = list(_places(path, edit, lines))
    if exact := [place for place in places if place.is_exact]:
        # Where the patch does not show its arm, a like place in another may be the one meant.
        arm = exact[0].cases
        rivals = (p for p in places if p.cases != arm and (p.is_touching or _weight(edit.removed)))
        return [*exact, *rivals] if arm and edit.cases is None else exact
    both_sides = [p for p in places if p.is_touching and p.above + p.below >= 2]
    if both_sides:
        return _one_for_a_gap(edit, lines, both_sides)
    if _weight(edit.removed):  # the lines themselves say where
        return [p for p in places if p.above + p.below] if len(places) == 1 else []
    if edit.removed or not (edit.is_between_definitions or edit.heading.endswith("= {")):
        return []  # among statements, one neighbour does not say which side of a new one is meant
    sides = [p for p in places if p.above], [p for p in places if p.below]
    unique = (found for each in sides if len(found := _one_for_a_gap(edit, lines, each)) == 1)
    return next(unique, [*sides[0], *sides[1]])


def _one_for_a_gap(edit: Edit, lines: list[str], places: list[_Place]) -> list[_Place]:
    """Places with only blank lines between them are one: that with upstream's spacing."""
    if edit.removed or not places or "".join(lines[places[0].at : places[-1].at]).strip():
        return places
    return places[:1] if "".join(edit.before[0][-1:]).strip() else places[-1:]


def _places(path: str, edit: Edit, lines: list[str]) -> Iterator[_Place]:
    (above, below), size = edit.before, len(edit.removed)
    has_bodies = is_c_or_assembly(path) or is_device_tree(path) or is_kconfig(path)
    needs_heading = has_bodies and not edit.is_between_definitions
    for at in range(len(lines) - size + 1):
        if size and (lines[at] != edit.removed[0] or lines[at : at + size] != edit.removed):
            continue
        over, under = (
            lines[max(0, at - 2 * _CONTEXT) : at],
            lines[at + size : at + size + 2 * _CONTEXT],
        )
        up, down = _common(above[::-1], over[::-1]), _common(below, under)
        is_exact = over[-len(above) :] == above and under[: len(below) or None] == below
        if not (size or up or down or is_exact):
            continue
        if needs_heading and name_in(heading_above(path, lines[:at], edit.heading)) != edit.name:
            continue
        cases = _cases_above(lines[:at], edit) if is_c_or_assembly(path) else edit.cases
        if edit.may_be_in(cases):
            yield _Place(at, _weight(up), _weight(down), bool(up and down), is_exact, cases)


def _like(path: str, edit: Edit, lines: list[str], place: _Place) -> list[_Place]:
    found = _places(path, edit, lines)
    alike = [
        p
        for p in found
        if p.above >= place.above and p.below >= place.below and p.is_touching >= place.is_touching
    ]
    return _one_for_a_gap(edit, lines, alike)


def _is_present(
    path: str, edit: Edit, lines: list[str], forward: Sequence[_Place], backward: Sequence[_Place]
) -> bool:
    """Whether the edit has been made. Doubt is a no: a fix that is skipped is lost."""
    if any(place.is_exact for place in forward):
        return False
    defines = edit.is_between_definitions and not edit.removed and is_c_or_assembly(path)
    if defines and _weight(edit.added) and not _CONDITIONAL.match(edit.first_line):
        wanted = "".join(edit.added).strip()
        return f"\n{wanted}\n" in "\n" + "".join(lines)
    if len(backward) != 1:
        return False
    return backward[0].is_exact or bool(not forward and backward[0].above and backward[0].below)


def _is_out_of_order(chosen: Sequence[tuple[int, Edit]], at: int, edit: Edit) -> bool:
    in_turn = sorted([*chosen, (at, edit)], key=lambda pair: pair[0])
    overlaps = any(a + len(first.removed) > b for (a, first), (b, _) in pairwise(in_turn))
    return overlaps or any(other.name == edit.name and place > at for place, other in chosen[-1:])


def _common(wanted: Sequence[str], found: Sequence[str]) -> list[str]:
    """The lines with which both begin, whatever their spacing and blank lines."""
    one, other = (
        ["".join(line.split()) for line in each if line.strip()] for each in (wanted, found)
    )
    return [a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


def _weight(lines: Sequence[str]) -> int:
    return sum(bool(re.search(r"\w", line)) for line in lines)


def _is_at_the_margin(line: str) -> bool:
    return not (line[0] in " \t{" or _LABEL.match(line))


def _side(lines: Sequence[str], sign: str) -> list[str]:
    return [line[1:] for line in lines if line[0] in (" ", sign)]


def _with_line_ends(lines: Sequence[str]) -> list[str]:
    followed = zip(lines, [*lines[1:], " "], strict=True)
    return [line + "\n" * (after[0] != "\\") for line, after in followed if line[0] != "\\"]
