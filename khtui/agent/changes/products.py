"""The ignored files that a session's commands made, for as long as nobody else changes them."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from khtui.core.files import write_atomically
from khtui.kernel.writing import Stamp, stamp_of


class Products:
    def __init__(self, root: Path, session_folder: Path) -> None:
        self._root, self._file = root, session_folder / "products"

    def among(self, paths: Collection[str]) -> set[str]:
        stamps = self._stamps() if paths else {}
        known = ((path, stamps.get(os.fsencode(path))) for path in paths)
        return {path for path, stamp in known if stamp and stamp == stamp_of(self._root / path)}

    def add(self, paths: Collection[str]) -> None:
        if paths:
            stamps = {os.fsencode(path): stamp_of(self._root / path) for path in paths}
            write_atomically(self._file, msgspec.msgpack.encode(self._stamps() | stamps))

    def _stamps(self) -> dict[bytes, Stamp]:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.msgpack.decode(self._file.read_bytes(), type=dict[bytes, Stamp])
        return {}
