"""The sessions that are open in this terminal."""

from rich.text import Text

from khtui.agent.records import Status
from khtui.tui.i18n import _
from khtui.tui.jumps import OpenSession
from khtui.tui.widgets.bars import Tabs
from khtui.tui.widgets.lines import Line


class SessionTabs(Tabs):
    """A tab for each session, once there are two. It marks one that works, or needs a person."""

    def __init__(self) -> None:
        super().__init__()
        self.titles: dict[str, str] = {}
        self._marks: dict[str, str] = {}
        self._current = ""

    def select(self, session: str, title: str) -> None:
        self._current, self.titles[session] = session, title
        self._changed()

    def reopen(self, titles: dict[str, str]) -> None:
        self.titles = titles | self.titles
        self._changed()

    def rename(self, session: str, title: str) -> None:
        if session in self.titles:
            self.titles[session] = title
            self._changed()

    def mark(self, session: str, status: Status) -> None:
        mark = "?" if status.question else "…" if status.running else ""
        if session in self.titles and mark != self._marks.get(session, ""):
            if mark != "…" and session != self._current:
                self.app.bell()
            self._marks[session] = mark
            self._changed()

    def following(self) -> str:
        ids = list(self.titles)
        return ids[(ids.index(self._current) + 1) % len(ids)] if ids else ""

    def close_current(self) -> str | None:
        """Close its tab, and return the session to show instead, if there is another."""
        following = self.following()
        self.titles.pop(self._current, None)
        self._current = following
        return following if self.titles else None

    def choose(self, name: str) -> None:
        self.post_message(OpenSession(name))

    def labels(self) -> list[tuple[str, Text]]:
        width, labels = min(30, max(5, self.size.width // max(1, len(self.titles)))), []
        for session, title in self.titles.items():
            mark = (f" {self._marks.get(session, '')}", "warn")
            label = self.styled(
                Line(mark, (title or _("new"), "muted" * (session != self._current)))
            )
            label.truncate(width, overflow="ellipsis", pad=True)
            label.stylize("underline bold" if session == self._current else "", 1)
            labels.append((session, label))
        return labels

    def _changed(self) -> None:
        self.display = len(self.titles) > 1
        self.refresh()
