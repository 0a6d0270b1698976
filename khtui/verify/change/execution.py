"""Which of a change's statements were executed, by gcov's counts for each line.

A line that gcov does not vouch for, itself or through a neighbour, was not executed.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from khtui.code.parsing.c_lines import WORD
from khtui.code.parsing.c_statements import Statement, statements
from khtui.kernel.paths import C_SUFFIXES
from khtui.verify.change.files import ChangedFile
from khtui.verify.report import SourceLine


class Count(NamedTuple):
    ran: bool
    every_way: bool
    """Whether each branch on the line was taken too."""


Counts = dict[str, dict[int, Count]]
"""By path and line. Only lines that the compiler made code for are in it."""


class Witness(NamedTuple):
    """A statement whose running shows that a changed line ran."""

    path: str
    statement: Statement


def merged(counts: Iterable[Counts]) -> Counts:
    whole: Counts = {}
    for path, lines in (item for each in counts for item in each.items()):
        known = whole.setdefault(path, {})
        known |= {line: max(count, known.get(line, count)) for line, count in lines.items()}
    return whole


def has_run(statement: Statement, lines: Mapping[int, Count]) -> bool:
    parent = statement.parent
    if parent and statement.lines.start in parent.lines:  # `if (error) return error;`
        return lines.get(statement.lines.start, Count(False, False)).every_way
    if (known := _counted(statement, lines)) is not None:
        return known
    # It made no code of its own. Straight-line code on either side of it speaks for it.
    block = [each for each in statement.block if each.stretch == statement.stretch]
    index = block.index(statement)
    for each in reversed(block[:index]):
        if each.kind == "simple" and (known := _counted(each, lines)) is not None:
            return known
        if each.kind != "simple":
            break
    for each in block[index + 1 :] if statement.kind == "simple" else ():
        if each.kind != "label" and (known := _counted(each, lines)) is not None:
            return known
        if each.kind != "simple":
            break
    is_lone_jump = parent and parent.text.startswith("if") and statement.block == [statement]
    is_lone_jump = is_lone_jump and parent and parent.stretch == statement.stretch
    heads = [lines[n] for n in parent.lines if n in lines] if parent and is_lone_jump else []
    return statement.kind == "jump" and bool(heads) and all(head.every_way for head in heads)


def _counted(statement: Statement, lines: Mapping[int, Count]) -> bool | None:
    listed = [lines[number].ran for number in statement.lines if number in lines]
    return any(listed) if listed else None


class Execution:
    """The changed lines that hold a statement, each with its witnesses."""

    def __init__(
        self, files: Collection[ChangedFile], read: Callable[[str], bytes], users: Iterable[str]
    ) -> None:
        """`read` gives the changed tree's files. A changed macro's uses are sought in `users`."""
        self.statements_of = cache(lambda path: statements(read(path)))
        self.files = [file for file in files if file.after and file.path.endswith(C_SUFFIXES)]
        self.paths = sorted({*users, *(file.path for file in self.files)})
        self.witnesses: dict[SourceLine, list[Witness]] = {}
        for file in self.files:
            for line, witness in (*self._in_functions(file), *self._in_macros(file)):
                self.witnesses.setdefault(SourceLine(file.path, line), []).append(witness)
            for line in file.added.intersection(file.new_code.macros):  # code, used out of sight
                if ";" in file.new_code.lines[line]:
                    self.witnesses.setdefault(SourceLine(file.path, line), [])
        # Nothing counts what assembly runs.
        for file in (each for each in files if each.after and each.path.endswith(".S")):
            lines = filter(file.new_code.is_code, file.added)
            self.witnesses |= {SourceLine(file.path, line): [] for line in lines}

    def executed(self, counts: Counts) -> list[SourceLine]:
        return sorted(line for line in self.witnesses if self._has_run(line, counts))

    def _has_run(self, line: SourceLine, counts: Counts) -> bool:
        witnesses = self.witnesses[line]
        ran = [has_run(each.statement, counts.get(each.path, {})) for each in witnesses]
        if not any(w.path == line.path and line.line in w.statement.lines for w in witnesses):
            return any(ran)
        own = counts.get(line.path, {}).get(line.line)  # the far side of && has its own count
        return all(ran) and (not own or own.ran)

    def _in_functions(self, file: ChangedFile) -> Iterator[tuple[int, Witness]]:
        code = [each for each in self.statements_of(file.path) if each.kind != "label"]
        added = set(filter(file.new_code.is_code, file.added))
        for statement in code:
            for line in added.intersection(statement.lines):
                yield line, Witness(file.path, statement)
        for statement in self._beside_deletions(file, code):
            yield statement.lines.start, Witness(file.path, statement)

    def _beside_deletions(self, file: ChangedFile, code: list[Statement]) -> Iterator[Statement]:
        """Yield a statement for each place where some were taken out, and none put in."""
        held = {line for statement in code for line in statement.lines}
        hunks = [hunk for hunk in file.hunks if hunk.removed and held.isdisjoint(hunk.added)]
        old = statements(file.old_text.encode()) if hunks else []
        at_line = {statement.lines.start: statement for statement in reversed(code)}
        for hunk in hunks:
            if gone := next((s for s in old if not set(s.lines).isdisjoint(hunk.removed)), None):
                lines = (file.line_after(each.lines.start) for each in _around(gone))
                yield from [at_line[line] for line in lines if line in at_line][:1]

    def _in_macros(self, file: ChangedFile) -> Iterator[tuple[int, Witness]]:
        macros = {n: name for n, name in file.new_code.macros.items() if n in file.added}
        for path in self.paths if macros else ():
            for statement in self.statements_of(path):
                words = set(WORD.findall(statement.text))
                uses = (line for line, name in macros.items() if name in words)
                # A `case` is reached where the code under it is.
                marked = statement.following[:1] if statement.kind == "label" else [statement]
                yield from ((line, Witness(path, each)) for line in uses for each in marked)


def _around(statement: Statement) -> Iterator[Statement]:
    """Yield the statements whose running best shows that this one's place was reached."""
    yield statement
    yield from statement.following
    yield from reversed(statement.block[: statement.block.index(statement)])
    if statement.parent:
        yield from _around(statement.parent)
