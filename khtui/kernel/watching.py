"""Which files of a large work tree have changed, from inotify.

The kernel queues an event before the write that caused it returns. So reading the queue gives every
change made up to that moment, and no thread has to listen in between.
"""

import ctypes
import errno
import fcntl
import os
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from khtui.core.project import Project
from khtui.kernel.git import split_paths
from khtui.kernel.paths import is_under

WATCH_FROM_FILES = 2000
"""In a smaller tree, asking git every time is quick enough."""
_MOST_PATHS = 4000
"""With more changes than this, git is quicker."""
_MOST_FOLDERS = 50
_LOCAL = ("ext2/ext3", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "tmpfs", "overlayfs")
_EVENT = struct.Struct("iIII")
# From inotify(7): modify, attrib, close_write, both halves of a move, create and delete.
_CHANGES = 0x3CE
_OVERFLOW, _IS_FOLDER = 0x4000, 0x40000000
_ONLY_A_REAL_FOLDER = 0x3000000
# A call that gave up Python's lock would wait to get it back, once for each of 6,000 folders.
_LIBC = ctypes.PyDLL(None, use_errno=True)


class Changes:
    """One reader's place in the tree's changes."""

    def __init__(self, watch: "TreeWatch", *, local_only: bool) -> None:
        self._watch, self._local_only = watch, local_only
        self.paths: set[str] | None = None

    @contextmanager
    def taken(self) -> Iterator[set[str] | None]:
        """The files written, made or removed since the last block; None if git must be asked."""
        watch = self._watch
        with watch.lock:
            watch.catch_up()
            trusted = watch.watching if self._local_only else watch.has_queue
            paths, self.paths = self.paths, set() if trusted else None
        try:
            yield paths
        except BaseException:
            with watch.lock:
                self.paths = None
            raise


class TreeWatch:
    def __init__(self, project: Project) -> None:
        self.lock = threading.Lock()
        self._root = str(project.root)
        self._index = project.location.git_dir / "index"
        self._readers: list[Changes] = []
        self._queue: int | None = None
        self._given_up = False
        self._folders: dict[int, str] = {}

    @property
    def has_queue(self) -> bool:
        return self._queue is not None

    @property
    def watching(self) -> bool:
        """Whether every change comes as an event, so that nobody has to ask git."""
        return self.has_queue and self.is_local

    @cached_property
    def is_local(self) -> bool:
        """Whether every write passes through this kernel, which is not so on NFS."""
        kind = subprocess.run(["stat", "-f", "-c", "%T", self._root], capture_output=True).stdout
        return os.fsdecode(kind).strip() in _LOCAL

    def changes(self, *, local_only: bool = True) -> Changes:
        self._readers.append(reader := Changes(self, local_only=local_only))
        return reader

    def close(self) -> None:
        with self.lock:
            self._give_up()

    def catch_up(self) -> None:
        try:
            if self._queue is not None:
                self._take_in(self._queue)
            elif not self._given_up and self._tracked_files() >= WATCH_FROM_FILES:
                self._queue = _checked(_LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
                self._watch_anew([""])
        except OSError:  # the watches have run out
            self._give_up()

    def _tracked_files(self) -> int:
        with suppress(OSError), self._index.open("rb") as index:
            return int.from_bytes(index.read(12)[8:], "big")
        return 0

    def _give_up(self) -> None:
        if self._queue is not None:
            os.close(self._queue)
        self._queue, self._given_up = None, True
        self._tell(None)

    def _tell(self, paths: set[str] | None) -> None:
        for reader in self._readers:
            if reader.paths is not None:
                known = paths is not None and len(reader.paths) + len(paths) <= _MOST_PATHS
                reader.paths = reader.paths.union(paths or ()) if known else None

    def _take_in(self, queue: int) -> None:
        files, folders = set[str](), set[str]()
        for number, mask, name in _events(queue):
            if mask & _OVERFLOW:
                folders.add("")
            elif name and (above := self._folders.get(number)) is not None:
                (folders if mask & _IS_FOLDER else files).add(f"{above}/{name}".lstrip("/"))
        self._tell(None if folders else files)
        if folders:
            self._watch_anew(_few(folders))

    def _watch_anew(self, tops: list[str]) -> None:
        """Watch what is in these places now. A watch follows its folder, even out of the tree."""
        before = set(self._folders)
        for top in tops:
            self._folders = {n: e for n, e in self._folders.items() if not is_under(e, top)}
        while tops:
            began, watched = time.time() - 1, set(self._folders.values())
            new = [each for each in self._folders_in(tops) if each not in watched]
            # A folder made between the listing and the watch has changed the one above it.
            tops = _few([each for each in new if self._add(each) >= began])
        for number in before - self._folders.keys():
            _LIBC.inotify_rm_watch(self._queue, number)

    def _folders_in(self, tops: list[str]) -> list[str]:
        places = [f"{self._root}/{top}".rstrip("/") for top in tops]
        wanted = ("-name", ".git", "-prune", "-o", "-type", "d", "-print0")
        found = subprocess.run(["find", *places, *wanted], capture_output=True)
        if found.returncode < 0:
            raise OSError("find was killed")
        return list({path[len(self._root) + 1 :] for path in split_paths(found.stdout)})

    def _add(self, folder: str) -> float:
        """Watch a folder, and return when it last changed."""
        path = os.fsencode(f"{self._root}/{folder}")
        try:
            added = _LIBC.inotify_add_watch(self._queue, path, _CHANGES | _ONLY_A_REAL_FOLDER)
            self._folders[_checked(added)] = folder
            return os.lstat(path).st_ctime
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                raise
            return 0


def _few(folders: Collection[str]) -> list[str]:
    """The folders, or the whole tree if that is quicker to list."""
    return list(folders) if len(folders) <= _MOST_FOLDERS else [""]


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return result


def _events(queue: int) -> Iterator[tuple[int, int, str]]:
    """Each waiting event's watch, mask and name. Later ones stay, as a build may never pause."""
    (waiting,) = struct.unpack("i", fcntl.ioctl(queue, termios.FIONREAD, bytes(4)))
    data, at = os.read(queue, waiting) if waiting else b"", 0
    while at < len(data):
        number, mask, _, size = _EVENT.unpack_from(data, at)
        at += _EVENT.size + size
        yield number, mask, os.fsdecode(data[at - size : at].rstrip(b"\0"))
