"""Copying from far away. A terminal never says whether it took the text, so nor does khtui."""

import os
import subprocess
from contextlib import suppress

from khtui.core.files import write_atomically
from khtui.core.location import cache_home
from khtui.tui.i18n import _


def keep_copy(text: str) -> str:
    """Put the text where it is sure to arrive, and say where that is."""
    data = text.encode(errors="replace")
    with suppress(OSError, subprocess.SubprocessError):
        if os.environ.get("TMUX"):
            command = ["tmux", "load-buffer", "-w", "-"]
            subprocess.run(command, input=data, check=True, capture_output=True, timeout=5)
            return _("Copied to tmux's buffer, and to your clipboard if the terminal allows it.")
    write_atomically(file := cache_home() / "copied.txt", data)
    return _(
        "Offered to the terminal's clipboard, which may refuse it. It is also in {path}."
    ).format(path=file)
