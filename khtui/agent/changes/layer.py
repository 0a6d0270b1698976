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
from khtui.core.files import remove_empty_folders, write_atomically
from khtui.core.sandbox import Overlay, Sandbox, confine, program_environ


class Layer:
    def __init__(self, root: Path, folder: Path) -> None:
        self.overlay = Overlay(root, folder / "upper", folder / "work")
        self.overlay.upper.mkdir()
        self.overlay.work.mkdir()
        self._began = time.time_ns()

    def written(self) -> dict[str, Path | None]:
        """Each file that the command wrote, or None for one that it removed."""
        root, upper = self.overlay.root, self.overlay.upper
        found: dict[str, Path | None] = {}
        for entry in _walk(upper):
            path, mode = entry.relative_to(upper), entry.lstat().st_mode
            if not stat.S_ISDIR(mode) or "user.overlay.opaque" in os.listxattr(entry):
                below = (each for each in _walk(root / path) if not _is_folder(each))
                found |= {str(each.relative_to(root)): None for each in below}
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                found[str(path)] = entry
            elif os.path.lexists(root / path) and not _is_folder(root / path):
                found[str(path)] = None  # a whiteout, or a folder in a file's place
        return found

    def changed_meanwhile(self, path: str) -> bool:
        file = self.overlay.root / path
        return os.path.lexists(file) and file.lstat().st_ctime_ns > self._began

    def apply(self, written: dict[str, Path | None]) -> None:
        for path, source in sorted(written.items(), key=lambda item: item[1] is not None):
            _put(self.overlay.root / path, source)


def _put(file: Path, source: Path | None) -> None:
    if file.parent.resolve() != file.parent:
        return  # never through a link
    if source is None or source.is_symlink():
        file.unlink(missing_ok=True)
    if source is None:
        remove_empty_folders(file.parent)
    elif source.is_symlink():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(source.readlink())
    else:
        write_atomically(file, source.read_bytes(), source.stat().st_mode & 0o777)


@contextmanager
def layer_for(call: Call) -> Iterator[Layer | None]:
    """None without the sandbox, before bubblewrap 0.11, or where the cache cannot hold one."""
    home = call.project.cache_dir / "layers"
    if call.unconfined or not _overlays_work(home, program_environ(call.environ)["PATH"]):
        yield None
        return
    with _scratch(home) as folder:
        yield Layer(call.project.root, folder)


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


@lru_cache(maxsize=8)
def _overlays_work(home: Path, search_path: str) -> bool:
    with _scratch(home) as folder:
        (root := folder / "lower").mkdir()
        sandbox = Sandbox(overlay=Layer(root, folder).overlay)
        command = confine(["/bin/sh", "-c", ": > probe"], sandbox, root, {})
        return not subprocess.run(
            command, env={"PATH": search_path}, capture_output=True
        ).returncode


def _walk(folder: Path) -> Iterator[Path]:
    """Parents first, and never through a link."""
    for entry in sorted(folder.iterdir()) if _is_folder(folder) else ():
        yield entry
        yield from _walk(entry)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
