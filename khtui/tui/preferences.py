"""How the person has set the IDE up: its settings, and the layout as they left it."""

import importlib
import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

import msgspec
from textual.binding import Binding
from textual.dom import DOMNode

from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.core.settings.ui import UiSettings

Share = Literal["small", "even", "large"]


class Layout(msgspec.Struct):
    pane: str = ""
    other: str = ""
    """The pane used before it, which an ultrawide screen shows too."""
    share: Share = "even"
    """The agent's share of the screen."""
    theme: str = ""


class Preferences:
    def __init__(self, settings: UiSettings | None = None, file: Path | None = None) -> None:
        self.settings = settings or UiSettings()
        self.layout = Layout()
        self._file = file
        if file:
            with suppress(OSError, msgspec.DecodeError):  # a layout is not worth an error
                self.layout = msgspec.json.decode(file.read_bytes(), type=Layout)
        if self.settings.keys:
            _require_known(set(self.settings.keys))

    def remember(self, **changes: str) -> None:
        before, self.layout = self.layout, msgspec.structs.replace(self.layout, **changes)
        if self._file and self.layout != before:
            with suppress(OSError):
                write_atomically(self._file, msgspec.json.encode(self.layout))


def _require_known(ids: set[str]) -> None:
    """Panes are imported only when an id is not among those already loaded."""
    if ids - set(_binding_ids(DOMNode)):
        for module in pkgutil.walk_packages([str(Path(__file__).parent)], "khtui.tui."):
            importlib.import_module(module.name)
    known = set(_binding_ids(DOMNode))
    for unknown in sorted(ids - known):
        hint = "".join(f" Did you mean {each}?" for each in get_close_matches(unknown, known, 1))
        raise KhtuiError(f"Bad setting in ui.keys: no key has the id {unknown!r}.{hint}")


def _binding_ids(kind: type[DOMNode]) -> Iterator[str]:
    yield from (each.id for each in kind.BINDINGS if isinstance(each, Binding) and each.id)
    for subclass in kind.__subclasses__():
        yield from _binding_ids(subclass)
