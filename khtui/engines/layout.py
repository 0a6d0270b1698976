"""Replaying a reply whose opaque reasoning must keep its place among the text and the calls.

Only the reasoning is stored a second time. Text and calls are read from the `Reply`, so whatever
is struck from it is not sent, and the firewall knows the text that is.
"""

from collections.abc import Iterator
from typing import Literal

from khtui.engines.base import Json
from khtui.engines.messages import Reply, ToolCall


def note(reply: Reply, interface: str, part: Json | ToolCall | Literal["text"]) -> None:
    """Add a part to a reply as it arrives: an opaque block, a call, or the place of its text."""
    if isinstance(part, ToolCall):
        reply.calls.append(part)
    reply.extra.setdefault(interface, []).append("call" if isinstance(part, ToolCall) else part)


def in_order(reply: Reply, interface: str) -> Iterator[Json | ToolCall | str]:
    """Each opaque block, each call, and the text."""
    texts, calls = [reply.text] if reply.text.strip() else [], list(reply.calls)
    # A reply that was cut short has lost the calls that its reasoning led to.
    for part in () if reply.cut_short else reply.extra.get(interface, ()):
        if isinstance(part, dict):
            yield part
        elif part == "text" and texts:
            yield texts.pop()
        elif part == "call" and calls:
            yield calls.pop(0)
    yield from texts
    yield from calls
