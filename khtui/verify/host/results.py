"""Remembering results under a hash of everything they depend on."""

import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol, TypeVar

import msgspec

from khtui.core.call import Call
from khtui.core.files import write_atomically
from khtui.core.phrases import from_phrased_json, to_json, to_phrased_json
from khtui.core.project import Project
from khtui.verify.host.places import KNOWN, RESULTS, objects_dir, verify_dir

Value = TypeVar("Value")

_KEPT = 2000


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


class Remembered(Protocol):
    def get(self, key: str, kind: type[Value]) -> Value | None: ...

    def put(self, key: str, value: object) -> None: ...


class KnownOfTools:
    """What was learnt of the tools, and of no change. It is in files, for another clone to copy."""

    def __init__(self, project: Project) -> None:
        self._folder = verify_dir(project) / KNOWN

    def get(self, key: str, kind: type[Value]) -> Value | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode((self._folder / key).read_bytes(), type=kind)
        return None

    def put(self, key: str, value: object) -> None:
        write_atomically(self._folder / key, to_json(value))


class Results:
    def __init__(self, project: Project) -> None:
        self._store = project.store

    def get(self, key: str, kind: type[Value]) -> Value | None:
        rows = self._store.query("SELECT value FROM verify_results WHERE key = ?", [key])
        return from_phrased_json(rows[0][0], kind) if rows else None

    def put(self, key: str, value: object) -> None:
        self.put_all({key: value})

    def put_all(self, values: Mapping[str, object]) -> None:
        rows = [(key, to_phrased_json(value), time.time()) for key, value in values.items()]
        with self._store.transaction() as db:
            db.executemany("INSERT OR REPLACE INTO verify_results VALUES (?, ?, ?)", rows)
            db.execute(
                "DELETE FROM verify_results WHERE stored < "
                "(SELECT stored FROM verify_results ORDER BY stored DESC LIMIT 1 OFFSET ?)",
                (_KEPT,),
            )

    def clear(self) -> None:
        self._store.execute("DELETE FROM verify_results")


class _InQuarantine:
    """Reads what the person's own builds showed too, and adds nothing to that."""

    def __init__(self, call: Call, own: Remembered) -> None:
        self._folder, self._own = objects_dir(call) / call.quarantine / RESULTS, own

    def get(self, key: str, kind: type[Value]) -> Value | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            value: Value = from_phrased_json((self._folder / key).read_bytes(), kind)
            return value
        return self._own.get(key, kind)

    def put(self, key: str, value: object) -> None:
        write_atomically(self._folder / key, to_phrased_json(value), sync=False)

    def put_all(self, values: Mapping[str, object]) -> None:
        for key, value in values.items():
            self.put(key, value)


def results_for(call: Call) -> Results | _InQuarantine:
    return _InQuarantine(call, call.part(Results)) if call.quarantine else call.part(Results)


def known_for(call: Call) -> Remembered:
    own = call.part(KnownOfTools)
    return _InQuarantine(call, own) if call.quarantine else own
