"""Chat completions, in each provider's dialect."""

from khtui.core.cancel import Cancel
from khtui.engines.base import Json, OnText
from khtui.engines.chat_stream import ChatStream
from khtui.engines.endpoint import Endpoint
from khtui.engines.messages import Message, Reply, Request, ToolMessage, UserMessage
from khtui.engines.portable import portable
from khtui.engines.transport import HttpEngine
from khtui.engines.truncation import TruncationWatch


class ChatEngine(HttpEngine):
    path = "/chat/completions"
    assembly = ChatStream

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._truncation = TruncationWatch(endpoint)

    def complete(self, body: Json, on_text: OnText, cancel: Cancel) -> Reply:
        reply = super().complete(body, on_text, cancel)
        self._truncation.check(body, reply.usage.input)
        return reply

    def body(self, request: Request) -> Json:
        body: Json = {}
        if self._settings.stream:
            body["stream_options"] = {"include_usage": True}
        cap, chosen = self._cap(request), self._settings.max_output_tokens
        if self._dialect.always_cap or chosen or cap < self._endpoint.max_output:
            body[self._dialect.cap_field] = cap
        body |= self._options(request)
        if functions := [tool.declared("parameters") for tool in request.tools]:
            body["tools"] = [{"type": "function", "function": each} for each in functions]
        history = map(self._message, portable(request.messages, self._endpoint.model))
        return body | {"messages": [{"role": "system", "content": request.system}, *history]}

    def _message(self, message: Message) -> Json:
        if isinstance(message, UserMessage):
            return {"role": "user", "content": message.text}
        if isinstance(message, ToolMessage):
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        dialect = self._dialect
        sent: Json = {"role": "assistant"}
        if message.text or dialect.empty_content or not message.calls:
            sent["content"] = message.text
        if dialect.replay == "always":
            sent["reasoning_content"] = message.reasoning or dialect.no_reasoning
        elif dialect.replay == "own" and message.reasoning and "reasoning_field" in message.extra:
            sent[message.extra["reasoning_field"]] = message.reasoning
        if message.calls:
            sent["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                    **(call.extra or ({} if position else dialect.unsigned_call)),
                }
                for position, call in enumerate(message.calls)
            ]
        return sent
