"""The work tree as one compilation may see it. All text that is sent is read here."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from khtui.code.graph import CodeGraph, Found
from khtui.code.index.reading import read_source
from khtui.code.index.scanner import Numbers
from khtui.code.index.segments import Rank
from khtui.context.compiler.catalogue import Catalogue, Paths
from khtui.context.compiler.passages import SourceText, Span, document
from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.phrases import phrase
from khtui.kernel.paths import tree_path

HIDDEN = phrase("excluded from the model")
_LARGEST_KEPT = 2**19


class Passage(NamedTuple):
    """Lines of a file that may go into the snapshot."""

    document: SourceText
    span: Span
    value: float
    """About how likely it is that the task needs it."""
    reason: str

    @property
    def path(self) -> str:
        return self.document.path


class TreeView:
    def __init__(self, call: Call, wait: bool) -> None:
        self.call = call
        self._wait = wait
        self.refused: dict[str, str] = {}
        """Files that were wanted and may not be read, each with the reason."""
        self._documents: dict[str, SourceText | None] = {}

    @cached_property
    def graph(self) -> CodeGraph:
        return CodeGraph(self.call, self._wait, scan=self.call.settings.context.auto_scan)

    @cached_property
    def paths(self) -> Paths:
        return self.call.part(Catalogue).current(self.graph.index.listing)

    @property
    def partly_indexed(self) -> bool:
        """Whether the index was consulted, which for "thanks" it is not, and is unfinished."""
        return "graph" in vars(self) and not self.graph.whole

    def holders(self, word: str, most: int, rank: Rank = Rank.MENTIONS) -> Numbers:
        """The numbers of the paths whose code holds a word; none if over `most` do."""
        found, numbers = self.graph.index.files_holding(word, rank, most), self.paths.numbers
        return np.array([numbers[p] for p, r in found.items() if r >= rank and p in numbers], int)

    def read(self, path: str) -> SourceText | None:
        """A file's text; None for what is hidden, missing, empty or not text."""
        if path not in self._documents:
            self.call.cancel.check()
            self._documents[path] = self._read(path)
        return self._documents[path]

    def resolve(self, written: str) -> str | None:
        """The file or folder at this path, after links are followed."""
        root = self.call.project.root
        with suppress(OSError, UnicodeError):
            if not (root / written).exists():
                return None
            try:
                path = tree_path(root, written)
            except Refused:
                if not written.startswith(("/", "..", ".git")):
                    self.refused[written] = phrase("a link that leaves the tree")
                return None
            if not any(map(self.call.hides, {path, written})):
                return path
            self.refused[path] = HIDDEN
        return None

    def is_folder(self, path: str) -> bool:
        return (self.call.project.root / path).is_dir()

    def candidates(self, found: Iterable[Found], value: float, reason: str) -> Iterator[Passage]:
        for path, source, definition in found:
            if definition.kind in ("member", "enumerator"):
                definition = next(iter(source.around(definition.at)), definition)
            if (text := self.read(path)) and definition.end_line <= text.line_count:
                yield Passage(text, text.span_of(definition), value, reason)

    def _read(self, written: str) -> SourceText | None:
        path = self.resolve(written)
        data = read_source(f"{self.call.project.root}/{path}") if path else None
        if not (path and data) or b"\0" in data[:8000]:
            return None
        return document(path, data) if len(data) <= _LARGEST_KEPT else SourceText(path, data)
