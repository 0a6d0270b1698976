"""Driving the real loop against a scripted server, over real HTTP."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import khtui.demo
from khtui.agent.records import OpenQuestion, SessionView, Stopped, ToolAnswered
from khtui.core.call import Caller
from khtui.demo.server import ScriptedServer, Step, in_order
from khtui.service.following import follow
from khtui.service.local import LocalClient
from khtui.workspace import Workspace
from tests.support.repos import Repo

PROJECT = {
    path.name: path.read_text() for path in Path(khtui.demo.__file__).with_name("project").iterdir()
}
BUG, FIX = "ring->count > RING_SIZE", "ring->count == RING_SIZE"
DONE = Step("Done.")


def wait_for(holds: Callable[[], Any], seconds: float = 60) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def processes_naming(marker: str) -> dict[int, str]:
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (entry / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
            if marker in command:
                found[int(entry.name)] = command.strip()
    return found


def end_pause(command: str) -> None:
    """End a `sleep` that holds a shell command back, so that the command goes on."""
    pids = wait_for(
        lambda: [pid for pid, run in processes_naming(command).items() if run == command]
    )
    os.kill(pids[0], signal.SIGTERM)


def kill_service(root: Path) -> None:
    for pid in processes_naming(f"khtui.service {root} "):
        os.kill(pid, signal.SIGKILL)


def end_services_started_with(home: Path) -> None:
    """Each test has a home folder of its own, which marks the services that it started.

    `stop` is not enough: of several that were started at once, one may still be loading.
    """
    marker, command = os.fsencode(f"HOME={home}"), " -m khtui.service "
    ended = set()
    for pid in processes_naming(command):
        with suppress(OSError):
            if marker in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                os.kill(pid, signal.SIGTERM)
                ended.add(pid)
    wait_for(lambda: not ended or ended.isdisjoint(processes_naming(command)))


def assert_valid_history(messages: list[dict]) -> None:
    """Every call is answered at once, and every result has its call, as providers demand.

    The user and the model take turns, counted as Mistral's chat templates count them.
    """
    spoken = [each for each in messages[1:] if each["role"] != "tool" and "tool_calls" not in each]
    assert [each["role"] for each in spoken] == (["user", "assistant"] * len(spoken))[: len(spoken)]
    owed: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == owed.pop(0)
        else:
            assert not owed
            owed = [call["id"] for call in message.get("tool_calls", [])]
    assert not owed


class Agent:
    def __init__(self, repo: Repo, workspace: Workspace, server: ScriptedServer) -> None:
        self.repo, self.server = repo, server
        self.environ = os.environ | server.environ
        self.flags: dict[str, Any] = {"context.auto_scan": False}
        self.attach(workspace)
        self.session = self.client.call("session_new", SessionView).id

    def attach(self, workspace: Workspace, caller: Caller = Caller.PERSON) -> None:
        self.client = LocalClient(workspace, self.environ, caller, self.flags)

    def call(self, name: str, result: type = object, **arguments: Any) -> Any:
        return self.client.call(name, result, session=self.session, **arguments)

    def view(self) -> SessionView:
        return self.call("session_open", SessionView)

    def start(self, *steps: Step, text: str = "Do the task.", **arguments: Any) -> None:
        if steps:
            self.server.script = in_order(*steps)
        self._before = self.view()
        self.call("session_send", text=text, **arguments)

    def finish(self) -> Stopped:
        *self.records, stopped = follow(self.client, self._before)
        wait_for(lambda: not self.view().status.running)
        for request in self.server.requests:
            assert_valid_history(request["messages"])
        return stopped

    def run(self, *steps: Step, **arguments: Any) -> Stopped:
        self.start(*steps, **arguments)
        return self.finish()

    def results(self, *steps: Step) -> list[ToolAnswered]:
        """Play only the calls: the run ends at the turn limit, so nothing is verified."""
        self.flags["agent.max_turns"] = len(steps)
        self.run(*steps)
        del self.flags["agent.max_turns"]
        return [record for record in self.records if isinstance(record, ToolAnswered)]

    def question(self) -> OpenQuestion:
        return wait_for(lambda: self.view().status.question)

    @property
    def last_request(self) -> str:
        return "\n".join(str(message) for message in self.server.requests[-1]["messages"])
