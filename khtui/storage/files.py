"""Collecting files and folders. Only what is listed here goes, and no link is followed."""

import fcntl
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from khtui.core.location import cache_home, path_key
from khtui.core.project import Project
from khtui.storage.needs import Needs
from khtui.storage.rule import Cutoffs, in_lulls, stamp
from khtui.verify.guest.payload import kept_reproducers

_LEAVING = ".removed-"
_LOG = r"[0-9a-f]{12}\.(log|.+\.console)"
_SESSION = r"(\d{8}|role)-[0-9a-f]{8}"
_REBUILT = r"verify|checkers|copies|status|git-views|key-history|marks|layers|(index|text)\d+"


def collect_files(project: Project, needs: Needs, cutoffs: Cutoffs) -> None:
    doomed = list(_doomed(project, needs, cutoffs))
    leaving: list[Path] = []

    def take_away(batch: list[Path]) -> None:
        """Renaming is quick, whatever the size."""
        for path in batch:
            with suppress(FileNotFoundError):
                leaving.append(path.rename(path.with_name(_LEAVING + uuid.uuid4().hex)))

    try:
        in_lulls(project, doomed, take_away)
        for copy in _unused(project.cache_dir / "copies", r"[^.]+", cutoffs.rest):
            with copy.with_suffix(".lock").open("a") as lock, suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                in_lulls(project, [copy], take_away)
    finally:
        for path in leaving:
            _remove(path)


def _doomed(project: Project, needs: Needs, cutoffs: Cutoffs) -> Iterator[Path]:
    state, cache, jobs = project.state_dir, project.cache_dir, needs.jobs()
    for log in _unused(state / "logs", _LOG, cutoffs.rest):
        if log.name.partition(".")[0] not in jobs:
            yield log
    for session in _named(state / "sessions", _SESSION):
        if session.name not in needs.sessions_at_work:
            yield from _unused(session / "outputs", r"\d+", cutoffs.rest)
    for scratch in _unused(cache / "scratch", rf"{_SESSION}-\d+", cutoffs.rest):
        if scratch.name.rpartition("-")[0] not in needs.sessions_at_work:
            yield scratch
    if unused := _unused(kept_reproducers(project), r"[0-9a-f]{16}", cutoffs.rest):
        named = needs.reproducers()
        yield from (each for each in unused if each.name not in named)
    for name in ("status", "checkers"):
        yield from _unused(cache / name, r"[0-9a-f]{16}", cutoffs.rest)
    # While nothing is at work, whatever is in these was left by a crash.
    yield from _named(state / "drafts", r"\.khtui-.*")
    yield from _named(cache / "layers", r".+")
    for folder in _named(state / "objects", r"[0-9a-f]{2}|pack"):
        yield from _named(folder, r"tmp_(obj|pack|idx)_\w+")
    yield from _named(state / "objects", r"tmp_obj\w+")
    yield from _left_by_a_move(project)


def _left_by_a_move(project: Project) -> Iterator[Path]:
    """The cache is named after the repository's path. Pooled worktrees may hold work, and stay."""
    with suppress(FileNotFoundError):
        before = Path(os.fsdecode(stamp(project).read_bytes()))
        if before.is_absolute() and not before.exists():
            yield from _named(cache_home() / path_key(before), _REBUILT)


def _named(folder: Path, pattern: str) -> list[Path]:
    """Its entries that match, and any whose removal was cut short."""
    if folder.is_symlink() or not folder.is_dir():
        return []
    wanted = re.compile(rf"{pattern}|{re.escape(_LEAVING)}[0-9a-f]{{32}}")
    return [path for path in folder.iterdir() if wanted.fullmatch(path.name)]


def _unused(folder: Path, pattern: str, cutoff: float) -> list[Path]:
    return [path for path in _named(folder, pattern) if not _written_since(path, cutoff)]


def _written_since(path: Path, cutoff: float) -> bool:
    if cutoff == float("inf") or path.name.startswith(_LEAVING):
        return False
    try:
        if path.lstat().st_mtime >= cutoff:
            return True
        return any(_written_since(each, cutoff) for each in _named(path, r"(?s:.+)"))
    except (OSError, RecursionError):
        return True


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(OSError):  # a command, or an overlay, may have closed a folder
        path.chmod(0o700)
        for parent, names, _ in os.walk(path):
            for folder in (Path(parent, name) for name in names):
                if not folder.is_symlink():
                    folder.chmod(0o700)
    shutil.rmtree(path, ignore_errors=True)
