"""A service and its client that run different source, and a request that is too large."""

import shutil
from pathlib import Path

import pytest

import khtui
from khtui.core.errors import KhtuiError
from khtui.service.protocol import MAX_REQUEST_BYTES, socket_path
from tests.support.agent import DONE, processes_naming


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A copy for commands to run from, so that nobody else edits it."""
    copy = Path(shutil.copytree(Path(khtui.__file__).parent, tmp_path / "khtui"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("KHTUI_BUILD")
    return copy


def test_an_idle_service_makes_way_for_changed_source(project, source):
    def service():
        assert project.khtui("sessions").returncode == 0
        return set(processes_naming(f"khtui.service {project.root}"))

    first = service()
    (source / "agent/.loop.py.swp").touch()
    assert service() & first
    module = source / "agent/session_operations.py"
    module.write_text(module.read_text().replace("Start an empty session", "Pulled"))
    assert not service() & first
    assert "Pulled" in project.khtui("call", "operation_list", '{"name": "session_new"}').stdout


def test_a_busy_service_says_so(task, project):
    task.start(task.HOLD, DONE)
    assert "still working" in project.khtui("sessions", KHTUI_BUILD="pulled").stderr
    assert task.finish().outcome == "done"


def test_an_argument_over_the_limit_is_named_before_anything_starts(task):
    with pytest.raises(KhtuiError, match="`title` for session_rename is over the limit of 64 MiB"):
        task.call("session_rename", session="any", title="\0" * (MAX_REQUEST_BYTES // 6 + 1))
    assert not socket_path(task.location).exists()
