"""What the Makefiles and Kconfig files say, before and after the change."""

import threading
from functools import partial

from khtui.core.project import Project
from khtui.kernel.kbuild import Kbuild
from khtui.kernel.kconfig import Kconfig
from khtui.verify.context import Verification


def _latest_kconfigs(_project: Project) -> dict[str, tuple[str, Kconfig]]:
    """By architecture, with the tree that it was read from. Reading one takes a second."""
    return {}


class Layout:
    def __init__(self, verification: Verification) -> None:
        self._verification = verification
        self._kbuilds: dict[tuple[str, str], Kbuild] = {}
        self._kconfigs: dict[tuple[str, str], Kconfig] = {}
        self._latest = verification.call.part(_latest_kconfigs)
        self._lock = threading.Lock()
        with verification.checkout.showing(verification.tree) as source:
            self._source = source

    def read(self, tree: str, path: str) -> bytes | None:
        """A file that did not change is in the checkout, whichever of the two trees it shows."""
        if path in self._verification.changed_paths:
            return self._verification.git.read_at(tree, path)
        try:
            file = (self._source / path).resolve()
            return file.read_bytes() if file.is_relative_to(self._source.resolve()) else None
        except (OSError, ValueError, RuntimeError):
            return None

    def text(self, path: str, tree: str = "") -> str:
        return (self.read(tree or self._verification.tree, path) or b"").decode(errors="replace")

    def kbuild(self, srcarch: str, tree: str = "") -> Kbuild:
        """It is not shared between threads, since it reads as it is asked."""
        tree = tree or self._verification.tree
        key = (f"{srcarch} {threading.get_ident()}", tree)
        if key not in self._kbuilds:
            self._kbuilds[key] = Kbuild(partial(self.read, tree), srcarch)
        return self._kbuilds[key]

    def kconfig(self, srcarch: str, tree: str = "") -> Kconfig:
        key = (srcarch, tree or self._verification.tree)
        with self._lock:
            if key not in self._kconfigs:
                self._kconfigs[key] = self._reused(*key) or Kconfig(
                    partial(self.read, key[1]), srcarch
                )
                self._latest[srcarch] = key[1], self._kconfigs[key]
            return self._kconfigs[key]

    def _reused(self, srcarch: str, tree: str) -> Kconfig | None:
        if srcarch not in self._latest:
            return None
        earlier, kconfig = self._latest[srcarch]
        changed = (change.path for change in self._verification.git.changes(earlier, tree))
        return None if any(p in kconfig.files or "Kconfig" in p for p in changed) else kconfig
