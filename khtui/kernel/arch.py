"""Architectures as Kbuild names them, and the compilers that build them."""

import os
import platform
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass

from khtui.core.phrases import phrase

# As scripts/subarch.include turns `uname -m` into ARCH.
_MACHINES = (
    ("i.86|x86_64", "x86"),
    ("sun4u", "sparc64"),
    ("aarch64.*|arm64", "arm64"),
    ("arm.*", "arm"),
    ("s390x", "s390"),
    ("ppc.*", "powerpc"),
    ("mips.*", "mips"),
    ("sh[234].*", "sh"),
    ("riscv.*", "riscv"),
    ("loongarch.*", "loongarch"),
)
_SOURCE_FOLDERS = {
    "i386": "x86",
    "x86_64": "x86",
    "sparc32": "sparc",
    "sparc64": "sparc",
    "parisc64": "parisc",
}
# Debian's name first, then those of other distributions and of kernel.org's compilers.
_TRIPLES = {
    "x86": ("x86_64-linux-gnu", "x86_64-linux"),
    "arm64": ("aarch64-linux-gnu", "aarch64-linux"),
    "arm": ("arm-linux-gnueabihf", "arm-linux-gnueabi", "arm-linux-gnu"),
    "riscv": ("riscv64-linux-gnu", "riscv64-linux"),
    "powerpc": ("powerpc64le-linux-gnu", "powerpc64-linux-gnu", "powerpc64-linux"),
    "s390": ("s390x-linux-gnu", "s390-linux"),
    "mips": ("mips-linux-gnu", "mipsel-linux-gnu", "mips64-linux-gnu", "mips-linux"),
    "loongarch": ("loongarch64-linux-gnu", "loongarch64-linux"),
    "sparc": ("sparc64-linux-gnu", "sparc64-linux"),
    "parisc": ("hppa-linux-gnu", "hppa-linux"),
    "m68k": ("m68k-linux-gnu", "m68k-linux"),
    "alpha": ("alpha-linux-gnu", "alpha-linux"),
    "sh": ("sh4-linux-gnu", "sh4-linux"),
    "arc": ("arc-linux-gnu", "arc-linux"),
    "openrisc": ("or1k-elf", "or1k-linux"),
}
_LLVM_ARCHES = ("x86", "arm64", "arm", "riscv", "powerpc", "s390", "mips", "loongarch", "hexagon")


@dataclass(frozen=True)
class Target:
    """An architecture and the toolchain that builds it."""

    arch: str
    cross_compile: str = ""
    llvm: str = ""

    @property
    def srcarch(self) -> str:
        return srcarch(self.arch)

    @property
    def compiler(self) -> str:
        return self._program("gcc", "clang")

    @property
    def objdump(self) -> str:
        return self._program("objdump", "llvm-objdump")

    def _program(self, gnu: str, llvm: str) -> str:
        if not self.llvm:
            return self.cross_compile + gnu
        if self.llvm.endswith("/"):
            return self.llvm + llvm
        return llvm + self.llvm if self.llvm.startswith("-") else llvm

    @property
    def make_variables(self) -> list[str]:
        return [f"ARCH={self.arch}", f"CROSS_COMPILE={self.cross_compile}", f"LLVM={self.llvm}"]


def srcarch(arch: str) -> str:
    """Return the folder under arch/ that ARCH=`arch` builds."""
    return _SOURCE_FOLDERS.get(arch, arch)


def host_arch() -> str:
    machine = platform.machine()
    return next((arch for pattern, arch in _MACHINES if re.fullmatch(pattern, machine)), machine)


def current_arch(environ: Mapping[str, str]) -> str:
    return environ.get("ARCH") or host_arch()


def current_srcarch(environ: Mapping[str, str]) -> str:
    return srcarch(current_arch(environ))


def arch_of(path: str) -> str | None:
    """Return the SRCARCH that a path belongs to; None for code that all share."""
    parts = path.split("/")
    if parts[0] != "arch" or len(parts) < 3:
        return None
    return "um" if parts[1:3] == ["x86", "um"] else parts[1]


def target_for(arch: str, environ: Mapping[str, str]) -> Target | None:
    """Return the toolchain that builds `arch` here, or None when none is installed."""
    folder, llvm = srcarch(arch), environ.get("LLVM", "")
    is_current = folder == current_srcarch(environ)
    if is_current and environ.get("CROSS_COMPILE"):
        choices = [Target(arch, environ["CROSS_COMPILE"], llvm)]
    elif folder in (srcarch(host_arch()), "um") or (
        llvm and (is_current or folder in _LLVM_ARCHES)
    ):
        choices = [Target(arch, "", llvm)]
    else:
        triples = _TRIPLES.get(folder, (f"{folder}-linux",))
        choices = [Target(arch, f"{triple}-") for triple in triples]
    search_path = environ.get("PATH", os.defpath)
    return next((each for each in choices if shutil.which(each.compiler, path=search_path)), None)


def installed_targets(environ: Mapping[str, str]) -> list[Target]:
    """Return every architecture that can be built here, the current one first."""
    others = [arch for arch in _TRIPLES if arch != current_srcarch(environ)]
    found = (target_for(arch, environ) for arch in (current_arch(environ), *others))
    return [target for target in found if target]


def how_to_get_compiler(arch: str, environ: Mapping[str, str]) -> str:
    folder = srcarch(arch)
    if folder == current_srcarch(environ) and environ.get("CROSS_COMPILE"):
        return phrase("put {0}gcc on PATH, or correct CROSS_COMPILE", environ["CROSS_COMPILE"])
    if environ.get("LLVM") and folder in _LLVM_ARCHES:
        return "sudo apt-get install clang lld llvm"
    if folder == srcarch(host_arch()):
        return "sudo apt-get install build-essential"
    if folder in _TRIPLES:
        return f"sudo apt-get install gcc-{_TRIPLES[folder][0].replace('_', '-')}"
    return phrase("put {0}-linux-gcc on PATH", folder)
