"""What the guest does once it reaches userspace."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from khtui.core.phrases import phrase

PAYLOAD = "khtui"
"""The folder of the guest's root that holds the plan and what it names."""

Kind = Literal[
    "load",
    "kselftest",
    "reproducer",
    "command",
    "shell",
    "unload",
    "trial",
    "attempt",
    "ask",
    "cover",
]
"""The lab does a trial, an attempt of a sweep, and what it is asked. `cover` prints counters."""


@dataclass(frozen=True)
class GuestStep:
    kind: Kind
    name: str
    """A name that is the same on the base and on the change."""
    target: str
    """The program or module file, from `folder`; a module's name; or words for init."""
    seconds: int
    folder: str = "."

    @property
    def title(self) -> str:
        return {
            "load": phrase("loading module {0}", self.name),
            "unload": phrase("unloading module {0}", self.name),
            "kselftest": f"kselftest {self.name}",
            "reproducer": phrase("the reproducer {0}", self.name),
            "command": phrase("the command `{0}`", self.name),
            "shell": phrase("the shell"),
            "trial": phrase("the trial"),
            "attempt": phrase("the sweep"),
            "cover": phrase("the end of the run"),
        }.get(self.kind, self.name)

    @property
    def is_users(self) -> bool:
        """Whether the user asked for it. It must then succeed, whatever it does on the base."""
        return self.kind in ("reproducer", "command", "trial")


@dataclass(frozen=True)
class Agenda:
    """What a guest does before its usual steps, which load all modules and run the tests."""

    in_lab: bool = False
    opening: tuple[GuestStep, ...] = ()
    subjects: tuple[str, ...] = ()
    """Objects whose modules are loaded next, with those that they need."""
    after_each_load: tuple[GuestStep, ...] = ()
    then: tuple[GuestStep, ...] = ()
    usual: bool = True
    """Whether the usual steps follow."""


LEAK_SCAN = "leaks"
"""The target of the step that follows a trial, and counts as part of it."""
COVER = GuestStep("cover", "cover", "", 60)


def plan(steps: Iterable[GuestStep]) -> bytes:
    """Encode the steps as the file that init/main.c reads."""
    records = ((step.kind, str(step.seconds), step.folder, step.target) for step in steps)
    return b"".join(os.fsencode(field) + b"\0" for record in records for field in record)
