"""Which file an `#include` or a Python import names."""

import os
import posixpath
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from khtui.code.index.reading import read_source
from khtui.code.index.words import WordIndex
from khtui.core.project import Project
from khtui.kernel.arch import arch_of
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.paths import folders_above, is_userspace

# What the top Makefile adds to every compilation with -include.
_FORCED = ("include/linux/kconfig.h", "include/linux/compiler_types.h")
_CLOSURES_KEPT = 128


class Includes:
    def __init__(self, project: Project) -> None:
        self._index = project.part(WordIndex)
        self._resolvers: dict[str, Resolver] = {}
        self._paths_by_name: dict[str, list[str]] = {}
        self._layout = -1
        self._writers: dict[str, dict[str, set[str]]] = {}
        """The files that include a header: by its file name, then by the include as written."""
        self._counted: dict[str, str] = {}
        """The state of the tree that `_writers` describes."""
        self._written: dict[str, bytes] = {}
        self._lock = threading.RLock()

    def resolver(self, arch: str) -> "Resolver":
        with self._lock:
            if self._layout != self._index.layout:
                self._layout, self._resolvers = self._index.layout, {}
                self._paths_by_name = {}
                for path in self._index.keys:
                    self._paths_by_name.setdefault(_file_name(path), []).append(path)
            if arch not in self._resolvers:
                self._resolvers[arch] = Resolver(self._index, self._paths_by_name, arch)
            return self._resolvers[arch]

    def closure(self, path: str, arch: str) -> frozenset[str]:
        """`path` and all that it includes, directly or not, under any `#if`."""
        return self.resolver(arch_of(path) or arch).closure(path)

    def includers(self, header: str, arch: str, transitive: bool) -> set[str]:
        """Return the files that include `header`. If only a build could tell, they count."""
        found: set[str] = set()
        pending, default = [header], arch_of(header) or arch
        while pending:
            target = pending.pop()
            if target in _FORCED and transitive:
                found.update(
                    p for p in self._index.keys if p.endswith(".c") and not is_userspace(p)
                )
            for path, written in self._naming(_file_name(target)):
                if path not in found and self._may_mean(path, written, target, default):
                    found.add(path)
                    if transitive:
                        pending.append(path)
        return found - {header}

    def _naming(self, name: str) -> list[tuple[str, str]]:
        """Each file that includes some file of this name, with the include as it is written."""
        with self._lock:
            if (keys := self._index.keys) is not self._counted:
                self._recount(keys)
            ways = self._writers.get(name, {})
            return [(path, written) for written, paths in ways.items() for path in paths]

    def _recount(self, keys: dict[str, str]) -> None:
        for path, _ in self._counted.items() - keys.items():
            for written in _lines(self._written.pop(path)):
                self._writers[_file_name(written[1:])][written].discard(path)
        for path, _ in keys.items() - self._counted.items():
            self._written[path] = self._index.includes(path)
            for written in _lines(self._written[path]):
                ways = self._writers.setdefault(_file_name(written[1:]), {})
                ways.setdefault(written, set()).add(path)
        self._counted = keys

    def _may_mean(self, includer: str, written: str, target: str, arch: str) -> bool:
        resolver = self.resolver(arch_of(includer) or arch)
        if target not in self._index.keys and target in resolver.choices(includer, written):
            return True  # it has been deleted
        if public := resolver.public(includer, written):
            return public == target
        if not f"/{target}".endswith(f"/{written[1:].rpartition('../')[2]}"):
            return False
        if private := resolver.private(includer, written):
            return private == target
        return is_userspace(includer) == is_userspace(target) and not written.startswith("<asm/")

    def python_module(self, importer: str, module: str) -> str | None:
        """Return a module's file, looked for beside the importer and then in each folder above."""
        name = module.lstrip(".")
        folders = folders_above(importer)
        if dots := len(module) - len(name):
            folders = folders[dots - 1 : dots]
        stems = [posixpath.join(folder, *name.split(".")).rstrip("/") for folder in folders]
        choices = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
        return next((each for each in choices if each in self._index.keys), None)


class _Direct(NamedTuple):
    key: str | None
    public: frozenset[str]
    rest: list[str]


