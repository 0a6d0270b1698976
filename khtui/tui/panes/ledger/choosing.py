"""Choosing files, hunks and lines of a diff."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.dom import DOMNode

from khtui.kernel.diffs import FileDiff, split_diff
from khtui.tui import keys
from khtui.tui.i18n import _
from khtui.tui.widgets.lines import LazyLines, Line, diff_role
from khtui.tui.widgets.viewer import Viewer
from khtui.tui.work import tell

_Item = tuple[str, str]
"""A path, and a line as `+12` or `-11`; or "" for a file that has no lines to choose."""


class Choice(NamedTuple):
    paths: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()


EVERYTHING = Choice()


class _Row(NamedTuple):
    text: str
    role: str
    items: list[_Item]
    """What choosing the row takes."""


async def choose_lines(node: DOMNode, title: str, diff: str) -> Choice | None:
    chosen = await node.app.push_screen_wait(LineChooser(title, split_diff(diff)))
    return chosen if isinstance(chosen, Choice) else None


class LineChooser(Viewer):
    GIVES_WAY = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_row", _("Take or leave"), priority=True, id="choose.toggle"),
        keys.NEXT.does("hunk(1)", _("Next"), "choose.next"),
        keys.PREVIOUS.does("hunk(-1)", _("Previous hunk"), "choose.previous", show=False),
        Binding("enter", "done", _("Done"), priority=True, id="choose.done"),
    ]

    def __init__(self, title: str, files: list[FileDiff]) -> None:
        self._rows = [row for file in files for row in _rows_of(file)]
        self._taken: set[_Item] = set()
        super().__init__(title, LazyLines(len(self._rows), self._line))

    def action_toggle_row(self) -> None:
        row = self._rows[self._view.cursor]
        items = set(row.items)
        self._taken = self._taken - items if items <= self._taken else self._taken | items
        self._view.refresh()
        if row.role not in ("heading", "accent"):
            self._view.action_move(1)

    def action_hunk(self, direction: int) -> None:
        starts = [at for at, row in enumerate(self._rows) if row.role == "accent"][::direction]
        if ahead := [at for at in starts if (at - self._view.cursor) * direction > 0]:
            self._view.bring_to_top(ahead[0])

    def chosen(self) -> None:
        self.action_toggle_row()

    def action_done(self) -> None:
        paths, lines = [], []
        for row in (row for row in self._rows if row.role == "heading"):
            path, taken = row.items[0][0], [each[1] for each in row.items if each in self._taken]
            if taken == [""]:
                paths.append(path)
            elif taken:
                lines.append(f"{path}:{','.join(taken)}")
        if paths or lines:
            self.dismiss(Choice(tuple(paths), tuple(lines)))
        else:
            tell(self, _("Space takes a file, a hunk or a line."))

    def _line(self, index: int) -> Line:
        text, role, items = self._rows[index]
        taken = len(self._taken.intersection(items))
        box = (
            "    " if not items else "[x] " if taken == len(items) else "[~] " if taken else "[ ] "
        )
        return Line((box, "good" if taken else "muted"), (text[:1], role), (text[1:], role))


def _rows_of(file: FileDiff) -> Iterator[_Row]:
    rows = []
    for hunk in file.hunks:
        lines = []
        for old, new, text in hunk.numbered():
            name = {"+": f"+{new}", "-": f"-{old}"}.get(text[0])
            lines.append(_Row(text, diff_role(text[0]), [(file.path, name)] if name else []))
        rows += [_Row(hunk.header, "accent", [i for line in lines for i in line.items]), *lines]
    every = [item for row in rows if row.role == "accent" for item in row.items]
    yield _Row(file.path, "heading", every or [(file.path, "")])
    yield from rows
