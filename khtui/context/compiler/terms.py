"""Text as terms: word stems, adjacent pairs, and whole `snake_case` names.

A message, a path and a file are all read the same way, and without a Python loop over words.
"""

import enum
import string
from typing import NamedTuple

import numpy as np

from khtui.code.index.scanner import LOW_BYTES, Numbers
from khtui.code.index.segments import MULTIPLIER

_ALPHANUMERIC = string.ascii_letters + string.digits
_LOWERED = bytes(ord(chr(code).lower()) if chr(code) in _ALPHANUMERIC else 0 for code in range(256))
_PAD = bytes(8)
_SHORTEST_STEM = 3
_FILTER_SHIFT = np.uint64(48)
_SATURATION = 1.2
_LENGTH_EFFECT = 0.75


class Kind(enum.IntEnum):
    WORD = 0
    PAIR = 1
    NAME = 2


class Terms(NamedTuple):
    hashes: Numbers
    offsets: Numbers


def _mixed(values: Numbers) -> Numbers:
    values = values * np.uint64(MULTIPLIER)
    return np.asarray(values ^ (values >> np.uint64(29)))


def terms_of(data: bytes) -> tuple[Terms, Terms, Terms]:
    """One `Terms` for each `Kind`."""
    padded = _PAD + data + _PAD
    lowered = padded.translate(_LOWERED)
    text = np.frombuffer(lowered, np.uint8)
    in_word = text != 0
    edges = np.flatnonzero(in_word[1:] != in_word[:-1]) + 1
    starts, ends = edges[::2], edges[1::2]
    eights = np.ndarray(len(text) - 7, "<u8", lowered, strides=(1,))
    lengths = _stem_lengths(eights[ends - 8], ends - starts)
    words = _mixed(eights[starts] & LOW_BYTES.take(lengths, mode="clip"))
    offsets = starts - len(_PAD)
    pairs = _mixed(words[:-1] * np.uint64(3) + words[1:])

    joined = np.frombuffer(padded, np.uint8).take(ends[:-1]) == ord("_")
    joined &= starts[1:] == ends[:-1] + 1
    turns = np.flatnonzero(np.diff(joined, prepend=False, append=False))
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(pairs)])
    names = _mixed(sums.take(turns[1::2]) - sums.take(turns[::2]))
    return Terms(words, offsets), Terms(pairs, offsets[:-1]), Terms(names, offsets[turns[::2]])


def _stem_lengths(tails: Numbers, lengths: Numbers) -> Numbers:
    """Lengths without a last "ing", "ed", "es", "e" or "s". `tails` are the last eight bytes."""
    endings = _ENDINGS.take((tails >> np.uint64(48)).view(np.int64))
    endings[tails >> np.uint64(40) == int.from_bytes(b"ing", "little")] = 3
    stems = lengths - endings
    return np.where(stems < _SHORTEST_STEM, lengths, stems)


def _endings() -> Numbers:
    """How many letters to drop, by a word's last two."""
    table = np.zeros((256, 256), np.uint8)
    table[[ord("e"), ord("s")]] = 1
    table[ord("s"), ord("s")] = 0
    table[[ord("s"), ord("d")], ord("e")] = 2
    return table.ravel()


_ENDINGS = _endings()


class Hits(NamedTuple):
    """Where a text holds the terms of a `Vocabulary`."""

    terms: Numbers
    offsets: Numbers

    def counts(self, starts: Numbers, ends: Numbers, size: int) -> Numbers:
        """A row for each span and a column for each term. Spans are in order and apart."""
        rows = np.searchsorted(starts, self.offsets, side="right") - 1
        inside = (rows >= 0) & (self.offsets < ends.take(rows))
        cells = rows[inside] * size + self.terms[inside]
        return np.bincount(cells, minlength=len(starts) * size).reshape(len(starts), size)


class Vocabulary:
    """Distinct terms, numbered in the order of their hashes."""

    def __init__(self, hashes: Numbers) -> None:
        self.hashes = np.unique(hashes)
        self._possible = np.zeros(2**16, bool)
        self._possible[self.hashes >> _FILTER_SHIFT] = True

    def __len__(self) -> int:
        return len(self.hashes)

    def find(self, terms: Terms) -> Hits:
        maybe = np.flatnonzero(self._possible.take((terms.hashes >> _FILTER_SHIFT).view(np.int64)))
        hashes = terms.hashes.take(maybe)
        numbers = np.searchsorted(self.hashes, hashes)
        found = self.hashes.take(numbers, mode="clip") == hashes
        return Hits(numbers[found], terms.offsets.take(maybe[found]))

    def hits_in(self, data: bytes) -> Hits:
        return Hits(*map(np.concatenate, zip(*map(self.find, terms_of(data)), strict=True)))


def rarity(holders: Numbers | int, total: int) -> Numbers:
    """The inverse document frequency of BM25."""
    return np.asarray(np.log1p((total - holders + 0.5) / (holders + 0.5)))


def saturated(counts: Numbers, sizes: Numbers, usual_size: float) -> Numbers:
    """The term frequency of BM25, from 0 to 1."""
    damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * sizes / usual_size)
    return np.asarray(counts / (counts + damping[:, None]))
