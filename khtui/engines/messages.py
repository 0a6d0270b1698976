"""A conversation with a model, in no provider's format."""

from collections.abc import Iterator, Sequence
from operator import add
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple

_MOST_TOKENS = 2**40


class ToolCall(msgspec.Struct, omit_defaults=True):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may not parse."""
    extra: dict[str, Any] = {}
    """Provider data that must be sent back unchanged."""


def token_count(given: Any) -> int:
    """What a provider gave as a count, or 0 if no count could be that."""
    try:
        return count if 0 <= (count := int(given)) < _MOST_TOKENS else 0
    except (TypeError, ValueError, OverflowError):
        return 0


class Usage(msgspec.Struct, omit_defaults=True):
    input: int = 0
    """All prompt tokens, cached or not."""
    output: int = 0
    cached: int = 0
    cache_written: int = 0

    def __post_init__(self) -> None:
        for count in astuple(self):
            if type(count) is not int or not 0 <= count < _MOST_TOKENS:
                self.input, self.output, self.cached, self.cache_written = map(
                    token_count, astuple(self)
                )

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))


class Reply(msgspec.Struct, omit_defaults=True, tag="assistant"):
    text: str = ""
    reasoning: str = ""
    calls: list[ToolCall] = []
    extra: dict[str, Any] = {}
    """Provider data that must be sent back unchanged."""
    model: str = ""
    usage: Usage = msgspec.field(default_factory=Usage)
    cut_short: bool = False
    """The output cap ended it. Such a reply carries no calls."""


class UserMessage(msgspec.Struct, tag="user"):
    text: str


class ToolMessage(msgspec.Struct, tag="tool"):
    call_id: str
    text: str
    failed: bool = False


Message = UserMessage | Reply | ToolMessage
Channel = Literal["text", "reasoning"]


def paired(messages: Sequence[Message]) -> Iterator[Message]:
    """The messages with one result for each call and no other, even after a damaged record."""
    calls: list[ToolCall] = []
    results: dict[str, ToolMessage] = {}
    for message in (*messages, None):
        if isinstance(message, ToolMessage):
            results.setdefault(message.call_id, message)
            continue
        for call in calls:
            yield results.get(call.id) or ToolMessage(call.id, "[No result is on record.]", True)
        calls, results = message.calls if isinstance(message, Reply) else [], {}
        if message:
            yield message


class ToolSpec(msgspec.Struct):
    name: str
    description: str
    schema: dict[str, Any]

    def declared(self, schema_field: str) -> dict[str, Any]:
        """The tool as every interface spells it, but for the name of its schema's field."""
        return {"name": self.name, "description": self.description, schema_field: self.schema}


class Request(msgspec.Struct):
    system: str
    messages: list[Message]
    tools: list[ToolSpec] = []
    max_output: int | None = None
    """What is left of the window for the reply. An engine may ask for less, never more."""
