"""Checking that an endpoint can do the agent's job."""

import secrets
import time
from collections.abc import Callable
from contextlib import closing, suppress

import msgspec

from khtui.agent.requests.gateway import Gateway
from khtui.agent.setup.results import ProbeCheck, ProbeReport, State
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import first_line
from khtui.engines.messages import Message, Reply, Request, ToolMessage, ToolSpec, UserMessage
from khtui.settings.model import ModelSettings

_Found = tuple[State, str]
_RETRIES, _IDLE_SECONDS, _THROTTLE_SECONDS, _REPLY_TOKENS = 1, 120, 65, 4096
_SYSTEM = "You are a careful assistant. Use a tool when you are asked to. Answer briefly."
_READ_FILE = ToolSpec(
    "read_file",
    "Read a file.",
    {
        "type": "object",
        "properties": {"path": {"type": "string", "description": "The file's path."}},
        "required": ["path"],
    },
)
_CACHEABLE_TOKENS = 2500
"""Providers cache nothing shorter than one or two thousand tokens."""


def probe(call: Call, model: ModelSettings | None = None, *, thinker: bool = False) -> ProbeReport:
    """Check the model that `model` names, by default that of the call's settings."""
    model = model or call.settings.model
    brief = msgspec.structs.replace(
        model,
        retries=min(model.retries, _RETRIES),
        idle_seconds=min(model.idle_seconds, _IDLE_SECONDS),
        throttle_seconds=min(model.throttle_seconds, _THROTTLE_SECONDS),
    )
    with closing(Gateway(call, brief, thinker=thinker)) as gateway:
        checks, endpoint = _Probe(gateway).run(), gateway.endpoint
    return ProbeReport(
        "pass" if checks[0].state == checks[1].state == "pass" else "fail",
        endpoint.engine.name,
        endpoint.interface,
        endpoint.host,
        endpoint.model,
        endpoint.window,
        checks,
    )


class _Probe:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._replies: list[Reply] = []
        self._most_pieces = 0

    def run(self) -> list[ProbeCheck]:
        chat = self._attempt("chat", self._chat, "fail")
        if not self._replies:
            self._gateway.call.progress("checking {0}", "tools")
            return [chat, ProbeCheck("tools", "not run", phrase("the server did not answer"))]
        tools = self._attempt("tools", self._tools, "fail")
        caching = self._attempt("caching", self._caching, "not run")
        streaming = ProbeCheck("streaming", *self._streaming())
        reasoning = ProbeCheck("reasoning", *self._reasoning())
        return [chat, tools, streaming, reasoning, caching, ProbeCheck("window", *self._window())]

    def _attempt(self, name: str, check: Callable[[], _Found], on_error: State) -> ProbeCheck:
        self._gateway.call.progress("checking {0}", name)
        try:
            return ProbeCheck(name, *check())
        except KhtuiError as error:
            self._gateway.call.cancel.check()
            return ProbeCheck(name, on_error, str(error))

    def _ask(self, messages: list[Message], tools: list[ToolSpec], system: str = _SYSTEM) -> Reply:
        pieces: list[str] = []
        request = Request(system, messages, tools, _REPLY_TOKENS)
        reply = self._gateway.send(request, lambda _, text: pieces.append(text))
        self._replies.append(reply)
        channels = bool(reply.text) + bool(reply.reasoning)
        if len(pieces) > channels:
            self._most_pieces = max(self._most_pieces, len(pieces))
        return reply

    def _chat(self) -> _Found:
        started = time.monotonic()
        reply = self._ask([UserMessage("Say hello in one short sentence.")], [])
        if not reply.text.strip():
            raise KhtuiError("The reply {0}.", _described(reply))
        return "pass", phrase("answered in {0:.1f} s", time.monotonic() - started)

    def _tools(self) -> _Found:
        """Check a call and its result, with a new number that only the result can tell."""
        number = str(1000 + secrets.randbelow(9000))
        task = "Use read_file to read VERSION.txt, then tell me the build number in it."
        messages: list[Message] = [UserMessage(task)]
        reply = self._ask(messages, [_READ_FILE])
        if not reply.calls:
            raise KhtuiError(
                "The model called no tool: its reply {0}. vLLM needs --enable-auto-tool-choice "
                "and --tool-call-parser; llama.cpp needs --jinja.",
                _described(reply),
            )
        for call in reply.calls:
            arguments = None
            with suppress(ValueError):
                arguments = msgspec.json.decode(call.arguments, type=dict[str, object])
            if call.name != _READ_FILE.name or not arguments or "path" not in arguments:
                raise KhtuiError(
                    "A malformed call: {0}({1}).", call.name, first_line(call.arguments)
                )
        results = [ToolMessage(call.id, f"The build number is {number}.") for call in reply.calls]
        messages += [reply, *results]
        answer, caveat = self._ask(messages, [_READ_FILE]), ""
        if answer.calls and number not in answer.text:  # small models call any tool in sight
            answer = self._ask([*messages, UserMessage("What is the build number?")], [])
            caveat = phrase(", but only once the tool was taken away: expect this model to loop")
        if number not in answer.text:
            raise KhtuiError("The tool's result was not used: the reply {0}.", _described(answer))
        return "pass", phrase("called a tool, and used its result{0}", caveat)

    def _streaming(self) -> _Found:
        if self._most_pieces:
            return "yes", phrase("a reply came in {0} pieces", self._most_pieces)
        return "no", phrase("each reply came whole")

    def _reasoning(self) -> _Found:
        interface = self._gateway.endpoint.interface
        if any(reply.reasoning for reply in self._replies):
            return "yes", phrase("its text is shown")
        parts = (part for reply in self._replies for part in reply.extra.get(interface, ()))
        signed = any(call.extra for reply in self._replies for call in reply.calls)
        if signed or any(isinstance(part, dict) for part in parts):
            return "yes", phrase("kept between turns, but not readable")
        return "no", phrase("none came with these replies")

    def _caching(self) -> _Found:
        if not any(reply.usage.cached for reply in self._replies):
            lines = min(_CACHEABLE_TOKENS, self._gateway.window // 4) // 8
            system = _SYSTEM + "".join(f"\nNote {n}: this line is padding." for n in range(lines))
            for _ in range(2):
                self._ask([UserMessage("Say OK.")], [], system)
        usage = max((reply.usage for reply in self._replies), key=lambda each: each.cached)
        if usage.cached:
            return "yes", phrase("{0} of {1} prompt tokens", usage.cached, usage.input)
        return "no", phrase("a repeated prompt was not reported as cached")

    def _window(self) -> _Found:
        endpoint = self._gateway.endpoint
        known = endpoint.served_window or endpoint.settings.window
        source = "" if known else phrase(" assumed; set model.window if the model has another")
        return "yes" if known else "not run", phrase("{0:,} tokens{1}", endpoint.window, source)


def _described(reply: Reply) -> str:
    if reply.cut_short:
        return phrase("hit the output limit")
    if reply.text.strip():
        return phrase("was {0!r}", first_line(reply.text))
    return phrase("was another call") if reply.calls else phrase("was empty")
