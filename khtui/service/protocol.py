"""What the service and its clients agree on.

A connection carries newline-delimited JSON-RPC 2.0: `hello`, then one of `call`, `events` or
`stop`. During a call the service may send `progress`, and the client `cancel`. Hanging up
cancels nothing, so work outlives a terminal.
"""

import os
import socket
import stat
from pathlib import Path
from typing import Any

import msgspec

from khtui.core.errors import KhtuiError
from khtui.core.location import Location, path_key

FAILED, RETIRING, CANCELLED = 1, 2, 3
MAX_REQUEST_BYTES = 64 * 2**20


def socket_path(location: Location) -> Path:
    """Under /tmp, as for tmux: XDG_RUNTIME_DIR is removed at logout, and NFS has no sockets."""
    folder = Path(f"/tmp/khtui-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise KhtuiError(f"{folder} is not a folder that only you can open. Remove it.")
    return folder / f"{path_key(location.root)}.sock"


def send(connection: socket.socket, **message: Any) -> None:
    connection.sendall(encoded(**message))


def too_large(what: str) -> KhtuiError:
    return KhtuiError(
        f"{what} is over the limit of {MAX_REQUEST_BYTES >> 20} MiB for one request. "
        "Send less, or save it as a file and name that."
    )


def encoded(**message: Any) -> bytes:
    message["jsonrpc"] = "2.0"
    try:
        line = msgspec.json.encode(message)
    except UnicodeEncodeError:  # file names and environments need not be UTF-8
        import json

        line = json.dumps(msgspec.to_builtins(message), ensure_ascii=False).encode(errors="replace")
    return line + b"\n"
