"""An indexing process: `python -m khtui.code.index.worker ROOT FOLDER NICENESS`.

Each line of its input is a batch, {path: key}. It writes the batch's segment and answers with the
paths that did not hold the expected content. It ends with its input, so it cannot outlive khtui.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np

from khtui.code.index.reading import includes_in, read_source
from khtui.code.index.scanner import Numbers, entries_of
from khtui.code.index.segments import content_key, write_segment

_SCAN_BYTES = 2**20
"""Scanned at once: enough to hide numpy's overhead, and little enough to stay in cache."""


def index_batch(root: str, folder: Path, batch: dict[str, str]) -> list[str]:
    keys: list[str] = []
    includes: list[bytes] = []
    parts: list[Numbers] = []
    waiting: list[bytes] = []
    symbols: set[bytes] = set()
    size, surprises = 0, []
    for path, key in batch.items():
        data = read_source(f"{root}/{path}")
        if data is None or not _has_key(data, key):
            surprises.append(path)
            continue
        keys.append(key)
        includes.append(includes_in(data))
        waiting.append(data)
        if (size := size + len(data)) > _SCAN_BYTES:
            parts.append(entries_of(waiting, len(keys) - len(waiting), symbols))
            waiting, size = [], 0
    if keys:
        entries = np.concatenate([*parts, entries_of(waiting, len(keys) - len(waiting), symbols)])
        entries.sort()
        write_segment(folder, entries.tobytes(), b"\n".join(symbols), keys, includes)
    return surprises


def _has_key(data: bytes, key: str) -> bool:
    """git may have checked the content out with CRLF, which changes no word."""
    return key == content_key(data, len(key)) or key == content_key(
        data.replace(b"\r\n", b"\n"), len(key)
    )


def main(root: str, folder: str, niceness: str) -> None:
    os.nice(int(niceness))
    for line in sys.stdin:
        try:
            reply: object = index_batch(root, Path(folder), json.loads(line))
        except OSError as error:
            reply = f"{error.strerror} in {folder}"
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
