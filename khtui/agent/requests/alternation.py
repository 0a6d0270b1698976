"""Making the user and the model take turns, as many chat templates demand."""

from dataclasses import replace
from itertools import groupby

import msgspec

from khtui.context.firewall import Manifest
from khtui.engines.messages import Message, Reply, Request, ToolMessage, UserMessage

# The strictest templates count neither a call nor its result as the model's turn.
_AFTER_RESULTS = "I have the results."
_BEFORE_REPLY = "[khtui] Go on."


def alternating(request: Request, manifest: Manifest) -> tuple[Request, Manifest]:
    """Joins adjacent user messages, and fills in a turn that is missing.

    What is sent for a message depends only on those before it, so the cached prefix holds.
    """
    messages: list[Message] = []
    supplied = set(manifest.supplied)
    joined_into: dict[str, str] = {}
    selected: list[str] = []
    for from_user, run in groupby(request.messages, lambda each: isinstance(each, UserMessage)):
        if from_user:
            parts = [each.text for each in run]
            joined = "\n\n".join(parts)
            if messages and isinstance(messages[-1], ToolMessage):
                messages.append(Reply(_AFTER_RESULTS))
            messages.append(UserMessage(joined))
            # The firewall is told of a joined text only if it was told of every part.
            if len(parts) > 1 and supplied.issuperset(parts):
                selected.append(joined)
                joined_into |= dict.fromkeys(parts, joined)
            continue
        for message in run:
            if isinstance(message, Reply) and (not messages or isinstance(messages[-1], Reply)):
                messages.append(UserMessage(_BEFORE_REPLY))
            messages.append(message)
    return msgspec.structs.replace(request, messages=messages), replace(
        manifest,
        supplied=[*manifest.supplied, *selected],
        snapshots=[joined_into.get(each, each) for each in manifest.snapshots],
    )
