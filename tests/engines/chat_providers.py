"""The providers that speak chat completions."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from tests.engines.providers import CACHED, Provider, Turn, check_tool, pieces, require, signature


class Chat(Provider):
    """Any OpenAI-compatible server. It knows no field beyond the oldest."""

    model = "some-model"
    cap = "max_tokens"
    fields: ClassVar[set[str]] = set()
    message_fields: ClassVar[set[str]] = set()
    call_fields: ClassVar[set[str]] = set()
    reasoning_field = ""
    calls_finish = "tool_calls"

    def check(self, body: dict) -> list[str]:
        known = {"model", "messages", "tools", "stream", "stream_options", self.cap, *self.fields}
        require(set(body) <= known, f"unknown fields: {set(body) - known}")
        for tool in body.get("tools", ()):
            check_tool(tool["function"]["name"], tool["function"]["parameters"])
        waiting: list[str] = []
        for message in body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "a result without its call")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, "a call without its result")
            known = {"role", "content", "tool_calls", *self.message_fields}
            require(set(message) <= known, f"unknown message fields: {set(message) - known}")
            for call in message.get("tool_calls", ()):
                require(set(call) <= {"id", "type", "function", *self.call_fields}, "unknown field")
                require(call["id"], "a call without an id")
                check_tool(call["function"]["name"])
                json.loads(call["function"]["arguments"])
                waiting.append(call["id"])
            if message["role"] == "assistant":
                self.check_reply(message)
        require(not waiting, "a call without its result")
        return [each["content"] for each in body["messages"] if each["role"] == "tool"]

    def check_reply(self, message: dict) -> None:
        if (thought := message.get(self.reasoning_field, "").strip()) and self.reasoning_field:
            require(thought.startswith(self.engine), "another model's reasoning")

    def thinks(self, body: dict) -> bool:
        return bool(self.reasoning_field)

    def events(self, body: dict, turn: Turn) -> Iterator[dict]:
        deltas = [{"role": "assistant", "content": None}]
        if self.thinks(body):
            deltas += [{self.reasoning_field: each} for each in pieces(f"{self.engine} thinks")]
        deltas += [{"content": each} for each in pieces(turn.text)]
        for index, (name, arguments) in enumerate(turn.calls):
            deltas += [{"tool_calls": [p]} for p in self.call(index, name, json.dumps(arguments))]
        yield from ({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
        finish = "length" if turn.cut_short else self.calls_finish if turn.calls else "stop"
        usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 9}
        yield from self.ending({"index": 0, "delta": {}, "finish_reason": finish}, usage)

    def call_id(self, index: int, name: str) -> str:
        return f"call_{len(self.requests)}_{index}"

    def call(self, index: int, name: str, arguments: str) -> Iterator[dict]:
        opening = {"id": self.call_id(index, name), "type": "function", "function": {"name": name}}
        yield {"index": index, **opening}
        yield from ({"index": index, "function": {"arguments": p}} for p in pieces(arguments))

    def ending(self, choice: dict, usage: dict) -> Iterator[dict]:
        yield {"choices": [choice]}
        yield {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": CACHED}}}


class DeepSeek(Chat):
    engine, model, reasoning_field = "deepseek", "deepseek-flash", "reasoning_content"
    fields: ClassVar = {"thinking", "reasoning_effort"}
    message_fields: ClassVar = {"reasoning_content"}

    def check_reply(self, message: dict) -> None:
        require("reasoning_content" in message, "The reasoning_content must be passed back")
        super().check_reply(message)

    def ending(self, choice: dict, usage: dict) -> Iterator[dict]:
        yield {"choices": [choice], "usage": usage | {"prompt_cache_hit_tokens": CACHED}}


class Zhipu(Chat):
    engine, model, reasoning_field = "zhipu", "glm-5.3", "reasoning_content"
    fields: ClassVar = {"thinking", "reasoning_effort", "tool_stream"}
    message_fields: ClassVar = {"reasoning_content"}

    def check(self, body: dict) -> list[str]:
        require(body.get("thinking", {}).get("type") != "disabled", "glm-5.3 always thinks")
        require(body.get("reasoning_effort", "max") in ("low", "high", "max"), "bad effort")
        return super().check(body)

    def ending(self, choice: dict, usage: dict) -> Iterator[dict]:
        details = {"prompt_tokens_details": {"cached_tokens": CACHED}}
        yield {"choices": [choice], "usage": usage | details}


class Qwen(Chat):
    engine, model, reasoning_field = "qwen", "qwen3.7-plus", "reasoning_content"
    fields: ClassVar = {"enable_thinking", "preserve_thinking"}
    message_fields: ClassVar = {"reasoning_content"}

    def thinks(self, body: dict) -> bool:
        return body.get("enable_thinking", False)

    def call(self, index: int, name: str, arguments: str) -> Iterator[dict]:
        for part in super().call(index, name, arguments):
            yield {"id": "", "type": "function"} | part


class Kimi(Chat):
    engine, model, reasoning_field = "kimi", "kimi-k2.6", "reasoning_content"
    cap = "max_completion_tokens"
    fields: ClassVar = {"thinking", "prompt_cache_key"}
    message_fields: ClassVar = {"reasoning_content"}

    def check_reply(self, message: dict) -> None:
        if "tool_calls" in message:
            require(message.get("reasoning_content"), "reasoning_content is missing")
        require(message.get("content") != "", "text content is empty")
        super().check_reply(message)

    def call_id(self, index: int, name: str) -> str:
        return f"functions.{name}:{len(self.requests) * 10 + index}"

    def ending(self, choice: dict, usage: dict) -> Iterator[dict]:
        yield {"choices": [choice | {"usage": usage | {"cached_tokens": CACHED}}]}


class OpenAiChat(Chat):
    engine, model, cap = "openai", "gpt-4.1", "max_completion_tokens"
    fields: ClassVar = {"prompt_cache_key"}

    def check_reply(self, message: dict) -> None:
        require(all(len(call["id"]) <= 40 for call in message.get("tool_calls", ())), "long id")


class Gemini(Chat):
    engine, model, calls_finish = "gemini", "gemini-3.5-flash", "stop"
    fields: ClassVar = {"reasoning_effort", "extra_body"}
    call_fields: ClassVar = {"extra_content"}

    def check(self, body: dict) -> list[str]:
        require(not self.fields <= set(body), "either reasoning_effort or thinking_config")
        return super().check(body)

    def events(self, body: dict, turn: Turn) -> Iterator[dict]:
        config = body.get("extra_body", {}).get("google", {}).get("thinking_config", {})
        if config.get("include_thoughts"):
            flag = {"extra_content": {"google": {"thought": True}}}
            yield {"choices": [{"delta": {"content": "<thought>gemini thinks", **flag}}]}
            turn = replace(turn, text=f"</thought>{turn.text}")
        yield from super().events(body, turn)

    def check_reply(self, message: dict) -> None:
        for position, call in enumerate(message.get("tool_calls", ())):
            signed = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            own = signature(call["function"]["arguments"])
            allowed = (None,) if position else (own, "skip_thought_signature_validator")
            require(signed in allowed, "Function call is missing a thought_signature")

    def call(self, index: int, name: str, arguments: str) -> Iterator[dict]:
        yield {"id": "", "type": "function", "function": {"name": name, "arguments": arguments[:3]}}
        yield {"function": {"arguments": arguments[3:]}}
        if not index:
            yield {"extra_content": {"google": {"thought_signature": signature(arguments)}}}


class Ollama(Chat):
    engine, model, reasoning_field = "local", "qwen3:8b", "reasoning"
    fields: ClassVar = {"reasoning_effort", "chat_template_kwargs"}
    message_fields: ClassVar = {"reasoning"}

    def call(self, index: int, name: str, arguments: str) -> Iterator[dict]:
        """Whole, and with the same ids in every turn."""
        function = {"name": name, "arguments": arguments}
        yield {"index": 0, "id": f"call_{index}", "type": "function", "function": function}
