"""Marks on a Makefile's changed statements, which make prints as it comes to each."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Literal, NamedTuple

from khtui.kernel.conditions import Condition, all_of, enabled
from khtui.kernel.kbuild_syntax import ASSIGNMENT, RULE, Arms, listing_options, statements
from khtui.verify.change.files import ChangedFile

_COMMAND = re.compile(r" *((?:cmd|rule|filechk)_[\w.-]+)\s*=[ \t]*")
"""Kbuild keeps most of a recipe in such a variable."""
_LAZY = re.compile(r" *[\w.-]+\s*\??=[ \t]*")
_DEFINE = re.compile(r" *define\s+[^\s:+!]+\s*=?\s*")
"""A variable that is set in one of these ways counts when it is used, not when it is read."""


class Statement(NamedTuple):
    """One statement of a Makefile. A whole `define` is one, with `endef` for its text."""

    line: int
    last: int
    text: str
    kind: Literal["recipe", "condition", "other"]
    guard: Condition

    @property
    def when(self) -> Condition:
        return self.guard & all_of(map(enabled, listing_options(self.text)))

    @property
    def is_marked_at_its_use(self) -> bool:
        return bool(_LAZY.match(self.text))


def marked(file: ChangedFile) -> tuple[str, dict[int, Condition]]:
    """The file with a mark for each changed statement, and what each of those lines needs."""
    lines, wanted = file.new_text.split("\n"), {}
    for number, is_recipe, when in _changed(file):
        mark, line = f"$(info khtui_mark_{number}_)", lines[number - 1]
        if _DEFINE.fullmatch(line) and lines[number].strip() != "endef":
            lines[number] = mark + lines[number]
        elif at := 1 if is_recipe else (lazy := _LAZY.match(line)) and lazy.end():
            lines[number - 1] = f"{line[:at]}{mark}{line[at:]}"
        else:
            lines[number - 1] = f"{mark}\n{line}"
        wanted[number] = when
    return "\n".join(lines), wanted


def alters_a_rule(file: ChangedFile) -> bool:
    gone = {s for _, s in statements(file.old_text)} - {s for _, s in statements(file.new_text)}
    return any(each.startswith("\t") or "$(eval" in each or RULE.match(each) for each in gone)


def lost_target(file: ChangedFile) -> str:
    """One that lost its rule, a prerequisite or a line of its recipe, which no mark can show."""
    return next((target for target, _ in _rules(file.old_text) - _rules(file.new_text)), "")


def _rules(text: str) -> Counter[tuple[str, str]]:
    """Each target by itself, with each prerequisite, and with a tab for each line of its recipe."""
    found, targets, arms = Counter[tuple[str, str]](), list[str](), Arms()
    for _, statement in statements(text):
        if targets and statement.startswith("\t"):
            found.update((target, "\t") for target in targets)
        elif (rule := RULE.match(statement)) and not ASSIGNMENT.match(rule["needs"]):
            targets = rule["targets"].split()
            for pair in product(targets, ["", *rule["needs"].split()]):
                found[pair] = 1
        elif not arms.follow(statement):
            targets = []
            if command := _COMMAND.match(statement):
                found[command[1], ""] = 1
    return found


def _changed(file: ChangedFile) -> Iterator[tuple[int, bool, Condition]]:
    """A changed condition or a deletion counts for the next statement."""
    gaps = {hunk.added.start for hunk in file.hunks if not hunk.added}
    is_due, passed = False, 0
    for each in read(file.new_text):
        is_due |= not file.added.isdisjoint(range(each.line, each.last + 1))
        is_due |= not gaps.isdisjoint(range(passed + 1, each.last + 1))
        passed = each.last
        if is_due and each.kind != "condition":
            is_due = False
            yield each.line, each.kind == "recipe", each.when


def read(text: str) -> Iterator[Statement]:
    lines, arms, in_rule, defining = text.split("\n"), Arms(), False, 0
    for number, statement in statements(text):
        last, word = number, statement.split()[0]
        while last < len(lines) and lines[last - 1].endswith("\\"):
            last += 1
        if word == "define" or defining:
            defining = defining or number
            if word == "endef":
                yield Statement(defining, last, statement, "other", arms.guard)
                defining, in_rule = 0, False
        elif in_rule and statement.startswith("\t"):
            yield Statement(number, last, statement, "recipe", arms.guard)
        elif arms.follow(statement):
            yield Statement(number, last, statement, "condition", arms.guard)
        else:
            in_rule = bool(RULE.match(statement))
            yield Statement(number, last, statement, "other", arms.guard)
