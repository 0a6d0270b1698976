"""The code graph as one question sees it: definitions by name, and what a name means in a file."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from khtui.code.index.builder import Indexer
from khtui.code.index.includes import Includes
from khtui.code.index.parse_cache import ParseCache
from khtui.code.index.segments import Rank
from khtui.code.index.words import WordIndex
from khtui.code.parsing.kernel_dialect import spellings
from khtui.code.parsing.source import Definition, Source
from khtui.code.results import Hit, Place
from khtui.core.call import Call, Caller
from khtui.kernel.arch import arch_of, current_srcarch
from khtui.kernel.paths import is_userspace

Answer = TypeVar("Answer")


class Found(NamedTuple):
    path: str
    source: Source
    definition: Definition

    @property
    def place(self) -> Place:
        return Place(self.definition.name, self.definition.kind, self.path, self.definition.line)

    @property
    def conditions(self) -> list[str]:
        return self.source.conditions(self.definition.at)

    def hit(self) -> Hit:
        each = self.definition
        return Hit(
            each.name,
            each.kind,
            self.path,
            each.line,
            self.source.line_text(each.at),
            each.end_line,
            each.parent if each.kind != "enumerator" else "",
            " && ".join(self.conditions),
            start_line=each.start_line,
        )


def hit_at(name: str, kind: str, path: str, source: Source, offset: int) -> Hit:
    return Hit(name, kind, path, source.line_at(offset), source.line_text(offset))


class CodeGraph:
    def __init__(
        self, call: Call, wait: bool | None = None, scan: bool = True, arch: str = ""
    ) -> None:
        """Bring the index up to date. A model's turn never waits: its answer is flagged partial.

        A graph that does not wait starts indexing in the background, unless `scan` is off.
        """
        self._scans = scan
        self.call = call
        self.index = call.part(WordIndex)
        self.arch = arch or current_srcarch(call.environ)
        self.includes = call.part(Includes)
        self._sources = call.part(ParseCache)
        self._waits = call.caller is not Caller.MODEL if wait is None else wait
        self._holding: dict[tuple[str, Rank], dict[str, int]] = {}
        self._named: dict[tuple[str, str], list[Found]] = {}
        self.whole = self._catch_up()
        """Whether every file was looked at, which is always so for a graph that waits."""

    def source(self, path: str, word: str = "") -> Source:
        return self._sources.get(path, word)

    def may_call(self, path: str, word: str) -> bool:
        return self._sources.may_call(path, word)

    def holding(self, word: str, rank: Rank = Rank.MENTIONS) -> dict[str, int]:
        if (word, rank) not in self._holding:
            self._holding[word, rank] = self._looked_up(
                lambda: self.index.files_holding(word, rank)
            )
        return self._holding[word, rank]

    def calling(self, word: str) -> set[str]:
        return self._looked_up(lambda: self.index.files_calling(word))

    def may_define(self, name: str, rank: Rank) -> dict[str, int]:
        """The files worth parsing for a definition of `name`, each with its rank."""
        found = self.holding(name, rank)
        for defined, written in spellings(name)[1:]:
            if defined.startswith("trace_"):
                suspects = self.holding(written, Rank.DECLARES).keys()
                made = [path for path in suspects if path.endswith(".h") or "trace" in path]
            else:
                made = list(self.holding(written, Rank.DEFINES))
            found = dict.fromkeys(made, int(Rank.DEFINES)) | found
        return found

    def defined_in(self, path: str, name: str) -> list[Found]:
        if (path, name) not in self._named:
            ways = spellings(name)
            source = self.source(path, name if len(ways) == 1 else "")
            found = [each for way in ways for each in source.named(*way)]
            self._named[path, name] = [Found(path, source, each) for each in found]
        return self._named[path, name]

    def definitions(self, name: str, paths: Iterable[str]) -> Iterator[Found]:
        for path in paths:
            self.call.cancel.check()
            yield from self.defined_in(path, name)

    def visible(
        self, path: str, name: str, most: int, rank: Rank = Rank.DECLARES
    ) -> Iterator[Found]:
        """Yield the definitions of `name` in `path` and what it includes, from `most` files."""
        included = self.includes.closure(path, self.arch)
        return self.definitions(
            name, sorted(included.intersection(self.holding(name, rank)))[:most]
        )

    def in_order(self, paths: Iterable[str]) -> list[str]:
        """Sort paths: this architecture's kernel first, then other architectures, then tools."""
        return sorted(paths, key=lambda path: (self.remoteness(path), path))

    def remoteness(self, path: str) -> int:
        if is_userspace(path):
            return 3
        if path.startswith("arch/"):
            return 2 if arch_of(path) != self.arch else int("/boot/" in path)
        return int(path.startswith(("drivers/", "sound/", "rust/")))

    def _looked_up(self, look: Callable[[], Answer]) -> Answer:
        found = look()
        while self.whole and not self.index.complete:  # a damaged segment, or many new files
            self.whole = self._catch_up()
            found = look()
        return found

    def _catch_up(self) -> bool:
        """Whether the index now covers the tree."""
        indexer = self.call.part(Indexer)
        if self._waits:
            indexer.wait(self.call)
            return True
        self.index.refresh()
        if self._scans and not self.index.complete:
            indexer.start(self.call)
        return self.index.complete
