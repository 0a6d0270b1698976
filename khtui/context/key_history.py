"""Finding every version of a key file that git holds. Each commit is looked at once."""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from khtui.context import credentials
from khtui.context.survey import KeySurvey, Repository
from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_key_file
from khtui.core.files import write_atomically
from khtui.core.location import Location, path_key
from khtui.core.phrases import to_json
from khtui.core.project import Project
from khtui.kernel.git import Git, GitError
from khtui.kernel.outside import KERNEL_SIGN

_BATCH = 2000
_PATIENCE_SECONDS = 10
"""The first reading of a very long history takes minutes, and goes on in the background."""
_RELEASE = re.compile(r"refs/tags/v\d+(\.\d+){1,3}(-rc\d+)?")
_CHANGES = ("diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--no-renames", "--no-commit-id")
_COMMITS = ("rev-list", "--ignore-missing", "--all", "--reflog")
_AS_STORED = {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


class _Read(msgspec.Struct):
    tips: list[str] = []
    """All that these commits lead to has been looked at."""
    shallow: str = ""
    blobs: set[str] = set()
    goal: list[str] = []
    """The tips of a reading that has not ended, of whose commits `count` have been looked at."""
    count: int = 0
    releases: list[str] = []


class KeyHistory:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._git = project.part(Git)
        self._lock = threading.Lock()
        self._read: dict[Path, _Read] = {}
        self._readers: dict[Path, tuple[threading.Thread, float]] = {}
        self._filled: dict[str, bool] = {}

    def blobs(self, repository: Repository) -> list[str] | None:
        """The blobs of staged, stashed or committed key files; None until all commits are read.

        What they hold joins the known secrets.
        """
        location = repository.location
        read, is_whole = self._committed(location)
        found = read.blobs | repository.tracked.key_blobs
        with self._lock:
            self._learn(location, found - self._filled.keys())
        # All empty files share one blob.
        return sorted(blob for blob in found if self._filled.get(blob)) if is_whole else None

    def is_reading(self) -> bool:
        return any(reader.is_alive() for reader, _ in list(self._readers.values()))

    def _committed(self, location: Location) -> tuple[_Read, bool]:
        tips = sorted(self._ask(location, *_COMMITS, "--no-walk").split())
        listing = location.common_dir / "shallow"
        shallow = listing.read_text() if listing.exists() else ""
        with self._lock:
            read = self._read.get(key := location.common_dir) or self._saved(location)
            reader, deadline = self._readers.get(key, (None, 0))
            if not (reader and reader.is_alive()):
                if read.shallow != shallow:  # it was deepened, so the same tips lead further
                    read = _Read(shallow=shallow, blobs=read.blobs)
                if read.tips != tips:
                    arguments = (location, read, tips)
                    reader = threading.Thread(target=self._catch_up, args=arguments, daemon=True)
                    self._readers[key] = reader, (deadline := time.monotonic() + _PATIENCE_SECONDS)
                    reader.start()
            self._read[key] = read
        if reader:
            reader.join(max(deadline - time.monotonic(), 0))
        return read, (read.tips, read.shallow) == (tips, shallow)

    def _catch_up(self, location: Location, read: _Read, tips: list[str]) -> None:
        with suppress(KhtuiError, OSError):  # the next command tries again
            while read.tips != tips:
                if not read.goal:
                    read.goal, read.releases = tips, self._releases(location)
                known = [f"^{each}" for each in (*read.tips, *read.releases)]
                walk = ("rev-list", "--ignore-missing", "--stdin")
                commits = self._ask(location, *walk, lines=[*read.goal, *known]).split()
                for start in range(read.count, len(commits), _BATCH):
                    self._project.closing.check()
                    found = self._in_commits(location, commits[start : start + _BATCH])
                    read.blobs, read.count = read.blobs | found, start + _BATCH
                    write_atomically(self._file(location), to_json(read))
                read.tips, read.goal, read.count = read.goal, [], 0
                write_atomically(self._file(location), to_json(read))

    def _releases(self, location: Location) -> list[str]:
        """Linux's release tags, whose million commits are public and need no reading."""
        if not (location.root / KERNEL_SIGN).exists():
            return []
        tags = self._ask(location, "for-each-ref", "--format=%(refname)", "refs/tags").split()
        return list(filter(_RELEASE.fullmatch, tags))

    def _in_commits(self, location: Location, commits: list[str]) -> set[str]:
        fields = self._ask(location, *_CHANGES, lines=commits).split("\0")
        return {
            blob
            for header, path in zip(fields[::2], fields[1::2], strict=False)
            if is_key_file(path) and "120000 " not in header
            for blob in re.findall(r"[0-9a-f]{40,}", header)
            if blob.strip("0")
        }

    def _learn(self, location: Location, blobs: set[str]) -> None:
        for blob in blobs:
            size = self._ask(location, "cat-file", "-s", blob).strip()
            self._filled[blob] = size != "0"
            if size and int(size) <= credentials.LARGEST_KEY_FILE:
                content = os.fsencode(self._ask(location, "cat-file", "blob", blob))
                self._project.part(KeySurvey).learn(credentials.in_key_file(content))

    def _ask(self, location: Location, *arguments: str, lines: list[str] | None = None) -> str:
        """git's output, even if it failed: a partial clone lacks objects, and so does the shell."""
        stdin = "".join(f"{line}\n" for line in lines or ()).encode()
        done = self._git.attempt(
            *arguments, stdin=stdin, env=_AS_STORED, cwd=location.root, private=False
        )
        if done.returncode < 0:
            raise GitError("git {0} was killed. Try again.", arguments[0])
        return os.fsdecode(done.stdout)

    def _saved(self, location: Location) -> _Read:
        try:
            return msgspec.json.decode(self._file(location).read_bytes(), type=_Read)
        except (OSError, ValueError):
            return _Read()

    def _file(self, location: Location) -> Path:
        return self._project.cache_dir / "key-history" / path_key(location.common_dir)
