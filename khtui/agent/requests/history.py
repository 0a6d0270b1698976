"""From a transcript to the next request and its manifest. Pure: between rebases it only grows."""

from dataclasses import replace

import msgspec

from khtui.agent.records import (
    ContextChosen,
    GitTold,
    ModelSaid,
    Noted,
    Rebased,
    SkillLoaded,
    ToolAnswered,
    UserSaid,
)
from khtui.agent.session import Session
from khtui.context.firewall import Manifest
from khtui.context.manifest import LATE_RULES, Snapshot
from khtui.context.tokens import estimate_tokens
from khtui.core.phrases import to_json
from khtui.engines.messages import (
    Message,
    Reply,
    Request,
    ToolMessage,
    ToolSpec,
    UserMessage,
    paired,
)

_TOKENS_PER_MESSAGE = 8
_WORTH_TRIMMING = 300


def build_request(
    session: Session, base: Rebased, tools: list[ToolSpec]
) -> tuple[Request, Manifest]:
    messages: list[Message] = [UserMessage(base.preface)] if base.preface else []
    snapshots: list[Snapshot] = []
    first_snapshot = snapshots_from(session, base)
    # A message typed ahead waits, so that it never parts a call from its result.
    waiting: list[tuple[int, UserMessage]] = []
    for index, record in enumerate(session.records[base.start :], base.start):
        match record:
            case UserSaid():
                waiting.append((index, UserMessage(record.text)))
            case _ if index < base.dropped_before:
                pass
            case ContextChosen(reused=False) if index >= first_snapshot:
                snapshots.append(record.snapshot)
                at = next((n for n, (i, _) in enumerate(waiting) if i == record.message), 0)
                waiting.insert(at, (index, UserMessage(snapshot_text(record.snapshot))))
            case Noted(for_model=True) | GitTold() | SkillLoaded(typed=True):
                waiting.append((index, UserMessage(f"[khtui] {record.text}")))
            case ModelSaid():
                messages += [message for at, message in waiting if at < record.saw]
                waiting = [(at, message) for at, message in waiting if at >= record.saw]
                if record.reply.text or record.reply.calls:
                    messages.append(record.reply)
            case ToolAnswered():
                messages.append(_result(record, index, trimmed=index < base.trimmed_before))
    request = Request(session.system, [*paired(messages), *(each for _, each in waiting)], tools)
    return request, replace(
        manifest_of(request, "turn"),
        snapshots=[snapshot_text(each) for each in snapshots],
        paths=[item.path for each in snapshots for item in each.included if item.path],
    )


def snapshots_from(session: Session, base: Rebased) -> int:
    """The index of the first record whose snapshot is still sent."""
    first = max(base.start, base.dropped_before, base.trimmed_before)
    later = enumerate(session.records[first:], first)
    afresh = (index for index, each in later if isinstance(each, ContextChosen) and each.afresh)
    return max(afresh, default=first)


def manifest_of(request: Request, purpose: str) -> Manifest:
    replies = [each for each in request.messages if isinstance(each, Reply)]
    others = [each.text for each in request.messages if not isinstance(each, Reply)]
    tools = to_json(request.tools).decode()
    supplied = [request.system, tools, *others]
    replayed = [text for reply in replies for text in _own_words(reply)]
    tokens = sum(map(estimate_tokens, (*supplied, *replayed)))
    return Manifest(
        purpose,
        supplied,
        replayed,
        [tool.name for tool in request.tools],
        tokens=tokens + _TOKENS_PER_MESSAGE * len(request.messages),
    )


def extended(request: Request, manifest: Manifest, more: list[Message]) -> tuple[Request, Manifest]:
    added = manifest_of(Request("", more), manifest.purpose)
    return msgspec.structs.replace(request, messages=[*request.messages, *more]), replace(
        manifest,
        supplied=[*manifest.supplied, *added.supplied],
        replayed=[*manifest.replayed, *added.replayed],
        tokens=manifest.tokens + added.tokens,
    )


def snapshot_text(snapshot: Snapshot) -> str:
    if snapshot.name == LATE_RULES:
        return f"[khtui] The developer's rules for the code of this task:\n{snapshot.text}"
    if not snapshot.text:
        return f"[khtui] Context snapshot: {snapshot.name}"
    return f"[khtui] Context snapshot, chosen for the next message:\n{snapshot.text}"


def as_prose(session: Session, base: Rebased, characters: int) -> str:
    """The latest of a conversation as plain text, for a model that was not part of it."""
    lines = []
    for message in build_request(session, base, [])[0].messages:
        if isinstance(message, Reply):
            calls = (f"{call.name}({call.arguments[:500]})" for call in message.calls)
            lines.append(f"AGENT: {' '.join([message.text, *calls])}")
        elif isinstance(message, ToolMessage):
            lines.append(f"RESULT: {message.text[:4000]}")
        else:
            lines.append(f"USER: {message.text}")
    return "\n".join(lines)[-characters:]


def _result(answer: ToolAnswered, index: int, trimmed: bool) -> ToolMessage:
    reference = f'[Removed to save room. read_output(id="r{index}") has it.]'
    text = reference if trimmed and len(answer.text) > _WORTH_TRIMMING else answer.text
    return ToolMessage(answer.call_id, text, answer.failed)


def _own_words(reply: Reply) -> list[str]:
    return [reply.text, reply.reasoning, *(call.arguments for call in reply.calls)]
