"""At the prompt: `!command`, the editor, and a note for memory."""

from contextlib import nullcontext
from pathlib import Path

import pytest

from khtui import api
from khtui.core.call import Caller
from khtui.core.errors import KhtuiError, Refused
from khtui.tui.selfcheck import until, until_shown
from tests.support.agent import DONE, processes_naming
from tests.support.ide import ide


async def test_a_command_runs_in_the_tree_with_no_request_and_the_model_reads_it_next(agent):
    async with ide(agent) as pilot:
        await pilot.press(*"!+git branch made; echo $((6*7))th; exit 3", "enter")
        await until_shown(pilot, "42th")
        await until_shown(pilot, "exit status 3")
        await pilot.press(*"!echo $((6*8))th", "enter")
        await until_shown(pilot, "48th")
    assert "made" in agent.repo.git("branch") and not agent.server.requests
    agent.run(DONE)
    assert "42th" in agent.last_request and "48th" not in agent.last_request


async def test_escape_stops_a_command(agent):
    async with ide(agent) as pilot:
        await pilot.press(*"!sleep 987", "enter")
        await until(pilot, lambda: processes_naming("sleep 987"), "the command")
        await pilot.press("escape")
        await until(pilot, lambda: not processes_naming("sleep 987"), "its end")


def test_with_an_exclusion_the_output_stays_from_the_model(agent):
    agent.repo.write("private.txt", "unannounced product\n")
    agent.flags["context.exclude"] = ["private.txt"]
    agent.call("session_command", command="cat priv*", share=True)
    agent.run(DONE)
    assert "unannounced" not in agent.last_request


def test_the_output_of_a_command_that_names_a_key_file_stays_from_the_model(agent):
    agent.repo.write(".pgpass", "host:5432:db:me:unannounced\n")
    agent.call("session_command", command="cat .pgpass", share=True)
    agent.run(DONE)
    assert "unannounced" not in agent.last_request


def test_only_a_person_runs_one(agent):
    agent.attach(agent.client.workspace, Caller.PROGRAM)
    with pytest.raises(Refused):
        agent.call("session_command", command="true")


async def test_the_editor_gets_the_draft_and_gives_it_back(agent, tmp_path, monkeypatch):
    (editor := tmp_path / "editor").write_text("#!/bin/sh\nprintf ' and more\\r\\nlines\\n' >>$2\n")
    editor.chmod(0o755)
    monkeypatch.setenv("VISUAL", str(editor))
    async with ide(agent) as pilot:
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)
        await pilot.press(*"draft", "ctrl+x")
        await until(pilot, lambda: pilot.app.draft == "draft and more\nlines", "the edited text")
    assert not agent.server.requests


async def test_a_note_reaches_this_session_and_the_next(agent):
    async with ide(agent) as pilot:
        await pilot.press(*"Use dev_err_probe.", "ctrl+s")
        await until_shown(pilot, "saved this to memory")
        assert pilot.app.draft == ""
    for _ in range(2):
        agent.run(DONE)
        assert "Use dev_err_probe." in agent.last_request
        agent.session = agent.client.invoke(api.session_new).id


def test_a_note_keeps_the_files_line_ends_and_its_limit(agent):
    file = Path(agent.client.invoke(api.memory_note, "one"))
    file.write_bytes(b"- one\r\n- two")
    agent.client.invoke(api.memory_note, "three\nlines")
    assert file.read_bytes() == b"- one\r\n- two\r\n- three lines\r\n"
    with pytest.raises(KhtuiError, match="would pass its limit"):
        agent.client.invoke(api.memory_note, "word " * 20_000)
    assert file.read_bytes().endswith(b"lines\r\n")
