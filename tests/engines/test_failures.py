"""Which errors mean wait, stop or too long; silence; and silent truncation."""

import threading
import time

import pytest

from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled
from khtui.engines.base import EngineError, TooLong, TryAgain
from khtui.engines.messages import Reply, UserMessage
from tests.engines.chat_providers import Chat, DeepSeek, Gemini, Kimi, Ollama, Qwen, Zhipu
from tests.engines.native_providers import Anthropic, OpenAi
from tests.engines.providers import KEY, Raw, Turn, sse
from tests.engines.talking import INTERFACES, ask


def error(message: str = "No.", **fields: object) -> dict:
    return {"error": {"message": message, **fields}}


def failure(engine_for, provider, answer: Raw, **settings) -> EngineError:
    with pytest.raises(EngineError) as raised:
        ask(engine_for(provider(lambda _: answer), **settings))
    return raised.value


@pytest.mark.parametrize(
    ("provider", "status", "body", "kind"),
    [
        (DeepSeek, 402, error("Insufficient Balance"), EngineError),
        (DeepSeek, 422, error(), EngineError),
        (DeepSeek, 503, "<h1>Busy</h1>", TryAgain),
        (Zhipu, 429, error(code="1113"), EngineError),
        (Zhipu, 429, error(code="1302"), TryAgain),
        (Zhipu, 200, error(code="1305"), TryAgain),
        (Zhipu, 400, error("超长", code=1261), TooLong),
        (Qwen, 429, error(code="insufficient_quota"), TryAgain),
        (OpenAi, 429, error(code="insufficient_quota"), EngineError),
        (OpenAi, 429, error(code="rate_limit_exceeded"), TryAgain),
        (Qwen, 400, error(code="Arrearage"), EngineError),
        (Kimi, 429, error(type="exceeded_current_quota_error"), EngineError),
        (Kimi, 429, error(type="engine_overloaded_error"), TryAgain),
        (Anthropic, 400, error("Your credit balance is too low"), EngineError),
        (Anthropic, 529, error(type="overloaded_error"), TryAgain),
        (Anthropic, 413, error(type="request_too_large"), TooLong),
        (Gemini, 429, [error(status="RESOURCE_EXHAUSTED")], TryAgain),
        (Ollama, 404, {"error": "model not found"}, EngineError),
    ],
)
def test_what_an_error_means(provider, status, body, kind, engine_for):
    assert type(failure(engine_for, provider, Raw(status, body))) is kind


@pytest.mark.parametrize(
    ("provider", "body", "window"),
    [
        (DeepSeek, error("This model's maximum context length is 131072 tokens. You: 9"), 131072),
        (Zhipu, error("Prompt exceeds max length", code="1261"), None),
        (Qwen, error("Range of input length should be [1, 129024]"), 129024),
        (Kimi, error("Your request exceeded model token limit: 262144 (requested: 9)"), 262144),
        (OpenAi, error("Your input exceeds the context window of this model."), None),
        (Anthropic, error("prompt is too long: 213462 tokens > 200000 maximum"), 200000),
        (
            Gemini,
            [error("The input token count (1196265) exceeds the maximum number of tokens "
                   "allowed (1048575).")],
            1048575,
        ),
        (Ollama, error("request exceeds the available context size, try", n_ctx=8192), 8192),
    ],
)  # fmt: skip
def test_too_long_carries_the_window(provider, body, window, engine_for):
    raised = failure(engine_for, provider, Raw(400, body))
    assert (type(raised), raised.window) == (TooLong, window)


def ending(reason: str) -> dict:
    return {"choices": [{"delta": {"content": "Half"}, "finish_reason": reason}]}


@pytest.mark.parametrize(
    ("provider", "event", "kind"),
    [
        (DeepSeek, ending("insufficient_system_resource"), TryAgain),
        (Zhipu, ending("sensitive"), EngineError),
        (Zhipu, ending("model_context_window_exceeded"), TooLong),
        (Zhipu, error(code="1113"), EngineError),
        (Chat, {"choices": [{"delta": {"content": "Half"}}]}, TryAgain),
        (Chat, {"choices": [{"delta": {"content": 7}}]}, TryAgain),
        (Anthropic, {"type": "error", **error(type="overloaded_error")}, TryAgain),
        (Anthropic, {"type": "message_delta", "delta": {"stop_reason": "refusal"}}, EngineError),
        (OpenAi, {"type": "response.output_text.delta", "delta": "Half"}, TryAgain),
        (OpenAi, {"type": "response.failed", "response": error(code="server_error")}, TryAgain),
        (OpenAi, {"type": "error", "code": "context_length_exceeded", "message": "x"}, TooLong),
    ],
)
def test_a_broken_stream_is_never_a_reply(provider, event, kind, engine_for):
    assert type(failure(engine_for, provider, Raw(200, sse(event)))) is kind


def test_the_servers_wait_is_passed_on(engine_for):
    assert failure(engine_for, Chat, Raw(429, error(), {"Retry-After": "1.5"})).after == 1.5


def quota(message: str, quota_id: str) -> list[dict]:
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "36s"}]
    return [error(message, code=429, status="RESOURCE_EXHAUSTED", details=details)]


