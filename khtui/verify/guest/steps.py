"""What the guest does once it reaches userspace."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from khtui.core.phrases import phrase

PAYLOAD = "khtui"
"""The folder of the guest's root that holds the plan and what it names."""

Kind = Literal["load", "kselftest", "reproducer", "command", "unload"]


@dataclass(frozen=True)
class GuestStep:
    kind: Kind
    name: str
    """A name that is the same on the base and on the change."""
    target: str
    """The program or module file, from `folder`; for `unload`, the module's name."""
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
        }[self.kind]

    @property
    def is_users(self) -> bool:
        """Whether the user asked for it. It must then succeed, whatever it does on the base."""
        return self.kind in ("reproducer", "command")


def plan(steps: Iterable[GuestStep]) -> bytes:
    """Encode the steps as the file that init.c reads."""
    records = ((step.kind, str(step.seconds), step.folder, step.target) for step in steps)
    return b"".join(os.fsencode(field) + b"\0" for record in records for field in record)
