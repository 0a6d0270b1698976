"""Which source files the work tree holds at this moment, and the key of each one's content."""

import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from khtui.code.index.reading import Stamp, read_source, stamp_of
from khtui.code.index.segments import content_key
from khtui.core.errors import KhtuiError
from khtui.core.project import Project
from khtui.kernel.git import Git
from khtui.kernel.paths import is_indexed, is_makefile
from khtui.kernel.watching import TreeWatch
from khtui.kernel.worktree import Worktree

_AUDIT_SECONDS = 30
_SETTLED_NANOSECONDS = 2 * 10**9


class Listing:
    def __init__(self, project: Project) -> None:
        self.keys: dict[str, str] = {}
        """Each file's content key. It is replaced, never changed, so a question sees one state."""
        self.layout = 0
        """A count that grows when files come or go or a Makefile changes: includes may move."""
        self._root = str(project.root)
        self._git = project.part(Git)
        self._worktree = project.part(Worktree)
        self._digits = 40
        self._head: str | None = None
        self._committed: dict[str, str] = {}
        self._edited: dict[str, str | None] = {}
        self._makefiles: dict[str, Stamp | None] = {}
        self._hashed: dict[str, tuple[Stamp, str]] = {}
        self._lock = threading.RLock()
        self._changes = project.part(TreeWatch).changes(local_only=False)
        self._audited = 0.0

    def refresh(self) -> dict[str, str]:
        """`keys`, with every change made before this call."""
        with self._lock, self._changes.taken() as changed:
            if changed is None or any(map(self._may_change_listing, changed)):
                self._reconcile(*self._ask_git())
            elif known := [path for path in changed if path in self.keys]:
                self.reread(known)
            if time.monotonic() - self._audited > _AUDIT_SECONDS:
                self._audited = time.monotonic()
                threading.Thread(target=self._audit, daemon=True).start()
            return self.keys

    def reread(self, paths: Iterable[str]) -> None:
        with self._lock:
            found = {path: self._key_now(path) for path in paths}
            self._edited |= found
            self._publish(self.keys, found)

    def _publish(self, base: dict[str, str], edits: dict[str, str | None]) -> None:
        keys = dict(base)
        for path, key in edits.items():
            if key:
                keys[path] = key
            else:
                keys.pop(path, None)
        if keys != self.keys:
            before, self.keys = self.keys, keys
            self.layout += keys.keys() != before.keys()

    def _key_now(self, path: str) -> str | None:
        file = f"{self._root}/{path}"
        stamp = stamp_of(file)
        if path in self._hashed and self._hashed[path][0] == stamp:
            return self._hashed[path][1]
        if not stamp or os.path.realpath(file) != file or (data := read_source(file)) is None:
            return None
        key = content_key(data, self._digits)
        if time.time_ns() - stamp[3] > _SETTLED_NANOSECONDS:  # else an edit may keep the stamp
            self._hashed[path] = stamp, key
        return key

    def _ask_git(self) -> tuple[str, dict[str, str], set[str]]:
        while True:
            head = self._head_tree()
            with ThreadPoolExecutor(1) as pool:
                dirty = pool.submit(self._worktree.dirty_paths)
                committed = self._committed if head == self._head else self._list(head)
            if head == self._head_tree():
                return head, committed, dirty.result()

    def _head_tree(self) -> str:
        found = self._git.attempt("rev-parse", "-q", "--verify", "HEAD^{tree}").stdout
        return found.decode().strip()

    def _list(self, tree: str) -> dict[str, str]:
        if not tree:
            return {}
        self._digits = digits = len(tree)
        rows = self._git.fields("ls-tree", "-r", "-z", tree)
        start = len("100644 blob ")
        return {
            row[start + digits + 1 :]: row[start : start + digits]
            for row in rows
            if is_indexed(row) and row.startswith("100")
        }

    def _reconcile(self, head: str, committed: dict[str, str], dirty: set[str]) -> None:
        makefiles = {p: stamp_of(f"{self._root}/{p}") for p in dirty if is_makefile(p)}
        self.layout += head != self._head or makefiles != self._makefiles
        self._head, self._committed, self._makefiles = head, committed, makefiles
        suspects = {*filter(is_indexed, dirty), *(self._edited.keys() & committed.keys())}
        found = {path: self._key_now(path) for path in suspects}
        self._edited = {path: key for path, key in found.items() if key != committed.get(path)}
        self._publish(committed, self._edited)
        self._audited = time.monotonic()

    def _audit(self) -> None:
        """Catch what no watch reports, such as an edit made on another NFS client."""
        with suppress(KhtuiError, OSError):
            before = self.keys
            found = self._ask_git()
            with self._lock:
                if self.keys is before:
                    self._reconcile(*found)

    def _may_change_listing(self, path: str) -> bool:
        matters = is_indexed(path) or is_makefile(path) or path.endswith(".gitignore")
        return matters and path not in self.keys
