"""Reading a source file, whatever has become of it."""

import os
import re
import stat

from khtui.code.parsing import c_lexis

MAX_FILE_BYTES = 64 * 2**20
"""Larger files are left out of the graph. The kernel's largest header has 23 MiB."""
INCLUDE = re.compile(c_lexis.INCLUDE.encode())
Stamp = tuple[int, int, int, int]


def stamp_of(path: str | os.PathLike[str]) -> Stamp | None:
    """What changes when a file does; None if it is not there."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def read_source(path: str) -> bytes | None:
    """Return a file's content; None for a missing or huge file, a link, a folder or a pipe."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode) or found.st_size > MAX_FILE_BYTES:
            return None
        return os.read(descriptor, found.st_size)
    except OSError:
        return None
    finally:
        os.close(descriptor)


def includes_in(data: bytes) -> bytes:
    """Return the names that `data` includes, one a line, each with its opening `<` or `"`."""
    last = data.rfind(b"include")
    return b"\n".join(INCLUDE.findall(data, 0, last + 4096)) if last >= 0 else b""
