"""From a module's name, as lsmod gives it, to its source files."""

import posixpath
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from khtui.code.index.reading import read_source
from khtui.kernel.arch import arch_of
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.paths import is_makefile, is_userspace

_MOST_FOLDERS = 3


class Modules:
    def __init__(self, root: Path, paths: Collection[str]) -> None:
        self._root, self._paths = root, paths

    def sources(self, written: str) -> list[str]:
        """Nothing for a name such as `core`, which many folders build."""
        name = _canonical(written)
        folders = self._folders.get(name, set())
        if len(folders) > _MOST_FOLDERS:
            return []
        return [
            f"{built.stem}.c"
            for folder in sorted(folders)
            for built in Kbuild(self._read, arch_of(f"{folder}/") or "x86").built_from(folder)
            if _canonical(posixpath.basename(built.module)) == name
        ]

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        """The folders whose Makefiles mention each object. Kbuild's model then says what it is."""
        found: dict[str, set[str]] = {}
        for path in self._paths:
            if is_makefile(path) and not is_userspace(path):
                folder = posixpath.dirname(path) or "."
                for word in (self._read(path) or b"").decode("latin-1").split():
                    if word.endswith(".o"):
                        found.setdefault(_canonical(word), set()).add(folder)
        return found

    def _read(self, path: str) -> bytes | None:
        return read_source(f"{self._root}/{path}")


def _canonical(name: str) -> str:
    return name.removesuffix(".o").lower().replace("-", "_")
