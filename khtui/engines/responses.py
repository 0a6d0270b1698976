"""OpenAI's Responses interface, without state on the server."""

import re
from collections.abc import Iterator

from khtui.core.cancel import Cancel
from khtui.engines.assembly import Assembly, Failed
from khtui.engines.base import EngineError, Json, OnText, TryAgain
from khtui.engines.layout import in_order, note
from khtui.engines.messages import (
    Message,
    Reply,
    Request,
    ToolCall,
    ToolMessage,
    Usage,
    UserMessage,
)
from khtui.engines.portable import portable
from khtui.engines.transport import HttpEngine

_LAYOUT = "responses"
_SMALLEST_CAP = 16
_ABOUT_SUMMARIES = re.compile(r"reasoning.summar", re.I)
_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class ResponseStream(Assembly):
    def feed(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            self._say(event["delta"])
        elif kind == "response.refusal.delta":
            self._refuse(event["delta"])
        elif kind == "response.reasoning_summary_part.added" and self._thought:
            self._think("\n\n")
        elif kind in _REASONING:
            self._think(event["delta"])
        elif kind == "response.output_item.done":
            self._take(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._end(event["response"])
        elif kind == "error":
            raise Failed(event)

    def feed_whole(self, answer: Json) -> None:
        for item in answer["output"]:
            if item["type"] == "message":
                self._say(item["content"])
            elif item["type"] == "reasoning":
                self._think(item.get("summary") or item.get("content"))
            self._take(item)
        self._end(answer)

    def _take(self, item: Json) -> None:
        reply = self._reply
        if item["type"] == "function_call":
            note(reply, _LAYOUT, ToolCall(item["call_id"], item["name"], item["arguments"]))
        elif item["type"] == "message":
            note(reply, _LAYOUT, "text")
            if phase := item.get("phase"):
                reply.extra["phase"] = phase
        elif item["type"] == "reasoning" and item.get("encrypted_content"):
            kept = {name: item[name] for name in ("type", "id", "encrypted_content")}
            note(reply, _LAYOUT, kept | {"summary": []})

    def _end(self, response: Json) -> None:
        if response.get("error"):
            raise Failed(response["error"])
        status = response.get("status", "completed")
        reason = (response.get("incomplete_details") or {}).get("reason")
        self._finish = "stop" if status == "completed" else reason or status
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self._reply.usage = Usage(
            usage.get("input_tokens") or 0,
            usage.get("output_tokens") or 0,
            details.get("cached_tokens") or 0,
            details.get("cache_write_tokens") or 0,
        )


class ResponsesEngine(HttpEngine):
    path = "/responses"
    assembly = ResponseStream
    _summaries_refused = False

    def complete(self, body: Json, on_text: OnText, cancel: Cancel) -> Reply:
        try:
            return super().complete(body, on_text, cancel)
        except EngineError as error:
            # OpenAI gives summaries only to an organisation that it has verified.
            if "summary" in body.get("reasoning", ()) and _ABOUT_SUMMARIES.search(str(error)):
                self._summaries_refused = True
                raise TryAgain("The server gives no summaries of its thinking.", after=0) from None
            raise

    def body(self, request: Request) -> Json:
        body: Json = {"store": False, "max_output_tokens": max(self._cap(request), _SMALLEST_CAP)}
        body |= self._options(request)
        if "reasoning" in body:
            body["include"] = ["reasoning.encrypted_content"]
            if self._summaries_refused:
                body["reasoning"] = {k: v for k, v in body["reasoning"].items() if k != "summary"}
        if request.tools:
            # Strict, the default here, would make every optional argument required.
            body["tools"] = [
                {"type": "function", **tool.declared("parameters"), "strict": False}
                for tool in request.tools
            ]
        history = portable(request.messages, self._endpoint.model)
        items = [item for message in history for item in _items(message)]
        return body | {"instructions": request.system, "input": items}


def _items(message: Message) -> Iterator[Json]:
    if isinstance(message, UserMessage):
        yield {"role": "user", "content": message.text}
    elif isinstance(message, ToolMessage):
        yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
    else:
        for part in in_order(message, _LAYOUT):
            if isinstance(part, ToolCall):
                call = {"call_id": part.id, "name": part.name, "arguments": part.arguments}
                yield {"type": "function_call", **call}
            elif isinstance(part, str):
                phase = {"phase": message.extra["phase"]} if "phase" in message.extra else {}
                yield {"role": "assistant", "content": part, **phase}
            else:
                yield part
