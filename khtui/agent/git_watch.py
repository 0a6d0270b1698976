"""Telling the IDE when git's state or the files change, whoever changed them."""

import threading
import time
from contextlib import suppress

from khtui.agent.records import FilesChanged, SetupChanged
from khtui.code.index.reading import stamp_of
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.project import Project
from khtui.kernel.git import Git
from khtui.kernel.git_state import GitState, git_stamp, read_git_state
from khtui.kernel.watching import TreeWatch
from khtui.kernel.worktree import Worktree

_POLL_SECONDS = 0.5
_FILES_SECONDS = 1.5
_REST_PER_SECOND = 20
"""Where git has to be asked which files differ, it rests for this many times as long."""
_MOVED_WITH_A_BRANCH = ("refs/heads", "FETCH_HEAD", "logs/HEAD", "reftable", ".")


class GitWatch:
    """The service polls, since a client's calls would keep storage from ever being collected."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._stamp: tuple[int, ...] = ()
        self._tips = ""
        self._changes = project.part(TreeWatch).changes(local_only=False)
        self._dirty: object = None
        self._next_look = 0.0
        self._once = threading.Lock()

    def start(self) -> None:
        if self._once.acquire(blocking=False):
            self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def _branches(self) -> str:
        """Where HEAD and each branch are. git is asked only when its files have changed."""
        project, git = self._project, self._project.part(Git)
        files = (project.location.common_dir / name for name in _MOVED_WITH_A_BRANCH)
        stamp = (*git_stamp(project), *(f.stat().st_ctime_ns for f in files if f.exists()))
        if stamp != self._stamp:
            listing = ("for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes")
            self._stamp, self._tips = stamp, git.answer(*listing) + git.answer("rev-parse", "HEAD")
        return self._tips

    def _were_files_written(self) -> bool:
        project, began = self._project, time.monotonic()
        if began < self._next_look:
            return False
        self._next_look = began + _FILES_SECONDS
        with self._changes.taken() as written:
            if project.part(TreeWatch).watching:
                return written != set()
        dirty = {p: stamp_of(project.root / p) for p in project.part(Worktree).dirty_paths()}
        self._next_look += (time.monotonic() - began) * _REST_PER_SECOND
        before, self._dirty = self._dirty, dirty
        return dirty != before

    def _watch(self) -> None:
        known: tuple[GitState, str] | None = None
        with suppress(Cancelled):
            while True:
                with suppress(KhtuiError, OSError):  # as with no commit yet
                    if (state := (read_git_state(self._project), self._branches())) != known:
                        known = state
                        self._project.events.emit(SetupChanged())
                    if self._were_files_written():
                        self._project.events.emit(FilesChanged())
                self._project.closing.sleep(_POLL_SECONDS)
