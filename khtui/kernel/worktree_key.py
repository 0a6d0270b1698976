"""The key under which a work tree's own state is stored, which a move of its folder keeps."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.core.location import Location, cache_home, locate, path_key
from khtui.core.project import Project

_TABLES = ("sessions", "graph_draft")
_BY_PATH = "WHERE worktree GLOB '/*'"
_MAIN = "."


def worktree_key(project: Project) -> str:
    """The work tree's `Location.name`. What 0.2.0 stored under a full path is first renamed."""
    query = " UNION ".join(f"SELECT worktree FROM {table} {_BY_PATH}" for table in _TABLES)
    paths = {row[0] for row in project.store.query(query)}
    names = _names(project.location, paths) if paths else {}
    for path, name in (names | {str(project.root): project.location.name}).items():
        with suppress(FileNotFoundError):
            unsent_file(project, path).rename(unsent_file(project, name))
    if paths:
        with project.store.transaction() as db:
            for table in _TABLES:
                update = f"UPDATE OR IGNORE {table} SET worktree = ?2 WHERE worktree = ?1"
                db.executemany(update, names.items())
                db.execute(f"UPDATE {table} SET worktree = 'gone' || worktree {_BY_PATH}")
    return project.location.name


def unsent_file(project: Project, key: str) -> Path:
    return project.state_dir / "unsent" / path_key(Path(key))


def _names(location: Location, paths: Collection[str]) -> dict[str, str]:
    """The name of the work tree that was at each path. A linked one that was removed has none."""
    linked = {
        str(Path(os.fsdecode(file.read_bytes())).parent): f"worktrees/{file.parent.name}"
        for file in location.common_dir.glob("worktrees/*/gitdir")
    }
    names = {path: _present_name(location, Path(path)) or linked.get(path) for path in paths}
    main_is_known = _MAIN in names.values()
    for path in (Path(path) for path, name in list(names.items()) if not name):
        namesake = f"worktrees/{path.name}"  # git names a worktree after its first folder
        if (cache_home() / path_key(path / ".git")).is_dir():  # only a main tree has this cache
            names[str(path)] = _MAIN
        elif namesake in linked.values():
            names[str(path)] = namesake
        elif not main_is_known and not any(cache_home().glob(f"*/status/{path_key(path)}")):
            names[str(path)] = _MAIN
    return {path: name for path, name in names.items() if name}


def _present_name(location: Location, path: Path) -> str | None:
    with suppress(KhtuiError, OSError):
        there = locate(path)
        if (there.root, there.common_dir) == (path, location.common_dir):
            return there.name
    return None
