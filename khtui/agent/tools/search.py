"""Searching the tree's text."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

from khtui.code.graph import CodeGraph
from khtui.context.reader import cut_line
from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.exclusions import is_excluded
from khtui.core.location import git_environ
from khtui.core.operations import Effect, doc, operation
from khtui.core.process import run_process
from khtui.core.text import decode
from khtui.kernel.paths import INDEXED_SUFFIXES, tree_path
from khtui.kernel.worktree import Worktree
from khtui.privacy.secrets import without_key_blocks

_SECONDS = 60
_LONGEST_LINE = 240
_PATHS_PER_COMMAND = 2000
_MOST_NAMED_FILES = 200
"""git is slow with many paths, and so common a word soon fills the answer anyway."""
_WHOLE_WORD = re.compile(r"\\b([A-Za-z_]\w*)(?:\\b|(?:\\s\*)?\\\()", re.ASCII)
_PLAIN_GLOB = re.compile(r"[\w.*/-]+")
_GREP = ("git", "-c", "core.fsmonitor=false", "grep", "-nIzP", "--no-color", "--no-column")
_LARGEST_READ = 2**20


class _Hit(NamedTuple):
    path: str
    number: int
    line: str


@operation(Effect.READS, listed=True)
def search(
    call: Call,
    pattern: Annotated[
        str, doc(r"A Perl-compatible regular expression. \bname\b is fastest.", min_length=1)
    ],
    path: Annotated[str, doc("The folder or file to search. A folder is much faster.")] = ".",
    glob: Annotated[str, doc("Only files like this, such as *.h or Kconfig*.")] = "*",
    ignore_case: bool = False,
    limit: Annotated[int, doc("The most lines to show.", ge=1, le=1000)] = 60,
) -> str:
    """Find lines in the tree's files, new ones included. Answers with path:line:text."""
    scope = tree_path(call.project.root, path)
    if not (call.project.root / scope).exists():
        raise KhtuiError("There is no {0} in the tree. Search from a folder above it.", scope)
    command = [*_GREP, *["-i"] * ignore_case, "-e", pattern]
    hits: list[_Hit] = []
    with ThreadPoolExecutor(1) as pool:
        untracked = pool.submit(call.part(Worktree).untracked)
        for pathspecs in _tracked_places(call, None if ignore_case else pattern, scope, glob):
            _grep(call, [*command, "--", *pathspecs], glob, hits, limit)
        new = [each for each in untracked.result() if scope == "." or is_excluded(each, [scope])]
    for start in range(0, len(new), _PATHS_PER_COMMAND):
        batch = map(_literal, new[start : start + _PATHS_PER_COMMAND])
        _grep(call, [*command, "--no-index", "--", *batch], glob, hits, limit)
    rows = list(_rows(call, hits[:limit]))
    if len(hits) > limit:
        rows.append("[There are more. Narrow the pattern, path or glob, or raise the limit.]")
    return "\n".join(rows) or "No line matches."


def _rows(call: Call, hits: list[_Hit]) -> Iterator[str]:
    around_keys = cache(_lines_around_keys)
    for path, number, line in hits:
        line = "".join(around_keys(call.project.root / path)[number - 1 : number]) or line
        yield f"{path}:{number}:{cut_line(call, line, _LONGEST_LINE)}"


def _lines_around_keys(file: Path) -> list[str]:
    """The masked lines of a file that holds a key, whose last line looks like any word."""
    with suppress(OSError), file.open("rb") as opened:
        if b"PRIVATE KEY" in (content := opened.read(_LARGEST_READ)):
            return without_key_blocks(decode(content)).split("\n")[:-1]
    return []


def _tracked_places(call: Call, pattern: str | None, scope: str, glob: str) -> list[list[str]]:
    """Groups of pathspecs that cover every match. Reading files is nearly all of the cost."""
    if scope != ".":
        return [[_literal(scope)]]
    if glob != "*" and _PLAIN_GLOB.fullmatch(glob):
        return [[f"*{glob}"]]
    if word := _WHOLE_WORD.fullmatch(pattern or ""):
        graph = CodeGraph(call, wait=False, scan=False)
        sources = graph.holding(word[1])
        if graph.whole and len(sources) <= _MOST_NAMED_FILES:
            unindexed = [f":(exclude)*{suffix}" for suffix in INDEXED_SUFFIXES]
            return [list(map(_literal, sources)), unindexed] if sources else [unindexed]
    return [["."]]


def _literal(path: str) -> str:
    return f":(literal){path}"


def _grep(call: Call, command: list[str], glob: str, hits: list[_Hit], limit: int) -> None:
    """Add to `hits`, and stop git as soon as there are more than `limit`."""
    if len(hits) > limit:
        return
    pending = ""
    with call.cancel.child() as enough, suppress(Cancelled):

        def collect(text: str) -> None:
            nonlocal pending
            *rows, pending = (pending + text).split("\n")
            for path, number, line in (row.split("\0", 2) for row in rows if row.count("\0") > 1):
                wanted = fnmatchcase(path, glob) or fnmatchcase(path.rpartition("/")[2], glob)
                if wanted and not call.hides(path):
                    hits.append(_Hit(path, int(number), line))
            if len(hits) > limit:
                enough.request()

        done = run_process(
            command,
            cwd=call.project.root,
            env=git_environ(os.environ),
            cancel=enough,
            timeout=_SECONDS,
            on_output=collect,
        )
        if done.timed_out:
            raise KhtuiError(
                "The search took over {0} s. Narrow the pattern or the path.", _SECONDS
            )
        if done.status not in (0, 1):
            reason = done.output.strip().rpartition("\n")[2].removeprefix("fatal: ")
            raise KhtuiError("Bad pattern ({0}). Put \\ before a literal ( [ * or +.", reason)
    call.cancel.check()
