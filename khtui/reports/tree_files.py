"""From a path in a report, which may be a build machine's or an object's, to a file of the tree."""

import os
import posixpath
from pathlib import Path, PurePosixPath

from khtui.code.graph import CodeGraph
from khtui.kernel.kbuild import Kbuild
from khtui.reports.model import ReportFrame
from khtui.reports.namesakes import module_name

_MADE_FROM = {
    ".o": (".c", ".S", ".rs"),
    ".ko": (".c", ".rs"),
    ".dtb": (".dts",),
    ".dtbo": (".dtso",),
}
_MOST_USERS = 200


def in_tree(root: Path, path: str) -> str:
    """Return the longest end of the path that is a file of the tree, or that file's source."""
    stem, suffix = posixpath.splitext(os.path.normpath(path))
    parts = [part for part in PurePosixPath(stem).parts if part.strip("./")]
    # The top folder's Makefile is not what some missing folder's Makefile means.
    starts = range(len(parts) if suffix else max(len(parts) - 1, 1))
    ends = (
        "/".join(parts[start:]) + source
        for start in starts
        for source in _MADE_FROM.get(suffix, (suffix,))
    )
    return next((end for end in ends if len(end) < 255 and (root / end).is_file()), "")


def first_use(
    graph: CodeGraph, kbuild: Kbuild, frame: ReportFrame, target: str
) -> tuple[str, int] | None:
    """Return where the sources of an object or module first use the symbol that its link lacks."""
    if frame.path:
        paths = [frame.path]
    else:
        name, folder = module_name(target), posixpath.dirname(target)
        users = [path for path in graph.holding(frame.symbol) if path.startswith(folder)]
        users.sort(key=lambda path: (module_name(path) != name, path))
        paths = [
            path
            for path in users[:_MOST_USERS]
            if name in {module_name(each) for each in (path, *_modules(kbuild, path))}
        ]
    for path in paths:
        source = graph.source(path)
        for use in source.uses(frame.symbol):
            if use.holder and frame.function in ("", use.holder.name):
                return path, source.line_at(use.at)
    return None


def _modules(kbuild: Kbuild, path: str) -> list[str]:
    return [built.module for built in kbuild.builds(path)]
