"""Every path in the tree, searchable by the words in it. The word index covers only code."""

import os
import re
import threading
from bisect import bisect_left
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np

from khtui.code.index.listing import Listing
from khtui.code.index.scanner import Numbers
from khtui.context.compiler.modules import Modules
from khtui.context.compiler.terms import Kind, terms_of
from khtui.core.project import Project
from khtui.kernel.git import Git
from khtui.kernel.paths import is_test

_WORD = re.compile(rb"[A-Za-z0-9]+")
_SHORTEST_PART = 3


class Paths:
    def __init__(self, root: Path, paths: Collection[str]) -> None:
        self.paths = sorted(paths)
        self.modules = Modules(root, self.paths)
        self.numbers = {path: number for number, path in enumerate(self.paths)}
        written = [os.fsencode(path) for path in self.paths]
        starts = np.cumsum([0, *(len(each) + 1 for each in written)])
        text = b"\n".join(written)
        words = terms_of(text)[Kind.WORD]
        owners = np.searchsorted(starts, words.offsets, side="right") - 1
        self.word_counts = np.bincount(owners, minlength=len(paths)).clip(1)
        order = np.argsort(words.hashes, kind="stable")
        self._hashes, self._owners = words.hashes[order], owners[order]
        distinct, firsts = np.unique(self._hashes, return_index=True)
        spelled = (_WORD.match(text, at) for at in words.offsets[order[firsts]].tolist())
        self._words = {w[0].lower(): key for w, key in zip(spelled, distinct, strict=True) if w}
        self._spellings = b"\n".join([b"", *self._words, b""])

    def holding(self, word: np.uint64) -> Numbers:
        """The numbers of the paths that hold a word."""
        span = slice(self._hashes.searchsorted(word), self._hashes.searchsorted(word, "right"))
        owners = self._owners[span]
        return np.asarray(owners[np.diff(owners, prepend=-1) > 0])

    def resembling(self, word: str) -> Numbers:
        """Paths with a word that starts or ends with this one, or that this one starts with.

        File names run words together: `hashtab`, `preemptirq`, `nfs4proc`.
        """
        own, spellings = word.lower().encode(), self._spellings
        similar = [own[:size] for size in range(_SHORTEST_PART + 1, len(own))]
        if len(own) >= _SHORTEST_PART:
            for found in re.finditer(re.escape(own), spellings):
                start = spellings.rfind(b"\n", 0, found.start()) + 1
                end = spellings.find(b"\n", found.end())
                if start == found.start() or end == found.end():
                    similar.append(spellings[start:end])
        holders = [self.holding(self._words[each]) for each in similar if each in self._words]
        return np.unique(np.concatenate([np.zeros(0, int), *holders]))

    def under(self, folder: str) -> slice:
        if folder == ".":
            return slice(None)
        return slice(bisect_left(self.paths, f"{folder}/"), bisect_left(self.paths, f"{folder}0"))

    def ending(self, written: str) -> list[str]:
        """What `slub.c`, `a/mm/slub.c` or `/build/linux/mm/slub.c` may mean."""
        parts = [part for part in written.split("/") if part not in ("", ".", "..")]
        words = terms_of("".join(parts[-1:]).encode(errors="replace"))[Kind.WORD].hashes
        fewest = min(map(self.holding, words), key=len, default=np.zeros(0, int))
        found = [self.paths[number] for number in fewest]
        if whole := [path for path in found if f"/{written}".endswith(f"/{path}")]:
            return [max(whole, key=len)]
        return [path for path in found if path.endswith("/".join(["", *parts]))]

    @cached_property
    def tests(self) -> Numbers:
        return np.array([number for path, number in self.numbers.items() if is_test(path)], int)


class Catalogue:
    def __init__(self, project: Project) -> None:
        self._git, self._root = project.part(Git), project.root
        self._lock = threading.Lock()
        self._layout = -1
        self._paths = Paths(self._root, [])

    def current(self, listing: Listing) -> Paths:
        """All code, and the other files that git tracks: finding untracked ones takes too long."""
        with self._lock:
            if (layout := listing.layout) != self._layout:
                paths = {*self._git.fields("ls-files", "-z"), *listing.keys}
                if paths != self._paths.numbers.keys():
                    self._paths = Paths(self._root, paths)
                self._layout = layout
            return self._paths
