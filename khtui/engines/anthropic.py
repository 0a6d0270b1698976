"""Anthropic's Messages interface, with prompt caching."""

import json
import zlib
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import openai

from khtui.core.cancel import Cancel
from khtui.core.phrases import to_json
from khtui.engines.assembly import Assembly
from khtui.engines.base import Json, OnText
from khtui.engines.conforming import conformed
from khtui.engines.endpoint import Endpoint
from khtui.engines.layout import in_order, note
from khtui.engines.messages import (
    Message,
    Reply,
    Request,
    ToolCall,
    ToolMessage,
    Usage,
    UserMessage,
    token_count,
)
from khtui.engines.portable import portable
from khtui.engines.transport import HttpEngine

_LAYOUT = "messages"
_CACHED = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")
_SMALLEST_BUDGET = 1024


class MessageStream(Assembly):
    def __init__(self, model: str, on_text: OnText) -> None:
        super().__init__(model, on_text)
        self._open: dict[int, Json] = {}
        self._fragments: dict[int, dict[str, list[str]]] = {}
        self._usage: dict[str, Any] = {}

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._count(event["message"])
            case "content_block_start":
                self._open[event["index"]] = self._begin(event["content_block"])
                self._fragments[event["index"]] = {}
            case "content_block_delta":
                fragments, delta = self._fragments[event["index"]], self._begin(event["delta"])
                for name in ("thinking", "signature", "partial_json"):
                    if name in delta:
                        fragments.setdefault(name, []).append(delta[name])
            case "content_block_stop":
                block = self._open.pop(event["index"])
                for name, parts in self._fragments.pop(event["index"]).items():
                    block[name] = block.get(name, "") + "".join(parts)
                self._take(block)
            case "message_delta":
                self._count(event)
                self._stop(event["delta"])
            case "message_stop":
                self.closed = not self._open

    def feed_whole(self, answer: Json) -> None:
        for block in answer["content"]:
            self._take(self._begin(block))
        self._count(answer)
        self._stop(answer)

    def _stop(self, holder: Json) -> None:
        self._finish = holder.get("stop_reason") or self._finish
        if self._finish == "refusal":
            details = holder.get("stop_details") or {}
            self._refuse(": ".join(filter(None, map(details.get, ("category", "explanation")))))

    def _begin(self, part: Json) -> Json:
        self._say(part.get("text"))
        self._think(part.get("thinking"))
        return dict(part)

    def _take(self, block: Json) -> None:
        if block["type"] == "tool_use":
            arguments = block.get("partial_json") or json.dumps(block["input"], ensure_ascii=False)
            note(self._reply, _LAYOUT, ToolCall(block["id"], block["name"], arguments))
        elif block["type"] == "text":
            note(self._reply, _LAYOUT, "text")
        elif block["type"] in _THINKING:
            note(self._reply, _LAYOUT, block)

    def _count(self, holder: Json) -> None:
        self._usage |= {name: n for name, n in (holder.get("usage") or {}).items() if n}
        fresh, read, written, output = (
            token_count(self._usage.get(f"{name}_tokens"))
            for name in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        self._reply.usage = Usage(fresh + read + written, output, read, written)


class MessagesEngine(HttpEngine):
    assembly = MessageStream

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.path = "/messages" if endpoint.base_url.endswith("/v1") else "/v1/messages"
        self._headers = {
            "Authorization": openai.Omit(),
            "x-api-key": endpoint.api_key or "none",
            "anthropic-version": "2023-06-01",
        } | self._headers

    def complete(self, body: Json, on_text: OnText, cancel: Cancel) -> Reply:
        reply = super().complete(body, on_text, cancel)
        prefix = _opening(body)
        for turn in body["messages"]:
            prefix = _extended(prefix, turn["content"])
        reply.extra["prefix"] = prefix
        return reply

    def body(self, request: Request) -> Json:
        body = {"max_tokens": self._cap(request)} | self._options(request)
        if request.tools:
            body["tools"] = [tool.declared("input_schema") for tool in request.tools]
        if request.system:
            body["system"] = [{"type": "text", "text": request.system, **_CACHED}]
        turns = body["messages"] = self._turns(request, _opening(body))
        # The last mark writes this request to the cache. The one before it finds the previous
        # request there, however many blocks came between: the server looks back only twenty.
        for turn in [each for each in turns[-3:] if each["role"] == "user"]:
            turn["content"][-1] = turn["content"][-1] | _CACHED
        _fit_thinking(body)
        return body

    def _turns(self, request: Request, prefix: int) -> list[Json]:
        turns: list[Json] = []
        for message in portable(request.messages, self._endpoint.model):
            blocks = list(_blocks(message))
            # Thinking is signed together with all that came before it, and refused once that
            # has changed, as it does in a compaction.
            if isinstance(message, Reply) and message.extra.get("prefix") != prefix:
                blocks = [block for block in blocks if block["type"] not in _THINKING]
            role = "assistant" if isinstance(message, Reply) else "user"
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            elif blocks:
                turns.append({"role": role, "content": blocks})
            prefix = _extended(prefix, blocks)
        return turns


def _blocks(message: Message) -> Iterator[Json]:
    if isinstance(message, UserMessage):
        yield {"type": "text", "text": message.text if message.text.strip() else "(empty)"}
    elif isinstance(message, ToolMessage):
        result = {"content": message.text or "(empty)", "is_error": message.failed}
        yield {"type": "tool_result", "tool_use_id": message.call_id, **result}
    else:
        for part in in_order(message, _LAYOUT):
            if isinstance(part, ToolCall):
                arguments = conformed(json.loads(part.arguments), Json)
                yield {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments}
            elif isinstance(part, str):
                yield {"type": "text", "text": part}
            else:
                yield part


def _opening(body: Json) -> int:
    return _extended(0, [*body.get("tools", ()), *body.get("system", ())])


def _extended(checksum: int, blocks: list[Json]) -> int:
    for block in blocks:
        unmarked = [value for name, value in block.items() if name not in _CACHED]
        checksum = zlib.crc32(to_json(unmarked), checksum)
    return checksum


def _fit_thinking(body: Json) -> None:
    """Keep the thinking budget under the cap, and drop one that would begin among tool calls."""
    thinking = body.get("thinking", {})
    if "budget_tokens" not in thinking:
        return
    budget = min(thinking["budget_tokens"], body["max_tokens"] * 3 // 4)
    run = list(takewhile(_continues_run, reversed(body["messages"])))
    if budget < _SMALLEST_BUDGET or (run and run[-1]["content"][0]["type"] not in _THINKING):
        del body["thinking"]
    else:
        body["thinking"] = thinking | {"budget_tokens": budget}


def _continues_run(turn: Json) -> bool:
    return bool(turn["role"] == "assistant" or turn["content"][0]["type"] == "tool_result")
