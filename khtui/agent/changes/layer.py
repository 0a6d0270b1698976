"""An overlay over the tree, which catches exactly what one command writes."""

import os
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from khtui.core.call import Call
from khtui.core.sandbox import Mounter, Overlay, Sandbox, confine, program_environ
from khtui.kernel.writing import Content, files_below, is_folder, walk

_MOUNTERS: tuple[Mounter, ...] = ("bwrap", "unshare")


class Layer:
    def __init__(self, root: Path, folder: Path, mounter: Mounter) -> None:
        self.overlay = Overlay.create(root, folder, mounter)
        self._began = time.time_ns()

    def written(self) -> dict[str, Content | None]:
        """Each file that the command wrote, or None for one that it removed."""
        root, upper = self.overlay.root, self.overlay.folder / "upper"
        found: dict[str, Content | None] = {}
        for entry in walk(upper):
            path, mode = entry.relative_to(upper), entry.lstat().st_mode
            if stat.S_ISDIR(mode):
                entry.chmod(0o700)  # the command may have closed it
            if not stat.S_ISDIR(mode) or "user.overlay.opaque" in os.listxattr(entry):
                found |= {str(each.relative_to(root)): None for each in self._hidden_by(path)}
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                found[str(path)] = _content(entry, mode)
            elif self.replaces_a_file(str(path)):
                found[str(path)] = None  # a whiteout, or a folder in a file's place
        return found

    def replaces_a_file(self, path: str) -> bool:
        return self._in_tree(Path(path)) and not is_folder(self.overlay.root / path)

    def changed_meanwhile(self, path: str) -> bool:
        file = self.overlay.root / path
        return self.replaces_a_file(path) and file.lstat().st_ctime_ns > self._began

    def _hidden_by(self, path: Path) -> list[Path]:
        return list(files_below(self.overlay.root / path)) if self._in_tree(path) else []

    def _in_tree(self, path: Path) -> bool:
        file = self.overlay.root / path
        return os.path.lexists(file) and file.parent.resolve() == file.parent


@contextmanager
def layer_for(call: Call) -> Iterator[Layer | None]:
    """None without the sandbox, or where no overlay can be mounted, as with a cache on NFS."""
    home, search_path = call.project.cache_dir / "layers", program_environ(call.environ)["PATH"]
    if call.unconfined or not (mounter := _mounter(home, search_path)):
        yield None
        return
    with _scratch(home) as folder:
        yield Layer(call.project.root, folder, mounter)


def _content(entry: Path, mode: int) -> Content:
    if stat.S_ISLNK(mode):
        return Content(lambda: os.fsencode(entry.readlink()), mode)
    entry.chmod(0o600)
    return Content(entry.read_bytes, mode | stat.S_IRUSR)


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
