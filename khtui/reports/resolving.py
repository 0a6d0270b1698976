"""Finding each frame's place in the tree."""

import re
from itertools import pairwise
from pathlib import Path

from khtui.code.graph import CodeGraph, Found
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.kernel.arch import srcarch
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.kbuild_syntax import release_of
from khtui.kernel.machinery import is_machinery
from khtui.kernel.paths import C_SUFFIXES
from khtui.reports.architecture import architecture_of_files
from khtui.reports.model import BugReport, ReportFrame
from khtui.reports.namesakes import Namesakes, functions_named, is_weak, source_name
from khtui.reports.tree_files import first_use, in_tree
from khtui.reports.vmlinux import lines_from

# A link of many objects names none of their sources.
_LINKED = ("vmlinux.o", ".ko", "built-in.o")
_OTHER_LINES = phrase("Some of the report's line numbers are for another version of the tree.")


def resolve(call: Call, report: BugReport, vmlinux: str) -> None:
    image = call.project.root / (vmlinux or Path(call.environ.get("KBUILD_OUTPUT", ""), "vmlinux"))
    if vmlinux and not image.is_file():
        raise KhtuiError("There is no file {0}.", image)
    if image.is_file():
        report.frames, note = lines_from(call, image, report.frames)
        report.notes += filter(None, [note])
    placed = _Placing(call, report).frames()
    report.frames = [frame for frame in _without_repeats(placed) if not call.hides(frame.path)]
    if not report.suspects:
        report.annotate("No frame names code in this tree.")
    report.notes = list(dict.fromkeys(report.notes))


