"""One service per work tree: started on demand, gone when idle."""

import fcntl
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import msgspec

from khtui.core.call import Caller
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.load_settings import load_settings
from khtui.core.location import Location
from khtui.core.operations import find_operation
from khtui.core.phrases import phrase
from khtui.service import protocol
from khtui.service.protocol import send
from khtui.storage.background import collect_when_quiet
from khtui.workspace import Workspace

_DRAIN_SECONDS = 5
_CALL_SECONDS = 2
_LONGEST_LOG = 2**20


def serve(location: Location, build: str) -> None:
    """Serve until idle or stopped. Return at once if another process already does."""
    path = protocol.socket_path(location)
    with path.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        idle_seconds = load_settings(location, os.environ).service_idle_seconds
        path.unlink(missing_ok=True)
        if (log := path.with_suffix(".log")).exists() and log.stat().st_size > _LONGEST_LOG:
            log.write_bytes(b"")
        with Workspace(location) as workspace, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen(128)
            service = _Service(workspace, listener, build)
            signal.signal(signal.SIGTERM, lambda *_: service.retire())
            service.run(idle_seconds)
            path.unlink(missing_ok=True)
            service.drain()
        if not log.exists() or not log.stat().st_size:
            log.unlink(missing_ok=True)
    os._exit(0)  # closes `stop`'s connection only now, and waits for no thread


class _Service:
    def __init__(self, workspace: Workspace, listener: socket.socket, build: str) -> None:
        self._workspace = workspace
        self._project = workspace.project
        self._listener = listener
        self._build = build
        self._store_file = self._project.store.path.stat()
        self._connections: set[socket.socket] = set()
        self._calls: set[socket.socket] = set()
        self._last_used = time.monotonic()
        self._retiring = False

    def run(self, idle_seconds: float) -> None:
        threading.Thread(target=collect_when_quiet, args=[self._project], daemon=True).start()
        while not self._retiring and not self._repository_gone():
            if self._connections or self._project.jobs.busy:
                self._last_used = time.monotonic()
            elif time.monotonic() - self._last_used > idle_seconds:
                break
            if select.select([self._listener], [], [], 1)[0]:
                with suppress(OSError):
                    connection, _ = self._listener.accept()
                    self._connections.add(connection)
                    threading.Thread(target=self._attend, args=[connection], daemon=True).start()

    def retire(self) -> None:
        self._retiring = True
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def drain(self) -> None:
        """Let cancelled work record how it ended."""
        self.retire()
        self._project.closing.request(phrase("the service was stopped"))
        deadline = time.monotonic() + _DRAIN_SECONDS
        while (self._project.jobs.busy or self._calls) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _repository_gone(self) -> bool:
        try:
            self._project.root.stat()  # a linked worktree moves without the store
            return not os.path.samestat(self._store_file, self._project.store.path.stat())
        except OSError:
            return True

    def _attend(self, connection: socket.socket) -> None:
        try:
            with connection, connection.makefile("rb") as requests, suppress(OSError):
                self._converse(connection, requests)
                connection.shutdown(socket.SHUT_RDWR)
        finally:
            self._last_used = time.monotonic()
            self._calls.discard(connection)
            self._connections.discard(connection)

    def _converse(self, connection: socket.socket, requests: BinaryIO) -> None:
        request: dict[str, Any] = {}
        caller = Caller.PROGRAM
        try:
            request = _read(requests)
            if request["method"] == "stop":
                self.retire()
                threading.Event().wait()
            caller = self._greet(**request["params"])
            send(connection, id=request["id"], result=self._build)
            request = _read(requests)
            if request["method"] == "events":
                reply = {"result": self._workspace.events(**request["params"])}
            else:
                self._calls.add(connection)
                reply = self._call(connection, caller, **request["params"])
            send(connection, caller is Caller.PERSON, id=request["id"], **reply)
        except ConnectionError:
            raise
        except Exception as error:
            code = protocol.CANCELLED if isinstance(error, Cancelled) else protocol.FAILED
            if self._retiring and request.get("method") == "hello":
                code = protocol.RETIRING
            failure = {"code": code, "message": explain(error)}
            send(connection, caller is Caller.PERSON, id=request.get("id"), error=failure)

    def _stays_busy(self) -> bool:
        """A call that is no job, such as a commit, gets a moment to end."""
        deadline = time.monotonic() + _CALL_SECONDS
        while self._calls and not self._project.jobs.busy and time.monotonic() < deadline:
            time.sleep(0.02)
        return bool(self._calls) or self._project.jobs.busy

    def _greet(self, build: str, person: bool, outdated: bool = False) -> Caller:
        if build != self._build and outdated:  # it could only start this build again
            raise KhtuiError("khtui was upgraded while this one ran. Quit, and start it again.")
        if build != self._build and self._stays_busy():
            raise KhtuiError(
                "Another version of khtui is still working in this tree. "
                "Wait for it, or end its work with `khtui stop`."
            )
        if build != self._build or self._repository_gone():
            self.retire()
        if self._retiring:
            raise KhtuiError("The service is stopping.")
        return Caller.PERSON if person else Caller.PROGRAM

    def _call(
        self,
        connection: socket.socket,
        caller: Caller,
        operation: str,
        arguments: dict[str, object],
        environ: dict[str, str],
        flags: dict[str, Any],
        positional: Sequence[object] = (),
        for_model: bool = False,
        outside_agent: bool = False,
    ) -> dict[str, Any]:
        cancel, sending = Cancel(), threading.Lock()

        def report(text: str) -> None:
            with sending, suppress(OSError):
                send(connection, method="progress", params={"text": text})

        def await_cancel() -> None:
            with suppress(OSError):
                if connection.recv(1024):
                    cancel.request()

        threading.Thread(target=await_cancel, daemon=True).start()
        asked = find_operation(operation)
        result = self._workspace.call(
            operation,
            asked.by_name(positional) | arguments,
            caller=Caller.OUTSIDE_AGENT if outside_agent else caller,
            environ=environ,
            flags=flags,
            cancel=cancel,
            on_progress=report,
            for_model=for_model,
        )
        return {"result": result, "type": protocol.name_of_type(asked.result_type)}


def _read(requests: BinaryIO) -> dict[str, Any]:
    line = requests.readline(protocol.MAX_REQUEST_BYTES)
    if len(line) == protocol.MAX_REQUEST_BYTES:
        raise protocol.too_large(phrase("The request"))
    if not line.endswith(b"\n"):
        raise ConnectionResetError
    return msgspec.json.decode(line, type=dict[str, Any])
