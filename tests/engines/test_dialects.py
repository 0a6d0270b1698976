"""Each engine against a server that refuses what its provider refuses."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.agent.records import SessionView, Stopped
from khtui.engines.base import EngineError
from khtui.engines.chat_stream import ChatStream
from khtui.engines.messages import Reply, ToolCall, ToolMessage, UserMessage
from khtui.engines.portable import portable
from khtui.service.following import follow
from khtui.service.local import LocalClient
from tests.engines.chat_providers import Chat, DeepSeek, Gemini, Kimi, Ollama, Qwen, Zhipu
from tests.engines.native_providers import Anthropic, OlderAnthropic, OpenAi
from tests.engines.providers import Raw, Turn
from tests.engines.talking import INTERFACES, PROVIDERS, ask, reading

FILES = {"a.c": "int first;\n", "b.c": "int second;\n", "c.c": "int third;\n"}


def take_turns(engine, history: list, count: int) -> list[Reply]:
    replies = []
    for _ in range(count):
        replies.append(reply := ask(engine, *history))
        history += [reply, *(ToolMessage(call.id, call.arguments) for call in reply.calls)]
    return replies


def work(workspace, server, session: str | None = None) -> str:
    """Three reads in two turns, then an answer, through the real loop and firewall."""
    seen = []

    def script(results: list[str]) -> Turn:
        seen.append(len(results))
        return reading(results) if len(results) < seen[0] + 3 else Turn("I have read all of them.")

    server.script = script
    client = LocalClient(workspace, os.environ | server.environ)
    view = client.call("session_open", SessionView, session=session)
    client.call("session_send", object, session=view.id, text="Read the three files.")
    *_, stopped = follow(client, view)
    assert isinstance(stopped, Stopped)
    assert (stopped.outcome, server.refusals, len(server.requests)) == ("done", [], 3), stopped
    assert all(text.strip() in json.dumps(server.requests[-1]) for text in FILES.values())
    return view.id


def test_one_session_goes_through_every_engine(make_repo, open_workspace, stack):
    workspace, session = open_workspace(make_repo(FILES)), None
    for provider in PROVIDERS:
        server = stack.enter_context(provider(reading))
        session = work(workspace, server, session)
    assert json.dumps(server.requests[-1]).count("I have read all") == len(PROVIDERS) - 1
    assert server.visits == []  # an unknown server is asked for nothing else


def test_a_message_may_fill_half_the_window_that_a_local_server_reports(project, open_workspace):
    with Ollama(lambda _: Turn("Read.")) as server:
        server.pages = {"/v1/models": {"data": [{"id": server.model, "max_model_len": 200_000}]}}
        client = LocalClient(open_workspace(project), os.environ | server.environ)
        view = client.call("session_new", SessionView)
        client.call("session_send", object, session=view.id, text="word " * 30_000)
        assert list(follow(client, view))[-1].outcome == "done"


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("mode", [{}, {"thinking": False}, {"thinker": True}])
def test_a_tool_conversation(provider, mode, engine_for):
    server = provider(reading)
    first, second, third = take_turns(engine_for(server, **mode), [UserMessage("Go")], 3)
    assert first.text == "Reading."
    assert [json.loads(call.arguments)["path"] for call in first.calls + second.calls] == list(
        FILES
    )
    assert third.usage.input > third.usage.cached > 0
    assert third.usage.output == 9


@pytest.mark.parametrize("after", PROVIDERS)
def test_taking_over_in_the_middle_of_a_run_of_calls(after, engine_for):
    history = [UserMessage("Go")]
    for before in (Kimi, Ollama, Ollama, Gemini, OpenAi, Anthropic, DeepSeek):
        if before is not after:
            take_turns(engine_for(before(reading)), history, 1)
    assert all(reply.calls for reply in take_turns(engine_for(after(reading)), history, 2))


@pytest.mark.parametrize(
    ("provider", "replayed"),
    [
        *((each, f"{each.engine} thinks") for each in (DeepSeek, Zhipu, Qwen, Kimi, Ollama)),
        (Anthropic, '"signature"'),
        (OlderAnthropic, '"signature"'),
        (OpenAi, '"encrypted_content"'),
        (OpenAi, '"commentary"'),
        (Gemini, '"thought_signature"'),
    ],
)
def test_reasoning_goes_back_to_the_model_that_made_it(provider, replayed, engine_for):
    server = provider(reading)
    take_turns(engine_for(server), [UserMessage("Go")], 4)
    sent = json.dumps(server.requests[-1])
    assert sent.count(replayed) == (2 if replayed == '"commentary"' else 3)
    assert "skip_thought" not in sent


@pytest.mark.parametrize("provider", [DeepSeek, Kimi, Gemini, OpenAi, Anthropic])
def test_the_servers_do_refuse_another_dialect(provider, engine_for):
    server = provider(reading)
    history = [UserMessage("Go"), Reply(calls=[ToolCall("a", "f", "{}")]), ToolMessage("a", "x")]
    server.environ |= {"KH_ENGINE": "custom", "KH_LOOP_MODEL": "plain"}
    with pytest.raises(EngineError, match=r"answered 40[01]"):
        ask(engine_for(server), *history)


def test_anthropic_caches_the_whole_previous_request(engine_for):
    many = [("read_file", {"path": f"{n}.c"}) for n in range(30)]
    replies = take_turns(engine_for(Anthropic(lambda _: Turn(calls=many))), [UserMessage("Go")], 3)
    before, after = (reply.usage for reply in replies[1:])
    assert after.cached == before.cached + before.cache_written


def test_anthropic_thinking_is_left_out_once_its_prefix_has_changed(engine_for):
    server, history = Anthropic(reading), [UserMessage("Go")]
    engine = engine_for(server)
    take_turns(engine, history, 3)
    history[2] = ToolMessage(history[2].call_id, "[compacted]")
    take_turns(engine, history, 2)
    assert json.dumps(server.requests[-1]).count('"signature"') == 2  # the first, and the newest


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_cap_is_never_above_what_is_left(provider, engine_for):
    server = provider(reading)
    ask(engine_for(server), max_output=300)
    assert [value for name, value in server.requests[0].items() if "max_" in name] == [300]


@pytest.mark.parametrize("provider", INTERFACES)
def test_a_reply_cut_short_has_no_calls_and_can_be_replayed(provider, engine_for):
    engine = engine_for(provider(lambda _: Turn("So", [("read_file", {})], cut_short=True)))
    reply = ask(engine)
    assert (reply.cut_short, reply.calls) == (True, [])
    ask(engine, UserMessage("Go"), reply, UserMessage("Go on"))


@pytest.mark.parametrize("provider", INTERFACES)
def test_a_malformed_call_does_not_spoil_the_history(provider, engine_for):
    bad = Reply(" ", calls=[ToolCall("x", "1 no.such tool", '{"a": ')], model=provider.model)
    assert ask(engine_for(provider(reading)), UserMessage("Go"), bad, ToolMessage("x", "")).calls


CALL = {"name": "read_file", "arguments": '{"path": "a.c"}'}
MESSAGE = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
USE = {"type": "tool_use", "id": "1", "name": "read_file", "input": {"path": "a.c"}}


@pytest.mark.parametrize(
    ("provider", "whole"),
    [
        (Chat, {"choices": [{"message": {"content": "Hi", "tool_calls": [{"function": CALL}]}}]}),
        (OpenAi, {"output": [MESSAGE, {"type": "function_call", "call_id": "1", **CALL}]}),
        (Anthropic, {"content": [{"type": "text", "text": "Hi"}, USE], "stop_reason": "tool_use"}),
    ],
)
def test_a_server_that_does_not_stream(provider, whole, engine_for):
    reply = ask(engine_for(provider(lambda _: Raw(200, whole))))
    assert (reply.text, [call.arguments for call in reply.calls]) == ("Hi", [CALL["arguments"]])


@given(st.lists(st.text(min_size=1), max_size=4), st.integers(1, 9), st.booleans(), st.booleans())
def test_calls_survive_any_fragmenting(arguments, size, numbered, with_ids):
    stream = ChatStream("model", lambda *_: None)
    for index, text in enumerate(arguments):
        parts = [{"id": f"c{index}" * with_ids, "function": {"name": "f"}}]
        parts += [
            {"function": {"arguments": text[n : n + size]}} for n in range(0, len(text), size)
        ]
        for part in parts:
            delta = {"tool_calls": [part | ({"index": index} if numbered else {})]}
            stream.feed({"choices": [{"delta": delta}]})
    stream.feed({"choices": [{"finish_reason": "stop"}]})
    calls = stream.reply().calls
    assert [call.arguments for call in calls] == arguments
    assert len({call.id for call in calls} - {""}) == len(calls)


@given(st.lists(st.sets(st.text("a:0", max_size=2), max_size=3), max_size=6))
def test_ids_become_unique_and_the_prefix_stays(turns):
    history = []
    for ids in turns:
        history.append(Reply(calls=[ToolCall(each, "f", "{}") for each in ids]))
        history += [ToolMessage(each, "") for each in ids]
    sent = list(portable(history, "another"))
    ids = [call.id for each in sent if isinstance(each, Reply) for call in each.calls]
    assert ids == [each.call_id for each in sent if isinstance(each, ToolMessage)]
    assert len(set(ids)) == len(ids)
    assert list(portable(history[:-1], "another")) == sent[:-1]
