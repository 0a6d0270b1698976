"""The text of a file, with a cursor that stands on a word."""

from typing import ClassVar

from textual import events

from khtui.tui.panes.code.listing import CodeLines
from khtui.tui.widgets.lines import LineView


class CodeView(LineView):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"role--word"}

    def __init__(self) -> None:
        super().__init__(id="text")
        self.listing: CodeLines | None = None
        self._word = 0
        self.word_is_meant = False
        """False when the line has no likely word, and the person has chosen none."""

    @property
    def line(self) -> int:
        return self.cursor + (self.listing.excerpt.first_line if self.listing else 1)

    @property
    def word(self) -> str:
        return self.listing.marked[1][0] if self.listing and self.listing.marked else ""

    def open(self, listing: CodeLines, line: int, word: str) -> None:
        self.listing = listing
        self.show(listing, line - listing.excerpt.first_line)
        self._mark(listing.likely_word(self.cursor, word))

    def centre(self) -> None:
        def scroll() -> None:
            top = max(0, self.cursor - self.size.height // 3)
            self.scroll_to(y=top, animate=False, force=True, immediate=True)

        self.call_after_refresh(scroll)

    def on_resize(self) -> None:
        self.centre()

    def move_to(self, index: int) -> None:
        super().move_to(index)
        if self.listing:
            self._mark(self.listing.likely_word(self.cursor, ""))

    def entry_text(self, index: int) -> str:
        return self.listing.texts[index] if self.listing else ""

    def show_match(self, index: int) -> None:
        self.move_to(index)
        words = self.listing.words(index) if self.listing else []
        self._mark(next((at for at, word in enumerate(words) if self.matches(word[0])), 0))

    def action_sideways(self, direction: int) -> None:
        self._mark(self._word + direction)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        if self.listing and (offset := event.get_content_offset(self)):
            before = (self.cursor, self._word)
            self.move_to(offset.y + self.scroll_offset.y)
            column = offset.x + self._shift - self.listing.gutter
            self._mark(sum(word.end() <= column for word in self.listing.words(self.cursor)))
            if before == (self.cursor, self._word):
                self.action_choose()

    def _mark(self, index: int | None) -> None:
        if not self.listing:
            return
        self.word_is_meant = index is not None
        words = self.listing.words(self.cursor)
        self._word = max(0, min(index or 0, len(words) - 1))
        self.listing.marked = (self.cursor, words[self._word]) if words else None
        end = self.listing.gutter + words[self._word].end() if words else 0
        shift = max(0, end + 2 - self.size.width) if self.size.width else 0
        if shift != self._shift:
            self._shift = shift
            self.refresh()
        self.refresh_line(self.cursor)
