"""Units: the files that Kbuild links into one module, or else one file."""

import posixpath
from typing import NamedTuple

from khtui.code.index.reading import read_source
from khtui.core.call import Call
from khtui.kernel.arch import arch_of, current_srcarch
from khtui.kernel.kbuild import SOURCE_SUFFIXES, Kbuild

_LARGEST_MODULE = 40
"""A module of more files than this is read as a folder is, a file at a time."""


class Unit(NamedTuple):
    stem: str
    """Its path without a suffix, which identifies it."""
    files: tuple[str, ...]

    @property
    def name(self) -> str:
        return posixpath.basename(self.stem)


class Units:
    def __init__(self, call: Call, near: str) -> None:
        self._call = call
        self._kbuild = Kbuild(self._read, arch_of(f"{near}/") or current_srcarch(call.environ))
        self._modules: dict[str, tuple[str, ...]] = {}

    def of(self, path: str) -> Unit:
        for built in self._kbuild.builds(path)[:1]:
            if built.module not in self._modules:
                is_alone = built.module == built.target
                parts = [] if is_alone else self._kbuild.same_module(built)
                named = {each.stem + suffix for each in parts for suffix in SOURCE_SUFFIXES}
                self._modules[built.module] = tuple(filter(self._is_readable, sorted(named)))
            if path in (files := self._modules[built.module]) and len(files) <= _LARGEST_MODULE:
                return Unit(posixpath.normpath(built.module).removesuffix(".o"), files)
        return Unit(path.removesuffix(".c"), (path,))

    def _is_readable(self, path: str) -> bool:
        file = self._call.project.root / path
        return file.is_file() and not file.is_symlink() and not self._call.hides(path)

    def _read(self, path: str) -> bytes | None:
        return None if self._call.hides(path) else read_source(str(self._call.project.root / path))
