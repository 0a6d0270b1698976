"""Which options build a file, and into what, read from the Makefiles without running them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from khtui.core.phrases import phrase
from khtui.kernel.arch import arch_of
from khtui.kernel.conditions import ALWAYS, MODULE, NEVER, Condition, any_of, enabled, unknown
from khtui.kernel.kbuild_syntax import Makefile, Read
from khtui.kernel.paths import folders_above

SOURCE_SUFFIXES = (".c", ".S")
_TOP_LISTS = re.compile(rb"^(?:core|drivers)-\S+\s*[:+]=[\w/ \t]*\n", re.M)


@dataclass(frozen=True)
class Built:
    """One way in which a source file is compiled."""

    target: str
    """The object as make must be asked for it, which may hold `..`."""
    module: str
    """The object that it is linked into, such as `fs/fat/fat.o`; itself when it stands alone."""
    condition: Condition
    """What must hold, from the top folder down. It is m where the result is a module."""

    @property
    def options(self) -> list[str]:
        """The options involved, outermost first, without the CONFIG_ prefix."""
        return self.condition.options()

    @property
    def stem(self) -> str:
        return posixpath.normpath(self.target).removesuffix(".o")


class Kbuild:
    """A tree's Makefiles for one architecture. It caches them, so make a new one after an edit."""

    def __init__(self, read: Read, srcarch: str) -> None:
        self.srcarch = srcarch
        self._read = read
        self._folders: dict[str, _Folder] = {}
        self._reached: dict[str, Condition] = {".": ALWAYS}

    def builds(self, path: str) -> list[Built]:
        """Return the ways a source file is compiled; none for a header or an unbuilt file."""
        stem, suffix = posixpath.splitext(path)
        if suffix not in (*SOURCE_SUFFIXES, ".rs") or arch_of(path) not in (None, self.srcarch):
            return []
        ancestors = _ancestors(path)
        for folder in ancestors:
            if found := self._placed(folder, stem):
                return found
        # A Makefile may reach sideways, as amdgpu's does, and each architecture's into virt/kvm.
        for top in (*ancestors[:-2], f"arch/{self.srcarch}"):
            for folder in self._walk(top, 2):
                if found := self._placed(folder, stem):
                    return found
        return []

    def when(self, path: str) -> Condition:
        """Return what must hold for the file to be compiled in any way."""
        return any_of(built.condition for built in self.builds(path))

    def built_from(self, folder: str, depth: int = 0) -> list[Built]:
        """Return what a folder's Makefile builds, and those up to `depth` folders below it."""
        folders = self._walk(posixpath.normpath(folder), depth)
        return [
            built
            for each in folders
            for stem in self._folder(each).objects
            for built in self._placed(each, stem)
        ]

    def include_dirs(self, path: str) -> list[str]:
        """Return where `#include <...>` looks when this file is compiled, in order."""
        found = common_include_dirs(arch_of(path) or self.srcarch)
        owners = [self._owner(built) for built in self.builds(path)] or _ancestors(path)[:1]
        for owner in owners:
            for above in reversed(_ancestors(f"{owner}/file")):
                found += self._folder(above).include_dirs("subdir-ccflags-y")
            name = posixpath.relpath(posixpath.splitext(path)[0], owner)
            found += self._folder(owner).include_dirs("ccflags-y", f"CFLAGS_{name}.o")
        return list(dict.fromkeys(found))

    def same_module(self, built: Built) -> list[Built]:
        """Return the objects that are linked together with this one, itself included."""
        return [each for each in self.built_from(self._owner(built)) if each.module == built.module]

    def _owner(self, built: Built) -> str:
        folders = (folder for folder in _ancestors(built.target) if ".." not in folder.split("/"))
        return next(folder for folder in folders if built.stem in self._folder(folder).objects)

    def _placed(self, folder: str, stem: str) -> list[Built]:
        listed = self._folder(folder).objects.get(stem, [])
        reach = self._reach(folder) if listed else NEVER
        placed = [Built(each.target, each.module, reach & each.condition) for each in listed]
        return [each for each in placed if each.condition != NEVER]

    def _reach(self, folder: str) -> Condition:
        if folder not in self._reached:
            reach = NEVER
            for above in _ancestors(folder):
                if entered := self._folder(above).subfolders.get(folder):
                    reach |= self._reach(above) & entered
            self._reached[folder] = reach
        return self._reached[folder]

    def _walk(self, top: str, depth: int) -> Iterator[str]:
        """Yield `top` and the folders that make enters below it, even if it has no Makefile."""
        yield top
        if depth:
            parents = _ancestors(f"{top}/file")
            entered = {each for above in parents for each in self._folder(above).subfolders}
            for folder in sorted(entered):
                if top == "." or folder.startswith(f"{top}/"):
                    yield from self._walk(folder, depth - 1)

    def _folder(self, folder: str) -> "_Folder":
        if folder not in self._folders:
            self._folders[folder] = _Folder(self._read, folder, self.srcarch)
        return self._folders[folder]


