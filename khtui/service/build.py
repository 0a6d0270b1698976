"""Telling whether two processes run the same khtui."""

import os
import zlib
from collections.abc import Iterator

import khtui


def build_id() -> str:
    """Differs after an upgrade, a reinstall, or a `git pull` into an editable install.

    KHTUI_BUILD stands in for the files, for someone who edits them while khtui runs.
    """
    source = os.environ.get("KHTUI_BUILD")
    if not source:
        source = f"{zlib.crc32(repr(sorted(_files(khtui.__path__[0]))).encode()):x}"
    return f"{khtui.__version__}+{source}"


def _files(folder: str) -> Iterator[tuple[str, int, int]]:
    for entry in os.scandir(folder):
        if entry.name.startswith((".", "#", "__pycache__")) or entry.name.endswith("~"):
            continue
        try:
            if entry.is_dir():
                yield from _files(entry.path)
            else:
                seen = entry.stat()
                yield entry.name, seen.st_size, seen.st_mtime_ns
        except FileNotFoundError:
            continue  # git is replacing it
