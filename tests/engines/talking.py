"""Short conversations for the engine tests."""

from khtui.core.cancel import Cancel
from khtui.engines.base import Engine
from khtui.engines.messages import Message, Reply, Request, ToolSpec, UserMessage
from tests.engines.chat_providers import (
    Chat,
    DeepSeek,
    Gemini,
    Kimi,
    Ollama,
    OpenAiChat,
    Qwen,
    Zhipu,
)
from tests.engines.native_providers import Anthropic, OlderAnthropic, OpenAi
from tests.engines.providers import Provider, Turn

PROVIDERS = (
    *(DeepSeek, Zhipu, Qwen, Kimi, OpenAi, OpenAiChat),
    *(Anthropic, OlderAnthropic, Gemini, Ollama, Chat),
)
INTERFACES = (Chat, OpenAi, Anthropic)
READ = ToolSpec(
    "read_file", "Read.", {"type": "object", "properties": {"path": {"type": "string"}}}
)


def ask(engine: Engine, *messages: Message, cancel: Cancel | None = None, **more) -> Reply:
    request = Request("Be brief.", list(messages or [UserMessage("Hello")]), [READ], **more)
    return engine.complete(engine.body(request), lambda *_: None, cancel or Cancel())


def reading(results: list[str]) -> Turn:
    """Of each three results, two come from parallel calls and one from a single call."""
    if len(results) % 3 == 2:
        return Turn(calls=[("read_file", {"path": "c.c"})])
    return Turn("Reading.", [("read_file", {"path": "a.c"}), ("read_file", {"path": "b.c"})])


def helpful(provider: type[Provider]) -> Provider:
    """A server whose model does what the probe asks."""

    def script(results: list[str]) -> Turn:
        if results:
            return Turn(results[-1])
        if "tools" in server.requests[-1]:
            return Turn(calls=[("read_file", {"path": "VERSION.txt"})])
        return Turn("Hello, and welcome.")

    server = provider(script)
    return server
