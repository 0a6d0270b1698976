"""Proof, from the output of `cc -E -dD`, that a line reached the compiler."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from khtui.kernel.conditions import c_condition
from khtui.verify.change.csource import WORD, Branch, CSource

_MARKER = re.compile(r'^# (\d+) "(.*)"(.*)\n', re.M)
_PASTED = re.compile(r"(\w+)\s*##|(?<=##)\s*(\w+)")
_DEFINE = re.compile(r"^#define (\w+)(.*)", re.M)


class Preprocessed:
    """One translation unit. Paths are relative to the source folder."""

    def __init__(self, text: str, source: Path, config: Mapping[str, str]) -> None:
        self.text = text
        self._config = config
        self._source = source
        self._pieces: dict[str, list[tuple[int, str]]] = {}
        self._output_lines: dict[str, list[int]] = {}
        parts = _MARKER.split(text)
        names: dict[str, str] = {}
        current, position = "", 0
        for line, name, flags, body in zip(*(parts[n::4] for n in (1, 2, 3, 4)), strict=True):
            if name not in names:
                names[name] = os.path.normpath(name.removeprefix(f"{source}/"))
            if "1" in flags.split():  # the #include that led here is output too
                self._pieces.setdefault(current, []).append((position, "#include"))
            current, position = names[name], int(line) + body.count("\n")
            self._pieces.setdefault(current, []).append((int(line), body))

    def includes(self, path: str) -> bool:
        return path in self._pieces

    def keeps(self, path: str, source: CSource, line: int) -> bool:
        return self.includes(path) and self._taken(path, source.branches[line])

    def compiled(self, path: str, source: CSource, line: int) -> bool:
        """A macro's line needs a use of the macro too."""
        if not self.keeps(path, source, line):
            return False
        return line not in source.macros or source.macros[line] in self._used

    def _taken(self, path: str, branch: Branch) -> bool:
        if not branch.parent:
            return True
        lines = self._lines_with_output(path)
        following = bisect_right(lines, branch.start)
        if following < len(lines) and lines[following] < branch.end:
            return True
        # An arm can be taken and give no output of its own, as inside a macro's arguments.
        certain = branch.forbidden or c_condition(branch.condition).value(self._config) is True
        return certain and self._taken(path, branch.parent)

    def _lines_with_output(self, path: str) -> list[int]:
        if path not in self._output_lines:
            self._output_lines[path] = sorted({line for line, _ in self._output(path)})
        return self._output_lines[path]

    def _output(self, path: str) -> Iterator[tuple[int, str]]:
        for first, body in self._pieces[path]:
            yield from ((n, text) for n, text in enumerate(body.split("\n"), first) if text.strip())

    @cached_property
    def _used(self) -> set[str]:
        """Every name in the code that was compiled, and in the macros that it leads to."""
        bodies: dict[str, str] = {}
        for name, body in _DEFINE.findall(self.text):
            bodies[name] = bodies.get(name, "") + " " + body
        used = set().union(*map(self._words_in_code, self._pieces))
        pending = list(used & bodies.keys())
        affixes: set[str] = set()
        while pending:
            body = bodies[pending.pop()]
            fresh = set(WORD.findall(body)) - used
            used |= fresh
            pending += fresh & bodies.keys()
            affixes.update(word for pair in _PASTED.findall(body) for word in pair if word)
            if not pending:
                pending = [name for name in bodies.keys() - used if _pasted(name, affixes, used)]
                used.update(pending)
        return used

    def _words_in_code(self, path: str) -> set[str]:
        file = self._source / path
        try:
            source = _parsed(file, file.stat().st_mtime_ns)
        except OSError:
            return set()  # generated, or the compiler's own
        taken: dict[Branch, bool] = {}
        kept = []
        for line, branch in enumerate(source.branches):
            if line in source.macros:
                continue
            # A condition is evaluated whether or not its arm is taken.
            where = branch.parent if line == branch.start and branch.parent else branch
            if where not in taken:
                taken[where] = self._taken(path, where) and not where.forbidden
            if taken[where]:
                kept.append(source.lines[line])
        return set(WORD.findall(" ".join(kept)))


def _pasted(name: str, affixes: set[str], used: set[str]) -> bool:
    """Whether `##` can make the name from a used word and the fixed text around it."""
    cuts = range(1, len(name))
    starts = [0, *(cut for cut in cuts if name[:cut] in affixes)]
    ends = [len(name), *(cut for cut in cuts if name[cut:] in affixes)]
    return any(name[start:end] in used for start in starts for end in ends)


@lru_cache(maxsize=1024)
def _parsed(file: Path, _modified: int) -> CSource:
    return CSource(file.read_text(errors="replace"))
