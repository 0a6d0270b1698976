"""Putting one reply together, and deciding whether it is whole, for every interface."""

import json
import uuid
from abc import ABC, abstractmethod

from khtui.core.phrases import phrase
from khtui.engines.base import Json, OnText, TryAgain
from khtui.engines.conforming import conformed
from khtui.engines.messages import Reply, ToolCall
from khtui.engines.think_tags import LiveText, parted

_CALLING = {"tool_calls", "tool_use", "function_call"}
_WHOLE = {"stop", "stop_sequence", "eos", "eos_token", "end_turn", *_CALLING}
"""The reasons with which servers end a reply that lacks nothing."""
_REFUSED = {
    *("content_filter", "sensitive", "refusal"),
    *("safety", "recitation", "prohibited_content", "blocklist", "spii"),  # Gemini's, by a proxy
}


class Failed(Exception):
    """Carries an error object that came in place of a reply."""


class Declined(Exception):
    """Carries the reason for which the provider's policy ended a reply."""


class Assembly(ABC):
    """One reply as it arrives. A subclass reads the events of its interface."""

    def __init__(self, model: str, on_text: OnText) -> None:
        self.closed = False
        """The server marked the end itself, so the connection was not merely lost."""
        self._reply = Reply(model=model)
        self._live = LiveText(on_text)
        self._finish = ""
        self._said: list[str] = []
        self._thought: list[str] = []
        self._refusal: list[str] = []

    @abstractmethod
    def feed(self, event: Json) -> None:
        """Take one event of a stream."""

    @abstractmethod
    def feed_whole(self, answer: Json) -> None:
        """Take a reply that was not streamed."""

    def feed_done(self) -> None:  # noqa: B027
        """Take `[DONE]`, which closes a reply only where the interface has no event for that."""

    def reply(self, cap: int | None = None) -> Reply:
        """The finished reply, or an error if it is not whole. `cap` is the token limit sent."""
        self._live.flush()
        reasoning = "".join(self._thought)
        tagged, self._reply.text = parted("".join(self._said), reasoned=bool(reasoning))
        self._reply.reasoning = reasoning or tagged
        reply = conformed(self._reply)
        reason, explanation = self._finish or self._implied_finish(reply, cap), self._refusal
        finish = reason.partition(":")[0].lower()  # as in "content_filter: RECITATION"
        if finish in _REFUSED or explanation:
            raise Declined(conformed("".join(explanation)) or reason)
        if not finish:
            raise TryAgain("The stream was cut before the reply ended.")
        if finish == "model_context_window_exceeded":
            raise Failed({"message": phrase("The reply would exceed the context window")})
        if finish in ("length", "max_tokens", "max_output_tokens"):
            reply.cut_short, reply.calls = True, []
        elif finish not in _WHOLE:
            raise TryAgain("The server ended the reply with {0!r}.", reason)
        elif finish in _CALLING and not reply.calls:
            raise TryAgain("The server announced a tool call, but sent none.")
        ids: set[str] = set()
        for call in reply.calls:
            if not call.id or call.id in ids:
                call.id = f"call_{uuid.uuid4().hex[:24]}"
            ids.add(call.id)
        return reply

    def _implied_finish(self, reply: Reply, cap: int | None) -> str:
        """The reason to assume where none came. A proxy may close a stream cut behind it."""
        if not self.closed:
            return ""
        if cap and reply.usage.output >= cap:
            return "length"
        whole = all(map(_is_whole, reply.calls)) if reply.calls else reply.text.strip()
        return "stop" if whole else ""

    def _say(self, content: object) -> None:
        """Take text, or parts that each hold text, reasoning or a refusal."""
        if isinstance(content, list):
            for part in content:
                self._say(part)
        elif not isinstance(content, dict):
            if text := _text(content):
                self._said.append(text)
                self._live.say(text)
        elif content.get("type") in ("thinking", "reasoning") or content.get("thought"):
            self._think(content)
        else:
            self._say(content.get("text"))
            self._refuse(content.get("refusal"))

    def _think(self, content: object) -> None:
        if text := _text(content):
            self._thought.append(text)
            self._live.show("reasoning", text)

    def _refuse(self, content: object) -> None:
        if text := _text(content):
            self._refusal.append(text)


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "".join(map(_text, content))
    if isinstance(content, dict):
        return _text([content.get(name) for name in ("thinking", "reasoning", "text")])
    raise TypeError(f"{type(content).__name__} in place of text.")


def _is_whole(call: ToolCall) -> bool:
    try:
        json.loads(call.arguments or "{}")
    except ValueError:
        return False
    return bool(call.name)
