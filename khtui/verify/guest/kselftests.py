"""Choosing the kselftests for a change, and building them for the guest."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from khtui.core.errors import KhtuiError
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.kernel.kbuild_syntax import assignments
from khtui.kernel.kconfig import read_config
from khtui.kernel.maintainers import file_patterns, subsystems_of
from khtui.verify.guest.machines import Machine
from khtui.verify.guest.payload import Payload
from khtui.verify.guest.steps import GuestStep
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import last_words

FOLDER = "tools/testing/selftests"
SKIPPED = 4
"""The exit status of a test that could not run here."""
_TIMEOUT = re.compile(r"^timeout=(\d+)", re.M)


class Selftests:
    """The kselftest collections of one git tree."""

    def __init__(self, git: Git, tree: str) -> None:
        self._git = git
        self._tree = tree
        self.collections = {
            found["value"].strip()
            for _, found in assignments(self._read(f"{FOLDER}/Makefile"))
            if found["variable"] in ("TARGETS", "TARGETS_HOTPLUG")
            if re.fullmatch(r" *[\w/-]+", found["value"])
        }

    def holding(self, path: str) -> str | None:
        """Return the collection that a file of the selftests belongs to."""
        found = [name for name in self.collections if f"{path}/".startswith(f"{FOLDER}/{name}/")]
        return max(found, key=len, default=None)

    def covering(self, source: Path, paths: Iterable[str]) -> list[str]:
        """Return the collections that MAINTAINERS lists with the files, or else named like them."""
        found: set[str] = set()
        for path in paths:
            found |= self._listed_beside(source, path) or self._named_like(path)
        return sorted(found)

    def require(self, names: Iterable[str]) -> None:
        if unknown := sorted(collections_of(names) - self.collections):
            raise KhtuiError("{0}/Makefile lists no collection {1}.", FOLDER, ", ".join(unknown))

    def options(self, names: Iterable[str]) -> list[str]:
        """Return the options that the collections' `config` files ask to have on."""
        files = (self._read(f"{FOLDER}/{name}/config") for name in sorted(collections_of(names)))
        return [
            name for text in files for name, on in read_config(text).items() if on in ("y", "m")
        ]

    def install(
        self,
        objects: ObjectTree,
        machine: Machine,
        payload: Payload,
        names: list[str],
        seconds: int,
    ) -> list[GuestStep]:
        """Build the named tests and put them in the guest. Returns a step for each test."""
        collections = sorted(collections_of(names) & self.collections)
        if not collections:
            return []
        # Their Makefiles do not track headers, so nothing from an earlier build is kept.
        built = objects.path / "kselftest"
        shutil.rmtree(built, ignore_errors=True)
        variables = [f"TARGETS={' '.join(collections)}", "SKIP_TARGETS=", "FORCE_TARGETS=1"]
        variables += [f"INSTALL_PATH={built}/installed"]
        variables += [] if machine.is_host else ["USERLDFLAGS=-static"]
        for arguments in (["headers"], ["-C", FOLDER, *variables, "install"]):
            if (done := objects.make(self._tree, arguments)).status:
                raise KhtuiError("The kselftests do not build: {0}", last_words(done.output))
        installed = payload.copy_in(built / "installed", "kselftest")
        return [
            _step(installed, test, seconds)
            for test in (installed / "kselftest-list.txt").read_text(errors="replace").split()
            if test.partition(":")[0] in collections and {test, test.partition(":")[0]} & {*names}
        ]

    def _listed_beside(self, source: Path, path: str) -> set[str]:
        for subsystem in subsystems_of(source, path):
            patterns = file_patterns(source, subsystem)
            if names := {name for pattern in patterns if (name := self.holding(pattern))}:
                return names
        return set()

    def _named_like(self, path: str) -> set[str]:
        file = PurePosixPath(path)
        for word in (file.stem, *reversed(file.parent.parts)):
            names = {word, f"{word}s", f"{word}rs", f"filesystems/{word}"} & self.collections
            if names and word not in ("lib", "core"):
                return names
        return set()

    def _read(self, path: str) -> str:
        return decode(self._git.read_at(self._tree, path) or b"")


def collections_of(names: Iterable[str]) -> set[str]:
    return {name.partition(":")[0] for name in names}


def _step(installed: Path, test: str, seconds: int) -> GuestStep:
    collection, _, program = test.partition(":")
    settings = installed / collection / "settings"
    own = _TIMEOUT.search(settings.read_text(errors="replace")) if settings.is_file() else None
    seconds = max(seconds, int(own[1]) if own else 0)
    return GuestStep("kselftest", test, f"./{program}", seconds, f"kselftest/{collection}")
