"""A bug report as clients see it. They import this, so it imports nothing heavy."""

from typing import Literal

import msgspec

_FRAMES_SHOWN = 40


class Frame(msgspec.Struct):
    function: str
    path: str = ""
    """Empty if the tree has no such function."""
    line: int = 0
    found_by: Literal["report", "vmlinux", "definition", "guess", ""] = ""
    """With `definition` or `guess`, the line is where the function starts."""
    stack: str = ""
    """Which stack of the report it is in, such as "Freed by"."""
    machinery: bool = False
    """It only reports the bug, or enters the kernel."""
    module: str = ""
    offset: int | None = None
    size: int = 0
    running: bool = False
    """The offset is of the instruction itself, not a return address."""

    def render(self) -> str:
        remark = {"definition": " (its start)", "guess": " (one of several so named)"}
        place = f"{self.path}:{self.line}{remark.get(self.found_by, '')}"
        return f"{self.function}  {place if self.path else '(no C function of this tree)'}"


class BugReport(msgspec.Struct, kw_only=True):
    id: int = 0
    title: str
    frames: list[Frame]
    """Innermost first."""
    text: str
    """The report without its prefixes and register dumps."""
    reporter: str = ""
    link: str = ""
    notes: list[str] = []
    session: str = ""
    """The session of its debug task."""
    reproducer: str = ""
    """khtui's own copy of the script or program."""
    kunit: str = ""
    options: list[str] = []
    kasan: bool = False
    lockdep: bool = False

    @property
    def suspects(self) -> list[Frame]:
        known = [frame for frame in self.frames if frame.path]
        return [frame for frame in known if not frame.machinery] or known

    @property
    def trailers(self) -> list[str]:
        pairs = (("Reported-by", self.reporter), ("Closes", self.link))
        return [f"{name}: {value}" for name, value in pairs if value]

    def render(self) -> str:
        lines, stack = [f"report {self.id}: {self.title}"], ""
        for frame in self.frames[:_FRAMES_SHOWN]:
            if frame.stack != stack:
                lines.append(f"{frame.stack or 'Then'}:")
            lines.append(f"  {frame.render()}")
            stack = frame.stack
        if len(self.frames) > _FRAMES_SHOWN:
            lines.append(f"  and {len(self.frames) - _FRAMES_SHOWN} more")
        attached = self.reproducer.rpartition("/")[2] or self.kunit or "none"
        return "\n".join([*lines, *self.trailers, *self.notes, f"reproducer: {attached}"])
