"""Planning, and handing a question to another context or another model."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from khtui.agent.records import Planned, PlanStep
from khtui.agent.requests.gateway import Gateway
from khtui.agent.requests.handoff import standing
from khtui.agent.requests.history import as_prose, manifest_of
from khtui.agent.requests.screening import screened
from khtui.agent.sessions import session_of
from khtui.agent.tools.catalogue import READING_TOOLS
from khtui.agent.tools.toolbox import Toolbox
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import MODEL, AnyOperation, Effect, doc, operation
from khtui.engines.base import CutShort
from khtui.engines.messages import Reply, Request, ToolMessage, UserMessage

_SCOUT_TURNS = 20
_SCOUT_ANSWER_CHARACTERS = 4000
_SCOUT = (
    "You explore a Linux kernel tree for another agent, and can only read. Answer its question "
    "in under 300 words, giving path:line for each claim. Say what you could not find."
)
_THINKER = (
    "You advise an agent that is working on a Linux kernel patch. Think hard about its question: "
    "causes, locking, lifetimes, error paths, callers and configurations. Answer with a short "
    "numbered plan, and name what it should check first. You have no tools."
)


@operation(Effect.READS, MODEL)
def update_plan(
    call: Call, steps: Annotated[list[PlanStep], doc("The whole plan.", max_length=20)]
) -> str:
    """Show the developer your plan for a task of several steps, and keep it up to date."""
    session_of(call).add(Planned(steps))
    return "The plan is shown."


@operation(Effect.READS, MODEL)
def deep_plan(call: Call, question: Annotated[str, doc("What is hard, and why.")]) -> str:
    """Ask a stronger, slower model for a plan. It sees the task, your steps and your diff."""
    session = session_of(call)
    with closing(Gateway(call, session.allowance(call).model, thinker=True)) as gateway:
        parts = (
            standing(call, session, characters=gateway.window // 2),
            f"## Recent steps\n{as_prose(session, session.base, min(gateway.window, 200_000))}",
            f"## The question\n{question}",
        )
        request = Request(_THINKER, [UserMessage(clean(call, "\n".join(parts)))])
        return _ask(gateway, request, "deep plan").text or "The thinker gave no answer."


@operation(Effect.READS, MODEL)
def scout(call: Call, question: Annotated[str, doc("It sees nothing else.")]) -> str:
    """Have a read-only helper explore the tree and answer briefly, sparing your own window."""
    answer = look_into(call, _SCOUT, question, "scout", READING_TOOLS)
    return answer[:_SCOUT_ANSWER_CHARACTERS] or "The scout gave no answer."


def look_into(
    call: Call,
    system: str,
    question: str,
    who: str,
    tools: Sequence[str],
    more: Sequence[AnyOperation] = (),
) -> str:
    """Let a model with a context of its own read the tree, and return its answer."""
    session = session_of(call)
    with closing(Gateway(call, session.allowance(call).model)) as gateway:
        toolbox = Toolbox(replace(call, ask=None), session, gateway.window, tools, more)
        request = Request(system, [UserMessage(clean(call, question))], toolbox.specs())
        for turn in range(_SCOUT_TURNS):
            crowded = gateway.cautious(manifest_of(request, "").tokens) > gateway.window * 0.6
            if crowded or turn == _SCOUT_TURNS - 1:
                request.messages.append(UserMessage("Stop exploring, and answer now."))
            reply = _ask(gateway, request, who)
            if not reply.calls:
                if reply.cut_short:  # half a message or half a list must not pass for the whole
                    raise CutShort("The {0}'s answer hit the output limit. Ask for less.", who)
                return reply.text
            if crowded:
                break
            answers = (
                ToolMessage(a.call_id, a.text, a.failed) for a in toolbox.answers(reply.calls)
            )
            request.messages += [reply, *answers]
    raise CutShort("The {0} ran out of room. Ask it something narrower, or look yourself.", who)


def _ask(gateway: Gateway, request: Request, purpose: str) -> Reply:
    session = session_of(gateway.call)
    if reached := session.limit_reached(gateway.call):
        raise KhtuiError("The session has reached {0}.", reached)
    if screened(gateway.call, session).excluded != gateway.call.excluded:
        raise KhtuiError("The exclusions changed meanwhile. Ask again.")
    return gateway.send_aside(request, purpose, session)
