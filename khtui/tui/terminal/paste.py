"""Taking a paste whole.

Textual 8.2 gives up on a paste at its first escape and replays the rest as key presses, so a
coloured log would send itself. It also reads a paste one character at a time.
"""

from collections.abc import Iterable

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

from khtui.core.text import without_colour

_START, _END = "\x1b[200~", "\x1b[201~"


class PasteParser(XTermParser):
    _pasted: list[str] | None = None
    _held = ""
    """What may be the first part of a marker."""

    def feed(self, data: str) -> Iterable[Message]:
        if not data:  # the end of input
            yield from super().feed(data)
        data, self._held = self._held + data, ""
        while data:
            marker = _START if self._pasted is None else _END
            before, found, data = data.partition(marker)
            if not found:
                # Outside a paste, a shorter start could be the Esc key or Alt+[.
                shortest = 3 if self._pasted is None else 1
                cuts = (marker[:size] for size in range(shortest, len(marker)))
                self._held = next(filter(before.endswith, cuts), "")
                before = before.removesuffix(self._held)
            if self._pasted is None:
                yield from super().feed(before) if before else ()
                self._pasted = [] if found else None
            elif found:
                yield events.Paste(without_colour("".join([*self._pasted, before])))
                self._pasted = None
            else:
                self._pasted.append(before)


def install() -> None:
    linux_driver.XTermParser = PasteParser  # type: ignore[attr-defined]
