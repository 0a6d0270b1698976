"""The changed lines that still have to be seen by a compiler."""

from collections.abc import Callable, Iterable

from khtui.verify.change.csource import CSource, changed_code_lines
from khtui.verify.change.files import C_SUFFIXES, ChangedFile
from khtui.verify.change.preprocessed import Preprocessed
from khtui.verify.report import UncompiledLine


def is_c_or_assembly(path: str) -> bool:
    """A header among the device trees is one of them."""
    return path.endswith((".c", ".h", ".S")) and "/boot/dts/" not in path


class Coverage:
    def __init__(self, files: Iterable[ChangedFile]) -> None:
        self.sources: dict[str, CSource] = {}
        self.pending: dict[str, set[int]] = {}
        for file in files:
            self.sources[file.path] = source = CSource(file.new_text)
            self.pending[file.path] = set(changed_code_lines(file, source))
        self._wanted = {path: frozenset(lines) for path, lines in self.pending.items()}
        in_c = [lines for path, lines in self.pending.items() if path.endswith(C_SUFFIXES)]
        self.total = sum(map(len, in_c))

    def held_by(self, unit: Preprocessed) -> set[tuple[str, int]]:
        """The changed lines that this translation unit compiles."""
        return {
            (path, line)
            for path, lines in self._wanted.items()
            for line in lines
            if unit.compiled(path, self.sources[path], line)
        }

    def strike(self, lines: Iterable[tuple[str, int]]) -> None:
        for path, line in lines:
            self.pending[path].discard(line)

    def left(self, reason: Callable[[str, int], str]) -> list[UncompiledLine]:
        return [
            UncompiledLine(path, line, reason(path, line))
            for path, lines in self.pending.items()
            for line in sorted(lines)
        ]

    def obstacle(self, path: str, line: int) -> str:
        """What, in the file itself, stands between the line and the compiler."""
        source = self.sources[path]
        if line in source.macros:
            return f"nothing that was built uses the macro {source.macros[line]}"
        conditions = source.branches[line].conditions()
        return f"no configuration that was built takes #if {conditions[-1]}" if conditions else ""
