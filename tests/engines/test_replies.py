"""Replies in the forms in which servers really send them."""

import json
import time
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from khtui.engines.anthropic import MessageStream
from khtui.engines.base import TryAgain
from khtui.engines.chat_stream import ChatStream
from khtui.engines.events import EventReader
from khtui.engines.responses import ResponseStream
from khtui.engines.think_tags import parted
from khtui.engines.written_calls import Written, written_call
from tests.engines.chat_providers import Chat, Gemini
from tests.engines.native_providers import Anthropic, OpenAi
from tests.engines.providers import Raw, Turn, sse
from tests.engines.talking import INTERFACES, ask

TOOLS = ["read_file", "edit_file", "search"]
CALL = '{"name": "read_file", "arguments": {"path": "a.c"}}'
DONE = "data: [DONE]\n\n"
seeded = settings(derandomize=True, max_examples=150, deadline=None)


def delta(**fields: object) -> dict:
    return {"choices": [{"delta": fields}]}


def call_delta(arguments: str, **fields: object) -> dict:
    function = {"name": "read_file", "arguments": arguments}
    return delta(tool_calls=[{"index": 0, "function": function, **fields}])


def streaming(*events: dict, end: str = DONE, provider=Chat):
    return provider(lambda _: Raw(200, iter([*sse(*events), end])))


def split(whole, cuts: list[int]) -> list:
    places = sorted({0, len(whole), *(cut % (len(whole) + 1) for cut in cuts)})
    return [whole[start:end] for start, end in pairwise(places)]


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("\n<think>\nHm.\n</think>\n\nFix it", "Hm.", "Fix it"),
        ("<think></think>[]", "", "[]"),
        ("<think>a</think><think>b</think>ok", "a\n\nb", "ok"),
        ("[THINK]Hm.[/THINK]Fix it", "Hm.", "Fix it"),
        ("<think>\nAnd so on", "And so on", ""),
        ("<think>A `</think>`.</think>Drop </think> too", "A `</think>`.", "Drop </think> too"),
        ("Hm.\n</think>\n\nFix it", "Hm.", "Fix it"),
        ("Hm.</think>ring: fix it", "Hm.", "ring: fix it"),
        ('Say "no"</think>[]', 'Say "no"', "[]"),
        ("</think>\n\nFix it", "", "Fix it"),
        ("I say OK\n</think>\n\nfix it", "I say OK", "fix it"),
        ("I say OK</think>\nfix it", "I say OK", "fix it"),
        ("Hm. </think> Fix it", "Hm.", "Fix it"),
        ("Hm.</think>**Fix** it", "Hm.", "**Fix** it"),
        ("无需修改。</think>好的", "无需修改。", "好的"),
    ],
)  # fmt: skip
def test_reasoning_is_not_the_answer(text, reasoning, answer):
    assert parted(text) == (reasoning, answer)


@pytest.mark.parametrize(
    "text",
    [
        "Strip a stray </think>\n\nIt was kept.",
        "It ends at `</think>`",
        'It looks for "</think>"',
        "It ends where the\n</think> tag stands.",
        "Models write <think>\nthis\n</think>\nfirst.",
        "Such as:\n```\nHm.\n</think>\n```\nThat is all.",
        "<think> tags hold reasoning.",
        "  indented",
        "It mishandles **</think>** tokens.",
        "It mishandles **</think>**",
        "解析器在遇到</think>时停止。",
        "去掉多余的</think>\n\n它被保留了。",
        "Templates end so:\n\n    </think>\n\nNo change.",
        "Templates end so:\n\n\tHm.</think>Yes\n\nNo change.",
        "Templates end so:\n> </think>\nNo change.",
        "It is fixed. </think> is dropped now.",
    ],
)
def test_an_answer_may_mention_a_tag(text):
    assert parted(text) == ("", text)


