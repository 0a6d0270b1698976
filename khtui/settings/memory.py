"""The `[memory]` table."""

from typing import Annotated

from msgspec import Meta, field

from khtui.settings.section import Count, Seconds, Section

_Characters = Annotated[int, Meta(ge=200, le=200_000)]


class Hooks(Section, frozen=True):
    """The person's own shell commands, for each point of the event log."""

    session_start: tuple[str, ...] = ()
    before_tool: tuple[str, ...] = ()
    after_tool: tuple[str, ...] = ()
    before_compaction: tuple[str, ...] = ()
    stop: tuple[str, ...] = ()
    session_end: tuple[str, ...] = ()
    seconds: Seconds = 30


class MemorySettings(Section, frozen=True):
    folder: str = ""
    """By default in khtui's state. A relative path starts at the tree's top."""
    protect: tuple[str, ...] = ()
    l1_characters: _Characters = 8000
    l2_characters: _Characters = 16_000
    review_days: Count = 7
    hooks: Hooks = field(default_factory=Hooks)
