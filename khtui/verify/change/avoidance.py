"""Telling a change that mends the failing code from one that only keeps a test from reaching it."""

import re
from collections.abc import Collection, Iterator

from khtui.code.parsing.c_lines import WORD
from khtui.code.parsing.c_statements import Statement, statements, walk
from khtui.core.phrases import phrase
from khtui.verify.change.execution import Counts, Execution, has_run
from khtui.verify.change.files import ChangedFile

_LOGS = re.compile(r"printk|(pr|dev|netdev)_(err|warn|notice|info|debug|dbg)")


def avoided(
    execution: Execution, counts: Counts, stack: Collection[str], place: tuple[str, int] | None
) -> str:
    """Return what the change keeps from running altogether; "" if there is nothing.

    `counts` are the test's with the change. `stack` and `place` are of its splat on the base.
    """
    found, lost, does_work = [], [], False
    for file in execution.files:
        lines, code = counts.get(file.path, {}), execution.statements_of(file.path)
        new = [s for s in code if s.kind != "label" and not file.added.isdisjoint(s.lines)]
        ran = [each for each in new if has_run(each, lines)]
        old = statements(file.old_text.encode()) if file.removed else []
        in_exits = {inner for each in new if each.leaves for inner in walk(each.body)}
        work = (each for each in ran if each.kind == "simple" and each not in in_exits)
        does_work |= any(not _LOGS.match(each.text) for each in work)
        for guard in (each for each in ran if not _was_there(each, old, file)):
            found += [
                phrase("{0}:{1} keeps line {2} from ever running", file.path, *numbers)
                for kept in _behind(guard, file)
                if not has_run(kept, lines) and (numbers := (guard.lines[0], kept.lines[0]))
            ]
        running = {each.function for each in code if has_run(each, lines)}
        found += _deleted(file, place) if stack else []
        lost += _no_longer_run(old, running, stack)
    return next(iter(found + lost * (not does_work)), "")


def _was_there(guard: Statement, old: list[Statement], file: ChangedFile) -> bool:
    """Whether it is an early exit whose line changed but not its test, as when it gains a brace."""
    hunk = next(hunk for hunk in file.hunks if not set(hunk.added).isdisjoint(guard.lines))
    replaced = (each for each in old if each.lines.start in hunk.removed and each.leaves)
    is_exit = guard.kind == "branch" and guard.leaves
    return is_exit and any(each.text.split() == guard.text.split() for each in replaced)


def _behind(guard: Statement, file: ChangedFile) -> Iterator[Statement]:
    """Yield the first old statement that a new jump or a changed condition can skip."""
    if guard.kind == "jump" and guard.parent and not _replaces_a_jump(guard, file):
        yield from _first_old(guard.following, file) or _first_old(guard.parent.following, file)
    elif guard.leaves and not (guard.kind == "jump" and _replaces_a_jump(guard, file)):
        yield from _first_old(guard.following, file)
    elif guard.kind == "branch" and not guard.text.startswith("switch"):
        yield from _first_old(guard.body, file)


def _first_old(block: list[Statement], file: ChangedFile) -> list[Statement]:
    old = [each for each in block if file.added.isdisjoint(each.lines)][:1]
    return [each for each in old if each.kind != "label"]


def _replaces_a_jump(jump: Statement, file: ChangedFile) -> bool:
    hunk = next(hunk for hunk in file.hunks if not set(hunk.added).isdisjoint(jump.lines))
    words = {word for line in hunk.removed for word in WORD.findall(file.old_code.lines[line])}
    return not words.isdisjoint(("return", "goto", "break", "continue"))


def _deleted(file: ChangedFile, place: tuple[str, int] | None) -> list[str]:
    hunks = file.hunks if place and place[0] == file.old_path else []
    hunk = next((hunk for hunk in hunks if place and place[1] in hunk.removed), None)
    if not (place and hunk) or any(map(file.new_code.is_code, hunk.added)):
        return []
    return [phrase("the line that complained, {0}:{1}, is only deleted", *place)]


def _no_longer_run(old: list[Statement], running: set[str], stack: Collection[str]) -> list[str]:
    lost = sorted({each.function for each in old}.intersection(stack) - running)
    return [phrase("{0}(), where it failed, no longer runs", name) for name in lost]