class _Folder:
    def __init__(self, read: Read, path: str, srcarch: str) -> None:
        self._path = path
        self._make = Makefile(read, path, srcarch)
        if path == ".":
            # Older trees list their top folders in the Makefile, and newer ones in Kbuild.
            self._make.evaluate(b"".join(_TOP_LISTS.findall(read("Makefile") or b"")))
            self._make.include(f"arch/{srcarch}/Makefile")
        if not self._make.include(f"{path}/Kbuild") and path != ".":
            self._make.include(f"{path}/Makefile")

    @cached_property
    def subfolders(self) -> dict[str, Condition]:
        entries = [*self._listed("obj"), *((f"{w}/", c) for w, c in self._listed("subdir"))]
        if self._path == ".":
            entries += [*self._listed("core"), *self._listed("drivers"), *self._listed("libs")]
            entries.append(("lib/", ALWAYS))
        found: dict[str, Condition] = {}
        for word, condition in entries:
            folder = posixpath.normpath(self._inside(word))
            if word.endswith("/") and folder != self._path:
                found[folder] = found.get(folder, NEVER) | condition
        return found

    @cached_property
    def objects(self) -> dict[str, list[Built]]:
        entries = [entry for name in ("obj", "lib", "extra") for entry in self._listed(name)]
        found: dict[str, list[Built]] = {}
        for word, condition in entries:
            if word.endswith(".o"):
                for part, needs in self._parts(word):
                    built = Built(self._inside(part), self._inside(word), condition & needs)
                    found.setdefault(built.stem, []).append(built)
        for word, condition in self._make.words("targets"):  # a vDSO, say, by rules of its own
            target = self._inside(word.removeprefix(f"{self._path}/"))
            built = Built(target, target, condition & unknown(phrase("its Makefile's own rules")))
            if word.endswith(".o"):
                found.setdefault(built.stem, [built])
        return found

    def include_dirs(self, *variables: str) -> list[str]:
        flags = " ".join(word for name in variables for word, _ in self._make.words(name))
        words = flags.replace("-I ", "-I").split()
        return [posixpath.normpath(word[2:]) for word in words if re.match("-I[^/]", word)]

    def _parts(self, word: str) -> list[tuple[str, Condition]]:
        name = word.removesuffix(".o")
        if not any(self._make.defines(f"{name}-{suffix}") for suffix in ("objs", "y", "m")):
            return [(word, ALWAYS)]
        parts = [*self._make.words(f"{name}-objs"), *self._listed(name)]
        return [(part, needs) for part, needs in parts if part.endswith(".o")]

    def _listed(self, name: str) -> list[tuple[str, Condition]]:
        as_module = enabled("MODULES") & MODULE
        modules = [(word, when & as_module) for word, when in self._make.words(f"{name}-m")]
        return [*self._make.words(f"{name}-y"), *modules]

    def _inside(self, word: str) -> str:
        return word if self._path == "." else f"{self._path}/{word}"


def common_include_dirs(srcarch: str) -> list[str]:
    """Return where `#include <...>` looks for every file of an architecture, in order."""
    return [f"arch/{srcarch}/include", "include", f"arch/{srcarch}/include/uapi", "include/uapi"]


def _ancestors(path: str) -> list[str]:
    return [folder or "." for folder in folders_above(path)]
