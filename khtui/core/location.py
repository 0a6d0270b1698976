"""Where a work tree is, and where khtui keeps what belongs to it."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from khtui.core.errors import KhtuiError


@dataclass(frozen=True)
class Location:
    root: Path
    git_dir: Path
    common_dir: Path

    @property
    def state_dir(self) -> Path:
        """What must last. `git clean` cannot reach it, and all worktrees share it."""
        return self.common_dir / "khtui"

    @property
    def name(self) -> str:
        """Which of the repository's work trees this is, wherever its folder is moved."""
        return os.path.relpath(self.git_dir, self.common_dir)

    @property
    def cache_dir(self) -> Path:
        """What can be rebuilt, shared by the repository's worktrees."""
        return cache_home() / path_key(self.common_dir)


def cache_home() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("khtui")


def path_key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def git_environ(environ: Mapping[str, str]) -> dict[str, str]:
    """Enough for git to find its settings: no keys, and no GIT_DIR from a calling hook."""
    kept = ("PATH", "HOME", "XDG_CONFIG_HOME", "SUDO_UID", "EMAIL")
    prefixes = ("GIT_CONFIG", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CEILING_", "GIT_EXEC_PATH")
    passed = {k: v for k, v in environ.items() if k in kept or k.startswith(prefixes)}
    return passed | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"}


def find_git() -> str:
    if not (git := shutil.which("git")):
        raise KhtuiError("git is not installed. Run: sudo apt-get install git")
    return git


def locate(start: Path | None = None) -> Location:
    """Find the work tree that holds `start`: by default KERNEL_SRC, or the current folder."""
    start = start or Path(os.environ.get("KERNEL_SRC") or ".").expanduser().absolute()
    if not start.is_dir():
        raise KhtuiError("{0} is not a folder. Set KERNEL_SRC to a git checkout of Linux.", start)
    query = ["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"]
    found = subprocess.run(
        [find_git(), "rev-parse", *query],
        cwd=start,
        env=git_environ(os.environ),
        capture_output=True,
        check=False,
    )
    if found.returncode:
        reason = os.fsdecode(found.stderr).strip()
        if "not a git repository" not in reason:
            raise KhtuiError("git cannot open {0}: {1}", start, reason)
        raise KhtuiError(
            "{0} is not inside a git work tree. Change to a git checkout of Linux, set KERNEL_SRC "
            "to one, or try `khtui --demo`.",
            start,
        )
    return Location(*(Path(os.fsdecode(line)).resolve() for line in found.stdout.splitlines()))
