"""Which files hold a word: segments for most of the tree, and a direct search for recent edits."""

import shutil
import threading
from collections.abc import Callable, Iterable
from itertools import filterfalse
from math import inf
from pathlib import Path
from typing import TypeVar

from khtui.code.index.listing import Listing
from khtui.code.index.reading import includes_in, read_source, stamp_of
from khtui.code.index.segments import (
    FORMAT,
    CorruptSegment,
    Rank,
    Segment,
    remove_abandoned_drafts,
    word_hash,
)
from khtui.code.parsing.parse import definitions
from khtui.code.parsing.source import holds_word
from khtui.core.project import Project

Item = TypeVar("Item")

LOOSE_FILES = 200
LOOSE_BYTES = 4 * 2**20
"""Up to this much is searched directly, which is quicker than starting a process to index it."""
_MOST_SEGMENTS = 200
_MOST_BYTES = 450 * 2**20


class WordIndex:
    WORKER = "khtui.code.index.worker"

    def __init__(self, project: Project) -> None:
        self.root = str(project.root)
        self.folder = project.cache_dir / f"index{FORMAT}"
        self.listing = project.part(Listing)
        self.keys: dict[str, str] = {}
        self.layout = 0
        self._paths: dict[str, list[str]] = {}
        self._segments: dict[Path, Segment] = {}
        self._includes: dict[str, bytes] = {}
        """The includes of each content that a segment covers."""
        self._missing: dict[str, str] = {}
        """A path for each content that no segment covers."""
        self._loose: dict[str, bytes] = {}
        self._symbols: bytes | None = None
        self._loose_symbols: dict[str, bytes] = {}
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            for segment in self._segments.values():
                segment.close()
            self._segments.clear()

    @property
    def complete(self) -> bool:
        with self._lock:
            return len(self._missing) == len(self._loose)

    @property
    def disk_bytes(self) -> int:
        with self._lock:
            return sum(segment.size for segment in self._segments.values())

    def refresh(self) -> None:
        """Take in the work tree as it is now, and any segments written since."""
        self.listing.refresh()
        with self._lock:
            layout = self.listing.layout  # read first, so that it is never ahead of the keys
            if (keys := self.listing.keys) is not self.keys:
                self._follow(keys)
            self.layout = layout
            if not self.complete:
                self._open_new_segments()
                self._read_loose()

    def reread(self, paths: Iterable[str]) -> None:
        self.listing.reread(paths)

    def unindexed(self) -> dict[str, str]:
        with self._lock:
            return {path: key for key, path in self._missing.items()}

    def files_holding(
        self, word: str, rank: Rank = Rank.MENTIONS, most: float = inf
    ) -> dict[str, int]:
        """The files in which `word` may have at least this rank, each with its rank.

        When there are more than `most`, none is listed, which is much quicker.
        """
        written = word.encode(errors="replace")
        hashed = word_hash(written)
        with self._lock:
            held = self._from_each(lambda segment: segment.holding(hashed, rank), most)
            if len(held) > most:
                return {}
            found = dict(held)
            for key, data in self._loose.items():
                if holds_word(data, written):
                    found[key] = Rank.MACRO if b"define " + written in data else Rank.DEFINES
            return {path: each for key, each in found.items() for path in self._paths.get(key, ())}

    def files_calling(self, word: str) -> set[str]:
        """The files in which a `(` may follow `word`."""
        written = word.encode(errors="replace")
        hashed = word_hash(written)
        with self._lock:
            keys = self._from_each(lambda segment: segment.calling(hashed))
            keys += [key for key, data in self._loose.items() if holds_word(data, written)]
            return {path for key in keys for path in self._paths.get(key, ())}

    def includes(self, path: str) -> bytes:
        key = self.keys.get(path, "")
        if (found := self._includes.get(key)) is None:
            found = includes_in(self._loose.get(key) or read_source(f"{self.root}/{path}") or b"")
        return found

    def symbols(self) -> bytes:
        """The names of functions, types and macros, one a line; some may be of old contents."""
        with self._lock:
            if self._symbols is None:
                self._symbols = b"\n".join([b"", *self._from_each(lambda each: [each.symbols()])])
            known = self._loose_symbols
            self._loose_symbols = {
                key: known[key] if key in known else _symbols_in(data, self._missing[key])
                for key, data in self._loose.items()
            }
            return b"\n".join([self._symbols, *self._loose_symbols.values(), b""])

    def check(self) -> None:
        """Read the whole index, and drop what is damaged."""
        with self._lock:
            self._from_each(lambda segment: [segment.check()])

    def prune(self) -> None:
        """Stay within bounds by dropping the segments that this work tree uses least."""
        for older in range(1, FORMAT):
            shutil.rmtree(self.folder.with_name(f"index{older}"), ignore_errors=True)
        remove_abandoned_drafts(self.folder)
        with self._lock:
            used = {s: sum(key in self._paths for key in s.keys) for s in self._segments.values()}
            count, size, dropped = len(used), self.disk_bytes, []
            for segment in sorted(used, key=used.__getitem__):
                stale = used[segment] < len(segment.keys) / 2
                if count > _MOST_SEGMENTS or (size > _MOST_BYTES and stale):
                    dropped.append(segment)
                    count, size = count - 1, size - segment.size
            if dropped:
                self._drop(dropped)

    def _from_each(
        self, read: Callable[[Segment], Iterable[Item]], most: float = inf
    ) -> list[Item]:
        found: list[Item] = []
        for segment in list(self._segments.values()):
            if len(found) > most:
                break
            try:
                found += read(segment)
            except CorruptSegment:
                self._drop([segment])
        return found

    def _follow(self, keys: dict[str, str]) -> None:
        old, self.keys = self.keys, keys
        for path, key in old.items() ^ keys.items() if old else keys.items():
            if keys.get(path) == key:
                self._paths.setdefault(key, []).append(path)
            elif self._paths[key] == [path]:
                del self._paths[key]
            else:
                self._paths[key].remove(path)
        self._recount()

    def _recount(self) -> None:
        uncovered = filterfalse(self._includes.__contains__, self._paths)
        self._missing = {key: self._paths[key][0] for key in uncovered}
        self._loose = {key: data for key, data in self._loose.items() if key in self._missing}

    def _open_new_segments(self) -> None:
        new = set(self.folder.glob("*.words")) - self._segments.keys()
        for path in new:
            try:
                segment = self._segments[path] = Segment(path)
                self._symbols = None
                self._includes.update(zip(segment.keys, segment.includes, strict=True))
            except (CorruptSegment, FileNotFoundError, PermissionError):
                path.unlink(missing_ok=True)
        if new:
            self._recount()

    def _read_loose(self) -> None:
        if len(self._missing) > LOOSE_FILES:
            return
        files = {key: f"{self.root}/{path}" for key, path in self._missing.items()}
        if sum(stamp[1] for stamp in map(stamp_of, files.values()) if stamp) <= LOOSE_BYTES:
            self._loose = {
                key: self._loose.get(key) or read_source(file) or b"" for key, file in files.items()
            }

    def _drop(self, segments: Iterable[Segment]) -> None:
        for segment in segments:
            del self._segments[segment.path]
            segment.close()
            segment.path.unlink(missing_ok=True)
        self._includes = {
            key: includes
            for segment in self._segments.values()
            for key, includes in zip(segment.keys, segment.includes, strict=True)
        }
        self._recount()


def _symbols_in(data: bytes, path: str) -> bytes:
    names = {each.name for each in definitions(data, path) if each.kind != "member"}
    return "\n".join(names).encode()
