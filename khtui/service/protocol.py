"""What the service and its clients agree on.

A connection carries newline-delimited JSON-RPC 2.0: `hello`, then one of `call`, `events` or
`stop`. During a call the service may send `progress`, and the client `cancel`. Hanging up
cancels nothing, so work outlives a terminal. A call's reply names its result's type, so that a
client imports that type and not the operation. A person's replies carry their phrases.
"""

import os
import socket
import stat
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from khtui.core.errors import KhtuiError
from khtui.core.location import Location, path_key
from khtui.core.phrases import to_builtins, to_json, to_phrased_json

FAILED, RETIRING, CANCELLED = 1, 2, 3
MAX_REQUEST_BYTES = 64 * 2**20
_SPELT_OTHERWISE = {
    NoneType: "types:NoneType",
    UnionType: "typing:Union",
    Union: "typing:Union",
    ...: "builtins:Ellipsis",
}


def socket_path(location: Location) -> Path:
    """Under /tmp, as for tmux: XDG_RUNTIME_DIR is removed at logout, and NFS has no sockets."""
    folder = Path(f"/tmp/khtui-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise KhtuiError("{0} is not a folder that only you can open. Remove it.", folder)
    return folder / f"{path_key(location.root)}.sock"


def send(connection: socket.socket, phrased: bool = False, **message: Any) -> None:
    connection.sendall(encoded(phrased, **message))


def name_of_type(kind: Any) -> list[Any]:
    """Spell a type as JSON: `list[Row]` is ["builtins:list", ["khtui.ledger.entries:Row"]]."""
    origin, inside = get_origin(kind) or kind, get_args(kind)
    if origin is Literal:
        return name_of_type(type(inside[0]))
    name = _SPELT_OTHERWISE.get(origin) or f"{origin.__module__}:{origin.__qualname__}"
    return [name, *map(name_of_type, inside)]


def type_named(spelt: list[Any]) -> Any:
    kind = resolve_name(spelt[0])
    return kind[tuple(map(type_named, spelt[1:]))] if spelt[1:] else kind


def too_large(what: str) -> KhtuiError:
    return KhtuiError(
        "{0} is over the limit of {1} MiB for one request. Send less, or save it as a file and "
        "name that.",
        what,
        MAX_REQUEST_BYTES >> 20,
    )


def encoded(phrased: bool = False, **message: Any) -> bytes:
    message["jsonrpc"] = "2.0"
    try:
        line = to_phrased_json(message) if phrased else to_json(message)
    except UnicodeEncodeError:  # file names and environments need not be UTF-8
        import json

        line = json.dumps(to_builtins(message), ensure_ascii=False).encode(errors="replace")
    return line + b"\n"
