"""What kind of file a path names, where it lies, and whether it stays inside the tree."""

import os
import re
from pathlib import Path
from typing import Literal

from khtui.core.errors import Refused

Language = Literal[
    "c", "cpp", "assembly", "python", "rust", "other_c", "make", "kconfig", "script", "text"
]
"""`other_c` is not C but goes through its preprocessor: a device tree or a linker script."""

C_SUFFIXES = (".c", ".h")
C_OR_ASSEMBLY = (*C_SUFFIXES, ".S")
CODE_SUFFIXES = (*C_OR_ASSEMBLY, ".rs")
DEVICE_TREES = (".dts", ".dtsi", ".dtso")
_CPP = (".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx")
INDEXED_SUFFIXES = (*C_OR_ASSEMBLY, ".py", ".rs", *_CPP)
_SUFFIXES: dict[Language, tuple[str, ...]] = {
    "c": (*C_SUFFIXES, ".inc", ".c_shipped"),
    "cpp": _CPP,
    "assembly": (".S",),
    "python": (".py",),
    "rust": (".rs",),
    "other_c": (".lds", *DEVICE_TREES),
    "make": (".mk", ".mak"),
    "script": (".sh", ".bash", ".pl", ".awk", ".tc"),
    "text": (".rst", ".txt", ".md"),
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}
_READ_BY_MAKE = re.compile(r"(GNUm|M|m)akefile|Kbuild|Build$|Platform$")
_TEST_PATH = re.compile(r"(^|[/_.-])((self)?tests?|kunit|testing|unittest|kunitconfig)([/_.-]|$)")
_HOST_SOURCE = re.compile(r"(usr|arch/.*/tools)/.*\.[ch]")


def language_of(path: str) -> Language:
    """The language that a file's name suggests. A list of CONFIG options counts as a script."""
    name = path.rpartition("/")[2]
    if known := _BY_SUFFIX.get(name[name.rfind(".") :]):
        return known
    if _READ_BY_MAKE.match(name):
        return "make"
    return "kconfig" if is_kconfig(name) else "script" if name.endswith("config") else "text"


def is_indexed(path: str) -> bool:
    """Whether the code graph reads a file of this name."""
    return path.endswith(INDEXED_SUFFIXES)


def is_c_or_assembly(path: str) -> bool:
    """Whether the C compiler reads it. A header among the device trees is one of them instead."""
    return path.endswith(C_OR_ASSEMBLY) and "/boot/dts/" not in path


def is_device_tree(path: str) -> bool:
    return path.endswith(DEVICE_TREES) or ("/boot/dts/" in path and path.endswith(".h"))


def is_makefile(path: str) -> bool:
    """Whether it has one of the names that Kbuild gives its own Makefiles."""
    return path.rpartition("/")[2].partition(".")[0] in ("Makefile", "Kbuild")


def is_kconfig(path: str) -> bool:
    return path.rpartition("/")[2].startswith("Kconfig")


def is_source(path: str) -> bool:
    """Whether a build might pick up a new file of this name."""
    return path.endswith(CODE_SUFFIXES + DEVICE_TREES) or is_makefile(path) or is_kconfig(path)


def is_test(path: str) -> bool:
    """Whether its name, or a folder's, says that it belongs to a test."""
    return ("test" in path or "kunit" in path) and bool(_TEST_PATH.search(path))


def is_userspace(path: str) -> bool:
    """Whether it belongs to a program that runs on the build host, or on top of the kernel.

    In usr/ and an architecture's tools/ only the C does: the rest there goes into the kernel.
    """
    if path.startswith(("tools/", "scripts/", "Documentation/")):
        return True
    return path.startswith(("usr/", "arch/")) and bool(_HOST_SOURCE.fullmatch(path))


def is_build_program(path: str) -> bool:
    """Whether it is the C of a program that the kernel's build makes, and then runs."""
    return bool(_HOST_SOURCE.fullmatch(path)) or (
        path.startswith("scripts/") and path.endswith(C_SUFFIXES)
    )


def is_kernel_code(path: str) -> bool:
    return not is_userspace(path)


def is_under(path: str, scope: str) -> bool:
    """Whether `path` is `scope` or lies inside it. The empty scope is the whole tree."""
    return not scope or path == scope or path.startswith(f"{scope}/")


def folders_above(path: str) -> list[str]:
    """The folders that hold `path`, nearest first. The last is the top one, the empty string."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts) - 1, -1, -1)]


def tree_path(root: Path, path: str) -> str:
    """Return `path` from the tree's top, with links resolved. Refuse one outside it, or in .git."""
    if "\0" in path:
        raise Refused("A path cannot hold a NUL character.")
    real = Path(os.path.realpath(root / path))
    if not real.is_relative_to(root):
        raise Refused("{0} leads outside the tree. Use a path relative to the tree's top.", path)
    relative = real.relative_to(root)
    if any(part.lower() == ".git" for part in relative.parts):
        raise Refused("{0} is git metadata. Read history with `git log` or `git show`.", path)
    return str(relative)
