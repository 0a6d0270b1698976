"""One hunk as lines: in one column or two, with its syntax, changed words, marks and findings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, groupby, zip_longest
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from khtui.agent.records import PatchView, hunk_id
from khtui.kernel.diffs import FileDiff, Hunk
from khtui.kernel.paths import C_SUFFIXES
from khtui.tui.i18n import _, translated
from khtui.tui.widgets.lines import LazyLines, Line, Span, runs, wrapped
from khtui.tui.widgets.syntax import COMMENT, Syntax
from khtui.verify.report import Finding

RAN, NOT_RUN = ("✓", "good"), ("✗", "warn")
COMPILED, NOT_COMPILED = ("•", "good"), ("!", "warn")
_CODE_COLUMNS = 80
_NARROWEST = 60
_MOST_PIECES = 4
_TOKEN = re.compile(r"\w+|\s+|.")
_MOST_TOKENS = 200


class Place(NamedTuple):
    hunk: str
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Look:
    """How all of a patch's hunks are drawn."""

    patch: PatchView
    width: int
    digits: int
    widest: int = _CODE_COLUMNS
    """No line of the patch is wider, unless this is a whole line's width."""
    wraps: bool = True

    @cached_property
    def marks(self) -> Mapping[tuple[str, int], Span]:
        patch = self.patch
        kinds = (
            (NOT_COMPILED, patch.not_compiled),
            (NOT_RUN, patch.not_executed),
            (RAN, patch.executed),
        )
        return {(each.path, each.line): mark for mark, lines in kinds for each in lines}

    @property
    def column(self) -> int:
        """The width of each side; 0 unless both can hold a whole line."""
        half = (self.width - 1) // 2
        return half if half >= max(self.widest, _NARROWEST) + self.digits + 3 else 0

    @cached_property
    def room(self) -> int:
        """The columns for code when there is one side."""
        return max(self.width - self.digits - 3, _NARROWEST // 2)

    def finding_lines(self, finding: Finding, data: object, where: str = "") -> list[Line]:
        label = (f"{' ' * self.digits}  ▲ {finding.tool} ", "bad" if finding.fails else "warn")
        message = translated(finding.message).partition("\n")[0]
        return wrapped(Line(label, (where, "accent"), message, data=data), max(self.width, 20))


class HunkLines:
    """It knows how many lines it has before it makes them."""

    def __init__(
        self, look: Look, file: FileDiff, hunk: Hunk | None, findings: Sequence[Finding]
    ) -> None:
        self._look, self._file, self._hunk, self._findings = look, file, hunk, findings
        self._texts = hunk.lines if hunk else []
        self._start = max(1, hunk.new_start) if hunk else 1

    def __len__(self) -> int:
        rows = self._paired_count() if self._look.column else len(self._texts) + len(self._further)
        return 1 + rows + sum(len(self._look.finding_lines(f, None)) for f in self._findings)

    @cached_property
    def lines(self) -> Sequence[Line]:
        rows = LazyLines(1 + len(self._rows), self._row)
        return (
            [each for at in range(len(rows)) for each in self._with_findings(at)]
            if self._findings
            else rows
        )

    def _with_findings(self, row: int) -> list[Line]:
        is_last = row and (row == len(self._rows) or not self._rows[row][2])
        line, right = self._row(row), self._rows[row - 1][1] if is_last else None
        number = None if right is None else self._numbered[right][1]
        own = (each for each in self._findings if each.line == number)
        return [line, *(each for f in own for each in self._look.finding_lines(f, line.data))]

    def _row(self, row: int) -> Line:
        if not row:
            return self._header()
        left, right, piece = self._rows[row - 1]
        at = (left or 0) if right is None else right
        # A removed line stands for the last one above it that is still there.
        above = (self._numbered[each][1] for each in range(at, -1, -1))
        number = next(filter(None, above), self._start)
        spans = self._both(left, right) if self._look.column else self._piece(at, piece)
        return Line(*spans, data=Place(self._name, self._file.path, number, self._texts[at]))

    def _header(self) -> Line:
        file, hunk = self._file, self._hunk
        mark = (_("✓ accepted "), "good") if self._name in self._look.patch.accepted else ""
        header = hunk.header if hunk else _("binary") if file.binary else " ".join(file.header[1:3])
        # The header stands for the first changed line, not for the context above it.
        above = next((at for at, text in enumerate(self._texts) if text[0] != " "), 0)
        place = Place(self._name, file.path, self._start + above, header)
        return Line(mark, (header, "accent"), data=place)

    @cached_property
    def _name(self) -> str:
        return hunk_id(self._file, self._hunk)

    @cached_property
    def _rows(self) -> Sequence[tuple[int | None, int | None, int]]:
        """Each row's line on the left and on the right, and which piece of a long line it is."""
        if self._look.column:
            return [(left, right, 0) for left, right in self._pairs]
        return sorted([*((at, at, 0) for at in range(len(self._texts))), *self._further])

    @cached_property
    def _further(self) -> list[tuple[int, int, int]]:
        """The rows on which long lines go on."""
        room = self._look.room
        return [
            (at, at, piece)
            for at, text in enumerate(self._texts if self._look.wraps else ())
            if len(text) + 7 * text.count("\t") > room or not text.isascii()
            for piece in range(1, len(_pieces(self._plain.texts[at], room)))
        ]

    def _piece(self, at: int, piece: int) -> list[Span]:
        cell = self._cell(at, is_old=False)
        pieces = _pieces(self._plain.texts[at], self._look.room)
        if len(pieces) == 1 or not self._look.wraps:
            return cell
        letters = [(letter, role) for text, role in cell[3:] for letter in text]
        start = sum(map(len, pieces[:piece]))
        margin = [("↪".rjust(self._look.digits + 3), "muted")] if piece else cell[:3]
        return [*margin, *runs(letters[start : start + len(pieces[piece])])]

    @cached_property
    def _numbered(self) -> list[tuple[int | None, int | None, str]]:
        return self._hunk.numbered() if self._hunk else []

    @cached_property
    def _pairs(self) -> list[tuple[int | None, int | None]]:
        """Each row's line on the left and on the right. An added line faces the one it replaces."""
        pairs: list[tuple[int | None, int | None]] = []
        for is_changed, group in groupby(enumerate(self._texts), lambda row: row[1][0] != " "):
            rows = list(group)
            sides = ([at for at, text in rows if not is_changed or text[0] == s] for s in "-+")
            pairs += zip_longest(next(sides), next(sides))
        return pairs

    def _paired_count(self) -> int:
        """How many `_pairs` there are, without making them."""
        signs = self._hunk.signs if self._hunk else ""
        return signs.count(" ") + sum(max(run.count("-"), run.count("+")) for run in signs.split())

    @cached_property
    def _facing(self) -> dict[int, int]:
        both = [(a, b) for a, b in self._pairs if a is not None and b is not None and a != b]
        return dict(both) | {b: a for a, b in both}

    @cached_property
    def _syntax(self) -> Syntax:
        return Syntax(self._file.path, [t[1:] if t[0] in " +" else "" for t in self._texts])

    @cached_property
    def _plain(self) -> Syntax:
        return Syntax("", [text[1:] for text in self._texts])

    def _both(self, left: int | None, right: int | None) -> list[Span]:
        old, new = (
            [] if at is None else self._cell(at, old) for at, old in ((left, True), (right, False))
        )
        letters, column = (
            [(letter, role) for text, role in old for letter in text],
            self._look.column,
        )
        if cell_len("".join(letter for letter, _role in letters)) > column:
            widths = accumulate(cell_len(letter) for letter, _role in letters)
            letters = [*letters[: sum(width < column for width in widths)], ("…", "muted")]
        gap = column - cell_len("".join(letter for letter, _role in letters))
        return [*runs(letters), (" " * gap + "│", "muted"), *new]

    def _cell(self, at: int, is_old: bool) -> list[Span]:
        (old, new, _text), sign, text = (
            self._numbered[at],
            self._texts[at][0],
            self._plain.texts[at],
        )
        roles = list(self._syntax.roles(at)) if sign in " +" else ["removed"] * len(text)
        mark = self._mark(new, sign, text, roles) if sign == "+" or (new and not is_old) else None
        if sign == "+":
            roles = [f"{role} on_added".strip() for role in roles]
        for start, end in _changed_words(text, self._plain.texts[self._facing.get(at, at)]):
            roles[start:end] = ["new_word" if sign == "+" else "old_word"] * (end - start)
        number = f"{(old if is_old else new) or ''} ".rjust(self._look.digits + 1)
        role = {"+": "added", "-": "removed"}.get(sign, "")
        letters = zip(text, roles, strict=True)
        return [mark or (" ", ""), (number, role or "muted"), (sign, role), *runs(letters)]

    def _mark(self, line: int | None, sign: str, text: str, roles: Sequence[str]) -> Span | None:
        path, look = self._file.path, self._look
        if mark := look.marks.get((path, line or 0)):
            return mark
        is_code = any(c != " " and role != COMMENT for c, role in zip(text, roles, strict=True))
        is_built = look.patch.is_compiled and path.endswith(C_SUFFIXES)
        return COMPILED if is_built and is_code and sign == "+" else None


def _pieces(text: str, room: int) -> list[str]:
    """Cut a line to fit. What the last piece cannot hold is for scrolling sideways."""
    pieces = chop_cells(text[: room * _MOST_PIECES], room)[: _MOST_PIECES - 1]
    rest = text[sum(map(len, pieces)) :]
    return [*pieces, rest] if rest or not pieces else pieces


def widest_line(files: Sequence[FileDiff]) -> int:
    """The width of the widest line, or a whole line's if that is less."""
    widest = 0
    for text in (text for file in files for hunk in file.hunks for text in hunk.lines):
        if (widest := max(widest, cell_len(text[1:].expandtabs()))) >= _CODE_COLUMNS:
            return _CODE_COLUMNS
    return widest


def _changed_words(own: str, other: str) -> Iterator[tuple[int, int]]:
    """Where a line differs from the one that faces it, unless they have little in common."""
    mine, theirs = _TOKEN.findall(own), _TOKEN.findall(other)
    if own != other and max(len(mine), len(theirs)) <= _MOST_TOKENS:
        matcher, ends = SequenceMatcher(None, mine, theirs, False), [0, *accumulate(map(len, mine))]
        for how, first, last, _first, _last in (
            matcher.get_opcodes() if matcher.ratio() >= 0.5 else ()
        ):
            if how != "equal":
                yield ends[first], ends[last]
