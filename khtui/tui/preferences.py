"""How the person has set the IDE up: its settings, and the layout as they left it."""

import importlib
import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Literal

import msgspec
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import Keys, key_to_character

from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.core.phrases import to_json
from khtui.settings.ui import UiSettings
from khtui.tui.i18n import _

_MOST_TREES = 20
Share = Literal["small", "even", "large"]


class SavedLayout(msgspec.Struct):
    pane: str = ""
    other: str = ""
    """The pane used before it, which an ultrawide screen shows too."""
    share: Share = "even"
    """The agent's share of the screen."""
    theme: str = ""
    tabs: dict[str, list[str]] = {}
    """The sessions that were open, by work tree."""


class Preferences:
    def __init__(self, settings: UiSettings | None = None, file: Path | None = None) -> None:
        self.settings = settings or UiSettings()
        self.layout = SavedLayout()
        self._file = file
        if file:
            with suppress(OSError, msgspec.DecodeError):  # a layout is not worth an error
                self.layout = msgspec.json.decode(file.read_bytes(), type=SavedLayout)
        if self.settings.keys:
            _require_known(set(self.settings.keys))

    def key_problems(self) -> Iterator[str]:
        """Rebindings that cannot work, or that leave another binding without a key."""
        rebound = {id: keys.replace(" ", "").split(",") for id, keys in self.settings.keys.items()}
        for key in chain(*rebound.values()):
            if not _is_typable(key):
                yield _("ui.keys names {key}, which no terminal sends.").format(key=key)
        for bindings in _binding_sets(DOMNode) if rebound else ():
            taken = {key for id in bindings for key in rebound.get(id, ())}
            for id, keys in bindings.items():
                if id not in rebound and taken.issuperset(keys.split(",")):
                    yield _("ui.keys gives {key} away, so {id} needs another key.").format(
                        key=keys, id=id
                    )

    def remember_tabs(self, root: str, sessions: list[str]) -> None:
        others = [item for item in self.layout.tabs.items() if item[0] != root][-_MOST_TREES:]
        self.remember(tabs=dict([*others, (root, sessions)]))

    def remember(self, **changes: object) -> None:
        before, self.layout = self.layout, msgspec.structs.replace(self.layout, **changes)
        if self._file and self.layout != before:
            with suppress(OSError):
                write_atomically(self._file, to_json(self.layout))


def _is_typable(key: str) -> bool:
    """Textual reads Alt and a digit as the character that a Mac would type."""
    *modifiers, name = key.split("+") if len(key) > 1 else [key]
    is_key = name in {each.value for each in Keys} or key_to_character(name)
    is_read_as_text = modifiers == ["alt"] and name.isdigit()
    return bool(is_key) and {*modifiers} <= {"ctrl", "alt", "shift"} and not is_read_as_text


def _require_known(ids: set[str]) -> None:
    """Panes are imported only when an id is not among those already loaded."""
    if ids - set(chain(*_binding_sets(DOMNode))):
        for module in pkgutil.walk_packages([str(Path(__file__).parent)], "khtui.tui."):
            importlib.import_module(module.name)
    known = set(chain(*_binding_sets(DOMNode)))
    for unknown in sorted(ids - known):
        hint = "".join(f" Did you mean {each}?" for each in get_close_matches(unknown, known, 1))
        raise KhtuiError(f"Bad setting in ui.keys: no key has the id {unknown!r}.{hint}")


def _binding_sets(kind: type[DOMNode]) -> Iterator[dict[str, str]]:
    """The keys of each loaded widget's own bindings, by id."""
    own = vars(kind).get("BINDINGS", ())
    yield {each.id: each.key for each in own if isinstance(each, Binding) and each.id}
    for subclass in kind.__subclasses__():
        yield from _binding_sets(subclass)
