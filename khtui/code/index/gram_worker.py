"""A process that builds the text index. It is run, and spoken to, as `worker.py` is."""

import sys
from math import log2
from pathlib import Path

import numpy as np

from khtui.code.index.grams import GRAM_BYTES, MULTIPLIER, write_grams
from khtui.code.index.reading import stamp_of
from khtui.code.index.scanner import Numbers
from khtui.code.index.worker import expected_contents, serve

_ROWS_PER_ROOT_OF_SIZE = 70
"""Distinct grams grow about as the square root of a file's size. This sets near 40% of its bits."""
_FEWEST_BITS, _MOST_BITS = 10, 16
_SLICE_BYTES = 2**15


def index_batch(root: str, folder: Path, batch: dict[str, str]) -> list[str]:
    largest = max((stamp_of(f"{root}/{path}") or (0, 0))[1] for path in batch)
    bits = round(log2(_ROWS_PER_ROOT_OF_SIZE * (largest + 1) ** 0.5))
    bits = min(max(bits, _FEWEST_BITS), _MOST_BITS)
    columns = np.zeros(((len(batch) + 7) // 8, 1 << bits), np.uint8)
    keys: list[str] = []
    surprises: list[str] = []
    for number, (key, data) in enumerate(expected_contents(root, batch, surprises)):
        columns[number // 8] |= _grams_in(data, bits) * np.uint8(1 << number % 8)
        keys.append(key)
    if keys:
        write_grams(folder, keys, [row.tobytes() for row in columns[: (len(keys) + 7) // 8].T])
    return surprises


def _grams_in(data: bytes, bits: int) -> Numbers:
    """1 for each hash that a gram of `data` has."""
    seen = np.zeros(1 << bits, np.uint8)
    for start in range(0, len(data) - GRAM_BYTES + 1, _SLICE_BYTES):
        text = data[start : start + _SLICE_BYTES + GRAM_BYTES - 1].lower()
        hashes = np.ndarray(len(text) - GRAM_BYTES + 1, "<u4", text, strides=(1,)).copy()
        hashes *= np.uint32(MULTIPLIER)
        hashes >>= np.uint32(32 - bits)
        seen[hashes.astype(np.intp)] = 1
    return seen


if __name__ == "__main__":
    serve(index_batch, *sys.argv[1:])
