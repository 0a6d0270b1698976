"""The baseline: plain BM25 over every C function in the tree, each with its file's path.

A function is whatever ends with `}` in the first column. Words are split and stemmed as the
compiler does it, and whole `snake_case` names count too. A repeated word counts each time.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from khtui.context.compiler.terms import Kind, Terms, Vocabulary, rarity, saturated, terms_of

_END = re.compile(rb"\n\}[^\n]*\n")
_LARGEST = 2**20
"""Larger files are generated tables of registers."""

Place = tuple[str, int, int]


def _terms(data: bytes) -> Terms:
    found = terms_of(data)
    return Terms(*map(np.concatenate, zip(found[Kind.WORD], found[Kind.NAME], strict=True)))


def vocabulary_of(texts: Iterable[str]) -> Vocabulary:
    return Vocabulary(_terms("\n".join(texts).encode()).hashes)


class Postings:
    """Only for the terms in `vocabulary`, since the questions are known beforehand."""

    def __init__(self, tree: Path, paths: Iterable[str], vocabulary: Vocabulary) -> None:
        self.places: list[Place] = []
        sizes, cells = [np.zeros(0, int)], [np.zeros(0, int)]
        for path in paths:
            file = tree / path
            if not (file.is_file() and 0 < file.stat().st_size <= _LARGEST):
                continue
            data = file.read_bytes()
            limits = sorted({0, len(data), *(each.end() for each in _END.finditer(data))})
            hits = vocabulary.find(_terms(data))
            rows = np.searchsorted(limits, hits.offsets, "right") - 1 + len(self.places)
            in_path = vocabulary.find(_terms(path.encode())).terms
            every = np.arange(len(limits) - 1) + len(self.places)
            cells += [hits.terms << 24 | rows, (in_path[:, None] << 24 | every).ravel()]
            sizes.append(np.diff(limits))
            line = 1
            for start, end in pairwise(limits):
                first, line = line, line + data.count(b"\n", start, end)
                self.places.append((path, first, line - 1))
        self.sizes = np.concatenate(sizes)
        self._cells, self._counts = np.unique(np.concatenate(cells), return_counts=True)

    def of(self, term: int) -> tuple[np.ndarray, np.ndarray]:
        span = slice(*self._cells.searchsorted([term << 24, term + 1 << 24]))
        return self._cells[span] & (1 << 24) - 1, self._counts[span]


def select(
    parts: list[Postings], vocabulary: Vocabulary, text: str, budget: int
) -> Iterator[tuple[Place, int]]:
    """The best functions that fit, with their tokens at four characters a token."""
    sizes = np.concatenate([part.sizes for part in parts])
    firsts = np.cumsum([0, *(len(part.sizes) for part in parts)])
    scores, usual = np.zeros(len(sizes)), sizes.mean()
    terms, repeats = np.unique(vocabulary.find(_terms(text.encode())).terms, return_counts=True)
    for term, repeat in zip(terms.tolist(), repeats.tolist(), strict=True):
        found = [part.of(term) for part in parts]
        rows = np.concatenate([own + first for (own, _), first in zip(found, firsts, strict=False)])
        counts = np.concatenate([counts for _, counts in found])[:, None]
        matched = saturated(counts, sizes[rows], usual)[:, 0]
        scores[rows] += repeat * rarity(len(rows), len(sizes)) * matched
    best = np.argpartition(-scores, min(200, len(scores) - 1))[:200]
    for row in best[np.argsort(-scores[best])]:
        if (tokens := sizes[row] // 4) <= budget:
            budget -= tokens
            part = int(firsts.searchsorted(row, "right")) - 1
            yield parts[part].places[row - firsts[part]], int(tokens)
