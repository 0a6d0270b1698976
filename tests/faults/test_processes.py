"""A client that goes away, a service that is killed, and an upgrade under both."""

import os
import socket

import pytest

import khtui
from khtui.agent.records import PatchView
from khtui.core.errors import KhtuiError
from khtui.demo.server import calling
from khtui.service import client, protocol
from khtui.service.build import build_id
from tests.support.agent import BUG, DONE, FIX, kill_service, processes_naming, wait_for

EDIT = calling("edit_file", path="ring.c", old=BUG, new=FIX)


def test_a_request_is_carried_out_although_its_connection_drops(task, server):
    task.session = task.view().id
    arguments = {"session": task.session, "text": "Sent, and hung up."}
    call = {"operation": "session_send", "arguments": arguments, "flags": {}}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(protocol.socket_path(task.location)))
        hello = {"build": build_id(), "person": True}
        protocol.send(connection, id=0, method="hello", params=hello)
        connection.recv(1024)
        protocol.send(connection, id=1, method="call", params=call | {"environ": task.environ})
    wait_for(lambda: server.requests)
    assert task.finish().outcome == "done"
    assert task.said() == ["Sent, and hung up."]


@pytest.mark.parametrize("sandbox", ["true", "false"])
def test_a_killed_service_loses_no_edit_and_takes_its_command_with_it(task, project, sandbox):
    task.environ["KH_SANDBOX"] = sandbox
    pause = f"sleep 61.{os.getpid()}"
    task.start(EDIT, calling("shell", command=f"{pause} & {pause}"), DONE)
    wait_for(lambda: list(processes_naming(pause).values()).count(pause) == 2)
    kill_service(project.root)
    wait_for(lambda: not processes_naming(pause), 10)
    assert "khtui was stopped" in task.finish().summary
    assert task.said() == ["Do the task."]
    assert FIX in task.call("session_patch", PatchView, session=task.session).diff


def test_an_upgrade_waits_for_a_busy_service(task, monkeypatch):
    task.start(EDIT, task.HOLD, DONE)
    with monkeypatch.context() as upgraded:
        upgraded.setattr(khtui, "__version__", "999")
        with pytest.raises(KhtuiError, match="Another version of khtui is still working"):
            task.view()
    assert task.finish().summary.startswith("It builds")


def test_an_ide_from_before_an_upgrade_says_so_and_leaves_the_new_service_alone(task, monkeypatch):
    with monkeypatch.context() as before:
        before.setattr(khtui, "__version__", "0")
        old = client.Client(task.location, person=True)
    task.view()
    service = processes_naming(f"khtui.service {task.repo.root}")
    with pytest.raises(KhtuiError, match="khtui was upgraded"):
        old.events(0, 0)
    assert processes_naming(f"khtui.service {task.repo.root}") == service
