"""From a name to code: `path`, `path:symbol`, `path:12`, `path:10-20`, `symbol`, `struct name`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from khtui.code.graph import Found
from khtui.code.queries.symbols import WEAK_KINDS, Name, definitions, read_name
from khtui.context.compiler.passages import SourceText, Span
from khtui.context.compiler.tree import Passage, TreeView
from khtui.core.errors import KhtuiError
from khtui.kernel.paths import is_indexed, is_userspace

_LINES = re.compile(r"(\d{1,8})(?:-(\d{1,8}))?")
_MOST_NAMESAKES = 3
_ENOUGH_FILES_TRIED, _MOST_FILES_TRIED = 8, 32


@dataclass
class Named:
    """What a name stands for."""

    code: list[Passage] = field(default_factory=list)
    files: list[SourceText] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.code or self.files or self.folders)


def line_range(written: str) -> tuple[int, int] | None:
    found = _LINES.fullmatch(written)
    return (int(found[1]), int(found[2] or found[1])) if found else None


def look_up(tree: TreeView, source: str, reason: str, near: Sequence[str] = ()) -> Named:
    """What `source` names. A bare name means its definition in the first of `near` with one."""
    if named := look_up_path(tree, source):
        return named
    path, _, inside = source.rpartition(":")
    if path and (files := look_up_path(tree, path).files):
        return Named([each for text in files for each in look_inside(tree, text, inside, reason)])
    try:
        return Named(look_up_symbol(tree, read_name(source), reason, near))
    except KhtuiError:
        tree.call.cancel.check()
        return Named()


def look_up_path(tree: TreeView, written: str) -> Named:
    """The files or the folder that a path names. One as common as `core.c` names none."""
    if (path := tree.resolve(written)) and tree.is_folder(path):
        return Named(folders=[path])
    paths = [path] if path else tree.paths.ending(written) if re.search("[./]", written) else []
    if len(paths) > _MOST_NAMESAKES:
        return Named()
    return Named(files=list(filter(None, map(tree.read, paths))))


def look_inside(tree: TreeView, text: SourceText, inside: str, reason: str) -> list[Passage]:
    """A symbol or lines of a file. One line stands for the function or type that holds it."""
    if not (lines := line_range(inside)):
        found = tree.graph.defined_in(text.path, inside)
        return list(tree.candidates(_strong(found) or found, 1, reason))
    first, last = lines[0], min(lines[1], text.line_count)
    span = Span(first, last) if "-" in inside else text.span_at(first)
    return [Passage(text, span, 1, reason)] if span and 1 <= first <= last else []


def look_up_symbol(tree: TreeView, name: Name, reason: str, near: Sequence[str]) -> list[Passage]:
    """A name's nearest definitions, whose files share a value of 1."""
    found = _definitions(tree, name, near)
    nearest = min((tree.graph.remoteness(each.path) for each in found), default=0)
    found = [each for each in found if tree.graph.remoteness(each.path) <= max(nearest, 1)]
    value = 1 / max(1, len({each.path for each in found}))
    return list(tree.candidates(found[:_MOST_NAMESAKES], value, reason))


def _definitions(tree: TreeView, name: Name, near: Sequence[str]) -> list[Found]:
    """Definitions in `near`, or else anywhere. A tool's namesake never hides the kernel's own."""
    nearby = [] if name.owner else _defined_near(tree, name, near)
    if nearby and not is_userspace(nearby[0].path):
        return nearby
    found: list[Found] = []
    for step, (_, batch) in enumerate(islice(definitions(tree.graph, name), _MOST_FILES_TRIED)):
        found += batch
        if found and step >= _ENOUGH_FILES_TRIED:
            break
    return nearby if nearby and all(is_userspace(each.path) for each in found) else found


def _defined_near(tree: TreeView, name: Name, near: Sequence[str]) -> list[Found]:
    for path in filter(is_indexed, near):
        if (text := tree.read(path)) and name.word.encode() in text.data:
            own = _strong(tree.graph.defined_in(path, name.word))
            if own := [each for each in own if name.tag in ("", each.definition.kind)]:
                return own
    return []


def _strong(found: list[Found]) -> list[Found]:
    return [each for each in found if each.definition.kind not in WEAK_KINDS]
