"""The text index on disk: for a batch of contents, which may hold each run of four bytes.

A segment is its size, its contents' keys, then one row for each hash of such a gram, with a bit for
each content. Letter case is ignored. Each part carries a checksum, which is checked on every read.
"""

import hashlib
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from khtui.code.index.literals import AnyOf, Needs
from khtui.code.index.segments import CorruptSegment
from khtui.core.files import write_atomically

FORMAT = 1
GRAM_BYTES = 4
MULTIPLIER = 0x9E3779B1
_SIZES = struct.Struct("<II")
_CHECKSUM_BYTES = 4


def write_grams(folder: Path, keys: list[str], rows: Sequence[bytes]) -> None:
    """`rows` are a power of two in number."""
    names = " ".join(keys).encode()
    parts = [_SIZES.pack(len(names), len(rows).bit_length() - 1), names, *rows]
    data = b"".join(part + _checksum(part, number) for number, part in enumerate(parts))
    write_atomically(folder / f"{hashlib.sha256(names).hexdigest()[:24]}.grams", data, sync=False)


def _checksum(part: bytes, number: int) -> bytes:
    return zlib.crc32(part, number + 1).to_bytes(_CHECKSUM_BYTES, "little")


class GramSegment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb", buffering=0)
        try:
            length, self._bits = _SIZES.unpack(self._part(0, 0, _SIZES.size))
            start = _SIZES.size + _CHECKSUM_BYTES
            self.keys = self._part(1, start, length).decode().split()
        except CorruptSegment:
            self.close()
            raise
        self._rows_start = start + length + _CHECKSUM_BYTES
        self._width = (len(self.keys) + 7) // 8
        self.size = os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        self._file.close()

    def check(self) -> None:
        for number in range(1 << self._bits):
            self._row(number)

    def may_hold(self, needs: Needs) -> Iterator[str]:
        """The keys of the contents that may hold all of `needs`."""
        chosen = self._narrowed((1 << len(self.keys)) - 1, needs)
        while chosen:
            number = chosen.bit_length() - 1
            chosen ^= 1 << number
            yield self.keys[number]

    def _narrowed(self, chosen: int, needs: Needs) -> int:
        for need in needs:
            if isinstance(need, AnyOf):
                before, chosen = chosen, 0
                for way in need.ways:
                    chosen |= self._narrowed(before, way)
                continue
            for start in range(len(need) - GRAM_BYTES + 1):
                if not chosen:
                    return 0
                gram = int.from_bytes(need[start : start + GRAM_BYTES].lower(), "little")
                chosen &= self._row(gram * MULTIPLIER % 2**32 >> 32 - self._bits)
        return chosen

    def _row(self, number: int) -> int:
        start = self._rows_start + number * (self._width + _CHECKSUM_BYTES)
        return int.from_bytes(self._part(number + 2, start, self._width), "little")

    def _part(self, number: int, start: int, size: int) -> bytes:
        try:
            data = os.pread(self._file.fileno(), size + _CHECKSUM_BYTES, start)
        except OSError:
            raise CorruptSegment from None
        if data[size:] != _checksum(data[:size], number):
            raise CorruptSegment
        return data[:size]
