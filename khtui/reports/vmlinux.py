"""Turning `function+offset/size` into lines, with a kernel's debug information."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.phrases import phrase
from khtui.core.sandbox import Sandbox
from khtui.core.text import first_line
from khtui.reports.model import ReportFrame

_SYMBOL = re.compile(r"^([0-9a-f]+) (?:([0-9a-f]+) )?[tTwW] (\S+)$", re.M)
_SOURCE = re.compile(r"^(\w+)\S*\n([^?\n]+):([1-9]\d*)", re.M)
_SECONDS = 300


def lines_from(call: Call, image: Path, frames: list[ReportFrame]) -> tuple[list[ReportFrame], str]:
    """Return the frames with their lines and inlined callees, and a note if that failed."""
    wanted = [f for f in frames if f.offset is not None and not f.module]
    if not wanted:
        return frames, ""
    try:
        starts = _starts(_tool(call, image, "nm", "-nS", "--defined-only"))
        # A symbol of another size is from another build, and would give a wrong line.
        addresses = {
            id(frame): start + (frame.offset or 0) - (not frame.running)
            for frame in wanted
            if len(found := starts[frame.function, frame.size]) == 1
            for start in found
        }
        if len(addresses) * 2 < len(wanted):
            return frames, phrase(
                "{0} is not the kernel that made this report, so it was not used.", image
            )
        listing = _tool(call, image, "addr2line", *map(hex, addresses.values()), "-afi", "-e")
    except Cancelled:
        raise
    except KhtuiError as error:
        return frames, phrase("{0} was not used: {1}", image, error)
    answers = dict(zip(addresses, re.split(r"(?m)^0x\w+\n", listing)[1:], strict=False))
    placed = []
    for frame in frames:
        placed += [
            replace(frame, function=name, path=path, line=int(line), found_by="vmlinux")
            for name, path, line in _SOURCE.findall(answers.get(id(frame), ""))
        ] or [frame]
    if any(frame.found_by for frame in placed):
        return placed, ""
    return frames, phrase("{0} has no line numbers. Build it with CONFIG_DEBUG_INFO.", image)


def _starts(listing: str) -> dict[tuple[str, int], set[int]]:
    """Map each symbol's name and size to its addresses. Printed sizes may include padding."""
    rows = [(int(at, 16), size, name) for at, size, name in _SYMBOL.findall(listing)]
    following = dict(pairwise(sorted({at for at, _, _ in rows})))
    starts = defaultdict(set)
    for at, size, name in rows:
        for length in (int(size or "0", 16), following.get(at, at) - at):
            starts[name.partition(".")[0], length].add(at)
    return starts


def _tool(call: Call, image: Path, name: str, *options: str) -> str:
    image = image.resolve()
    command = [call.environ.get("CROSS_COMPILE", "") + name, *options, str(image)]
    done = call.run(command, cwd=Path("/"), sandbox=Sandbox([image]), timeout=_SECONDS)
    if done.status:
        raise KhtuiError("{0} failed: {1}", command[0], first_line(done.output, 200))
    return done.output
