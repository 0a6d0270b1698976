"""What is protected, and asking a person about one exact change to it."""

import difflib
import hashlib
import os
from functools import cached_property
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused
from khtui.core.exclusions import is_excluded, is_glob
from khtui.core.phrases import phrase
from khtui.core.text import decode, first_line
from khtui.memory.documents import read_text
from khtui.memory.folder import GATE_LIST, Access, Memory, real

GUIDES = ("agents.md", "claude.md")
"""The files, at the top of the tree and in any letter case, that go into the prompt."""
INBOX_CLOSED = phrase("The inbox is closed during ordinary work: candidates are not conclusions.")


class WriteGate:
    def __init__(self, call: Call) -> None:
        self._call = call
        self.memory = Memory(call)

    @cached_property
    def patterns(self) -> list[str]:
        """The protected paths of the tree. If the list cannot be read, nothing may be written."""
        root, file = self._call.project.root, self.memory.root / GATE_LIST
        lines = read_text(file).split("\n") if os.path.lexists(file) else []
        given = [each.strip() for each in (*lines, *self._call.settings.memory.protect)]
        given += [each.name for each in root.iterdir() if each.name.lower() in GUIDES]
        patterns = []
        for each in given:
            if each and not each.startswith("#"):
                pattern = os.path.normpath(each.removeprefix(f"{root}/").lstrip("/") or ".")
                patterns.append("*" if pattern == "." else pattern)
                # What a protected link leads to is protected too.
                if not is_glob(pattern) and (target := real(root / pattern)).is_relative_to(root):
                    patterns.append(str(target.relative_to(root)))
        return list(dict.fromkeys(patterns))

    def access(self, file: Path) -> Access:
        """What an agent may do with whatever `file` leads to."""
        if name := self.memory.name_of(file):
            return self.memory.access(name)
        root = self._call.project.root
        for each in (real(file), real(file.parent) / file.name):
            if each.is_relative_to(root):
                path = str(each.relative_to(root))
                if path.lower() in GUIDES or is_excluded(path, self.patterns):
                    return Access.PROTECTED
        return Access.FREE

    def admit(self, file: Path, before: bytes | None, after: bytes, reason: str) -> None:
        """Return only if this change may be made now. No approval is kept for later."""
        call, target = self._call, real(file)
        name = self.memory.name_of(file) or os.path.relpath(target, call.project.root)
        access = self.access(file)
        if access == Access.CLOSED:
            raise Refused(INBOX_CLOSED)
        if access == Access.READ_ONLY:
            raise Refused("The event log and its checkpoints cannot be changed.")
        if access == Access.FREE:
            return
        if not call.ask:
            raise Refused(
                "{0} is protected: a change needs a person's approval, and nobody is attending. "
                "Describe the change in your reply or in a note instead.",
                name,
            )
        if not reason.strip():
            raise Refused("{0} is protected. Call again with a `reason` for the developer.", name)
        reason = first_line(" ".join(reason.split()), 600)
        detail = phrase("Reason: {0}\n{1}", reason, diff(name, before, after))
        detail += phrase("Change {0}", fingerprint((name, before, after)))
        if not call.ask(phrase("Change the protected file {0}?", name), detail):
            raise Refused("The developer said no. Do not retry it, or look for another way.")
        if real(file) != target or (file.read_bytes() if file.is_file() else None) != before:
            raise KhtuiError("{0} changed while the developer was asked. Read it again.", name)


def diff(name: str, before: bytes | None, after: bytes) -> str:
    old, new = (
        decode(each).removesuffix("\n").split("\n") if each else [] for each in (before, after)
    )
    lines = difflib.unified_diff(
        old, new, "/dev/null" if before is None else f"a/{name}", f"b/{name}", lineterm=""
    )
    return "".join(f"{line}\n" for line in lines)


def fingerprint(*changes: tuple[str, bytes | None, bytes]) -> str:
    return hashlib.sha256(repr(changes).encode()).hexdigest()[:24]
