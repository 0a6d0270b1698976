"""Joining the terminal to a guest's serial port. QEMU gets pipes, and never the terminal."""

import os
import select
import subprocess
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from khtui.verify.guest.visits import SHELL_MARK, Ending, Shell

_LEAVE = b"\x1d"  # Ctrl+]
_INTERRUPT = b"\x03"
_MOST_LOGGED = 32 * 2**20
# A program in the guest may have died with these set: colours, no cursor, bracketed paste.
_RESET = "\x1b[0m\x1b[?25h\x1b[?2004l"


class Screen:
    """Passes on only what comes between init's two marks, however the pieces are cut."""

    def __init__(self) -> None:
        self.marks = 0
        self._held = b""

    @property
    def in_shell(self) -> bool:
        return self.marks == 1

    def feed(self, data: bytes) -> bytes:
        *whole, rest = (self._held + data).split(SHELL_MARK)
        shown = b""
        for part in whole:
            shown += part * self.in_shell
            self.marks += 1
        begun = max(n for n in range(len(SHELL_MARK)) if rest.endswith(SHELL_MARK[:n]))
        self._held = rest[len(rest) - begun :]
        return shown + rest[: len(rest) - begun] * self.in_shell


def attach(shell: Shell, console: BinaryIO) -> Ending:
    """Run the guest to its end, and write all that it prints to `console`."""
    with subprocess.Popen(
        shell.argv,
        cwd=shell.folder,
        env=shell.environ,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as qemu:
        assert qemu.stdin and qemu.stdout
        try:
            with _raw(sys.stdin.fileno()):
                return _relay(qemu.stdin.fileno(), qemu.stdout.fileno(), console, shell.seconds)
        finally:
            qemu.kill()


def _relay(to_guest: int, from_guest: int, console: BinaryIO, seconds: int) -> Ending:
    keyboard, screen, typed = sys.stdin.fileno(), Screen(), b""
    os.set_blocking(to_guest, False)  # a guest that reads nothing must not hold up Ctrl+]
    while True:
        sending = [to_guest] if typed and screen.in_shell else []
        patience = None if screen.in_shell else seconds
        readable, writable, _ = select.select([keyboard, from_guest], sending, [], patience)
        if not (readable or writable):
            return "silent"
        if from_guest in readable:
            if not (data := os.read(from_guest, 65536)):
                return "ended"
            if console.tell() < _MOST_LOGGED:
                console.write(data)
            sys.stdout.buffer.write(screen.feed(data))
            sys.stdout.buffer.flush()
        if keyboard in readable:
            keys = os.read(keyboard, 4096)
            if not keys or _LEAVE in keys or (_INTERRUPT in keys and not screen.marks):
                return "left"
            typed += keys
        if writable:
            with suppress(BlockingIOError, BrokenPipeError):
                typed = typed[os.write(to_guest, typed) :]


@contextmanager
def _raw(terminal: int) -> Iterator[None]:
    before = termios.tcgetattr(terminal)
    tty.setraw(terminal, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error, OSError):  # the terminal may be gone
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)
            print(_RESET, flush=True)
