"""Confining a program with bubblewrap: no network, no keys, and only the files it needs."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from khtui.core.phrases import phrase
from khtui.core.text import decode, first_line

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group"),
    *("nsswitch.conf", "hosts", "localtime", "os-release", "perl", "ssl/openssl.cnf"),
)
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "*-linux*", "*-elf")
_PASSED = ("ARCH", "CROSS_COMPILE", "LLVM", "LLVM_IAS")


Mounter = Literal["bwrap", "unshare", "copy"]
"""What mounts an overlay, as bubblewrap can from 0.11 on. A copy of the tree needs no mounter."""
# Relative names, since a mount's options cannot hold every path.
_MOUNT_THEN_RUN = (
    'cd "$0" && mount -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work '
    'overlay merged && exec "$@"'
)


@dataclass(frozen=True)
class Overlay:
    """Writes to `root` go to `upper` in `folder` instead, or to `folder` if that is a copy."""

    root: Path
    folder: Path
    mounter: Mounter

    @classmethod
    def create(cls, root: Path, folder: Path, mounter: Mounter) -> "Overlay":
        for name in ("upper", "work", "merged"):
            (folder / name).mkdir()
        (folder / "lower").symlink_to(root)
        return cls(root, folder, mounter)

    def wrap(self, bwrap: list[str]) -> list[str]:
        """The start of a command line, with whatever must run before bubblewrap."""
        if self.mounter != "unshare":
            return bwrap
        as_before = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
        mounting = ["unshare", "-Urm", "/bin/sh", "-c", _MOUNT_THEN_RUN, str(self.folder)]
        return [*mounting, *bwrap, *as_before]

    def mount(self) -> list[str]:
        root, folder = str(self.root), self.folder
        if self.mounter == "bwrap":
            return ["--overlay-src", root, "--overlay", f"{folder}/upper", f"{folder}/work", root]
        return ["--bind", str(folder if self.mounter == "copy" else folder / "merged"), root]


@dataclass(frozen=True)
class Sandbox:
    """What a program sees beyond the system and the toolchain. The deepest path wins."""

    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    """Folders that appear empty, and files that cannot be opened."""
    stand_ins: Mapping[Path, Path] = field(default_factory=dict)
    """Places at which something else is shown, read-only."""
    devices: Sequence[Path] = ()
    network: bool = False
    overlay: Overlay | None = None


def program_environ(environ: Mapping[str, str]) -> dict[str, str]:
    """The only variables a program inherits, in the sandbox or out of it."""
    return {name: environ[name] for name in _PASSED if environ.get(name)} | {
        "PATH": os.pathsep.join(map(str, _search_path(environ))),
        "HOME": "/tmp",
        "LC_ALL": "C",
        "TERM": "dumb",
    }


def confine(
    argv: Sequence[str], sandbox: Sandbox, cwd: Path, environ: Mapping[str, str]
) -> list[str]:
    """The bubblewrap command line that runs `argv`."""
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for system in _SYSTEM:
        if Path(system).is_symlink():
            command += ["--symlink", str(Path(system).readlink()), system]
        else:
            command += ["--ro-bind-try", system, system]
    readable = [*(Path("/etc", name) for name in _ETC), *_toolchain(environ), *sandbox.readable]
    if sandbox.network:
        command.append("--share-net")
        readable.append(Path("/etc/resolv.conf"))
    mounts = {path: ["--ro-bind-try", str(path), str(path)] for path in readable}
    overlay = sandbox.overlay
    direct = (p for p in sandbox.writable if not (overlay and p.is_relative_to(overlay.root)))
    mounts |= {path: ["--bind", str(path), str(path)] for path in direct}
    if overlay:
        command, mounts[overlay.root] = overlay.wrap(command), overlay.mount()
    mounts |= {path: ["--dev-bind-try", str(path), str(path)] for path in sandbox.devices}
    for path in sandbox.hidden:
        mounts[path] = [*(["--ro-bind", os.devnull] if path.is_file() else ["--tmpfs"]), str(path)]
    for path, shown in sandbox.stand_ins.items():
        mounts[path] = ["--ro-bind", str(shown), str(path)]
    for path in sorted(mounts, key=lambda path: len(path.parts)):
        command += mounts[path]
    return [*command, "--chdir", str(cwd), "--", *argv]


@lru_cache(maxsize=8)
def sandbox_problem(search_path: str) -> str | None:
    """Why bubblewrap cannot start here, or None when it can."""
    if not shutil.which("bwrap", path=search_path):
        return phrase("bubblewrap is not installed (sudo apt-get install bubblewrap)")
    probe = subprocess.run(
        confine(["/bin/sh", "-c", ":"], Sandbox(), Path("/"), {}),
        env={"PATH": search_path},
        capture_output=True,
        check=False,
    )
    if probe.returncode:
        return phrase("bubblewrap cannot start here ({0})", first_line(decode(probe.stderr), 200))
    return None


def _search_path(environ: Mapping[str, str]) -> list[Path]:
    """Version managers' shims are left out: they work only with the whole home folder."""
    folders = map(Path, environ.get("PATH", os.defpath).split(os.pathsep))
    usable = (folder for folder in folders if folder.is_absolute() and os.access(folder, os.X_OK))
    return [folder for folder in usable if folder.name != "shims"]


def _toolchain(environ: Mapping[str, str]) -> Iterator[Path]:
    """Program folders outside the system's, each with the libraries installed beside it."""
    prefixes = (environ.get(name, "") for name in ("CROSS_COMPILE", "LLVM"))
    named = [Path(prefix.rpartition("/")[0]) for prefix in prefixes if prefix.startswith("/")]
    home = Path(environ.get("HOME", "/"))
    for folder in (*_search_path(environ), *named):
        if any(map(folder.is_relative_to, _SYSTEM)) or home.is_relative_to(folder):
            continue
        yield folder
        if folder.name == "bin" and folder.parent != home:
            for pattern in _BESIDE_BIN:
                yield from folder.parent.glob(pattern)
