"""An indexing process: `python -m khtui.code.index.worker ROOT FOLDER`.

Each line of its input is a batch, {path: key}. It writes the batch's segment and answers with the
paths that did not hold the expected content. It ends with its input, so it cannot outlive khtui.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from khtui.code.index.reading import includes_in, read_source
from khtui.code.index.scanner import Numbers, entries_of, sorted_distinct
from khtui.code.index.segments import content_key, write_segment

_SCAN_BYTES = 2**20
"""Scanned at once: enough to hide numpy's overhead, and little enough to stay in cache."""
_SLICE_BYTES = 2 * 2**20
"""Scanning takes up to forty times the text's size in memory."""
_OVERLAP_BYTES = 4096
"""So that one slice sees each word whole and in its context. The other may only overstate."""


def index_batch(root: str, folder: Path, batch: dict[str, str]) -> list[str]:
    keys: list[str] = []
    includes: list[bytes] = []
    symbols: set[bytes] = set()
    surprises: list[str] = []

    def contents() -> Iterator[bytes]:
        for key, data in expected_contents(root, batch, surprises):
            keys.append(key)
            includes.append(includes_in(data))
            yield data + _rust_definitions(data) if key in in_rust else data

    in_rust = {key for path, key in batch.items() if path.endswith(".rs")}
    entries = np.concatenate([*_scanned(contents(), symbols)])
    if keys:
        entries.sort()
        write_segment(folder, entries.tobytes(), b"\n".join(symbols), keys, includes)
    return surprises


def _rust_definitions(data: bytes) -> bytes:
    """Its definitions, and its calls such as `f::<T>()`, in the shapes that the scanner knows."""
    from khtui.code.parsing.rust import ParsedRust

    found = ParsedRust(data).definitions()
    defined = "".join(f"\nint {e.name}{';' if e.is_part else ' {};'}" for e in found).encode()
    return defined + b"".join(b"\n\t= %s();" % name for name in re.findall(rb"\b(\w+)::<", data))


def expected_contents(
    root: str, batch: dict[str, str], surprises: list[str]
) -> Iterator[tuple[str, bytes]]:
    """Each key with its content. A file that holds something else is added to `surprises`."""
    for path, key in batch.items():
        data = read_source(f"{root}/{path}")
        if data is None or not _has_key(data, key):
            surprises.append(path)
        else:
            yield key, data


def _scanned(contents: Iterator[bytes], symbols: set[bytes]) -> Iterator[Numbers]:
    """Yield index entries, scanning small files together and a large one in slices."""
    waiting: list[bytes] = []
    first = size = 0
    for number, data in enumerate(contents):
        if len(data) > _SLICE_BYTES:
            starts = range(0, len(data), _SLICE_BYTES)
            slices = (data[start : start + _SLICE_BYTES + _OVERLAP_BYTES] for start in starts)
            parts = [entries_of([each], number, symbols) for each in slices]
            yield sorted_distinct(np.concatenate(parts))
            data = b""  # it keeps its number among the others
        waiting.append(data)
        if (size := size + len(data)) > _SCAN_BYTES:
            yield entries_of(waiting, first, symbols)
            waiting, first, size = [], number + 1, 0
    yield entries_of(waiting, first, symbols)


def _has_key(data: bytes, key: str) -> bool:
    """Whether `data` is that content, perhaps checked out with CRLF, which changes no word."""
    return key == content_key(data, len(key)) or key == content_key(
        data.replace(b"\r\n", b"\n"), len(key)
    )


def serve(index: Callable[[str, Path, dict[str, str]], list[str]], root: str, folder: str) -> None:
    for line in sys.stdin:
        try:
            reply: object = index(root, Path(folder), json.loads(line))
        except OSError as error:
            reply = f"{error.strerror} in {folder}"
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve(index_batch, *sys.argv[1:])
