"""A module in a repository of its own, and the kernels that it is built against."""

import os
import posixpath
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.files import locked
from khtui.core.location import locate
from khtui.core.project import Project
from khtui.kernel.arch import current_srcarch
from khtui.kernel.git import Git, split_paths

KERNEL_SIGN = "scripts/Kbuild.include"
"""The file that marks a tree as a kernel's, to be checked with the kernel's programs."""
_LISTS_A_MODULE = r"^[[:space:]]*obj-(m|\$[({]CONFIG_[[:alnum:]_]+[)}])[[:space:]]*[:+]?=.*\.o"
_MOST_KERNELS = 16


class BuiltKernel(NamedTuple):
    folder: Path
    source: Path
    """The same folder, unless it was built with `O=` or is a distribution's headers."""
    release: str


def is_kernel(git: Git, tree: str) -> bool:
    return git.blob_at(tree, KERNEL_SIGN) is not None


def module_folder(git: Git, tree: str) -> str | None:
    """The folder to give as `M=`; None if the tree is a kernel, or lists no module."""
    if is_kernel(git, tree):
        return None
    grep = ("grep", "-lzE", _LISTS_A_MODULE, tree, "--", "*Makefile", "*Kbuild")
    listed = split_paths(git.attempt(*grep, env={"GIT_LITERAL_PATHSPECS": "0"}).stdout)
    folders = [posixpath.dirname(each.partition(":")[2]) for each in listed]
    return posixpath.commonpath(folders) if folders else None


def kernel_folders(call: Call) -> list[Path]:
    """Those that `verify.kdirs` or KDIR names, or else the running kernel's."""
    named = call.settings.verify.kdirs or list(
        filter(None, call.environ.get("KDIR", "").split(":"))
    )
    if len(named) > _MOST_KERNELS:
        raise KhtuiError("That is {0} kernels. One run takes {1}.", len(named), _MOST_KERNELS)
    running = [f"/lib/modules/{os.uname().release}/build"]
    root = call.project.main.root
    return list(dict.fromkeys((root / Path(n).expanduser()).resolve() for n in named or running))


def named_kernels(call: Call) -> dict[str, BuiltKernel]:
    """By release, or by folder where two have the same one."""
    kernels = [built_kernel(folder) for folder in kernel_folders(call)]
    releases = [each.release for each in kernels]
    return {k.release if releases.count(k.release) == 1 else str(k.folder): k for k in kernels}


def built_kernel(folder: Path) -> BuiltKernel:
    release = folder / "include/config/kernel.release"
    if not (release.is_file() and (folder / "Module.symvers").is_file()):
        raise KhtuiError(
            "{0} is no built kernel. Set KDIR to one, or install your kernel's headers.", folder
        )
    return BuiltKernel(folder, source_of(folder), release.read_text(errors="replace").strip())


def source_of(folder: Path) -> Path:
    """Kbuild leaves a Makefile in an `O=` folder that only includes the real one."""
    makefile = folder / "Makefile"
    for line in makefile.read_text(errors="replace").split("\n")[:9] if makefile.is_file() else ():
        if line.startswith("include /") and line.endswith("/Makefile"):
            return Path(line.removeprefix("include ")).parent.resolve()
    return folder


class KernelProjects:
    """The kernels' own projects, opened from a module's. Each keeps its own index and builds."""

    SHARED_BY_WORKTREES = True

    def __init__(self, _project: Project) -> None:
        self._open: dict[Path, Project] = {}

    def entered(self, call: Call, source: Path) -> Call:
        """The call as if made in the kernel's checkout, or else in a copy of its headers."""
        with locked(call.project.cache_dir / "kernels.lock", call.cancel):
            if source not in self._open:
                root = source if is_checkout(source) else _copy_of_headers(call, source)
                self._open[source] = Project(locate(root))
        return replace(call, project=self._open[source], excluded=())

    def close(self) -> None:
        for project in self._open.values():
            project.close()


def is_checkout(source: Path) -> bool:
    return (source / ".git").exists()


def _copy_of_headers(call: Call, source: Path) -> Path:
    """The index lists files by git, so they are copied into a repository."""
    copy = call.project.cache_dir / "kernel-headers"
    stamp, wanted = copy / ".git" / "from", f"{source} {(source / 'Makefile').stat().st_mtime_ns}"
    if not (stamp.exists() and stamp.read_text() == wanted):
        call.progress("reading the headers in {0}", source)
        shutil.rmtree(copy, ignore_errors=True)
        for part in ("include", f"arch/{current_srcarch(call.environ)}/include"):
            shutil.copytree(source / part, copy / part, ignore_dangling_symlinks=True)
        call.part(Git).run("init", "-q", cwd=copy, private=False)
        stamp.write_text(wanted)
    return copy
