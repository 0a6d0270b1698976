"""Marks on a Makefile's changed statements, which make prints as it comes to each."""

from collections.abc import Iterator

from khtui.kernel.conditions import ALWAYS, NEVER, Condition, all_of, enabled
from khtui.kernel.kbuild_syntax import ASSIGNMENT, TEST, listing_options, statements, tested
from khtui.verify.change.files import ChangedFile


def marked(file: ChangedFile) -> tuple[str, dict[int, Condition]]:
    """The file with a mark for each changed statement, and what each of those lines needs."""
    lines, wanted = file.new_text.split("\n"), {}
    for number, is_recipe, when in _changed(file):
        mark, line = f"$(info khtui_mark_{number}_)", lines[number - 1]
        lines[number - 1] = f"\t{mark}{line[1:]}" if is_recipe else f"{mark}\n{line}"
        wanted[number] = when
    return "\n".join(lines), wanted


def loses_a_rule(file: ChangedFile) -> bool:
    gone = {s for _, s in statements(file.old_text)} - {s for _, s in statements(file.new_text)}
    return any(each.startswith("\t") or _is_a_rule(each) for each in gone)


def _is_a_rule(statement: str) -> bool:
    return ":" in statement and not ASSIGNMENT.match(statement)


def _changed(file: ChangedFile) -> Iterator[tuple[int, bool, Condition]]:
    """A changed condition or a deletion counts for the next statement."""
    lines = file.new_text.split("\n")
    gaps = {hunk.added.start for hunk in file.hunks if not hunk.added}
    arms, in_rule, is_due, defining, passed = [(ALWAYS, NEVER)], False, False, 0, 0
    for number, statement in statements(file.new_text):
        last, word = number, statement.split()[0]
        while last < len(lines) and lines[last - 1].endswith("\\"):
            last += 1
        is_due |= not file.added.isdisjoint(range(number, last + 1))
        is_due |= not gaps.isdisjoint(range(passed + 1, last + 1))
        passed, is_recipe = last, in_rule and statement.startswith("\t") and not defining
        if word == "define" or defining:
            number = defining = defining or number
            if word != "endef":
                continue
            defining, in_rule = 0, False
        elif not is_recipe and (test := TEST.match(statement)):
            outer = arms.pop()[1] if test["else"] and len(arms) > 1 else arms[-1][0]
            arms.append((outer & tested(test), outer & ~tested(test)))
            continue
        elif not is_recipe and word in ("else", "endif"):
            rest = arms.pop()[1] if len(arms) > 1 else NEVER
            arms += [(rest, NEVER)] * (word == "else")
            continue
        elif not is_recipe:
            in_rule = _is_a_rule(statement)
        if is_due:
            yield number, is_recipe, arms[-1][0] & all_of(map(enabled, listing_options(statement)))
        is_due = False
