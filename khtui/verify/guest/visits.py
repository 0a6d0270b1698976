"""What `khtui guest` is given and told. Clients import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

from khtui.core.phrases import phrase
from khtui.verify.report import Verdict

SHELL_MARK = b"\0khtui: shell\1"
"""What init/shell.c writes to the console as the shell begins, and as it ends."""

Ending = Literal["ended", "left", "silent"]
"""The machine stopped by itself, the person left it, or it fell silent outside the shell."""


class Visit(msgspec.Struct):
    verdict: Verdict
    output: list[str]
    """What the command or reproducer printed, without the kernel's messages."""
    problems: list[str]
    splats: list[str]
    """The kernel's own words about them."""
    notes: list[str]
    log: str

    def remarks(self) -> list[str]:
        log = [phrase("console log: {0}", self.log)] * (self.verdict != "pass")
        return [*self.splats, *self.notes, *self.problems, *log]


class Shell(msgspec.Struct):
    """A guest that is ready for a client to start."""

    id: str
    folder: str
    """Its own copy of the kernel and the files. The client removes it."""
    console: str
    """The file in which the client leaves all that the guest printed."""
    argv: list[str]
    environ: dict[str, str]
    seconds: int
    """How long it may be silent before and after the shell."""
    notes: list[str]