class _Placing:
    def __init__(self, call: Call, report: BugReport) -> None:
        self._call, self._report = call, report
        self._graph = CodeGraph(call, arch=srcarch(report.architecture))
        names = {frame.function for frame in report.frames}
        self._named = {name: functions_named(self._graph, name) for name in names}
        files = [[each.path for each in self._named[f.function]] for f in report.frames]
        report.architecture = (
            report.architecture or call.environ.get("ARCH") or architecture_of_files(files)
        )
        self._kbuild = Kbuild(self._read, srcarch(report.architecture) or self._graph.arch)
        self._namesakes = Namesakes(report.architecture, self._kbuild)

    def frames(self) -> list[ReportFrame]:
        frames = self._report.frames
        possible = [self._namesakes.possible(f, self._named[f.function]) for f in frames]
        placed: list[ReportFrame] = []
        for at, frame in enumerate(frames):
            self._call.cancel.check()
            around = [i for i in (at - 1, at + 1) if 0 <= i < len(frames)]
            near = [
                possible[i][0][0].path
                for i in around
                if frames[i].stack == frame.stack and len({f.path for f in possible[i][0]}) == 1
            ]
            found, frame.unplaced = possible[at]
            placed += self._place(frame, found, near)
            frame.unplaced = "" if frame.path else frame.unplaced
        self._note_other_sources(placed)
        return placed

    def _place(self, frame: ReportFrame, found: list[Found], near: list[str]) -> list[ReportFrame]:
        """Place the frame, and return it after any inlined function that its line is in."""
        written, frame.path = frame.path, in_tree(self._call.project.root, frame.path)
        is_missing = written and not frame.path and not written.endswith(_LINKED)
        if is_missing and (frame.message or not frame.function):
            frame.unplaced = phrase("{0} is not in this tree", written)
        if frame.message:
            self._place_message(frame, found, written)
            return [frame]
        if frame.path and self._is_at_its_line(frame):
            return [frame]
        inlined = self._inlined_warning(frame) if frame.path else []
        if found:
            self._place_at_definition(frame, found, near)
        else:
            frame.path, frame.line = ("" if frame.function else frame.path), 0
            frame.found_by = "file" if frame.path else ""
        return [*inlined, frame]

    def _place_message(self, frame: ReportFrame, found: list[Found], written: str) -> None:
        """Place a build's message in the file that it names, and never at a namesake."""
        if frame.path and frame.line:
            if self._is_at_its_line(frame):
                return
            self._report.notes.append(_OTHER_LINES)
        is_linked = not written or written.endswith(_LINKED)
        # lld names an archive's member from the archive's folder.
        source = frame.path or f"/{written.removesuffix('.o')}.c"
        found = [each for each in found if is_linked or each.path.endswith(source)]
        frame.line, frame.found_by = 0, "file" if frame.path else ""
        if found:
            self._place_at_definition(frame, found, [])
        is_c = frame.path.endswith(C_SUFFIXES) if frame.path else written.endswith(".ko")
        if frame.symbol and is_c and (use := first_use(self._graph, self._kbuild, frame, written)):
            (frame.path, frame.line), frame.found_by = use, "use"
            frame.function = self._function_at(frame)
        if written.endswith(".ko"):
            frame.unplaced = phrase("no source of {0} was found that the message is about", written)
        if not (frame.unplaced or frame.function):
            frame.unplaced = phrase(
                "the message names no source file" if written else "the message names no file"
            )

    def _is_at_its_line(self, frame: ReportFrame) -> bool:
        if not 0 < frame.line <= len(self._lines(frame.path)):
            return False
        if frame.path.endswith(C_SUFFIXES):
            holder = self._function_at(frame)
            frame.function = frame.function or holder
            frame.machinery |= not frame.message and is_machinery(frame.function)
            if not frame.found_by and holder not in (frame.function, source_name(frame.function)):
                return False
        frame.found_by = frame.found_by or "report"
        return True

    def _inlined_warning(self, frame: ReportFrame) -> list[ReportFrame]:
        """Return a frame for an inlined WARN(), which prints its own line and its caller's name."""
        text = b"".join(self._lines(frame.path)[frame.line - 1 : frame.line])
        holder = self._function_at(frame)
        if holder and frame.running and re.search(rb"WARN|lockdep_assert", text):
            return [ReportFrame(holder, frame.path, frame.line, "report", frame.stack)]
        self._report.notes.append(_OTHER_LINES)
        return []

    def _place_at_definition(self, frame: ReportFrame, found: list[Found], near: list[str]) -> None:
        chosen, is_tied = self._namesakes.choose(frame, found, near)
        # An architecture that is not known may have its own in place of a weak one.
        is_tied |= is_weak(chosen) and not self._report.architecture
        frame.path, frame.line = chosen.path, chosen.definition.line
        frame.found_by = "guess" if is_tied else "definition"

    def _note_other_sources(self, frames: list[ReportFrame]) -> None:
        report = self._report
        for module in sorted({f.module for f in frames if f.path} & {*report.outside_modules}):
            report.annotate("The module {0} was built outside a tree, so it may differ.", module)
        release = ".".join(map(str, release_of(self._read("Makefile")))) or report.release
        if report.release not in ("", release) and any(f.found_by == "report" for f in frames):
            report.annotate(
                "The report is from Linux {0} and this tree is {1}, so its line numbers may "
                "be of other code.",
                report.release,
                release,
            )

    def _function_at(self, frame: ReportFrame) -> str:
        if not frame.path.endswith(C_SUFFIXES):
            return ""
        holders = (
            each.name
            for each in self._graph.source(frame.path).definitions()
            if each.kind == "function" and each.start_line <= frame.line <= each.end_line
        )
        return next(holders, "")

    def _lines(self, path: str) -> list[bytes]:
        return (self._read(path) or b"").splitlines()

    def _read(self, path: str) -> bytes | None:
        root = self._call.project.root
        file = (root / path).resolve()
        return file.read_bytes() if file.is_relative_to(root) and file.is_file() else None


def _without_repeats(frames: list[ReportFrame]) -> list[ReportFrame]:
    """Drop a frame that only names the start of the function whose line the heading gave."""
    return frames[:1] + [
        frame
        for before, frame in pairwise(frames)
        if not (
            (before.found_by, frame.found_by, before.offset) == ("report", "definition", None)
            and (before.function, before.stack) == (frame.function, frame.stack)
            and frame.running
        )
    ]
