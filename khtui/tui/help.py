"""The help screen, which lists the keys that work where the person is."""

from textual.app import App

from khtui.tui import keys
from khtui.tui.commands import COMMANDS
from khtui.tui.i18n import _
from khtui.tui.widgets.lines import Line
from khtui.tui.words import padded

_COMMON = ("move.", "app.", "pane.")
"""Listed after the pane's own keys."""


def help_lines(app: App[str]) -> list[Line]:
    here: dict[tuple[str, bool], list[str]] = {}
    bindings = [each.binding for each in app.screen.active_bindings.values() if each.binding.id]
    for binding in sorted(bindings, key=lambda each: str(each.id).startswith(_COMMON)):
        action = binding.description, str(binding.id).startswith("pane.")
        here.setdefault(action, []).append(app.get_key_display(binding))
    sections = {
        _("Keys here"): [(" ".join(each), what) for (what, _opens), each in here.items()],
        _("The same in every pane"): [(k.shown, k.meaning) for k in keys.SHARED],
        _("Commands at the prompt"): [(f"/{c.name}", c.description) for c in COMMANDS],
    }
    lines = []
    for title, rows in sections.items():
        width = max(len(typed) for typed, _what in rows) + 2
        lines.append(Line((title, "heading")))
        lines += [*(Line((padded(typed, width), "accent"), what) for typed, what in rows), Line()]
    return lines
