"""A patch's lines. Each hunk's are made when first shown, so a long patch opens at once."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from khtui.agent.records import PatchView
from khtui.kernel.diffs import FileDiff, Hunk
from khtui.tui.i18n import _, ngettext
from khtui.tui.jumps import OpenLine
from khtui.tui.panes.diff import hunks
from khtui.tui.panes.diff.hunks import HunkLines, Look, Place
from khtui.tui.widgets.lines import LazyLines, Line, Span, verdict_span
from khtui.verify.report import Finding

_MOST_MEASURED = 10_000
"""In a patch of more lines, the long ones scroll sideways: finding them would delay it."""
_MOST_LISTED = 20
"""More would push the patch itself off the screen."""


class InList(NamedTuple):
    """A line of the file list."""

    number: int


class PatchLines(LazyLines):
    def __init__(self, title: str, patch: PatchView, files: Sequence[FileDiff], width: int) -> None:
        self.hunk_starts: list[int] = []
        self.file_starts: list[int] = []
        self._starts_by_path: dict[str, list[int]] = {}
        self._starts: list[int] = []
        self._parts: list[Callable[[], Sequence[Line]]] = []
        self._length = 0
        ends = (max(h.old_start, h.new_start) + len(h.lines) for f in files for h in f.hunks[-1:])
        is_measured = sum(len(h.lines) for f in files for h in f.hunks) <= _MOST_MEASURED
        look = Look(patch, width, len(str(max(ends, default=1))), wraps=is_measured)
        if is_measured and replace(look, widest=0).column and not look.column:
            look = replace(look, widest=hunks.widest_line(files))
        found: dict[str, list[Finding]] = {}
        for finding in patch.findings:
            found.setdefault(finding.path, []).append(finding)
        self._add_lines([*_heading(title, patch, len(files)), *_file_list(files, found)])
        for path in found.keys() - {file.path for file in files}:
            self._add_lines(_apart(look, found[path]))
        for file in files:
            self._add_file(look, file, found.get(file.path, []))
        super().__init__(self._length, self._line)

    def start_of(self, place: Place) -> int | None:
        starts = self._starts_by_path.get(place.path, ())
        return next((row for row in starts if self._line(row).data.hunk == place.hunk), None)

    def _add_file(self, look: Look, file: FileDiff, findings: list[Finding]) -> None:
        parts: list[Hunk | None] = [*file.hunks] or [None]
        shown = [{n for _o, n, _t in h.numbered()} if h and findings else set() for h in parts]
        self.file_starts.append(self._length + 1)
        self._add(2, cache(lambda: [Line(), Line((_name(file), "heading"), *_counts(file))]))
        self._add_lines(_apart(look, [f for f in findings if not any(f.line in s for s in shown)]))
        for hunk, numbers in zip(parts, shown, strict=True):
            self.hunk_starts.append(self._length)
            self._starts_by_path.setdefault(file.path, []).append(self._length)
            made = HunkLines(look, file, hunk, [each for each in findings if each.line in numbers])
            self._add(len(made), partial(getattr, made, "lines"))

    def _line(self, row: int) -> Line:
        part = bisect_right(self._starts, row) - 1
        return self._parts[part]()[row - self._starts[part]]

    def _add_lines(self, lines: list[Line]) -> None:
        self._add(len(lines), lambda: lines)

    def _add(self, count: int, make: Callable[[], Sequence[Line]]) -> None:
        self._starts.append(self._length)
        self._parts.append(make)
        self._length += count


def _heading(title: str, patch: PatchView, files: int) -> Iterator[Line]:
    count = ngettext("{count} file", "{count} files", files).format(count=files)
    verdict = verdict_span(patch.verdict or "", evidence=patch.evidence)
    verdict = verdict if patch.verdict else (_("not verified"), "warn")
    yield Line((title, "heading"), f" · {count} · ", verdict)
    legend = [
        (hunks.RAN, _(" {count} executed  "), len(patch.executed)),
        (hunks.NOT_RUN, _(" {count} not executed  "), len(patch.not_executed)),
        (hunks.COMPILED, _(" compiled  "), patch.is_compiled),
        (hunks.NOT_COMPILED, _(" {count} not compiled"), len(patch.not_compiled)),
    ]
    if spans := [s for m, text, n in legend if n for s in (m, (text.format(count=n), "muted"))]:
        yield Line(*spans)


def _file_list(files: Sequence[FileDiff], found: dict[str, list[Finding]]) -> Iterator[Line]:
    for number, file in enumerate(files[:_MOST_LISTED] if len(files) > 1 else ()):
        own = found.get(file.path, [])
        role = "bad" if any(each.fails for each in own) else "warn"
        flag = (f" ▲{len(own)}" if own else "", role)
        yield Line(f"  {_name(file)}", *_counts(file), flag, data=InList(number))
    if (left := len(files) - _MOST_LISTED) > 0:
        more = _("  and {count} more").format(count=left)
        yield Line((more, "muted"), data=InList(_MOST_LISTED))


def _apart(look: Look, findings: Sequence[Finding]) -> list[Line]:
    """Findings on lines that the patch does not show."""
    return [
        line
        for f in findings
        for line in look.finding_lines(
            f, OpenLine(f.path, f.line) if f.path else None, f"{f.path}:{f.line} " * bool(f.path)
        )
    ]


def _name(file: FileDiff) -> str:
    return file.path if file.old_path in (None, file.path) else f"{file.old_path} → {file.path}"


def _counts(file: FileDiff) -> tuple[Span, Span]:
    return (f" +{file.added}", "added"), (f" -{file.removed}", "removed")
