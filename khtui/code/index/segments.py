"""The word index on disk: immutable segments, each covering a batch of file contents.

A segment is a sorted array of 64-bit entries, then the names that its files define, then a header.
From the top, an entry holds a word's hash, its rank, a file's number, and a bit for whether the
file may call the word. A segment names contents by git blob id, so branches and worktrees share it.
Each block carries a checksum, which is checked on every read.
"""

import enum
import hashlib
import os
import struct
import time
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from khtui.core.files import write_atomically

FORMAT = 2
HASH_SHIFT, RANK_SHIFT, FILE_SHIFT = 16, 14, 1
CALLED = 1
HASHED_BYTES = 128
MULTIPLIER = 0x9E3779B97F4A7C15
_FILE_MASK = (1 << RANK_SHIFT - FILE_SHIFT) - 1
_BLOCK_BYTES = 4096
_ABANDONED_SECONDS = 3600
_TRAILER = struct.Struct("<QI")


class Rank(enum.IntEnum):
    """The most that a file may do with a word. It overstates, and only parsing tells."""

    MENTIONS = 0
    DECLARES = 1
    """A variable, member, enumerator or typedef."""
    DEFINES = 2
    """A function or its prototype, or a type with a body."""
    MACRO = 3


class CorruptSegment(Exception):
    pass


class _Header(msgspec.Struct, array_like=True):
    keys: list[str]
    includes: list[bytes]
    firsts: list[int]
    checksums: list[int]
    size: int
    symbols_size: int
    symbols_checksum: int


def content_key(data: bytes, digits: int) -> str:
    """The id that git gives this content, in a repository whose ids have so many digits."""
    digest = hashlib.new("sha1" if digits == 40 else "sha256", usedforsecurity=False)
    digest.update(b"blob %d\0" % len(data))
    digest.update(data)
    return digest.hexdigest()


def word_hash(word: bytes) -> int:
    """The same function as `scanner.hash_words`, for one word."""
    value = 0
    for start in range(0, min(len(word), HASHED_BYTES), 8):
        value ^= int.from_bytes(word[start : start + 8], "little")
        value = value * MULTIPLIER % 2**64
        value ^= value >> 32
    return value >> HASH_SHIFT


def write_segment(
    folder: Path, entries: bytes, symbols: bytes, keys: list[str], includes: list[bytes]
) -> None:
    starts = range(0, len(entries), _BLOCK_BYTES)
    firsts = memoryview(entries).cast("Q")[:: _BLOCK_BYTES // 8].tolist()
    checksums = [zlib.crc32(entries[start : start + _BLOCK_BYTES]) for start in starts]
    header = msgspec.msgpack.encode(
        _Header(keys, includes, firsts, checksums, len(entries), len(symbols), zlib.crc32(symbols))
    )
    name = hashlib.sha256("".join(keys).encode()).hexdigest()[:24]
    trailer = _TRAILER.pack(len(entries) + len(symbols), zlib.crc32(header))
    # What a crash tears, the checksums find.
    content = b"".join((entries, symbols, header, trailer))
    write_atomically(folder / f"{name}.words", content, sync=False)


def remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(".*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()


class Segment:
    """Read with pread: a mapped file that someone truncates would kill the process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb", buffering=0)
        try:
            self.size = os.fstat(self._file.fileno()).st_size
            end = self.size - _TRAILER.size
            start, checksum = _TRAILER.unpack(self._read(end, _TRAILER.size))
            packed = self._read(start, end - start)
            if zlib.crc32(packed) != checksum:
                raise CorruptSegment
            self._header = msgspec.msgpack.decode(packed, type=_Header)
        except (CorruptSegment, struct.error, msgspec.DecodeError):
            self.close()
            raise CorruptSegment from None
        self.keys = self._header.keys
        self.includes = self._header.includes

    def close(self) -> None:
        self._file.close()

    def check(self) -> int:
        """Read all of it, and return its size."""
        for number in range(len(self._header.firsts)):
            self._block(number)
        self.symbols()
        return self.size

    def symbols(self) -> bytes:
        """One name a line."""
        names = self._read(self._header.size, self._header.symbols_size)
        if zlib.crc32(names) != self._header.symbols_checksum:
            raise CorruptSegment
        return names

    def holding(self, hashed: int, rank: Rank) -> Iterator[tuple[str, int]]:
        """The contents in which a word has at least this rank, with the rank; lowest first."""
        for entry in self._entries(hashed, rank):
            yield self.keys[entry >> FILE_SHIFT & _FILE_MASK], entry >> RANK_SHIFT & 3

    def calling(self, hashed: int) -> Iterator[str]:
        """The contents in which a `(` may follow a word."""
        for entry in self._entries(hashed, Rank.MENTIONS):
            if entry & CALLED:
                yield self.keys[entry >> FILE_SHIFT & _FILE_MASK]

    def _entries(self, hashed: int, rank: Rank) -> Iterator[int]:
        low, high = hashed << HASH_SHIFT | rank << RANK_SHIFT, hashed + 1 << HASH_SHIFT
        firsts = self._header.firsts
        for number in range(max(0, bisect_left(firsts, low) - 1), bisect_left(firsts, high)):
            block = self._block(number)
            yield from block[bisect_left(block, low) : bisect_left(block, high)]

    def _block(self, number: int) -> "array[int]":
        start = number * _BLOCK_BYTES
        data = self._read(start, min(_BLOCK_BYTES, self._header.size - start))
        if zlib.crc32(data) != self._header.checksums[number]:
            raise CorruptSegment
        return array("Q", data)

    def _read(self, start: int, size: int) -> bytes:
        try:
            return os.pread(self._file.fileno(), size, start)
        except (OSError, OverflowError):
            raise CorruptSegment from None
