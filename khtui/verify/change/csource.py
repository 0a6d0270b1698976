"""Which of a C file's lines and #if arms a change touches."""

from itertools import islice, zip_longest

from khtui.code.parsing.c_lines import LineMap
from khtui.kernel.conditions import Condition, c_condition
from khtui.verify.change.files import ChangedFile


def changed_code_lines(file: ChangedFile) -> list[int]:
    """Return the added lines that hold code, and a line beside any code that was only deleted."""
    old, source = file.old_code, file.new_code
    lines = set()
    for hunk in file.hunks:
        added = [line for line in hunk.added if source.is_code(line)]
        removed = [line for line in hunk.removed if old.is_code(line)]
        lines.update(added)
        if removed and not added:
            lines.update(_beside(source, hunk.added.start, old.macros.get(removed[0])))
    # Opening or closing a comment changes lines that the diff does not show.
    if any(mark in text for text in file.changed_text() for mark in ("/*", "*/", "\\")):
        for number, text in enumerate(old.lines):
            now = file.line_after(number) if number else None
            if now and now < len(source.lines) and text.split() != source.lines[now].split():
                lines.update([now] if source.is_code(now) else _beside(source, now, None))
    return sorted(lines)


def code_differs(file: ChangedFile) -> bool:
    """Whether the change is to more than comments, blank lines and indentation."""
    old, new = file.old_code.lines, file.new_code.lines
    return list(filter(None, map(str.strip, old))) != list(filter(None, map(str.strip, new)))


def other_sides(file: ChangedFile) -> list[Condition]:
    """Return the condition for not taking each #if arm that the change reshaped or leaves."""
    old, source = file.old_code, file.new_code
    arms = dict.fromkeys(source.branches[line] for line in changed_code_lines(file))
    chosen = [arm for arm in arms if arm.parent in arms or arm.start in file.added]
    chosen += [arm for arm in dict.fromkeys(old.branches) if arm.start in file.removed]
    return [
        arm.parent.when & ~c_condition(arm.condition)
        for arm in chosen
        if arm.parent and not arm.is_guard
    ]


def _beside(source: LineMap, following: int, macro: str | None) -> list[int]:
    """Return a line near `following`, in the #if arm or macro that the deleted code was in."""
    previous = min(following, len(source.lines)) - 1
    if macro and source.macros.get(previous) == macro:
        return [previous]
    branch = source.branches[previous]
    arm = range(max(branch.start, 1), branch.end)
    above, below = range(previous, arm.start - 1, -1), range(following, arm.stop)
    nearest = (line for pair in zip_longest(below, above) for line in pair if line)
    fitting = (line for line in nearest if source.branches[line] is branch and source.is_code(line))
    return list(islice((line for line in fitting if line not in source.macros), 1))
