"""Choosing, among the functions of one name, the one that a frame is in."""

import os
import re
from itertools import islice
from pathlib import PurePosixPath

from khtui.code.graph import CodeGraph, Found
from khtui.code.queries import symbols
from khtui.core.phrases import phrase
from khtui.kernel.arch import arch_of, srcarch
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.paths import is_kernel_code
from khtui.reports.model import ReportFrame

_SYSCALL = re.compile(r"^__(?:x64|ia32|arm64|riscv|s390x?|do|se)_((?:compat_)?sys_)")
_C_NAME = re.compile(r"[A-Za-z_]\w{0,127}", re.A)
_WEAK = re.compile(rb"\b__weak\b|\(\(weak\)\)")
_MOST_NAMESAKES = 200


def source_name(symbol: str) -> str:
    """Return the code graph's name for a symbol, which differs for a system call's wrappers."""
    return _SYSCALL.sub(r"\1", symbol)


def functions_named(graph: CodeGraph, symbol: str) -> list[Found]:
    """Return the functions of this name that can be in a running kernel."""
    if not _C_NAME.fullmatch(symbol):
        return []
    found = symbols.functions_named(graph, symbols.read_name(source_name(symbol)), "")
    return [
        each
        for each in islice(found, _MOST_NAMESAKES)
        if each.definition.kind == "function"
        and is_kernel_code(each.path)
        and not (arch_of(each.path) and "/boot/" in each.path)
    ]


def module_name(path: str) -> str:
    return PurePosixPath(path).stem.replace("-", "_")


class Namesakes:
    def __init__(self, arch: str, kbuild: Kbuild) -> None:
        """Choose for the architecture `arch`, which is empty if it is not known."""
        self._arch, self._kbuild = arch, kbuild

    def possible(self, frame: ReportFrame, found: list[Found]) -> tuple[list[Found], str]:
        """Return the functions that the frame may be in, and if there is none, why."""
        if not found:
            return [], phrase("a Rust function, not looked up") if "::" in frame.function else ""
        found = [each for each in found if arch_of(each.path) in (None, srcarch(self._arch))]
        if not found and self._arch:
            return [], phrase("found only in other architectures")
        if not found:
            return [], phrase("depends on the architecture; set ARCH")
        if frame.module:
            found = [each for each in found if self._may_be_in(each.path, frame.module)]
        return found, "" if found else phrase("not in a module {0} of this tree", frame.module)

    def choose(self, frame: ReportFrame, found: list[Found], near: list[str]) -> tuple[Found, bool]:
        """Return the likeliest function, and whether it is a tie. `near` has neighbours' files."""
        ranks = [self._remoteness(frame, each, near) for each in found]
        tied = [each for each, rank in zip(found, ranks, strict=True) if rank == min(ranks)]
        # Of one file's versions under #if, the stub is the short one.
        chosen = max(
            (each for each in tied if each.path == tied[0].path),
            key=lambda each: each.definition.end_line - each.definition.start_line,
        )
        return chosen, len({each.path for each in tied}) > 1

    def _may_be_in(self, path: str, module: str) -> bool:
        if builds := self._kbuild.builds(path):
            return any(module_name(built.module) == module for built in builds)
        # No Makefile names a header or an included file, so only its path can tell.
        return module in path.replace("-", "_").rpartition(".")[0].split("/")

    def _remoteness(self, frame: ReportFrame, found: Found, near: list[str]) -> tuple[int, ...]:
        shared = [len(PurePosixPath(os.path.commonpath([found.path, p])).parts) for p in near]
        return (
            found.path != frame.path,
            found.path.endswith(".h"),
            is_weak(found),
            found.path not in near,
            ("_32." in found.path) != (self._arch == "i386"),
            -max(shared, default=0),
        )


def is_weak(found: Found) -> bool:
    code, definition = found.source.code, found.definition
    return bool(_WEAK.search(code, code.rfind(b"\n", 0, definition.start) + 1, definition.body))
