"""Where tracepoints are defined: in the file that sets CREATE_TRACE_POINTS for their header."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial

import msgspec

from khtui.kernel.arch import arch_of
from khtui.verify.change.layout import Layout
from khtui.verify.context import Verification
from khtui.verify.linking.definitions import Definition

PREFIX = "__tracepoint_"
_CREATES = re.compile(r"^\s*#\s*define\s+CREATE_TRACE_POINTS", re.M)
_EXPORT = re.compile(r"^\s*EXPORT_TRACEPOINT_SYMBOL(_GPL)?\(\s*(\w+)", re.M)
_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.M)
# The event is the first argument, or the second after its class. Subsystems wrap these macros.
_EVENT = re.compile(r"^[A-Z][A-Z_0-9]*\s*\(\s*(\w+)(?:\s*,\s*([a-z]\w*))?", re.M)
_DEPTH = 2


class _Home(msgspec.Struct):
    """What one source file does for tracepoints."""

    headers: list[str]
    events: list[str]
    gpl_only: dict[str, bool]
    """For each event that it exports."""


def events_in(header: str) -> set[str]:
    return {name for names in _EVENT.findall(header) for name in names if name}


def tracepoints(
    verification: Verification, layout: Layout, tree: str
) -> dict[str, list[Definition]]:
    """By symbol."""
    read = partial(_read_home, verification, layout)
    changed = verification.changed_paths
    changed_sources = {path for path in changed if path.endswith(".c")}

    def in_base() -> dict[str, _Home]:
        pattern = "CREATE_TRACE_POINTS|EXPORT_TRACEPOINT_SYMBOL"
        paths = verification.search(verification.tree, ["-l", "-g*.c", "-g!/tools"], pattern)
        return {path: read(verification.base, path) for path in {*paths, *changed_sources}}

    homes = verification.remembered(dict[str, _Home], in_base, "tracepoints", verification.base)
    if tree != verification.base:
        stale = {path for path, home in homes.items() if not changed.isdisjoint(home.headers)}
        homes |= {path: read(tree, path) for path in stale | changed_sources}
    found: dict[str, list[Definition]] = {}
    for path, home in sorted(homes.items()):
        for event in home.events:
            found.setdefault(PREFIX + event, []).append(Definition(path))
        for event, gpl_only in home.gpl_only.items():
            export = Definition(path, exported=True, gpl_only=gpl_only)
            found.setdefault(PREFIX + event, []).append(export)
    return found


def _read_home(verification: Verification, layout: Layout, tree: str, path: str) -> _Home:
    text = layout.text(path, tree)
    exports = {event: bool(gpl) for gpl, event in _EXPORT.findall(text)}
    if not (creates := _CREATES.search(text)):
        return _Home([], [], exports)
    kbuild = layout.kbuild(arch_of(path) or verification.target().srcarch, tree)
    folders = kbuild.include_dirs(path)

    def included(includer: str, text: str, depth: int) -> Iterator[tuple[str, str]]:
        for name in _INCLUDE.findall(text):
            if depth < _DEPTH and name.startswith(("linux/", "trace/define_trace")):
                continue
            for folder in (posixpath.dirname(includer), *folders):
                header = posixpath.normpath(f"{folder}/{name}")
                if content := layout.text(header, tree):
                    yield header, content
                    yield from included(header, content, depth - 1) if depth > 1 else ()
                    break

    headers = dict(included(path, text[creates.end() :], _DEPTH))
    events = (events_in(content) for content in headers.values() if "define_trace.h" in content)
    return _Home(list(headers), sorted(set().union(*events)), exports)
