"""Reaching a work tree's service, and starting it when it is not there."""

import copy
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import msgspec

from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.events import EventBatch
from khtui.core.location import Location
from khtui.core.phrases import from_phrased_json, phrase
from khtui.service.backend import Backend
from khtui.service.build import build_id
from khtui.service.protocol import (
    CANCELLED,
    MAX_REQUEST_BYTES,
    RETIRING,
    encoded,
    send,
    socket_path,
    too_large,
    type_named,
)

_START_SECONDS = 30
_SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASSWORD")


class ServiceLost(KhtuiError):
    def __init__(self) -> None:
        super().__init__("The khtui service stopped before it answered. Run the command again.")


class _Retiring(KhtuiError):
    pass


class Client(Backend):
    """Safe to share between threads: each request has its own connection."""

    def __init__(
        self,
        location: Location,
        *,
        person: bool,
        environ: Mapping[str, str] = os.environ,
        flags: Mapping[str, Any] | None = None,
        on_progress: Callable[[str], object] | None = None,
        cancel: Cancel | None = None,
        for_model: bool = False,
        outside_agent: bool = False,
    ) -> None:
        self.location = location
        self._hello = {"build": build_id(), "person": person}
        self._context = {
            "environ": dict(environ),
            "flags": dict(flags or {}),
            "for_model": for_model or outside_agent,
            "outside_agent": outside_agent,
        }
        self._on_progress = on_progress
        self._cancel = cancel or Cancel()

    def _answer(
        self, name: str, given: Sequence[object], named: Mapping[str, object], typed: bool
    ) -> tuple[Any, Any]:
        request = {"operation": name, "positional": given, "arguments": named, **self._context}
        reply = self._request("call", request)
        return reply["result"], type_named(reply["type"]) if typed else None

    def reporting_to(self, on_progress: Callable[[str], object]) -> "Client":
        other = copy.copy(self)
        other._on_progress = on_progress
        return other

    def events(self, after: int, wait: float) -> EventBatch:
        reply = self._request("events", {"after": after, "wait": wait})
        return msgspec.convert(reply["result"], EventBatch)

    def stop(self) -> bool:
        """Stop the service and its work. False when none was running."""
        if not (connection := self._connect()):
            return False
        with connection, suppress(OSError):
            send(connection, id=1, method="stop")
            connection.recv(1)  # closes when the process has gone
        return True

    def _request(self, method: str, params: Mapping[str, Any]) -> Any:
        line = encoded(id=1, method=method, params=params)
        if len(line) >= MAX_REQUEST_BYTES:
            sizes = {name: len(encoded(value=each)) for name, each in params["arguments"].items()}
            sizes["text"] = max(sizes.get("text", 0), len(encoded(value=params["positional"])))
            raise too_large(
                phrase("The `{0}` for {1}", max(sizes, key=sizes.__getitem__), params["operation"])
            )
        deadline = time.monotonic() + _START_SECONDS
        starting, insisting = None, False
        while time.monotonic() < deadline:
            if connection := self._connect():
                with connection, connection.makefile("rb") as replies:
                    if self._greet(connection, replies, insisting):
                        return self._exchange(connection, replies, method, line)
                insisting = build_id() == self._hello["build"]
            elif starting is None or (starting.poll() is not None and starting.returncode <= 0):
                # One that made way for another, or was killed, says nothing of the next.
                starting = self._start_service()
            elif starting.returncode:
                log = socket_path(self.location).with_suffix(".log").read_text().strip()
                raise KhtuiError(
                    log.rpartition("\n")[2] or phrase("The khtui service could not start.")
                )
            time.sleep(0.01)
        raise KhtuiError("The khtui service does not answer. Run `khtui stop`, then try again.")

    def _greet(self, connection: socket.socket, replies: BinaryIO, insisting: bool) -> bool:
        """Only a client that has just found its source unchanged asks a service to make way."""
        try:
            send(connection, id=0, method="hello", params=self._hello | {"outdated": not insisting})
            self._reply(replies)
        except (_Retiring, ServiceLost, ConnectionError):
            return False
        except KhtuiError:
            if insisting or build_id() != self._hello["build"]:
                raise
            return False
        return True

    def _exchange(
        self, connection: socket.socket, replies: BinaryIO, method: str, line: bytes
    ) -> Any:
        def cancel() -> None:
            with suppress(OSError):
                send(connection, method="cancel")

        try:
            self._cancel.check()
            connection.sendall(line)
            with self._cancel.waking(cancel):
                return self._reply(replies)
        except ConnectionError:
            raise ServiceLost from None
        except KeyboardInterrupt:
            with suppress(KhtuiError, OSError):
                cancel()
                if method == "call":
                    self._reply(replies)
            raise

    def _reply(self, replies: BinaryIO) -> Any:
        while (line := replies.readline()).endswith(b"\n"):
            message = from_phrased_json(line)
            if "result" in message:
                return message
            if error := message.get("error"):
                kinds = {RETIRING: _Retiring, CANCELLED: Cancelled}
                raise kinds.get(error["code"], KhtuiError)(error["message"])
            if self._on_progress:
                self._on_progress(message["params"]["text"])
        raise ServiceLost

    def _connect(self) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(socket_path(self.location)))
        except (FileNotFoundError, ConnectionError):
            connection.close()
            return None
        return connection

    def _start_service(self) -> subprocess.Popen[bytes]:
        environ = {
            name: value
            for name, value in os.environ.items()
            if name.startswith("GIT_CONFIG") or not any(word in name for word in _SECRET_WORDS)
        }
        with socket_path(self.location).with_suffix(".log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "khtui.service", self.location.root],
                cwd="/",
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