@pytest.mark.parametrize("provider", INTERFACES)
def test_every_interface_parts_the_tags(provider, engine_for):
    assert ask(engine_for(provider(lambda _: Turn("<think>Hm.</think>\nYes")))).text == "Yes"


def assembled(interface: str, chunks: list[str]) -> tuple[str, str, dict[str, str]]:
    shown = {"text": "", "reasoning": ""}

    def show(channel: str, text: str) -> None:
        shown[channel] += text

    kind, events = {
        "chat": (
            ChatStream,
            [*(delta(content=each) for each in chunks), {"choices": [{"finish_reason": "stop"}]}],
        ),
        "responses": (
            ResponseStream,
            [
                *({"type": "response.output_text.delta", "delta": each} for each in chunks),
                {"type": "response.completed", "response": {}},
            ],
        ),
        "messages": (
            MessageStream,
            [
                {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}},
                *({"type": "content_block_delta", "index": 0, "delta": {"text": t}}
                  for t in chunks),
                {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
            ],
        ),
    }[interface]  # fmt: skip
    assembly = kind("model", show)
    for event in events:
        assembly.feed(event)
    reply = assembly.reply()
    return reply.reasoning, reply.text, shown


WORDS = ("<think>", "</think>", "[THINK]", "[/THINK]", "<", "</th", "`", "\n", " ", "a", "B.")
HALVES = chr(0xD83D) + chr(0xDE00)


@seeded
@given(st.lists(st.sampled_from([*WORDS, HALVES])).map("".join), st.lists(st.integers(0)))
def test_any_split_of_the_text_gives_the_same_reply(text, cuts):
    whole = assembled("chat", [text])
    for interface in ("chat", "responses", "messages"):
        assert assembled(interface, split(text, cuts)) == whole
    assert "\ufffd" not in "".join([*whole[:2], *whole[2].values()])


def test_a_thought_is_shown_as_one_while_it_comes():
    *_, shown = assembled("chat", list("<think>a < b</think>Yes"))
    assert shown == {"reasoning": "a < b", "text": "Yes"}


@seeded
@given(st.sampled_from(["\n", "\r\n", "\r"]), st.lists(st.integers(0)))
def test_any_split_of_the_bytes_gives_the_same_events(newline, cuts):
    stream = ": ping\n\nevent: x\ndata: 环\u2028\ndata:b\n\ndata:\n\ndata: [DONE]"
    reader, chunks = EventReader(), split(stream.replace("\n", newline).encode(), cuts)
    events = [data for chunk in chunks for data in reader.feed(chunk)]
    assert [*events, *reader.rest()] == ["环\u2028\nb", "[DONE]"]


def test_content_as_parts(engine_for):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Why?"}]}
    parts = [{"type": "text", "text": "Be"}, {"type": "reference"}, "cause."]
    reply = ask(engine_for(streaming(delta(content=[thought]), delta(content=parts))))
    assert (reply.reasoning, reply.text) == ("Why?", "Because.")


def test_numeric_ids_tell_calls_apart(engine_for):
    reply = ask(engine_for(streaming(call_delta("{}", id=0), call_delta("{}", id=1))))
    assert [(call.id, call.arguments) for call in reply.calls] == [("0", "{}"), ("1", "{}")]


@pytest.mark.parametrize("also", [[], [call_delta('{"path": "a.c"}')]])
def test_the_older_function_call_is_one_call(also, engine_for):
    parts = ({"name": "read_file", "arguments": '{"path": '}, {"arguments": '"a.c"}'})
    events = [*(delta(function_call=each) for each in parts), *also]
    server = streaming(*events, {"choices": [{"finish_reason": "function_call"}]})
    [call] = ask(engine_for(server)).calls
    assert (call.name, call.arguments, bool(call.id)) == ("read_file", '{"path": "a.c"}', True)


