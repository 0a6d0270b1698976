"""Holding the gate against a shell command.

The sandbox mounts what is protected read-only. A mount cannot hold a link, a file with a second
name or one that is yet to be made, and there may be no sandbox: those are compared and put back.
"""

import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import Refused
from khtui.core.exclusions import is_glob
from khtui.core.phrases import phrase
from khtui.core.sandbox import Sandbox
from khtui.kernel.git import Git, split_paths
from khtui.kernel.writing import Content, Writer, files_below
from khtui.memory.folder import INBOX, ROOTS, Access, Writes, real
from khtui.memory.gate import GUIDES, INBOX_CLOSED, WriteGate

_MAX_MOUNTS = 500


class _State(NamedTuple):
    link: str | None = None
    content: bytes = b""
    mode: int = 0


class Watch:
    def __init__(self, call: Call, command: str) -> None:
        if INBOX in command:
            raise Refused(INBOX_CLOSED)
        self._call = call
        self._gate = gate = WriteGate(call)
        self._root = call.project.root
        self._named = [
            *(gate.memory.given / name for name in ROOTS),
            *(real(gate.memory.root / name) for name in ROOTS),
            *(self._root / each for each in gate.patterns if not is_glob(each)),
        ]
        if not call.unconfined:
            self._named = [each for each in self._named if self._reachable(each)]
        paths = self._paths()
        mountable = [each for each in paths if each.exists() and real(each) == each]
        self._mounts = set() if call.unconfined else set(mountable[:_MAX_MOUNTS])
        with (writes := call.part(Writes)).lock:
            self._before, self._earlier_writes = self._states(paths), len(writes.made)

    def confine(self, sandbox: Sandbox) -> Sandbox:
        def shown(path: Path) -> bool:
            return not any(map(path.is_relative_to, sandbox.hidden))

        mounts = sorted(filter(shown, self._mounts))
        # A mount point cannot be renamed, so nothing is moved out from under its mount.
        pinned = {each for path in mounts for each in path.parents if self._reachable(each)}
        locked = [*mounts, *(each for each in sandbox.readable if self._reachable(each))]
        writable = [*sandbox.writable, *(pinned if self._root in sandbox.writable else ())]
        inbox = real(self._gate.memory.root / INBOX)
        return replace(
            sandbox,
            readable=[*sandbox.readable, *mounts],
            writable=[each for each in writable if not any(map(each.is_relative_to, locked))],
            hidden=[*sandbox.hidden, *[inbox] * (self._reachable(inbox) and inbox.is_dir())],
        )

    def put_back(self) -> str:
        """Undo what the command did to protected files, and say so."""
        writes = self._call.part(Writes)
        with writes.lock:
            after = self._states(self._paths())
            for path, content, mode in writes.made[self._earlier_writes :]:
                if path in after:
                    self._before[path] = _State(None, content, mode)
            changed = [
                path
                for path in sorted({*self._before, *after})
                if self._before.get(path) != after.get(path)
                and (path in self._before or not self._mounted(path))
            ]
            changed = [path for path in changed if self._restore(path)]
        if not changed:
            return ""
        names = ", ".join(os.path.relpath(path, self._root) for path in changed[:20])
        return (
            f"[Protected, so khtui put back: {names}. Ask with edit_file, write_file or "
            "memory_write. The developer can see what was taken out with `khtui recover`.]"
        )

    def _reachable(self, path: Path) -> bool:
        inside = path != self._root and path.is_relative_to(self._root)
        return inside and not path.is_relative_to(self._call.project.state_dir)

    def _mounted(self, path: Path) -> bool:
        return path in self._mounts or not self._mounts.isdisjoint(path.parents)

    def _paths(self) -> list[Path]:
        paths = [*self._named, *(p for p in self._root.iterdir() if p.name.lower() in GUIDES)]
        if globs := list(filter(is_glob, self._gate.patterns)):
            listing = self._call.part(Git).run(
                *("ls-files", "-z", "--cached", "--others", "--"),
                *(spec for glob in globs for spec in (glob, f"{glob}/*")),
                env={"GIT_LITERAL_PATHSPECS": "0"},
            )
            paths += [self._root / each for each in split_paths(listing)]
        return list(dict.fromkeys(paths))

    def _states(self, paths: list[Path]) -> dict[Path, _State]:
        folders = {each for path in paths for each in path.parents if self._reachable(each)}
        files = {
            file
            for path in paths
            if real(path.parent) == path.parent
            for file in _walk(path, only_shared=path in self._mounts)
        }
        states = {}
        for path in files | set(filter(Path.is_symlink, folders)):
            if self._exposed(path) and (state := _state(path)):
                states[path] = state
        return states

    def _exposed(self, file: Path) -> bool:
        if file.is_symlink():
            return not self._mounted(file)
        if not file.is_file() or (self._mounted(file) and file.stat().st_nlink == 1):
            return False
        name = self._gate.memory.name_of(file)
        return not name or self._gate.memory.access(name) == Access.PROTECTED

    def _restore(self, path: Path) -> bool:
        before = self._before.get(path)
        if before and _state(path) == before:
            return False  # it only lost its second name
        wanted: dict[str, Content | None] = dict.fromkeys(map(str, files_below(path)))
        if before and (link := before.link):
            wanted[str(path)] = Content(lambda: os.fsencode(link), stat.S_IFLNK)
        elif before:
            wanted[str(path)] = Content(lambda: before.content, before.mode)
        elif real(path.parent) == path.parent:
            wanted[str(path)] = None
        self._call.part(Writer).write(wanted, phrase("a protected file was put back"))
        return True


def _state(path: Path) -> _State | None:
    if path.is_symlink():
        return _State(str(path.readlink()))
    return _State(None, path.read_bytes(), path.stat().st_mode & 0o777) if path.is_file() else None


def _walk(path: Path, only_shared: bool) -> Iterator[Path]:
    """`path` and what lies below it; with `only_shared`, only what has a second name there."""
    yield path
    if not path.is_symlink():
        for folder, folders, files in os.walk(path):
            for name in files if only_shared else (*folders, *files):
                if not only_shared or os.lstat(f"{folder}/{name}").st_nlink > 1:
                    yield Path(folder, name)
