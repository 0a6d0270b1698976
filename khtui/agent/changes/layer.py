"""What a command writes to in place of the tree: an overlay, or else a private copy."""

import os
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from khtui.agent.changes.private_copy import PrivateCopy, private_copy
from khtui.core.call import Call
from khtui.core.files import is_behind_a_link
from khtui.core.sandbox import Mounter, Overlay, Sandbox, confine, program_environ
from khtui.kernel.git import Git
from khtui.kernel.writing import files_below, is_folder, stamp_of, walk

_MOUNTERS: tuple[Mounter, ...] = ("bwrap", "unshare")


class _Upper:
    """An overlay's upper folder, `files`, which holds only what the command wrote."""

    def __init__(self, git: Git, folder: Path, mounter: Mounter) -> None:
        self.overlay = Overlay.create(git.root, folder, mounter)
        self.files = folder / "upper"
        self._git, self._head = git, git.resolve("HEAD")
        self._root, self._began = git.root, time.time_ns()

    def written(self) -> dict[str, bool]:
        """Each file that the command wrote (true) or removed (false)."""
        found: dict[str, bool] = {}
        for entry in walk(self.files):
            path, mode = entry.relative_to(self.files), entry.lstat().st_mode
            if stat.S_ISDIR(mode):
                entry.chmod(0o700)  # the command may have closed it
            if not stat.S_ISDIR(mode) or "user.overlay.opaque" in os.listxattr(entry):
                found |= dict.fromkeys(self._hidden_by(path), False)
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                found[str(path)] = True
            elif stamp_of(self._root / path):
                found[str(path)] = False  # a whiteout, or a folder in a file's place
        return found

    def folders(self) -> list[str]:
        """Folders that the command left, among them all that it made."""
        return [str(each.relative_to(self.files)) for each in walk(self.files) if is_folder(each)]

    def changed_meanwhile(self, paths: set[str]) -> set[str]:
        """The paths that someone else changed in the tree while the command ran."""
        return set(filter(self._has_changed, paths))

    def _has_changed(self, path: str) -> bool:
        file = self._root / path
        if stamp_of(file):
            return file.lstat().st_ctime_ns > self._began
        folder = next(each for each in file.parents if each.exists())
        was_removed = folder.stat().st_ctime_ns > self._began
        return was_removed and bool(self._git.blob_at(self._head, path))

    def _hidden_by(self, path: Path) -> list[str]:
        folder = self._root / path
        below = () if is_behind_a_link(folder) else files_below(folder)
        return [str(each.relative_to(self._root)) for each in below]


Layer = _Upper | PrivateCopy


@contextmanager
def layer_for(call: Call, spare: bool = False) -> Iterator[Layer]:
    """With `spare`, a long command leaves the usual copy free for others."""
    cache_dir = call.project.cache_dir
    if not call.unconfined and (mounter := overlay_mounter(cache_dir, call.environ)):
        with _scratch(cache_dir.resolve() / "layers") as folder:
            yield _Upper(call.part(Git), folder, mounter)
    else:
        with private_copy(call, spare) as copy:
            yield copy


def overlay_mounter(cache_dir: Path, environ: Mapping[str, str]) -> Mounter | None:
    """What can mount an overlay here. Nothing can on NFS, or with only an old bubblewrap."""
    return _mounter(cache_dir.resolve() / "layers", program_environ(environ)["PATH"])


@lru_cache(maxsize=8)
def _mounter(home: Path, search_path: str) -> Mounter | None:
    for mounter in _MOUNTERS:
        with _scratch(home) as folder, suppress(FileNotFoundError):
            (root := folder / "probed").mkdir()
            sandbox = Sandbox(overlay=Overlay.create(root, folder, mounter))
            command = confine(["/bin/sh", "-c", ": > probe"], sandbox, root, {})
            subprocess.run(command, env={"PATH": search_path}, capture_output=True)
            if (folder / "upper" / "probe").exists():
                return mounter
    return None


@contextmanager
def _scratch(home: Path) -> Iterator[Path]:
    home.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=home))
    try:
        yield folder
    finally:
        with suppress(OSError):
            (folder / "work" / "work").chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
