"""Which of some files a build opens, from inotify."""

import ctypes
import os
import shutil
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from khtui.verify.host.programs import Trouble

_LIBC = ctypes.CDLL(None, use_errno=True)
_FIRST_OPEN = 0x80000020  # IN_ONESHOT | IN_OPEN
_EVENT = struct.Struct("iIII")


@contextmanager
def noting_opened(folder: Path, paths: Sequence[str]) -> Iterator[set[str]]:
    """Make the files look new to make. The set is filled when the block ends.

    Nothing else may read them meanwhile.
    """
    opened, watches = set[str](), {}
    if (queue := _LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
        raise Trouble("inotify cannot start: {0}", os.strerror(ctypes.get_errno()))
    try:
        for path in paths:
            if (file := folder / path).is_file() and not file.is_symlink():
                if file.stat().st_nlink > 1:  # another clone's build would count too
                    shutil.copy(file, own := file.with_name(".khtui-own"))
                    own.replace(file)
                os.utime(file)
                watches[_LIBC.inotify_add_watch(queue, os.fsencode(file), _FIRST_OPEN)] = path
        yield opened
        with suppress(BlockingIOError):
            events = _EVENT.iter_unpack(os.read(queue, 2 * _EVENT.size * (len(watches) + 1)))
            opened.update(watches[watch] for watch, mask, _, _ in events if mask & _FIRST_OPEN)
    finally:
        os.close(queue)
