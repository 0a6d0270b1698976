"""The greeting, and the help screen, which lists the keys that work where the person is."""

from textual.app import App

from khtui.agent.records import Setup
from khtui.core.i18n import _
from khtui.tui.commands import COMMANDS
from khtui.tui.widgets.lines import Line, text_lines


def greeting(setup: Setup, banner: str) -> list[Line]:
    lines = text_lines(banner, "warn") if banner else []
    if setup.engine_problem:
        lines += [Line((_("No model is set up."), "bad")), *text_lines(setup.engine_problem)]
        lines += text_lines(_("`khtui --demo` shows the IDE at work without one."), "muted")
    else:
        lines += text_lines(_("Describe a change. khtui verifies it before it counts."), "muted")
    if setup.sandbox_problem:
        warning = _("Commands and builds are not confined: {why}.")
        lines += text_lines(warning.format(why=setup.sandbox_problem), "warn")
    return [*lines, Line((_("F1 help · / commands · Ctrl+P palette · Ctrl+Q quit"), "muted"))]


def help_lines(app: App[str]) -> list[Line]:
    keys: dict[str, list[str]] = {}
    for active in app.screen.active_bindings.values():
        if active.binding.id:
            keys.setdefault(active.binding.description, []).append(
                app.get_key_display(active.binding)
            )
    lines = [Line((_("Keys here"), "heading"))]
    lines += [Line((" ".join(each).ljust(19), "accent"), f" {what}") for what, each in keys.items()]
    lines += [Line(), Line((_("Commands at the prompt"), "heading"))]
    return lines + [Line((f"/{c.name}".ljust(12), "accent"), c.description) for c in COMMANDS]
