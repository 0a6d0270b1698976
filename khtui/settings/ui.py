"""The `[ui]` table."""

from typing import Literal

from khtui.settings.section import Section

Theme = Literal["dark", "light", "terminal"]


class UiSettings(Section, frozen=True):
    language: Literal["en", "zh"] | None = None
    """By default the locale decides."""
    theme: Theme | None = None
    """By default the last one chosen with /theme; at first dark, or terminal with 16 colours."""
    bell: bool = True
    """Ring when the agent has stopped or needs an answer."""
    keys: dict[str, str] = {}  # noqa: RUF012
    """A binding's id, and the keys that replace its own, as in "app.zoom" = "ctrl+b"."""
