"""Writing files whole, and locking them."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from khtui.core.cancel import Cancel


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, sync: bool = True) -> None:
    """Readers see the old content or the new, never a part. With `sync`, so does a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(path.parent, data, mode, sync=sync) as draft:
        draft.replace(path)


@contextmanager
def drafted(folder: Path, data: bytes, mode: int, *, sync: bool = True) -> Iterator[Path]:
    """A file that is whole and on disk, to be renamed into its place."""
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".khtui-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            if sync:
                os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def is_behind_a_link(path: Path) -> bool:
    return path.parent.resolve() != path.parent


def remove_empty_folders(folder: Path) -> None:
    while folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
        folder = folder.parent


@contextmanager
def locked(path: Path, cancel: Cancel, waiting: Callable[[], object] = str) -> Iterator[None]:
    """Hold `path` against other threads and processes. A holder that dies frees it."""
    from filelock import FileLock, Timeout  # slow to import, and most commands lock nothing

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        waiting()
        cancel.check()
        try:
            lock.acquire(cancel_check=lambda: cancel.requested)
        except Timeout:
            cancel.check()
            raise
    try:
        yield
    finally:
        lock.release()