@pytest.mark.parametrize("reason", ["tool_calls", "function_call", "tool_use"])
def test_an_announced_call_must_come(reason, engine_for):
    server = streaming(delta(content="Now the edit."), {"choices": [{"finish_reason": reason}]})
    with pytest.raises(TryAgain, match="sent none"):
        ask(engine_for(server))


def test_half_a_character_in_a_whole_reply(engine_for):
    body = json.dumps({"choices": [{"message": {"content": f"a{HALVES[0]}"}}]})
    assert ask(engine_for(Chat(lambda _: Raw(200, body)))).text == "a\ufffd"


@pytest.mark.parametrize("end", [DONE, "data: [DONE]"])
def test_a_closed_stream_needs_no_finish_reason(end, engine_for):
    assert ask(engine_for(streaming(delta(content="All."), end=end))).text == "All."


def test_messages_are_closed_by_their_own_event(engine_for):
    block = {"index": 0, "content_block": {"type": "text", "text": "All."}}
    start, stop = ({"type": f"content_block_{each}", **block} for each in ("start", "stop"))
    end = {"type": "message_stop"}
    assert ask(engine_for(streaming(start, stop, end, provider=Anthropic))).text == "All."
    with pytest.raises(TryAgain, match="cut"):
        ask(engine_for(streaming(start, end, provider=Anthropic)))


@pytest.mark.parametrize(
    ("event", "end"),
    [
        (delta(content="Half"), ""),
        (delta(content="Half"), 'data: {"choi'),
        (delta(content="Half"), "data: [DO"),
        (delta(content="<think>Half"), DONE),
        (delta(reasoning="Half"), DONE),
        (call_delta('{"path": "a'), DONE),
    ],
)
def test_a_cut_reply_is_never_taken(event, end, engine_for):
    with pytest.raises(TryAgain, match="cut"):
        ask(engine_for(streaming(event, end=end)))


def test_a_reply_that_fills_the_cap_was_cut_short(engine_for):
    server = streaming(delta(content="Half") | {"usage": {"completion_tokens": 300}})
    assert ask(engine_for(server), max_output=300).cut_short


@pytest.mark.parametrize("provider", [OpenAi, Gemini])
@pytest.mark.parametrize("thinker", [False, True])
def test_thinking_summaries_are_asked_for(provider, thinker, engine_for):
    reply = ask(engine_for(provider(lambda _: Turn("yes")), thinker))
    assert (reply.reasoning, reply.text) == (f"{provider.engine} thinks", "yes")


def test_the_persons_effort_replaces_geminis_thinking_config(engine_for):
    engine = engine_for(Gemini(lambda _: Turn("Yes")), extra_body={"reasoning_effort": "low"})
    assert ask(engine).text == "Yes"


def test_summaries_are_given_up_when_refused(engine_for):
    refusal = {"error": {"message": "You must be verified to generate reasoning summaries."}}
    server = OpenAi(
        lambda _: Raw(400, refusal) if "summary" in server.requests[-1]["reasoning"] else Turn("Hi")
    )
    engine = engine_for(server)
    with pytest.raises(TryAgain):
        ask(engine)
    assert ask(engine).text == "Hi"


