"""Finding every version of a key file that git holds. Each commit is looked at once."""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from khtui.context import credentials
from khtui.context.survey import Repository, Survey
from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_key_file
from khtui.core.files import write_atomically
from khtui.core.location import Location, path_key
from khtui.core.project import Project
from khtui.kernel.git import Git, GitError

_BATCH, _RECENT = 500, 20
_PATIENCE_SECONDS = 3
"""The first reading of a kernel's whole history takes minutes, and goes on in the background."""
_CHANGES = ("diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--no-renames", "--no-commit-id")
_COMMITS = ("rev-list", "--ignore-missing", "--all", "--reflog")
_AS_STORED = {"GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


class _Read(msgspec.Struct):
    tips: list[str] = []
    """All that these commits lead to has been looked at."""
    shallow: str = ""
    blobs: set[str] = set()


class KeyHistory:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._git = project.part(Git)
        self._lock = threading.Lock()
        self._read: dict[Path, _Read] = {}
        self._readers: dict[Path, tuple[threading.Thread, float]] = {}
        self._filled: dict[str, bool] = {}

    def blobs(self, repository: Repository) -> list[str]:
        """Those staged, stashed or committed. What they hold joins the known secrets."""
        location = repository.location
        found = self._committed(location) | repository.tracked.key_blobs
        with self._lock:
            self._learn(location, found - self._filled.keys())
        # All empty files share one blob.
        return sorted(blob for blob in found if self._filled.get(blob))

    def _committed(self, location: Location) -> set[str]:
        tips = sorted(self._ask(location, *_COMMITS, "--no-walk").split())
        listing = location.common_dir / "shallow"
        shallow = listing.read_text() if listing.exists() else ""
        with self._lock:
            if (key := location.common_dir) not in self._read:
                self._read[key] = self._saved(location)
            read = self._read[key]
            reader, deadline = self._readers.get(key, (None, 0))
            if (read.tips, read.shallow) != (tips, shallow) and not (reader and reader.is_alive()):
                arguments = (location, read, tips, shallow)
                reader = threading.Thread(target=self._catch_up, args=arguments, daemon=True)
                self._readers[key] = reader, (deadline := time.monotonic() + _PATIENCE_SECONDS)
                reader.start()
        if reader:
            reader.join(max(deadline - time.monotonic(), 0))
        if read.tips == tips:
            return set(read.blobs)
        # What was committed meanwhile must not wait for the old commits.
        return self._in_commits(location, self._newest(location, [], _RECENT)) | read.blobs

    def _catch_up(self, location: Location, read: _Read, tips: list[str], shallow: str) -> None:
        done = read.tips if read.shallow == shallow else []
        with suppress(KhtuiError, OSError):  # the next command tries again
            commits = self._newest(location, done, _BATCH)
            read.blobs |= self._in_commits(location, commits)
            older = self._newest(location, done, -1) if len(commits) == _BATCH else []
            for start in range(0, len(older), _BATCH):
                self._project.closing.check()
                read.blobs |= self._in_commits(location, older[start : start + _BATCH])
            read.tips, read.shallow = tips, shallow
            write_atomically(self._file(location), msgspec.json.encode(read))

    def _newest(self, location: Location, done: list[str], count: int) -> list[str]:
        arguments = (*_COMMITS, f"--max-count={count}", "--stdin")
        return self._ask(location, *arguments, lines=[f"^{each}" for each in done]).split()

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
                self._project.part(Survey).learn(credentials.in_key_file(content))

    def _ask(self, location: Location, *arguments: str, lines: list[str] | None = None) -> str:
        """What git could read: a partial clone lacks objects, and so does the shell."""
        stdin = "".join(f"{line}\n" for line in lines or ()).encode()
        done = self._git.attempt(
            *arguments, stdin=stdin, env=_AS_STORED, cwd=location.root, private=False
        )
        if done.returncode < 0:
            raise GitError(f"git {arguments[0]} was killed. Try again.")
        return os.fsdecode(done.stdout)

    def _saved(self, location: Location) -> _Read:
        try:
            return msgspec.json.decode(self._file(location).read_bytes(), type=_Read)
        except (OSError, ValueError):
            return _Read()

    def _file(self, location: Location) -> Path:
        return self._project.cache_dir / "key-history" / path_key(location.common_dir)