class Resolver:
    """A finder of included files, for one architecture and one layout of the tree."""

    def __init__(self, index: WordIndex, paths_by_name: dict[str, list[str]], arch: str) -> None:
        self.kbuild = Kbuild(self._read, arch)
        self._index = index
        self._paths_by_name = paths_by_name
        self._arch = arch
        self._direct: dict[str, _Direct] = {}
        self._on_path: dict[tuple[bool, str], str | None] = {}
        self._private_folders = lru_cache(_CLOSURES_KEPT)(self.kbuild.include_dirs)
        self._closures = lru_cache(_CLOSURES_KEPT)(self._closure)
        self._closures_for = index.keys

    def closure(self, path: str) -> frozenset[str]:
        if self._closures_for is not self._index.keys:
            self._closures_for = self._index.keys
            self._closures.cache_clear()
        return self._closures(path)

    def resolve(self, includer: str, written: str) -> str | None:
        """Return the file that an include means. `written` starts with its `<` or `"`."""
        return self.public(includer, written) or self.private(includer, written)

    def public(self, includer: str, written: str) -> str | None:
        """Return the file if it is beside the includer, or in the folders that every file gets."""
        if written[0] == '"' and (beside := self._existing(self.choices(includer, written)[:1])):
            return beside
        key = (is_userspace(includer), written[1:])
        if key not in self._on_path:
            self._on_path[key] = self._existing(self.choices(includer, f"<{written[1:]}"))
        return self._on_path[key]

    def choices(self, includer: str, written: str) -> list[str]:
        name, arch = written[1:], f"arch/{self._arch}"
        folders = [f"{arch}/include", "include", f"{arch}/include/uapi", "include/uapi"]
        if includer.startswith("tools/"):
            folders = [*(f"tools/{folder}" for folder in folders), "tools/lib"]
        elif is_userspace(includer):
            folders = ["scripts/include"]
        folders[:0] = [posixpath.dirname(includer)] * (written[0] == '"')
        # Kbuild generates a wrapper for each generic header that the architecture lacks.
        names = dict.fromkeys([name, name.replace("asm/", "asm-generic/", 1)])
        return [posixpath.normpath(posixpath.join(f, each)) for each in names for f in folders]

    def private(self, unit: str, written: str) -> str | None:
        """Return the file by `unit`'s -I flags, or else the one header of that name near it."""
        name = written[1:]
        tail = f"/{name.rpartition('../')[2]}"
        namesakes = self._paths_by_name.get(_file_name(name), ())
        if not (matches := [each for each in namesakes if f"/{each}".endswith(tail)]):
            return None
        if not is_userspace(unit):
            folders = self._private_folders(unit)
            if found := self._existing(posixpath.normpath(f"{each}/{name}") for each in folders):
                return found
        if name.startswith("asm/") or (
            written[0] == "<" and is_userspace(unit) and "/" not in name
        ):
            return None
        for folder in folders_above(unit)[:-2] or folders_above(unit)[:-1]:
            if near := [each for each in matches if each.startswith(f"{folder}/")]:
                return near[0] if len(near) == 1 else None
        return None

    def _closure(self, unit: str) -> frozenset[str]:
        keys = self._index.keys
        found = {unit, *(each for each in _FORCED if each in keys and not is_userspace(unit))}
        pending, tried = list(found), set()
        while pending:
            path = pending.pop()
            direct = self._direct.get(path)
            if not direct or direct.key != keys.get(path):
                direct = self._direct[path] = self._direct_includes(path)
            fresh = direct.public - found
            for written in direct.rest:
                if written not in tried and (private := self.private(unit, written)):
                    fresh |= {private} - found
                tried.add(written)
            found |= fresh
            pending += fresh
        return frozenset(found)

    def _direct_includes(self, path: str) -> _Direct:
        key = self._index.keys.get(path)  # read first, so that it is never ahead of the content
        resolved = {each: self.public(path, each) for each in _lines(self._index.includes(path))}
        rest = [each for each, found in resolved.items() if not found]
        if not is_userspace(path):
            rest = [each for each in rest if not each.startswith(("<asm/", "<generated/"))]
        return _Direct(key, frozenset(filter(None, resolved.values())), rest)

    def _existing(self, paths: Iterable[str]) -> str | None:
        return next((each for each in paths if each in self._index.keys), None)

    def _read(self, path: str) -> bytes | None:
        file = os.path.realpath(f"{self._index.root}/{path}")
        return read_source(file) if file.startswith(f"{self._index.root}/") else None


def _lines(includes: bytes) -> Iterator[str]:
    return filter(None, os.fsdecode(includes).split("\n"))


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
