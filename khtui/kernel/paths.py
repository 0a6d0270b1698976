"""What a path in the tree holds, and keeping one from a model or a client inside the tree."""

import os
import posixpath
from pathlib import Path

from khtui.core.errors import Refused


def is_kernel_code(path: str) -> bool:
    return not path.startswith(("tools/", "scripts/", "Documentation/"))


def is_makefile(path: str) -> bool:
    return posixpath.basename(path).partition(".")[0] in ("Makefile", "Kbuild")


def is_kconfig(path: str) -> bool:
    return posixpath.basename(path).startswith("Kconfig")


def is_source(path: str) -> bool:
    """Whether a build might pick up a new file of this name."""
    endings = (".c", ".h", ".S", ".rs", ".dts", ".dtsi", ".dtso")
    return path.endswith(endings) or is_makefile(path) or is_kconfig(path)


def tree_path(root: Path, path: str) -> str:
    """`path` relative to the tree after links are resolved. Outside it, or in .git, is refused."""
    if "\0" in path:
        raise Refused("A path cannot hold a NUL character.")
    real = Path(os.path.realpath(root / path))
    if not real.is_relative_to(root):
        raise Refused("{0} leads outside the tree. Use a path relative to the tree's top.", path)
    relative = real.relative_to(root)
    if any(part.lower() == ".git" for part in relative.parts):
        raise Refused("{0} is git metadata. Read history with `git log` or `git show`.", path)
    return str(relative)
