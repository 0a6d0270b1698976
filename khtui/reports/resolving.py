"""Finding each frame's place in the tree."""

import os
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from khtui.code.graph import Found, Graph
from khtui.code.queries import symbols
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.reports.model import BugReport, Frame
from khtui.reports.vmlinux import lines_from

_SYSCALL = re.compile(r"^__(?:x64|ia32|arm64|riscv|s390x|do|se)_((?:compat_)?sys_)")
_ARCH_BY_REGISTER = {"pc : ": "arm64", "EIP: ": "i386", "NIP": "powerpc", "epc : ": "riscv"}
_MOST_NAMESAKES = 50
_NOT_IN_A_KERNEL = ("tools/", "scripts/", "Documentation/")


def resolve(call: Call, report: BugReport, vmlinux: str) -> None:
    for register, arch in _ARCH_BY_REGISTER.items():
        if f"\n{register}" in report.text and not call.environ.get("ARCH"):
            call = replace(call, environ={**call.environ, "ARCH": arch})
    root = call.project.root
    image = root / (vmlinux or Path(call.environ.get("KBUILD_OUTPUT", ""), "vmlinux"))
    if vmlinux and not image.is_file():
        raise KhtuiError(f"There is no file {image}.")
    if image.is_file():
        report.frames, note = lines_from(call, image, report.frames)
        report.notes += filter(None, [note])
    graph, frames = Graph(call), report.frames
    for frame in frames:
        frame.path = _in_tree(root, frame.path)
    choices = {name: _functions(graph, name) for name in {frame.function for frame in frames}}
    placed: list[Frame] = []
    for at, frame in enumerate(frames):
        call.cancel.check()
        around = frames[max(at - 1, 0) : at] + frames[at + 1 : at + 2]
        near = [found[0].path for each in around if len(found := choices[each.function]) == 1]
        placed += _place(graph, frame, choices[frame.function], near, report.notes)
    report.frames = [frame for frame in placed if not call.hides(frame.path)]
    report.notes = list(dict.fromkeys(report.notes))
    if not report.suspects:
        report.notes.append("No frame names code in this tree.")


def _in_tree(root: Path, path: str) -> str:
    """The longest end of a build machine's path that names a file here."""
    parts = [part for part in PurePosixPath(os.path.normpath(path)).parts if part.strip("./")]
    ends = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((end for end in ends if len(end) < 255 and (root / end).is_file()), "")


def _functions(graph: Graph, symbol: str) -> list[Found]:
    if not symbol:
        return []
    name = symbols.read_name(_SYSCALL.sub(r"\1", symbol))
    found = list(islice(symbols.functions_named(graph, name, ""), _MOST_NAMESAKES))
    return [each for each in found if not each.path.startswith(_NOT_IN_A_KERNEL)] or found


def _place(
    graph: Graph, frame: Frame, choices: list[Found], near: list[str], notes: list[str]
) -> list[Frame]:
    """The frame, after the function inlined in it if its line is in one."""
    inlined = []
    if frame.path:
        holder = _function_at(graph, frame.path, frame.line)
        frame.function = frame.function or holder
        if frame.found_by or holder in (frame.function, _SYSCALL.sub(r"\1", frame.function)):
            frame.found_by = frame.found_by or "report"
            return [frame]
        text = "".join(_lines(graph, frame.path)[frame.line - 1 : frame.line])
        if holder and frame.running and re.search(r"WARN|lockdep_assert", text):
            inlined.append(Frame(holder, frame.path, frame.line, "report", frame.stack))
        else:
            notes.append("Some of the report's line numbers are for another version of the tree.")
    best = min((_remoteness(graph, frame, each, near) for each in choices), default=None)
    tied = [each for each in choices if _remoteness(graph, frame, each, near) == best]
    if not tied:
        frame.path, frame.line = "", 0
        return [*inlined, frame]
    # Of one file's versions under #if, the stub is the short one.
    chosen = max(
        (each for each in tied if each.path == tied[0].path),
        key=lambda each: each.definition.end_line - each.definition.start_line,
    )
    frame.path, frame.line = chosen.path, chosen.definition.line
    frame.found_by = "definition" if len({each.path for each in tied}) == 1 else "guess"
    return [*inlined, frame]


def _remoteness(graph: Graph, frame: Frame, found: Found, near: list[str]) -> tuple[int, ...]:
    words = found.path.replace("-", "_").removesuffix(".c").split("/")
    shared = [len(Path(os.path.commonpath([found.path, path])).parts) for path in near]
    signature = "".join(_lines(graph, found.path)[found.definition.start_line - 1 :][:2])
    return (
        found.path != frame.path,
        bool(frame.module) and frame.module not in words,
        found.path not in near,
        graph.remoteness(found.path) > 1,  # another architecture's
        ("_32." in found.path) != (graph.call.environ.get("ARCH") == "i386"),
        found.path.endswith(".h"),
        "__weak" in signature,
        -max(shared, default=0),
    )


def _function_at(graph: Graph, path: str, line: int) -> str:
    holders = (
        each.name
        for each in graph.source(path).definitions()
        if each.kind == "function" and each.start_line <= line <= each.end_line
    )
    return next(holders, "")


def _lines(graph: Graph, path: str) -> list[str]:
    return (graph.call.project.root / path).read_text(errors="replace").split("\n")
