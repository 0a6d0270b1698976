"""A real terminal for the real command: a private tmux server."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path


class Terminal:
    def __init__(
        self,
        cwd: Path,
        environ: Mapping[str, str],
        *arguments: str,
        size: tuple[int, int] = (80, 24),
        program: Sequence[str] = (sys.executable, "-P", "-m", "khtui"),
    ) -> None:
        self._server = f"khtui-{uuid.uuid4().hex[:8]}"
        self._environ = {**os.environ, **environ, "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        window = ["new", "-d", "-x", str(size[0]), "-y", str(size[1]), "-c", str(cwd)]
        self._tmux("set", "-g", "status", "off", ";", *window, *program, *arguments)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        """As when an SSH connection drops."""
        self._tmux("kill-server")

    def screen(self, *options: str) -> str:
        return self._tmux("capture-pane", "-p", *options)

    def buffer(self) -> str:
        return self._tmux("show-buffer")

    def paste(self, text: str) -> None:
        self._tmux("set-buffer", text, ";", "paste-buffer", "-p")

    def press(self, *keys: str) -> None:
        self._tmux("send-keys", *keys)

    def type(self, text: str) -> None:
        self._tmux("send-keys", "-l", text)

    def expect(self, text: str, seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while text not in (screen := self.screen()):
            assert time.monotonic() < deadline, f"{text!r} never appeared:\n{screen}"
            time.sleep(0.2)

    def _tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-L", self._server, *arguments]
        return subprocess.check_output(command, env=self._environ, text=True)
