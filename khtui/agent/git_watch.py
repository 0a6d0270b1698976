"""Telling the IDE when git's state changes, whoever changed it."""

import threading
from contextlib import suppress

from khtui.agent.records import SetupChanged
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.project import Project
from khtui.kernel.git import Git
from khtui.kernel.git_state import GitState, git_stamp, read_git_state

_POLL_SECONDS = 0.5
_MOVED_WITH_A_BRANCH = ("refs/heads", "FETCH_HEAD", "logs/HEAD", "reftable", ".")


class GitWatch:
    """The service polls, since a client's calls would keep storage from ever being collected."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._stamp: tuple[int, ...] = ()
        self._tips = ""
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

    def _watch(self) -> None:
        known: tuple[GitState, str] | None = None
        with suppress(Cancelled):
            while True:
                with suppress(KhtuiError, OSError):  # as with no commit yet
                    if (state := (read_git_state(self._project), self._branches())) != known:
                        known = state
                        self._project.events.emit(SetupChanged())
                self._project.closing.sleep(_POLL_SECONDS)
