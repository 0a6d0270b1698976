"""Real git repositories for tests, and the real command run in them."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pytest

from khtui.core.location import locate
from khtui.service.client import Client


@dataclass
class Repo:
    root: Path

    @classmethod
    def create(cls, root: Path, files: Mapping[str, str | bytes]) -> "Repo":
        root.mkdir(parents=True, exist_ok=True)
        repo = cls(root.resolve())
        repo.git("init", "-q", "-b", "main")
        for path, content in files.items():
            repo.write(path, content)
        repo.commit("start")
        return repo

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "gc.auto=0", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True, errors="replace")

    def sh(self, script: str) -> str:
        return subprocess.check_output(["bash", "-ec", script], cwd=self.root, text=True)

    def commit(self, message: str) -> None:
        self.git("add", "-Af")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def read(self, path: str) -> str:
        return (self.root / path).read_bytes().decode()

    def write(self, path: str, content: str | bytes) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def append(self, path: str, text: str) -> None:
        self.write(path, self.read(path) + text)

    def replace(self, path: str, old: str, new: str) -> None:
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new, 1))

    def restore_pristine(self) -> None:
        """Make the tests' kernel tree clean, with an empty ledger."""
        Client(locate(self.root), person=False).stop()
        self.git("checkout", "-qf", "-B", "main", "pristine")
        self.git("clean", "-qfdx")
        for branch in set(self.git("branch", "--format=%(refname:short)").split()) - {"main"}:
            self.git("branch", "-qD", branch)
        for state in (self.root / ".git" / "khtui").glob("*"):
            if state.is_file():
                state.unlink()
            elif state.name != "objects":  # the cached checkouts refer to these
                shutil.rmtree(state)

    def khtui(
        self, *arguments: str, stdin: str = "", **environ: str
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "khtui", *arguments],
            cwd=self.root,
            env=os.environ | environ,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert "internal error" not in done.stderr, done.stderr
        return done

    def khtui_json(self, *arguments: str, **environ: str) -> tuple[int, dict]:
        done = self.khtui(*arguments, "--json", **environ)
        assert done.stdout, done.stderr
        result = json.loads(done.stdout)
        assert "error" not in result, done.stderr
        return done.returncode, result


def to_reftable(repo: Repo) -> None:
    """Skips the test where git is too old."""
    version = repo.git("--version").split()[2].split(".")
    if (int(version[0]), int(version[1])) < (2, 46):
        pytest.skip("moving to reftable needs git 2.46")
    shutil.rmtree(repo.root / ".git/logs")
    repo.git("refs", "migrate", "--ref-format=reftable")
