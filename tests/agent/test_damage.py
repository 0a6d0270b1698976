"""Damaged transcripts, and providers that send what they should not."""

import asyncio
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.agent.records import (
    Edited,
    ModelSaid,
    Noted,
    Record,
    SessionRow,
    SessionView,
    ToolAnswered,
    UserSaid,
)
from khtui.agent.transcript import Transcript
from khtui.demo.server import Step, calling
from khtui.engines.messages import Reply, ToolCall, Usage
from khtui.tui.selfcheck import until_shown
from tests.support.agent import BUG, DONE, FIX
from tests.support.ide import ide

EDIT = calling("edit_file", path="ring.c", old=BUG, new=FIX)
READS = Step(calls=[("read_file", {"path": name}) for name in ("ring.c", "ring.h")])
DAMAGE = {
    "cut": lambda line: line[20:],
    "zeroed": lambda line: bytes(len(line)),
    "split": lambda line: line[:9] + b"\n\xff" + line[9:],
    "removed": lambda line: b"",
}


def file_of(agent):
    return agent.repo.root / ".git/khtui/sessions" / agent.session / "transcript.jsonl"


@pytest.mark.parametrize("damage", DAMAGE)
def test_whichever_line_is_lost_the_session_goes_on(agent, open_workspace, damage):
    agent.results(READS, EDIT)
    file, fixed = file_of(agent), agent.repo.read("ring.c")
    lines = file.read_bytes().splitlines(keepends=True)
    for number, line in enumerate(lines):
        damaged = b"".join([*lines[:number], DAMAGE[damage](line), *lines[number + 1 :]])
        file.write_bytes(damaged)
        agent.repo.write("ring.c", fixed)
        agent.attach(open_workspace(agent.repo))
        view = agent.client.call("session_open", SessionView)
        assert view.id == agent.session
        assert "is damaged near line" in view.warning or (damage == "removed" and number)
        assert agent.client.call("session_list", list[SessionRow], text="absent") == []
        if b'"edited"' not in line:
            assert "was undone" in agent.call("session_undo", str)
            assert BUG in agent.repo.read("ring.c")
        assert agent.run(DONE, text="And now?").outcome == "done"
        system, first, *_ = agent.server.requests[-1]["messages"]
        assert system["content"]
        assert "And now?" in agent.last_request
        assert first["role"] == "user" or damage == "removed"
        assert Noted(view.warning) in agent.records or damage == "removed"
        assert file.read_bytes().startswith(damaged)
    agent.attach(open_workspace(agent.repo))
    assert not agent.view().warning


def test_a_lost_message_does_not_join_two_turns_for_undo(agent, open_workspace):
    agent.results(READS, EDIT)
    file = file_of(agent)
    file.write_bytes(file.read_bytes().replace(b'{"type":"user"', b"?"))
    agent.attach(open_workspace(agent.repo))
    agent.results(calling("write_file", path="notes.txt", content="new\n"))
    assert "undone in notes.txt." in agent.call("session_undo", str)
    assert FIX in agent.repo.read("ring.c")


def test_a_session_that_cannot_be_read_leaves_the_others(agent, open_workspace):
    agent.run(text="first words")
    file_of(agent).write_text('{"type":"started","format":99,"system":""}\n')
    agent.attach(open_workspace(agent.repo))
    assert "newer khtui" in agent.client.call("session_open", SessionView).warning
    assert agent.client.call("session_list", list[SessionRow], text="absent") == []


def test_lines_that_ran_together_lose_nothing(tmp_path):
    written = Transcript(tmp_path)
    for record in (UserSaid('{"type":"x"}', 1), ModelSaid(Reply("hello"), 1), Noted("end")):
        written.append(record)
    written.path.write_bytes(written.path.read_bytes().replace(b"\n", b"\0"))
    assert Transcript(tmp_path).records == written.records


def test_what_0_2_0_stored_unchecked_opens(tmp_path):
    call = {"id": 7, "name": ["x"], "arguments": ""}
    usage = {"input": 1.5, "output": "many", "cached": 10**400}
    reply = {"type": "assistant", "calls": [call], "usage": usage}
    lines = [
        {"type": "model", "reply": reply, "saw": 0},
        {"type": "tool", "call_id": 7, "name": ["x"], "text": "No such tool."},
    ]
    (tmp_path / "transcript.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in lines))
    assert Transcript(tmp_path).records == [
        ModelSaid(Reply(calls=[ToolCall("7", '["x"]', "")], usage=Usage(1)), 0),
        ToolAnswered("7", '["x"]', "No such tool."),
    ]


def test_a_file_name_that_is_not_utf_8_is_stored_exactly(tmp_path):
    edit = Edited(1, "caf\udce9.c", None, ("100644", "1" * 40), "2" * 40)
    Transcript(tmp_path).append(edit)
    assert Transcript(tmp_path).records == [edit]


TEXT = st.text(st.characters(), max_size=5) | st.just("\ud83d")
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.just(10**400) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@given(st.lists(ANYTHING, min_size=7, max_size=7))
def test_whatever_is_written_reads_back(tmp_path_factory, values):
    a, b, c, d, e, f, g = values
    written = Transcript(folder := tmp_path_factory.mktemp("session"))
    reply = Reply(a, calls=[ToolCall(b, c, d, {"extra": e})], usage=Usage(f))
    written.append(ModelSaid(reply, 0, g))
    written.append(ToolAnswered(b, c, a))
    assert Transcript(folder).records == written.records
    assert written.records[0].reply.calls[0].id == written.records[1].call_id
    for line in written.path.read_bytes().splitlines():
        msgspec.json.decode(line, type=Record)


def test_half_a_character_from_a_provider_does_not_stop_the_session(agent):
    odd = Step("half \ud83d", [("read_file", '{"path": "\ud83d"}')], "\udc00")
    assert agent.run(odd, DONE).outcome == "done"
    assert "half \ufffd" in agent.last_request


async def test_the_ide_opens_a_damaged_session_and_says_so(agent, open_workspace):
    agent.run(Step("An answer that stays."))
    file = file_of(agent)
    file.write_bytes(file.read_bytes()[20:])
    agent.attach(open_workspace(agent.repo))
    async with ide(agent, (160, 48)) as pilot:
        await until_shown(pilot, "An answer that stays.", 30)
        await until_shown(pilot, "A damaged part of this conversation", 30)
        async with asyncio.timeout(30):  # a notification is posted, and arrives a moment later
            while not any("near line 1" in each.message for each in pilot.app._notifications):
                await pilot.pause(0.02)


@pytest.mark.parametrize("kind", [b'"configured"', b'"mode"'])
def test_a_damaged_line_lifts_no_exclusion_and_loosens_no_mode(agent, open_workspace, kind):
    agent.call("context_session_config", exclude=["ring.h"])
    agent.call("session_mode", mode="read-only")
    lines = file_of(agent).read_bytes().splitlines(keepends=True)
    assert any(kind in line[:25] for line in lines)
    file_of(agent).write_bytes(b"".join(x[20:] if kind in x[:25] else x for x in lines))
    agent.attach(open_workspace(agent.repo))
    results = agent.results(calling("read_file", path="ring.h"), EDIT)
    assert [each.failed for each in results] == [True, True]
