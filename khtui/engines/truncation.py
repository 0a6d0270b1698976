"""Noticing a server that cuts the prompt and answers as if it had not."""

import re

from khtui.engines.base import Json, TooLong
from khtui.engines.endpoint import Endpoint

_PIECES = re.compile(r"\w+|[^\w\s]+")
_TOKENS_PER_PIECE = 0.6
_CHARACTERS_PER_TOKEN = 6
_SMALLEST_WINDOW = 2048


class TruncationWatch:
    """Compares the server's count of prompt tokens with the least that the prompt can hold."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._host = endpoint.host
        self._suspect = endpoint.dialect.drops_history
        self._previous: Json = {"messages": []}
        self._previous_count = self._most_counted = 0

    def check(self, body: Json, counted: int) -> None:
        # A tiny count is a server that does not count, unless it is of a kind known to cut.
        if counted < (_SMALLEST_WINDOW // 8 if self._suspect else _SMALLEST_WINDOW):
            return
        self._most_counted = max(self._most_counted, counted)
        if self._too_few(body["messages"], counted) or self._shrank(body, counted):
            raise TooLong(
                "{0} silently cut the prompt: it read only {1} tokens. Raise the server's "
                "context size (for Ollama, OLLAMA_CONTEXT_LENGTH) or set model.window.",
                self._host,
                counted,
                window=max(_SMALLEST_WINDOW, 1 << (self._most_counted - 1).bit_length()),
            )
        self._previous, self._previous_count = body, counted

    def _too_few(self, messages: list[Json], counted: int) -> bool:
        """Whether the count is under two bounds far below any tokenizer's, the cheap one first."""
        texts = [message.get("content") or "" for message in messages]
        if counted * _CHARACTERS_PER_TOKEN >= sum(map(len, texts)):
            return False
        return counted < sum(len(_PIECES.findall(text)) for text in texts) * _TOKENS_PER_PIECE

    def _shrank(self, body: Json, counted: int) -> bool:
        """Whether a history that only grew counts for less: its oldest messages were dropped."""
        if not self._suspect or counted >= self._previous_count:
            return False
        before, now = self._previous["messages"], body["messages"]
        if now[: len(before)] != before or body.get("tools") != self._previous.get("tools"):
            return False
        # Chat templates leave out earlier reasoning once the user speaks again.
        reasoned = any("reasoning" in each or "reasoning_content" in each for each in before)
        return not (reasoned and any(each["role"] == "user" for each in now[len(before) :]))