@pytest.mark.parametrize(
    ("provider", "status", "body", "wait"),
    [
        (Gemini, 429, quota("Check your plan and billing.", "RequestsPerMinute-FreeTier"), 36),
        (Gemini, 429, [error("Quota exceeded. Please retry in 3.5s.")], 3.5),
        (Chat, 429, error("Please try again in 1m12s."), 72),
        (OpenAi, 200, error("Try again in 250ms.", code="rate_limit_exceeded"), 0.25),
        (Kimi, 429, error("Please try again after 20 seconds"), 20),
        (Zhipu, 429, error(code="1302"), None),
    ],
)
def test_a_throttle_and_its_wait(provider, status, body, wait, engine_for):
    raised = failure(engine_for, provider, Raw(status, body))
    assert (raised.throttled, raised.after) == (True, wait)


def stopped(details: dict | None) -> dict:
    return {"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}}


@pytest.mark.parametrize(
    ("provider", "status", "body", "said"),
    [
        (OpenAi, 400, error("Flagged.", code="cyber_policy"), "cyber_policy: Flagged"),
        (OpenAi, 200, {"type": "response.failed", "response": error(code="bio_policy")}, "bio_"),
        (OpenAi, 200, {"type": "error", "code": "cyber_policy", "message": "Risk."}, "Risk"),
        (OpenAi, 200, {"type": "response.refusal.delta", "delta": "I cannot."}, "I cannot"),
        (Gemini, 200, ending("content_filter: RECITATION"), "RECITATION"),
        (Anthropic, 200, stopped({"category": "cyber", "explanation": "X"}), "cyber: X"),
        (Anthropic, 200, stopped(None), "policy: refusal"),
        (Gemini, 429, quota("x_free_tier_requests, limit: 0, model: m", "PerDay"), "no free quota"),
        (Gemini, 429, quota("x_free_tier_requests, limit: 20", "RequestsPerDay"), "Today's quota"),
        (Zhipu, 429, error(code="1113"), "zai-coding"),
        (Kimi, 403, error("It is currently only available for Coding Agents"), "general address"),
    ],
)  # fmt: skip
def test_a_refusal_gives_its_reason_and_is_final(provider, status, body, said, engine_for):
    raised = failure(engine_for, provider, Raw(status, sse(body) if status == 200 else body))
    assert type(raised) is EngineError
    assert said in str(raised)
    assert "Check " not in str(raised)


@pytest.mark.parametrize("status", [403, 503])
@pytest.mark.parametrize("code", ["ip_policy", "region_policy_violation", "cyber_policy"])
def test_only_a_content_policy_advises_rewording(code, status, engine_for):
    raised = failure(engine_for, Chat, Raw(status, error("Not allowed.", code=code)))
    assert type(raised) is EngineError
    assert f"{code}: Not allowed." in str(raised)
    assert "Check " not in str(raised)
    assert ("Reword" in str(raised)) == (code == "cyber_policy")


def test_an_echoed_key_is_struck(engine_for):
    message = str(failure(engine_for, DeepSeek, Raw(401, error(f"Wrong key {KEY}"))))
    assert KEY not in message
    assert "DEEPSEEK_API_KEY" in message


def test_a_web_page_is_not_retried(engine_for):
    raised = failure(engine_for, Chat, Raw(200, "<html>", {"Content-Type": "text/html"}))
    assert (type(raised), "KH_BASE_URL" in str(raised)) == (EngineError, True)


def test_a_redirect_is_not_followed(engine_for, stack):
    other = stack.enter_context(Anthropic(lambda _: Turn("Hi")))
    failure(engine_for, Anthropic, Raw(307, "", {"Location": f"{other.url}/messages"}))
    assert other.requests == []


def keep_alives():
    for _ in range(500):
        yield from sse({"type": "ping"})
        time.sleep(0.02)


@pytest.mark.parametrize("provider", INTERFACES)
def test_keep_alives_do_not_hide_silence(provider, engine_for):
    raised = failure(engine_for, provider, Raw(200, keep_alives()), idle_seconds=0.2)
    assert (type(raised), "sent nothing" in str(raised)) == (TryAgain, True)


def test_an_interrupt_breaks_a_silent_stream(engine_for):
    cancel = Cancel()
    threading.Timer(0.2, cancel.request).start()
    with pytest.raises(Cancelled):
        ask(engine_for(Chat(lambda _: Raw(200, keep_alives()))), cancel=cancel)


def counting(*counts: int):
    remaining = list(counts)
    usage = lambda: {"usage": {"prompt_tokens": remaining.pop(0)}}  # noqa: E731
    return lambda _: Raw(200, sse(ending("stop") | usage()))


CODE = "\tif (ring->count == RING_SIZE)\n\t\treturn -ENOSPC;\n"


@pytest.mark.parametrize("provider", [Ollama, Chat])
def test_a_prompt_cut_in_silence_is_noticed(provider, engine_for):
    with pytest.raises(TooLong, match="silently cut") as raised:
        ask(engine_for(provider(counting(4000))), UserMessage(CODE * 1000))
    assert raised.value.window == 4096


def test_dropping_only_the_oldest_message_is_noticed(engine_for):
    engine, history = engine_for(Ollama(counting(3900, 3700))), [UserMessage(CODE * 200)]
    ask(engine, *history)
    with pytest.raises(TooLong, match="silently cut"):
        ask(engine, *history, Reply("Half"), UserMessage(CODE * 20))


@pytest.mark.parametrize(
    ("text", "count"), [(CODE * 1000, 12_000), (CODE * 1000, 100), ("-" * 200_000, 3200)],
    ids=["a true count", "a server that does not count", "text that packs well"],
)  # fmt: skip
def test_what_is_not_truncation(text, count, engine_for):
    assert ask(engine_for(Chat(counting(count))), UserMessage(text)).usage.input == count
