"""Which definitions a change touches."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from khtui.code.graph import Found
from khtui.code.parsing.c_lexis import COMMENT, TOKEN
from khtui.code.parsing.parse import parse
from khtui.code.results import Hit
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.text import without_colour
from khtui.kernel.git import Git
from khtui.kernel.indexes import DoesNotApply, applied
from khtui.kernel.paths import is_indexed, language_of
from khtui.kernel.worktree import Worktree

_TOKEN = re.compile(f"{COMMENT}|{TOKEN}".encode())


def changed_definitions(before: bytes, after: bytes, path: str) -> list[tuple[Found, str]]:
    """Return each definition that was added, changed or removed, with that word.

    Comments and layout do not count. A changed member also changes the struct that holds it, and a
    changed enumerator those after it, whose values may have moved.
    """
    old, new = _fingerprints(before, path), _fingerprints(after, path)
    gone = Counter(mark for mark, _ in old) - Counter(mark for mark, _ in new)
    come = Counter(mark for mark, _ in new) - Counter(mark for mark, _ in old)
    had = {mark[0] for mark, _ in old}
    changes = [(e, "changed" if mark[0] in had else "added") for mark, e in new if mark in come]
    rewritten = {mark[0] for mark in come}
    return changes + [(e, "removed") for m, e in old if m in gone and m[0] not in rewritten]


def _fingerprints(data: bytes, path: str) -> list[tuple[tuple[object, ...], Found]]:
    source = parse(data, path)
    indented = language_of(path) == "python"
    marks: list[tuple[tuple[object, ...], Found]] = []
    earlier = 0
    for each in source.definitions():
        written = data[each.start : each.end]
        tokens = [written] if indented else _TOKEN.findall(written)
        text = hash(tuple(token for token in tokens if not token.startswith((b"/*", b"//"))))
        conditions = tuple(source.conditions(each.at))
        if each.kind != "macro":  # `#define A A` often stands between enumerators
            earlier = hash((earlier, text, conditions)) if each.kind == "enumerator" else 0
        position = earlier if each.kind == "enumerator" else 0
        identity = (each.name, each.kind, each.parent)
        mark = (identity, text, each.takes_arguments, position, conditions)
        marks.append((mark, Found(path, source, each)))
    return marks


def touched_by(call: Call, base: str, diff: str | None) -> Iterator[Hit]:
    """Yield the definitions touched by a patch, or by the work tree's changes since `base`."""
    git, now = call.part(Git), call.part(Worktree).snapshot()
    before, after = (git.resolve(base), now) if diff is None else _sides_of(call, diff, now)
    for change in git.changes(before, after):
        if is_indexed(change.path):
            call.cancel.check()
            old, new = (git.read(blob) if blob else b"" for blob in (change.before, change.after))
            for found, how in changed_definitions(old, new, change.path):
                if not found.definition.is_part:
                    yield replace(found.hit(), change=how)


def _sides_of(call: Call, diff: str, now: str) -> tuple[str, str]:
    """The trees before and after a patch, which the work tree may or may not hold already."""
    written = without_colour(diff).removeprefix("\ufeff").removesuffix("\n")
    patch = f"{written}\n".encode(errors="replace")
    problem = ""
    for text, direction in product((patch, patch.replace(b"\r\n", b"\n")), ([], ["-R"])):
        try:
            other = applied(call.part(Git), now, text, *direction)
            return (other, now) if direction else (now, other)
        except DoesNotApply as error:
            problem = problem or str(error)
    raise KhtuiError("The diff fits this tree neither forwards nor in reverse: {0}", problem)
