"""The repositories in a tree, their key files, and the secrets in those and in git's settings."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from khtui.code.index.reading import Stamp, stamp_of
from khtui.context import credentials
from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_excluded, is_glob, is_key_file, matcher
from khtui.core.location import Location, locate
from khtui.core.project import Project
from khtui.kernel.git import SUBMODULE, Git, GitError
from khtui.kernel.watching import TreeWatch

_REST_PER_SECOND = 200
"""Listing a kernel tree takes a while, so readers share a survey for this many times as long."""
_LONGEST_REST_SECONDS = 30


class Tracked(NamedTuple):
    """What a repository's index lists."""

    stamp: Stamp | None
    paths: list[str]
    key_files: list[str]
    key_blobs: set[str]
    submodules: list[str]


@dataclass(frozen=True)
class Repository:
    """The tree's repository, a submodule, or a clone inside it. Paths start at its own top."""

    location: Location
    settings: list[tuple[str, str]]
    tracked: Tracked
    untracked: list[str]
    key_files: list[str]
    inner: list[Path]
    """The tops of the repositories right inside it."""


class KeySurvey:
    def __init__(self, project: Project) -> None:
        self._location = project.location
        self._git = project.part(Git)
        self._lock = threading.RLock()
        self._tracked: dict[Path, Tracked] = {}
        self._found: list[Repository] = []
        self._watched: dict[Path, Stamp | None] = {}
        self._good_until = 0.0
        self._changes = project.part(TreeWatch).changes()
        self._matched: dict[str, bool] = {}
        self._secrets: frozenset[str] = frozenset()

    def repositories(self) -> list[Repository]:
        """List the repositories afresh, the outermost first."""
        with self._lock, self._changes.taken() as changed:
            began = time.monotonic()
            self._found, self._matched = list(self._within(self._location, changed)), {}
            self._watched = {}
            for each in self._found:
                self._read_secrets(each)
            rest = min((time.monotonic() - began) * _REST_PER_SECOND, _LONGEST_REST_SECONDS)
            self._good_until = began + rest
            return self._found

    def secrets(self) -> frozenset[str]:
        """Every secret that was ever found: one that was removed may still be valid."""
        self._refresh()
        return self._secrets

    def learn(self, secrets: Iterable[str]) -> None:
        with self._lock:
            self._secrets = self._secrets.union(secrets)

    def matches(self, pattern: str) -> bool:
        """Whether an exclusion names anything in the tree, ignored files included."""
        root = self._location.root
        if (exists := os.path.lexists(root / pattern)) or not is_glob(pattern):
            return exists
        with self._lock:
            self._refresh()
            if pattern not in self._matched:
                self._matched[pattern] = any(map(matcher((pattern,)).match, self.paths()))
            return self._matched[pattern]

    def paths(self) -> Iterator[str]:
        """Every file of the last survey, from the top of the tree."""
        for each in self._found:
            folder = os.path.relpath(each.location.root, self._location.root)
            prefix = "" if folder == "." else f"{folder}/"
            yield from (prefix + path for path in (*each.tracked.paths, *each.untracked))

    def _refresh(self) -> None:
        with self._lock:
            changed = any(_stamp(path) != was for path, was in self._watched.items())
            if changed or time.monotonic() > self._good_until:
                with suppress(GitError):  # whatever needs git will report it
                    self.repositories()

    def _within(self, location: Location, changed: set[str] | None = None) -> Iterator[Repository]:
        root = location.root
        listed = self._list(root, "config", "-z", "--list")
        settings = [(name, value) for name, _, value in (row.partition("\n") for row in listed)]
        self.learn(credentials.in_git_settings(settings))
        tracked = self._index(location)
        untracked, key_files = self._others(root, tracked, changed)
        folders = (*tracked.submodules, *(each for each in untracked if each.endswith("/")))
        inner = [root / each for each in folders if os.path.lexists(root / each / ".git")]
        yield Repository(location, settings, tracked, untracked, key_files, inner)
        for folder in inner:
            with suppress(KhtuiError):  # git cannot open it, so the shell needs none of it
                if (found := locate(folder)).root == folder:
                    yield from self._within(found)

    def _others(
        self, root: Path, tracked: Tracked, changed: set[str] | None
    ) -> tuple[list[str], list[str]]:
        """The untracked files and all key files. Walking a kernel tree is slow, so `changed`
        brings the last survey up to date where it can."""
        last = self._found[0] if self._found else None
        if (
            changed is None
            or not last
            or last.tracked is not tracked
            or any(".git" in path.split("/") for path in changed)
        ):
            untracked = self._list(root, "ls-files", "-z", "--others")
            return untracked, [*tracked.key_files, *filter(is_key_file, untracked)]
        others = changed.difference(tracked.paths) if changed else changed
        others = {path for path in others if set(last.inner).isdisjoint((root / path).parents)}
        there = sorted(path for path in others if os.path.lexists(root / path))
        return (
            [*filterfalse(others.__contains__, last.untracked), *there],
            [*filterfalse(others.__contains__, last.key_files), *filter(is_key_file, there)],
        )

    def _index(self, location: Location) -> Tracked:
        now, known = _stamp(location.git_dir / "index"), self._tracked.get(location.root)
        if not known or known.stamp != now:
            rows = self._list(location.root, "ls-files", "-z", "--stage")
            paths = [row.partition("\t")[2] for row in rows]
            inner = {row.partition("\t")[2] for row in rows if row.startswith(SUBMODULE)}
            keys = [(p, row) for p, row in zip(paths, rows, strict=True) if is_key_file(p)]
            blobs = {row.split()[1] for _, row in keys if row.startswith("100")}
            known = Tracked(now, paths, sorted(dict(keys)), blobs, sorted(inner))
            self._tracked[location.root] = known
        return known

    def _read_secrets(self, repository: Repository) -> None:
        location = repository.location
        files = [location.root / path for path in repository.key_files]
        for path in (location.root, location.common_dir / "config", *files):
            self._watched[path] = _stamp(path)
        for file in files:
            if is_excluded(str(file), ["*.agents/inbox", "*/.env/*"]):  # prose; a Python venv
                continue
            with suppress(OSError):
                if file.is_file() and file.stat().st_size <= credentials.LARGEST_KEY_FILE:
                    self.learn(credentials.in_key_file(file.read_bytes()))

    def _list(self, root: Path, *arguments: str) -> list[str]:
        return self._git.fields(*arguments, cwd=root, private=False)


def _stamp(path: Path) -> Stamp | None:
    """The stamp of what `path` leads to, since a key file may be a link."""
    return stamp_of(os.path.realpath(path) if os.path.islink(path) else path)  # noqa: PTH114
