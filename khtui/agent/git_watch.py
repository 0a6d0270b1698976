"""Telling the IDE when git's state changes, whoever changed it."""

import threading
from contextlib import suppress

from khtui.agent.records import SetupChanged
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.project import Project
from khtui.kernel.git_state import GitState, read_git_state

_POLL_SECONDS = 0.5


class GitWatch:
    """The service polls, since a client's calls would keep storage from ever being collected."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._once = threading.Lock()

    def start(self) -> None:
        if self._once.acquire(blocking=False):
            self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def _watch(self) -> None:
        known: GitState | None = None
        with suppress(Cancelled):
            while True:
                with suppress(KhtuiError, OSError):  # as with no commit yet
                    if (state := read_git_state(self._project)) != known:
                        known = state
                        self._project.events.emit(SetupChanged())
                self._project.closing.sleep(_POLL_SECONDS)
