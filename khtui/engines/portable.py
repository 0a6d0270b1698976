"""Making a history that one engine wrote acceptable to another."""

import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from khtui.engines.messages import Message, Reply, ToolCall, ToolMessage

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NOT_IN_NAMES = re.compile(r"^[^A-Za-z]+|[^A-Za-z0-9_-]")
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


def tool_name(text: str) -> str:
    """A name that every provider accepts."""
    return _NOT_IN_NAMES.sub("", text)[:64] or "unnamed"


def portable(messages: Sequence[Message], model: str) -> Iterator[Message]:
    """The messages with well-formed calls and unique ids: one fault has a history refused.

    A message depends only on those before it, so the prefix stays the same as the history grows.
    """
    used: set[str] = set()
    renamed: dict[str, str] = {}
    for message in messages:
        if isinstance(message, ToolMessage) and message.call_id in renamed:
            yield replace(message, call_id=renamed[message.call_id])
        elif isinstance(message, Reply):
            calls = [_call(each, message.model == model, used) for each in message.calls]
            pairs = zip(message.calls, calls, strict=True)
            renamed = {old.id: new.id for old, new in pairs if old.id != new.id}
            if message.model == model:
                yield replace(message, calls=calls)
            else:  # reasoning and signatures mean something only to the model that made them
                yield Reply(message.text, calls=calls, model=message.model)
        else:
            yield message


def _call(call: ToolCall, own: bool, used: set[str]) -> ToolCall:
    call_id, arguments = call.id, call.arguments
    if call_id in used or not (own or _PORTABLE_ID.fullmatch(call_id)):
        call_id = f"call_khtui_{len(used)}"
    used.add(call_id)
    try:
        _OBJECT.decode(arguments)
    except (ValueError, RecursionError):
        arguments = "{}"
    return ToolCall(call_id, tool_name(call.name), arguments, call.extra if own else {})
