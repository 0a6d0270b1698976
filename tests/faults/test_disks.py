"""A real full disk, and a real read-only one."""

import os
from pathlib import Path

import pytest

from khtui.agent.records import UserSaid
from khtui.agent.transcript import Transcript
from khtui.core.errors import KhtuiError
from khtui.demo.server import Step, calling
from tests.support.agent import BUG, DONE, FIX

EDIT = calling("edit_file", path="ring.c", old=BUG, new=FIX)
FULL = "No space left on device|disk is full"


def fill(disk: Path) -> Path:
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(8 * 2**20))
    return disk / "filler"


def test_a_full_disk_is_named_and_the_task_goes_on_once_there_is_room(task, project):
    disk = task.serve_with_mount("size=4m,mode=700", task.location.state_dir)
    task.start(EDIT, task.HOLD, Step("Longer than what is left of a block. " * 200))
    filler = fill(disk)
    stopped = task.finish()
    assert stopped.outcome == "error"
    assert "No space left on device" in stopped.summary
    with pytest.raises(KhtuiError, match=FULL):
        task.start(DONE, text="Refused, so it stays with the person.")
    filler.unlink()
    task.start(DONE, text="Go on.")
    assert task.finish().summary.startswith("It builds")
    saved = Transcript(disk / "sessions" / task.session).records
    assert [each.text for each in saved if isinstance(each, UserSaid)] == ["Do the task.", "Go on."]
    assert FIX in project.read("ring.c")


def test_a_read_only_cache_is_named_and_is_never_a_pass(task, project):
    task.serve_with_mount("ro", Path(os.environ["XDG_CACHE_HOME"]))
    task.start(EDIT, DONE)
    stopped = task.finish()
    assert stopped.outcome in ("incomplete", "error")
    assert "Read-only file system" in str(task.view().records)
    assert task.said() == ["Do the task."]
    assert project.khtui("ledger").returncode == 0
    for command in ("verify", "index"):
        project.append("ring.c", "\n")
        done = project.khtui(command)
        assert done.returncode == 2
        assert "Read-only file system" in done.stdout + done.stderr
