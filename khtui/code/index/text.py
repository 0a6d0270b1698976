"""Which files of the work tree may hold some text. It only rules files out.

A file is ruled out only if git knows its content, no write to it has been seen since, and a segment
covers that content. So an index that is missing, damaged or behind makes a search slower, no more.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from khtui.code.index.grams import FORMAT, GramSegment
from khtui.code.index.literals import Needs
from khtui.code.index.reading import stamp_of
from khtui.code.index.segments import CorruptSegment, remove_abandoned_drafts
from khtui.core.project import Project
from khtui.kernel.watching import TreeWatch
from khtui.kernel.worktree import Worktree

LOOSE_FILES = 500
"""Up to this many contents are read in each search, rather than indexed."""
_MOST_SEGMENTS = 200


class TextIndex:
    WORKER = "khtui.code.index.gram_worker"

    def __init__(self, project: Project) -> None:
        self.root = str(project.root)
        self.folder = project.cache_dir / f"text{FORMAT}"
        self.keys: dict[str, str] = {}
        """The content that git's index has for each tracked file."""
        git, shared = project.location.git_dir, project.location.common_dir
        self._git_files = (git / "index", shared / "info/exclude", shared / "config")
        self._git_stamps: object = None
        self._worktree = project.part(Worktree)
        self._changes = project.part(TreeWatch).changes()
        self._paths: dict[str, list[str]] = {}
        self._changed: set[str] = set()
        """The new files, and the tracked ones that may not hold their key's content."""
        self._unindexable: set[str] = set()
        """Keys whose files hold something else, as with Git LFS, or are not checked out."""
        self._uncovered: set[str] = set()
        self._segments: dict[Path, GramSegment] = {}
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            while self._segments:
                self._segments.popitem()[1].close()

    @property
    def complete(self) -> bool:
        with self._lock:
            return len(self._uncovered - self._unindexable) <= LOOSE_FILES

    @property
    def disk_bytes(self) -> int:
        with self._lock:
            return sum(segment.size for segment in self._segments.values())

    def refresh(self) -> None:
        """Take in the work tree as it is now, and any segments written since."""
        with self._lock, self._changes.taken() as changed:
            stamps = list(map(stamp_of, self._git_files))
            rules = (path.rpartition("/")[2] in (".gitignore", ".git") for path in changed or ())
            if changed is None or stamps != self._git_stamps or any(rules):
                self._list()
                self._git_stamps = stamps
            elif changed:
                self._note(changed)
            if not self.complete:
                self._open_new_segments()

    def files_that_may_hold(self, needs: Needs) -> set[str]:
        """Tracked and new files, as the tree is now. Some may have been deleted."""
        with self._lock:
            self.refresh()
            keys = set[str]()
            self._with_each(lambda segment: keys.update(segment.may_hold(needs)))
            found = (self._paths.get(key, ()) for key in keys | self._uncovered)
            return self._changed.union(*found)

    def changed_files(self) -> set[str]:
        """The new files, and the tracked ones that differ from HEAD or were lately written."""
        with self._lock:
            self.refresh()
            return set(self._changed)

    def unindexed(self) -> dict[str, str]:
        """By size, since one batch has one number of rows."""
        with self._lock:
            wanted = {self._paths[key][0]: key for key in self._uncovered - self._unindexable}
        sizes = {path: (stamp_of(f"{self.root}/{path}") or (0, 0))[1] for path in wanted}
        return {path: wanted[path] for path in sorted(wanted, key=sizes.__getitem__)}

    def reread(self, paths: Iterable[str]) -> None:
        """Take note of files in which a worker did not find the expected content."""
        with self._lock:
            self._unindexable.update(self.keys.get(path, "") for path in paths)

    def check(self) -> None:
        """Read the whole index, and drop what is damaged."""
        with self._lock:
            self.refresh()
            self._with_each(GramSegment.check)

    def prune(self) -> None:
        """Stay within bounds by dropping the segments that this work tree uses least."""
        remove_abandoned_drafts(self.folder)
        with self._lock:
            used = {s: len(self._paths.keys() & s.keys) for s in self._segments.values()}
            self._drop(sorted(used, key=used.__getitem__)[:-_MOST_SEGMENTS])

    def _list(self) -> None:
        dirty, keys = self._worktree.dirty_paths(), self._worktree.staged()
        if keys != self.keys:
            self.keys, self._paths = keys, {}
            for path, key in keys.items():
                self._paths.setdefault(key, []).append(path)
            self._recount()
        self._changed = set()
        self._note(dirty)

    def _note(self, paths: set[str]) -> None:
        others = {path for path in paths if path not in self.keys}
        self._changed = (self._changed | paths) - others
        self._changed |= self._worktree.untracked_among(others) if others else set()

    def _recount(self) -> None:
        self._uncovered = set(self._paths).difference(*(s.keys for s in self._segments.values()))

    def _open_new_segments(self) -> None:
        for path in set(self.folder.glob("*.grams")) - self._segments.keys():
            try:
                self._segments[path] = GramSegment(path)
                self._uncovered.difference_update(self._segments[path].keys)
            except (CorruptSegment, OSError):
                with suppress(OSError):
                    path.unlink()

    def _with_each(self, read: Callable[[GramSegment], object]) -> None:
        damaged = []
        for segment in self._segments.values():
            try:
                read(segment)
            except CorruptSegment:
                damaged.append(segment)
        self._drop(damaged)

    def _drop(self, segments: list[GramSegment]) -> None:
        for segment in segments:
            self._segments.pop(segment.path).close()
            with suppress(OSError):
                segment.path.unlink()
        if segments:
            self._recount()
