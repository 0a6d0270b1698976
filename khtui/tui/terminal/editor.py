"""Handing the terminal to the person's editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from khtui.core.errors import KhtuiError, explain
from khtui.tui.i18n import _


def editor_command(editor: str, file: Path, line: int) -> list[str]:
    words = shlex.split(editor)
    name = Path(words[0]).name
    if name in ("code", "codium"):
        return [*words, "--goto", f"{file}:{line}"]
    if name in ("hx", "subl", "zed"):
        return [*words, f"{file}:{line}"]
    return [*words, f"+{line}", str(file)]


def has_editor(app: App[Any]) -> bool:
    """Whether the person has named one, and the terminal can be handed to it."""
    return bool(os.environ.get("VISUAL") or os.environ.get("EDITOR")) and not app.is_headless


def edited(app: App[Any], text: str, name: str = "prompt.md", line: int = 0) -> str:
    """The text as the person leaves it in the editor, which opens at `line` or at the end."""
    with tempfile.TemporaryDirectory(prefix="khtui-") as folder:
        (file := Path(folder, name)).write_text(text, "utf-8", "replace")
        edit_at(app, file, line or text.count("\n") + 1)
        return file.read_text("utf-8-sig", "replace").rstrip() if file.is_file() else text


def edit_at(app: App[Any], file: Path, line: int) -> None:
    """Open a line in the editor, and return when that has exited."""
    editor = (os.environ.get("VISUAL") or os.environ.get("EDITOR") or "").strip() or "vi"
    problem = ""
    try:
        with app.suspend():
            try:  # an error that left the block would leave the IDE suspended
                subprocess.run(editor_command(editor, file, line), check=False)
            except OSError as error:
                problem = explain(error)
            except ValueError as error:
                problem = str(error)
    except SuspendNotSupported:
        problem = _("this terminal cannot be handed over")
    if problem:
        raise KhtuiError(_("Cannot start the editor ({why}). Set $EDITOR.").format(why=problem))
