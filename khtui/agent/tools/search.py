"""Searching the tree's text. The index says which files may match, and git reads those."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fnmatch import translate
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from time import monotonic
from typing import Annotated, NamedTuple

from khtui.agent.sessions import session_of
from khtui.agent.tools.files import outside_text
from khtui.agent.tools.outputs import page_size
from khtui.code.index.builder import TextIndexer
from khtui.code.index.literals import needs_of
from khtui.code.index.reading import read_source
from khtui.code.index.text import TextIndex
from khtui.context.named_files import named_file
from khtui.context.reader import cut_line
from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.files import is_behind_a_link
from khtui.core.location import git_environ
from khtui.core.operations import Effect, doc, operation
from khtui.core.process import run_process
from khtui.core.text import decode
from khtui.kernel.paths import is_under, tree_path
from khtui.kernel.worktree import Worktree
from khtui.privacy.secrets import without_key_blocks

_SECONDS = 60
_LONGEST_LINE = 240
_FIRST_BATCH = 2000
"""Each batch of files is four times the last: a common pattern fills the answer from the first."""
_GREP = ("git", "-c", "core.fsmonitor=false", "grep", "-nIzP", "--no-color", "--no-column")
_MORE = "[There are more. Narrow the pattern, path or glob, or raise the limit.]"
_NO_ROOM = "[There are more. Narrow the pattern, path or glob, or ask for less context.]"


class _Hit(NamedTuple):
    path: str
    number: int
    line: str


@operation(Effect.READS, listed=True)
def search(
    call: Call,
    pattern: Annotated[str, doc("A Perl-compatible regular expression.", min_length=1)],
    path: Annotated[str, doc("The folder or file to search.")] = ".",
    glob: Annotated[str, doc("Only files like this, such as *.h or Kconfig*.")] = "*",
    ignore_case: bool = False,
    limit: Annotated[int, doc("The most matches to show.", ge=1, le=1000)] = 60,
    context: Annotated[int, doc("Lines to show before and after each.", ge=0, le=50)] = 0,
) -> str:
    """Find lines in the tree's files, new ones included. Answers with path:line:text."""
    grep = _Grep(call, [*_GREP, *["-i"] * ignore_case, "-e", pattern], limit)
    lines_of: Callable[[str], list[str]]
    if file := named_file(call, path):
        text = outside_text(call, file)
        grep.in_text(str(file), text)
        lines_of = {str(file): text.removesuffix("\n").split("\n")}.__getitem__
    else:
        grep.in_tree(_worth_reading(call, pattern, path, glob))
        lines_of = cache(partial(_masked_lines, call.project.root, bool(context)))
    room = page_size(session_of(call)) if call.session and context else float("inf")
    rows: list[str] = []
    for row in _rows(call, grep.hits[:limit], context, lines_of):
        if (room := room - len(row) - 1) < 0:
            return "\n".join([*rows, _NO_ROOM])
        rows.append(row)
    return "\n".join(rows + [_MORE] * grep.has_enough) or "No line matches."


def _worth_reading(call: Call, pattern: str, path: str, glob: str) -> list[str]:
    scope = tree_path(call.project.root, path)
    if not (call.project.root / scope).exists():
        raise KhtuiError("There is no {0} in the tree. Search from a folder above it.", scope)
    index = call.part(TextIndex)
    paths = index.files_that_may_hold(needs_of(pattern))
    if not index.complete:
        call.part(TextIndexer).start(call)
    if scope != ".":
        paths = {each for each in paths if is_under(each, scope)}
    if glob != "*":
        fits = re.compile(translate(glob)).match
        paths = {each for each in paths if fits(each) or fits(each.rpartition("/")[2])}
    return sorted(paths)


def _rows(
    call: Call, hits: list[_Hit], context: int, lines_of: Callable[[str], list[str]]
) -> Iterator[str]:
    """As grep prints them: `-` in place of `:` for context, and `--` at each gap."""
    last: tuple[str, int] | None = None
    for path, group in groupby(hits, attrgetter("path")):
        matches, lines = {hit.number: hit.line for hit in group}, lines_of(path)
        near = {n + step for n in matches for step in range(-context, context + 1)}
        for number in sorted(n for n in near if n in matches or 0 < n <= len(lines)):
            if context and last not in (None, (path, number - 1)):
                yield "--"
            line = lines[number - 1] if number <= len(lines) else matches[number]
            sign, last = ":" if number in matches else "-", (path, number)
            yield f"{path}{sign}{number}{sign}{cut_line(call, line, _LONGEST_LINE)}"


def _masked_lines(root: Path, wanted: bool, path: str) -> list[str]:
    """A file's lines, if they are wanted or it holds a key, whose last line looks like any word."""
    content = read_source(f"{root}/{path}") or b""
    if not (content and (wanted or b"PRIVATE KEY" in content)):
        return []
    return without_key_blocks(decode(content)).removesuffix("\n").split("\n")


class _Grep:
    """Gathers `hits`, and stops git as soon as there are more than `limit`."""

    def __init__(self, call: Call, command: list[str], limit: int) -> None:
        self.hits: list[_Hit] = []
        self._call, self._command, self._limit = call, command, limit
        self._deadline = monotonic() + _SECONDS

    @property
    def has_enough(self) -> bool:
        return len(self.hits) > self._limit

    def in_tree(self, paths: list[str]) -> None:
        call, size = self._call, _FIRST_BATCH
        root = call.project.root

        @cache
        def is_shown(path: str) -> bool:
            return not (call.hides(path) or is_behind_a_link(root / path))

        while True:  # even with no file, since git is who judges the pattern
            # An index of the files is far quicker than naming them, which git takes for patterns.
            with call.part(Worktree).index_of(paths[:size]) as env:
                self._run([], root, env, is_shown)
            paths, size = paths[size:], size * 4
            if self.has_enough or not paths:
                return

    def in_text(self, name: str, text: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "text").write_bytes(text.encode())
            self._run(["--no-index"], Path(folder), {}, bool)
        self.hits = [hit._replace(path=name) for hit in self.hits]

    def _run(
        self, options: list[str], cwd: Path, env: Mapping[str, str], is_shown: Callable[[str], bool]
    ) -> None:
        pending = ""
        with self._call.cancel.child() as enough, suppress(Cancelled):

            def collect(text: str) -> None:
                nonlocal pending
                *rows, pending = (pending + text).split("\n")
                for path, number, line in (r.split("\0", 2) for r in rows if r.count("\0") > 1):
                    if is_shown(path):
                        self.hits.append(_Hit(path, int(number), line))
                if self.has_enough:
                    enough.request()

            done = run_process(
                [*self._command, *options],
                cwd=cwd,
                env=git_environ(os.environ) | dict(env),
                cancel=enough,
                timeout=max(self._deadline - monotonic(), 0.001),
                on_output=collect,
            )
            if done.timed_out:
                raise KhtuiError(
                    "The search took over {0} s. Narrow the pattern or the path.", _SECONDS
                )
            if done.status not in (0, 1):
                reason = done.output.strip().rpartition("\n")[2].removeprefix("fatal: ")
                raise KhtuiError("Bad pattern ({0}). Put \\ before a literal ( [ * or +.", reason)
        self._call.cancel.check()