@pytest.mark.parametrize(
    "text",
    [
        f"Let me look.\n<tool_call>\n{CALL}\n</tool_call>",
        "Now:\n<function=read_file>\n<parameter=path>\na.c\n</parameter>\n</function>",
        '<function=unknown>{"path": "a.c"}</function>',
        "<tool_call>read_file\n<arg_key>path</arg_key><arg_value>a.c</arg_value></tool_call>",
        '<minimax:tool_call>\n<invoke name="read_file">\n<parameter name="path">a.c</parameter>',
        '[TOOL_CALLS]read_file[ARGS]{"path": "a.c"}',
        f"[TOOL_CALLS] [{CALL}]",
        f"<|python_tag|>{CALL}",
        '<|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{"path": "a.c"}',
        "<\uff5ctool▁calls▁begin\uff5c><\uff5ctool▁call▁begin\uff5c>read_file",
        '<|channel|>commentary to=functions.read_file <|message|>{"path": "a.c"}',
        '[read_file(path="a.c")]',
        '```tool_code\nprint(default_api.read_file(path="a.c"))\n```',
        "<read_file>\n<path>a.c</path>\n</read_file>",
        CALL,
        json.dumps([json.loads(CALL)], indent=4),
        json.dumps({"tool_calls": [{"function": json.loads(CALL)}]}, indent=2),
        'Thought: x\nAction: edit_file\nAction Input: {"path": "a.c"}',
        'Action: edit_file / Action Input: {"path": "a.c"}',
        'I will read it.[TOOL_CALLS]read_file[ARGS]{"path": "a.c"}',
        f"<tool_call>{CALL}</tool_call><tool_call>{CALL}</tool_call>",
        '[read_file(path="a) b.c"), search(pattern="x")]',
        "<function=edit_file><parameter=old>f(x) or y</parameter></function>",
        f"I will read it.\n```json\n{CALL}\n```",
        f"{CALL}\nThat will show it.",
    ],
)
def test_a_call_written_as_text(text):
    assert written_call(text, TOOLS) is Written.CALL


@pytest.mark.parametrize(
    "text",
    [
        f"Now the second.\n```json\n{CALL}\n```\nThat completes it.",
        f"The log has:\n```\n<tool_call>\n{CALL}\n</tool_call>\n```\nSo the parser is off.",
        f"<tool_call>{CALL}</tool_call> is what I need.",
        f"I will send {CALL}",
    ],
)
def test_a_call_that_may_be_a_quotation(text):
    assert written_call(text, TOOLS) is Written.PERHAPS
    assert not written_call(text, ["other"])


@pytest.mark.parametrize(
    "text",
    [
        f"I sent `{CALL}`, and it worked.",
        f"I sent {CALL}, and it worked.",
        "The count in stats[IPI_FUNCTION_CALL][cpu] is unchanged.",
        "It is:\n```c\n[IPI_FUNCTION_CALL] = { 0 },\nstats[FUNCTION_CALL][cpu]++;\n```",
        'I used two:\n\nread_file(path="a.c") showed the code (all of it)',
        "<read_file><path>a.c</path></read_file> showed the code.",
        "The trace shows <function_call> handler(x) is fine.",
        "<function_call> handler(x)",
        f"The log has:\n\n    <tool_call>\n    {CALL}\n    </tool_call>\n\nIt is harmless.",
        f"The log has:\n\n\t{CALL}",
        'I ran:\n\n> read_file(path="a.c")',
        f"{CALL} is what I sent.",
        "Action: search the callers.",
        '{"name": "ring", "arguments": {"size": 4}}',
        'It is:\n```json\n{"name": "search", "version": 2}\n```',
        json.dumps([{"path": "a.c", "line": 1, "code": CALL, "message": "search(a) leaks"}]),
        "The server leaves <tool_call> tags in the text.",
        "Calls stand between <tool_call> and </tool_call>.",
        "echo <function> > set_ftrace_filter",
        "Now it is:\n```c\n\tsearch(tree, key);\n```",
    ],
)
def test_an_answer_that_quotes(text):
    assert not written_call(text, TOOLS)


@pytest.mark.parametrize(
    "unit",
    [
        *("\n", " ", "`", "```c\n", "<", "<think></think>", "[\n", "}", "a </think> "),
        *('{"a\n', '\n[{"a": 1}]', 'a {"', "<tool_call>", "<tool_call>a(b=\n", "```\na\n```\nb\n"),
    ],
)
def test_no_text_makes_reading_hang(unit):
    started, text = time.process_time(), f"{unit * 50_000}x</think> a"
    written_call(f"x{text}", TOOLS)
    assembled("chat", [text])
    assert time.process_time() - started < 10
