"""Telling a change that mends the failing code from one that only keeps a test from reaching it."""

from collections.abc import Collection, Iterator

from khtui.code.parsing.c_lines import WORD
from khtui.code.parsing.c_statements import Statement, statements, walk
from khtui.core.phrases import phrase
from khtui.verify.change.execution import Counts, Execution, has_run
from khtui.verify.change.files import ChangedFile


def avoided(
    execution: Execution, counts: Counts, stack: Collection[str], place: tuple[str, int] | None
) -> str:
    """Return what the change keeps from running altogether; "" if it does more, or nothing.

    `counts` are the test's with the change. `stack` and `place` are of its splat on the base.
    """
    found, gone, does_work = [], [], False
    for file in execution.files:
        lines, code = counts.get(file.path, {}), execution.statements_of(file.path)
        new = [s for s in code if s.kind != "label" and not file.added.isdisjoint(s.lines)]
        ran = [each for each in new if has_run(each, lines)]
        in_exits = {inner for each in new if each.leaves for inner in walk(each.body)}
        does_work |= any(each.kind == "simple" and each not in in_exits for each in ran)
        for guard in ran:
            found += [
                phrase("{0}:{1} keeps line {2} from ever running", file.path, *numbers)
                for kept in _behind(guard, file)
                if not has_run(kept, lines) and (numbers := (guard.lines[0], kept.lines[0]))
            ]
        running = {each.function for each in code if has_run(each, lines)}
        gone += _taken_away(file, running, stack, place)
    return next(iter(found * bool(stack) if does_work else found + gone), "")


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


def _taken_away(
    file: ChangedFile, running: set[str], stack: Collection[str], place: tuple[str, int] | None
) -> list[str]:
    """Describe the failing code that was deleted, or that nothing calls any more."""
    if not stack or not file.removed:
        return []
    if place and place[0] == file.old_path and place[1] in file.removed:
        hunk = next(hunk for hunk in file.hunks if place[1] in hunk.removed)
        if not any(map(file.new_code.is_code, hunk.added)):
            return [phrase("the line that complained, {0}:{1}, is only deleted", *place)]
    defined = {each.function for each in statements(file.old_text.encode())}
    lost = sorted(defined.intersection(stack) - running)
    return [phrase("{0}(), where it failed, no longer runs", name) for name in lost]
