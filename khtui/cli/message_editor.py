"""Writing a commit message in the editor that git would open."""

import os
import subprocess
import sys
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.core.location import locate
from khtui.mail.trailers import has_summary


def message_file() -> Path:
    """Where the last message stays, in case it is refused. Editors know the name."""
    return locate().state_dir / "COMMIT_EDITMSG"


def edited_message(start: str) -> str:
    if not (sys.stdin.isatty() or os.environ.keys() & {"GIT_EDITOR", "VISUAL", "EDITOR"}):
        raise KhtuiError("Give the message with -m or -F, or set $EDITOR.")
    asked = ["git", "var", "GIT_EDITOR"]
    editor = subprocess.run(asked, cwd=locate().root, capture_output=True, check=False).stdout
    (file := message_file()).write_text(start, "utf-8", "replace")
    command = ["sh", "-c", f'{os.fsdecode(editor).strip() or "vi"} "$@"', "editor", str(file)]
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        raise KhtuiError("The editor failed, so nothing was changed. The message is in {0}.", file)
    message = file.read_text("utf-8-sig", "replace")
    if not has_summary(message):
        raise KhtuiError("The message has no summary, so nothing was changed. It is in {0}.", file)
    return message
