"""A task in the real service, held at a known point while something goes wrong."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from khtui.agent.records import SessionView, Stopped, UserSaid
from khtui.core.location import locate
from khtui.demo.server import Step, in_order
from khtui.service.client import Client
from khtui.service.protocol import socket_path
from tests.support.agent import assert_valid_history, processes_naming, wait_for


class Task:
    HOLD = Step("Held.")
    """In a script: the next reply is not sent until `go_on`."""

    def __init__(self, repo, server):
        self.repo, self.server, self.location = repo, server, locate(repo.root)
        self.environ = os.environ | server.environ
        self.session = None
        self.held, self._released = threading.Event(), threading.Event()

    def call(self, name, result=object, /, **arguments):
        flags = {"context.auto_scan": False}
        client = Client(self.location, person=True, environ=self.environ, flags=flags)
        return client.call(name, result, **arguments)

    def view(self):
        return self.call("session_open", SessionView, session=self.session)

    def start(self, *steps, text="Do the task."):
        play = in_order(*steps)

        def script(request):
            if (step := play(request)) is not self.HOLD:
                return step
            self.held.set()
            self._released.wait()
            return play(request)

        self.server.script = script
        self.session = self.view().id
        self.call("session_send", session=self.session, text=text)
        if self.HOLD in steps:
            assert self.held.wait(60)

    def go_on(self):
        self._released.set()

    def finish(self) -> Stopped:
        self.go_on()
        wait_for(lambda: not self.view().status.running)
        for request in self.server.requests:
            assert_valid_history(request["messages"])
        return self.view().records[-1]

    def said(self):
        return [each.text for each in self.view().records if isinstance(each, UserSaid)]

    def serve_with_mount(self, options: str, folder: Path) -> Path:
        """Start the service with a tmpfs of its own on `folder`, and give the way into it."""
        if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
            pytest.skip("needs user namespaces, to mount a disk")
        folder.mkdir(parents=True)
        as_before = ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]
        self._service = subprocess.Popen(
            [
                *("unshare", "-Urm", "sh", "-c"),
                f'mount -t tmpfs -o {options} none "$0" && exec "$@"',
                *(folder, *as_before, sys.executable, "-P", "-m", "khtui.service", self.repo.root),
            ]
        )
        wait_for(socket_path(self.location).exists)
        return Path(f"/proc/{self._service.pid}/root{folder}")

    def processes(self):
        """Those that name the tree or the cache, or run in either."""
        places = (str(self.repo.root), os.environ["XDG_CACHE_HOME"])
        found = {pid: run for place in places for pid, run in processes_naming(place).items()}
        for pid, run in processes_naming("").items():
            with suppress(OSError):
                if str(Path(f"/proc/{pid}/cwd").readlink()).startswith(places):
                    found[pid] = run
        return found


@pytest.fixture
def task(project, server):
    """Whatever happened, stopping the service leaves no process."""
    yield (task := Task(project, server))
    task.go_on()
    Client(task.location, person=False).stop()
    wait_for(lambda: not task.processes(), 10)
