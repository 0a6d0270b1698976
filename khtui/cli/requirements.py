"""The programs that verification needs, for `khtui doctor`."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from khtui.core.sandbox import program_environ
from khtui.kernel.arch import current_arch, how_to_get_compiler, installed_targets, target_for
from khtui.verify.guest.machines import KVM, MACHINES, VIRTME_FIX
from khtui.verify.host.programs import PACKAGES
from khtui.verify.requirements import Requirement

_GROUP = "toolchain"
_APT = "sudo apt-get install"
_PURPOSES = {
    "make": "runs the builds",
    "perl": "runs checkpatch and kernel-doc",
    "flex": "builds Kconfig",
    "bison": "builds Kconfig",
    "bc": "generates a kernel header",
    "sparse": "checks types and address spaces (L2)",
    "spatch": "runs the Coccinelle scripts (L2)",
}
_SPEED_UPS = {"ccache": "makes repeated builds quick", "distcc": "spreads builds over a farm"}
_HEADERS = {"gelf.h": "libelf-dev", "openssl/bio.h": "libssl-dev"}


def for_building(environ: Mapping[str, str]) -> list[Requirement]:
    def program(name: str, purpose: str) -> Requirement:
        found = shutil.which(name, path=program_environ(environ)["PATH"])
        fix = f"{_APT} {PACKAGES.get(name, name)}"
        return Requirement(_GROUP, name, bool(found), found or purpose, fix, name in _SPEED_UPS)

    arch = current_arch(environ)
    target = target_for(arch, environ)
    others = [each.arch for each in installed_targets(environ) if each != target]
    return [
        Requirement(
            _GROUP,
            f"compiler for {arch}",
            bool(target),
            target.compiler if target else "builds the change (L3)",
            how_to_get_compiler(arch, environ),
        ),
        *(program(name, purpose) for name, purpose in (_PURPOSES | _SPEED_UPS).items()),
        *(
            Requirement(
                _GROUP,
                header,
                Path("/usr/include", header).exists(),
                "builds the kernel's host programs",
                f"{_APT} {package}",
            )
            for header, package in _HEADERS.items()
        ),
        Requirement(
            _GROUP,
            "cross compilers",
            bool(others),
            ", ".join(others) or "build other architectures' code",
            how_to_get_compiler("x86" if arch == "arm64" else "arm64", environ),
            optional=True,
        ),
    ]


def for_booting(environ: Mapping[str, str]) -> list[Requirement]:
    """The other levels work without any of it."""
    group, found = "booting (L4)", []
    for name, purpose, fix in (
        *(
            (m.qemu, f"boots {m.cpu} kernels", f"{_APT} {m.qemu_package}")
            for m in MACHINES.values()
        ),
        ("cpio", "packs the guest's files", f"{_APT} cpio"),
        ("busybox", "gives the guest a shell", f"{_APT} busybox-static"),
        ("rsync", "installs kselftests", f"{_APT} rsync"),
        ("virtme-run", "gives the guest the host's programs", VIRTME_FIX),
    ):
        place = shutil.which(name, path=environ.get("PATH"))
        found.append(Requirement(group, name, bool(place), place or purpose, fix, optional=True))
    usable, purpose = os.access(KVM, os.R_OK | os.W_OK), "runs the guest faster than emulation does"
    fix = "sudo usermod -aG kvm $USER"
    return [*found, Requirement(group, str(KVM), usable, purpose, fix, optional=True)]
