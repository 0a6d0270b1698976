"""Putting a chat completion together from its chunks."""

from khtui.engines.assembly import Assembly
from khtui.engines.base import Json, OnText
from khtui.engines.conforming import as_string
from khtui.engines.messages import Reply, ToolCall, Usage, token_count


class ChatStream(Assembly):
    def __init__(self, model: str, on_text: OnText) -> None:
        super().__init__(model, on_text)
        self._by_index: dict[int, ToolCall] = {}
        self._arguments: dict[int, list[str]] = {}
        """The fragments of each call, by its `id()`."""
        self._older_name = ""
        """From `function_call`, which came before `tool_calls`. Some servers fill in both."""
        self._older_arguments: list[str] = []

    def reply(self, cap: int | None = None) -> Reply:
        for call in self._reply.calls:
            call.arguments = "".join(self._arguments[id(call)])
        if self._older_name and not self._reply.calls:
            self._reply.calls.append(ToolCall("", self._older_name, "".join(self._older_arguments)))
        return super().reply(cap)

    def feed(self, event: Json) -> None:
        choice = (event.get("choices") or [{}])[0]
        if usage := event.get("usage") or choice.get("usage"):
            self._reply.usage = _usage(usage, event.get("timings") or {})
        self._finish = choice.get("finish_reason") or self._finish
        delta = choice.get("delta") or {}
        for name in ("reasoning_content", "reasoning"):
            if thought := delta.get(name):
                self._reply.extra["reasoning_field"] = name
                self._think(thought)
                break
        content = delta.get("content")
        if content and ((delta.get("extra_content") or {}).get("google") or {}).get("thought"):
            thought, _, content = content.removeprefix("<thought>").partition("</thought>")
            self._think(thought)
        self._say(content)
        self._refuse(delta.get("refusal"))
        for part in delta.get("tool_calls") or ():
            self._merge_call(part)
        if function := delta.get("function_call"):
            self._older_name = self._older_name or function.get("name") or ""
            self._older_arguments.append(as_string(function.get("arguments") or ""))

    def feed_done(self) -> None:
        self.closed = True

    def feed_whole(self, answer: Json) -> None:
        choice = answer["choices"][0]
        message = choice["message"]
        calls = [part | {"index": n} for n, part in enumerate(message.get("tool_calls") or ())]
        self.feed(answer | {"choices": [choice | {"delta": message | {"tool_calls": calls}}]})

    def _merge_call(self, part: Json) -> None:
        function = part.get("function") or {}
        call_id, name = as_string(part.get("id")), function.get("name") or ""
        index = part.get("index")
        calls = self._reply.calls
        if index is not None:
            call = self._by_index.get(index)
            if call and name and call_id and call.id and call_id != call.id:
                call = None  # some servers number every call 0
        elif calls and (call_id == calls[-1].id if call_id else not name):
            call = calls[-1]
        else:
            call = None
        if call is None:
            calls.append(call := ToolCall("", "", ""))
            if index is not None:
                self._by_index[index] = call
        call.id, call.name = call.id or call_id, call.name or name
        self._arguments.setdefault(id(call), []).append(as_string(function.get("arguments") or ""))
        if extra := part.get("extra_content"):
            call.extra["extra_content"] = extra


def _usage(usage: Json, timings: Json) -> Usage:
    details = usage.get("prompt_tokens_details") or {}
    prompt, total = (token_count(usage.get(f"{name}_tokens")) for name in ("prompt", "total"))
    # Gemini counts its thinking only in the total.
    output = max(token_count(usage.get("completion_tokens")), total - prompt)
    cached = (
        details.get("cached_tokens")
        or usage.get("prompt_cache_hit_tokens")
        or usage.get("cached_tokens")
        or timings.get("cache_n")
    )
    written = details.get("cache_write_tokens") or details.get("cache_creation_input_tokens")
    return Usage(prompt, output, token_count(cached), token_count(written))
