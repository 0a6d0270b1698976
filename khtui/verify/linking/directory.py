"""Looking up a symbol's definitions, before and after the change."""

import re
import threading
from collections.abc import Collection, Iterable
from functools import cached_property

from msgspec.structs import replace

from khtui.verify.change.layout import Layout
from khtui.verify.context import Verification
from khtui.verify.host.results import Results, digest
from khtui.verify.linking import tracepoints
from khtui.verify.linking.definitions import (
    NOT_GLOBAL,
    PATTERNS,
    SECTION_MARK,
    Definition,
    definitions_in,
)

Table = dict[str, list[Definition]]

_SKIPPED = ("tools", "scripts", "Documentation", "arch/*/boot", "arch/*/purgatory")
_SKIP = [f"-g!/{folder}" for folder in _SKIPPED]
_DECLARED = re.compile(r"(\w+)\s*(?:[(\[;]|__\w+\s*;)")
_ABOUT_TRACING = re.compile(r"CREATE_TRACE_POINTS|EXPORT_TRACEPOINT_SYMBOL|define_trace\.h")


class SymbolDirectory:
    def __init__(self, verification: Verification, layout: Layout) -> None:
        self._verification = verification
        self._layout = layout
        self._lock = threading.Lock()
        files = [file for file in verification.files.values() if file.path.endswith((".c", ".S"))]
        self._changed = {path for file in files for path in (file.path, file.old_path)}
        self._key = digest("symbols", verification.base, sorted(self._changed))
        self._results = verification.call.part(Results)
        self._unchanged = self._results.get(self._key, Table) or {}
        self._in_changed = {
            verification.base: _table((file.old_path, file.old_text) for file in files),
            verification.tree: _table((file.path, file.new_text) for file in files),
        }
        self._tracepoints: dict[str, Table] = {}

    def of(self, tree: str, names: Collection[str]) -> Table:
        traced = {name for name in names if name.startswith(tracepoints.PREFIX)}
        with self._lock:
            if unknown := sorted(set(names) - traced - self._unchanged.keys()):
                self._unchanged |= self._search(unknown)
                self._results.put(self._key, self._unchanged)
        return {
            name: self._traced(tree).get(name, [])
            if name in traced
            else self._unchanged[name] + self._in_changed[tree].get(name, [])
            for name in names
        }

    @cached_property
    def lost(self) -> set[str]:
        """The names that the change no longer defines, or exports, as it did."""
        return self._only_in(self._verification.base, self._verification.tree)

    @cached_property
    def gained(self) -> set[str]:
        return self._only_in(self._verification.tree, self._verification.base)

    @cached_property
    def declared_sections(self) -> dict[str, str]:
        """Names whose prototype, before or after, has a mark that the definition inherits."""
        verification = self._verification

        changed_lines = [
            line for file in verification.present(".h") for line in file.changed_text()
        ]

        def search() -> dict[str, str]:
            options = ["-g*.h", "-I", "--max-filesize=1M", *_SKIP]
            lines = verification.search(verification.tree, options, r"\b__(init|exit)")
            return _sections([*lines, *changed_lines])

        found = verification.remembered(dict[str, str], search, "sections", verification.base)
        return found | _sections(changed_lines)

    def _only_in(self, tree: str, other: str) -> set[str]:
        one, two = self._in_changed[tree], self._in_changed[other]
        files = self._verification.files.values()
        if any(_ABOUT_TRACING.search(file.old_text + file.new_text) for file in files):
            one, two = one | self._traced(tree), two | self._traced(other)

        def essence(definitions: list[Definition]) -> set[Definition]:
            # Every module in the tree may use GPL-only symbols.
            return {replace(each, gpl_only=False) for each in definitions}

        return {
            name
            for name, found in one.items()
            if not name.isupper() and essence(found) - essence(two.get(name, []))
        }

    def _traced(self, tree: str) -> Table:
        with self._lock:
            if tree not in self._tracepoints:
                found = tracepoints.tracepoints(self._verification, self._layout, tree)
                self._tracepoints[tree] = found
            return self._tracepoints[tree]

    def _search(self, names: list[str]) -> Table:
        either = f"(?:{'|'.join(map(re.escape, names))})"
        pattern = "|".join(each.replace("NAME", either) for each in PATTERNS)
        options = ["-g*.[cS]", "--dfa-size-limit=200M", *_SKIP]
        rows = self._verification.search(self._verification.tree, options, pattern)
        lines = (row.partition(":") for row in rows)
        paths = {path for path, _, line in lines if not NOT_GLOBAL.match(line)} - self._changed
        found = _table(((path, self._layout.text(path)) for path in sorted(paths)), either)
        return {name: found.get(name, []) for name in names}


def _table(texts: Iterable[tuple[str, str]], names: str = r"\w+") -> Table:
    found: Table = {}
    for path, text in texts:
        for name, definition in definitions_in(path, text, names):
            found.setdefault(name, []).append(definition)
    return found


def _sections(lines: Iterable[str]) -> dict[str, str]:
    return {
        name[1]: mark[1]
        for line in lines
        if (mark := SECTION_MARK.search(line)) and (name := _DECLARED.search(line))
    }
