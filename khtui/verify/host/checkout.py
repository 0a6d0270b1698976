"""The private checkout, where any git tree is laid out for the tools to read."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from khtui.core.call import Call
from khtui.core.files import locked, write_atomically
from khtui.kernel.git import Blob, Git, GitError
from khtui.kernel.laying_out import write_files
from khtui.verify.host import neighbours
from khtui.verify.host.ahead import Ahead
from khtui.verify.host.places import lock_of, verify_dir, written_by_builds


def _wanted(call: Call) -> Path:
    return call.project.cache_dir / "verify.wanted"


class Checkout:
    """One folder that moves from tree to tree, so that make rebuilds only what differs."""

    def __init__(self, call: Call, name: str = "source") -> None:
        self._is_shared = name == "source"  # the others are built in
        home = verify_dir(call.project)
        self.path = (home if self._is_shared else written_by_builds(call, home)) / name
        self._call = call
        self._git = call.part(Git)
        self._stamp = self.path.with_name(f"{name}.trees")
        self._shown = ""
        self._readers = 0
        self._changed = threading.Condition()

    @classmethod
    @contextmanager
    def open(cls, call: Call) -> Iterator["Checkout"]:
        """Lock the checkout, and with it the rest of the verification cache."""
        lock = lock_of(call.project.cache_dir)

        def waiting() -> None:
            call.progress("waiting for another verification")
            if not call.spare:
                _wanted(call).touch()

        with call.part(Ahead).giving_way_to(call), locked(lock, call.cancel, waiting):
            _wanted(call).unlink(missing_ok=True)
            yield cls(call)

    @property
    def is_wanted(self) -> bool:
        """Whether someone waits for it, who may be in another worktree's service."""
        return _wanted(self._call).exists()

    @contextmanager
    def showing(self, tree: str) -> Iterator[Path]:
        """Hold the folder at `tree`. Threads share it; one that wants another tree waits."""
        with self._changed:
            self._changed.wait_for(lambda: self._shown == tree or not self._readers)
            if self._shown != tree:
                self._shown = ""
                self._move_to(tree)
                self._shown = tree
            self._readers += 1
        try:
            yield self.path
        finally:
            with self._changed:
                self._readers -= 1
                self._changed.notify_all()

    def _move_to(self, tree: str) -> None:
        # The stamp lists every tree that a file here may come from, so a move can be cut short.
        held = self._stamp.read_text().split() if self._stamp.exists() else []
        if held == [tree] and self.path.is_dir():
            return
        try:
            stale = {each.path: each.after for old in held for each in self._git.changes(old, tree)}
        except GitError:
            held = []
        if held and self.path.is_dir():
            if self._is_shared:
                neighbours.note_move(self.path, stale)
            write_atomically(self._stamp, " ".join([*held, tree]).encode())
        else:
            stale = self._start_afresh(tree)
        self._remove([path for path, blob in stale.items() if not blob])
        write_files(self._git, self.path, {path: blob for path, blob in stale.items() if blob})
        write_atomically(self._stamp, tree.encode())

    def _start_afresh(self, tree: str) -> dict[str, Blob | None]:
        """Empty the folder, or share another clone's. Return the files to write or remove."""
        self._call.progress("making a private checkout")
        self._stamp.unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        files = self._git.blobs_at(tree, ["."], "-r")
        if self._is_shared:
            neighbours.offer(self._call, self.path)
            changes = neighbours.start_from_another(self._call, self.path, tree, len(files))
            if changes is not None:
                return {each.path: each.after for each in changes}
            shutil.rmtree(self.path, ignore_errors=True)
        return dict(files)

    def _remove(self, paths: list[str]) -> None:
        for path in paths:
            file = self.path / path
            if file.parent.resolve() != self.path.resolve() / Path(path).parent:
                continue  # behind what is now a link
            with suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
                file.unlink()
