"""Running the person's own commands for events: in order, and beside the turn, never in it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from khtui.core.call import Call
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase, to_json
from khtui.core.process import run_process
from khtui.core.project import Project
from khtui.core.text import first_line
from khtui.memory.model import Happening

_MOST_WAITING = 1000
_GRACE_SECONDS = 5


class UsersCommands:
    def __init__(self, _project: Project) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._room = threading.Semaphore(_MOST_WAITING)
        self._cancel = Cancel()
        self.problems: dict[str, str] = {}
        """How the last run of each command failed."""

    def start(self, call: Call, event: Happening) -> None:
        for command in getattr(call.settings.memory.hooks, event.point):
            if not self._room.acquire(blocking=False):
                self._command_failed(command, "was skipped, as {0} runs are waiting", _MOST_WAITING)
                continue
            with suppress(RuntimeError):  # khtui is shutting down
                self._pool.submit(self._run, call, command, event)

    def close(self) -> None:
        timer = threading.Timer(_GRACE_SECONDS, self._cancel.request)
        timer.start()
        self._pool.shutdown()
        timer.cancel()

    def _run(self, call: Call, command: str, event: Happening) -> None:
        seconds = call.settings.memory.hooks.seconds
        try:
            # Not in the tree: there, `./script` or `make` would run what the model wrote.
            done = run_process(
                ["/bin/sh", "-c", command],
                cwd=call.project.state_dir,
                env={**call.environ, "KHTUI_TREE": str(call.project.root)},
                cancel=self._cancel,
                timeout=seconds,
                stdin=to_json(event) + b"\n",
            )
        except (KhtuiError, OSError) as error:
            self._command_failed(command, "did not run: {0}", error)
            return
        finally:
            self._room.release()
        if done.timed_out:
            self._command_failed(command, "was killed after {0:g} s", seconds)
        elif done.status:
            said = first_line(done.output, 200)
            self._command_failed(command, "ended with status {0}: {1}", done.status, said)
        else:
            self.problems.pop(command, None)

    def _command_failed(self, command: str, template: str, *values: object) -> None:
        what = phrase(template, *values)
        self.problems[command] = phrase("Your command `{0}` {1}", first_line(command), what)
