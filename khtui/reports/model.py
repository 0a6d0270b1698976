"""A bug report as clients see it. They import this, so it imports nothing heavy."""

from itertools import groupby
from typing import Literal

import msgspec

from khtui.core.phrases import joined, phrase

_FRAMES_SHOWN, _OF_EACH_STACK = 40, 12
_REMARKS = {"definition": phrase(" (its start)"), "guess": phrase(" (one of several so named)")}
_NOWHERE = phrase("(no C function of this tree)")


class ReportFrame(msgspec.Struct):
    function: str
    path: str = ""
    """Its file; empty if the tree has no such function."""
    line: int = 0
    found_by: Literal["report", "vmlinux", "definition", "guess", "use", "file", ""] = ""
    """How it was placed. `definition` and `guess` give the function's start, `file` no line."""
    stack: str = ""
    """Which stack of the report it is in, such as "Freed by"."""
    machinery: bool = False
    """Whether it only reports the bug, or enters the kernel."""
    module: str = ""
    offset: int | None = None
    size: int = 0
    running: bool = False
    """Whether the offset is of the instruction itself, not a return address."""
    message: str = ""
    """What a compiler, checker or linker said about the place."""
    symbol: str = ""
    """The symbol that a link lacks."""
    unplaced: str = ""
    """Why there is no path, if more can be said than that the tree has no such function."""

    def render(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        place += _REMARKS.get(self.found_by, "")
        if not self.path:
            place = phrase("({0})", self.unplaced) if self.unplaced else _NOWHERE
        return f"{self.function}  " * bool(self.function) + place


class BugReport(msgspec.Struct, kw_only=True):
    id: int = 0
    title: str
    frames: list[ReportFrame]
    """The frames of all its stacks, innermost first."""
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
    architecture: str = ""
    """The architecture, as ARCH names it; empty if the report does not tell."""
    release: str = ""
    """The version of the kernel that printed it, such as 6.12."""
    outside_modules: list[str] = []
    """Its frames' modules that the kernel marked as built outside a tree."""
    splats: list[str] = []
    """The titles of all the splats in its log, if there were several."""

    @property
    def suspects(self) -> list[ReportFrame]:
        known = [frame for frame in self.frames if frame.path]
        return [frame for frame in known if not frame.machinery] or known

    @property
    def trailers(self) -> list[str]:
        pairs = (("Reported-by", self.reporter), ("Closes", self.link))
        return [f"{name}: {value}" for name, value in pairs if value]

    def annotate(self, template: str, *values: object) -> None:
        self.notes.append(phrase(template, *values))

    def render(self) -> str:
        lines = [phrase("report {0}: {1}", self.id, self.title)]
        for at, (stack, group) in enumerate(groupby(self.frames, lambda frame: frame.stack)):
            frames, shown = list(group), _OF_EACH_STACK if at else _FRAMES_SHOWN
            if stack or at:
                lines.append(f"{stack}:" if stack else phrase("Then:"))
            for frame in frames[:shown]:
                lines.append("  " + frame.render())
                if frame.message not in ("", self.title):
                    lines.append(f"    {frame.message}")
            if len(frames) > shown:
                lines.append(phrase("  and {0} more", len(frames) - shown))
        lines += [phrase("splat {0}: {1}", *each) for each in enumerate(self.splats, 1)]
        attached = self.reproducer.rpartition("/")[2] or self.kunit or phrase("none")
        lines += [*self.trailers, *self.notes, phrase("reproducer: {0}", attached)]
        return joined("\n", lines)
