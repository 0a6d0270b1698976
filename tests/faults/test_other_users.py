"""A second user on the host."""

import os
import pwd
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from khtui.core.location import locate
from khtui.service.client import Client
from khtui.service.protocol import socket_path
from tests.support.agent import PROJECT
from tests.support.repos import Repo

pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user")


def nobody_can(attempt) -> bool:
    if not (child := os.fork()):
        status = 2
        try:
            nobody = pwd.getpwnam("nobody")
            os.setgroups([])
            os.setgid(nobody.pw_gid)
            os.setuid(nobody.pw_uid)
            attempt()
            status = 0
        except PermissionError:
            status = 1
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1)
    return status == 0


@pytest.fixture
def open_tree(monkeypatch):
    """A tree and a cache that all may read, made under the most open umask."""
    folder, umask = Path(tempfile.mkdtemp(dir="/tmp")), os.umask(0)
    folder.chmod(0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    yield (repo := Repo.create(folder / "tree", PROJECT))
    Client(locate(repo.root), person=False).stop()
    os.umask(umask)
    shutil.rmtree(folder)


def test_another_user_reads_the_tree_but_nothing_of_khtuis(open_tree, server):
    (open_tree.root / ".git/khtui").mkdir()  # as by someone who writes settings.toml first
    question = ("--task", "A private matter.", "--mode", "read-only")
    assert open_tree.khtui(*question, **server.environ).returncode == 0
    location = locate(open_tree.root)
    (transcript,) = location.state_dir.glob("sessions/*/transcript.jsonl")
    path, cache = str(socket_path(location)), location.cache_dir
    assert nobody_can((open_tree.root / "ring.c").read_bytes)
    assert not nobody_can(transcript.read_bytes)
    assert not nobody_can((location.state_dir / "store.sqlite").read_bytes)
    assert not nobody_can(lambda: list(cache.iterdir()))
    assert not nobody_can(lambda: socket.socket(socket.AF_UNIX).connect(path))
