"""What the three interfaces share: one streamed POST through the `openai` package."""

import asyncio
import hashlib
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import httpx2
import msgspec
import openai

from khtui.agent.engines.base import EngineError, OnText, TryAgain
from khtui.agent.engines.endpoint import Endpoint
from khtui.agent.engines.failures import IN_STREAM, classify, without_key
from khtui.agent.messages import Reply, Request
from khtui.core.cancel import Cancel
from khtui.core.conforming import conformed
from khtui.core.errors import Cancelled

Json = dict[str, Any]
_CONNECT_SECONDS = 15
_WHOLE = {
    *("stop", "stop_sequence", "eos", "eos_token", "end_turn"),
    *("tool_calls", "tool_use", "function_call"),
}
"""The reasons with which servers end a reply that lacks nothing."""


class Failed(Exception):
    """Carries an error object that came in place of a reply."""


class Assembly(ABC):
    """Puts one reply together."""

    def __init__(self, model: str, on_text: OnText) -> None:
        self._reply = Reply(model=model)
        self._on_text = on_text
        self._finish = ""
        self._said: list[str] = []
        self._thought: list[str] = []

    @abstractmethod
    def feed(self, event: Json) -> None:
        """Take one event of a stream."""

    @abstractmethod
    def feed_whole(self, answer: Json) -> None:
        """Take a reply that was not streamed."""

    def reply(self) -> Reply:
        self._reply.text, self._reply.reasoning = "".join(self._said), "".join(self._thought)
        reply, finish = conformed(self._reply), self._finish
        if not finish:
            raise TryAgain("The stream was cut before the reply ended.")
        if finish in ("content_filter", "sensitive", "refusal"):
            raise EngineError(f"The provider refused to go on with the reply ({finish}).")
        if finish == "model_context_window_exceeded":
            raise Failed({"message": "The reply would exceed the context window"})
        if finish in ("length", "max_tokens", "max_output_tokens"):
            reply.cut_short, reply.calls = True, []
        elif finish not in _WHOLE:
            raise TryAgain(f"The server ended the reply with {finish!r}.")
        ids: set[str] = set()
        for call in reply.calls:
            if not call.id or call.id in ids:
                call.id = f"call_{uuid.uuid4().hex[:24]}"
            ids.add(call.id)
        return reply

    def _say(self, text: str | None) -> None:
        if text:
            self._said.append(_text(text))
            self._on_text("text", text)

    def _think(self, text: str | None) -> None:
        if text:
            self._thought.append(_text(text))
            self._on_text("reasoning", text)


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The package's own come partly from OPENAI_* variables, whoever the provider is."""
        kind = "application/json"
        return {"Accept": kind, "Content-Type": kind, "User-Agent": self.user_agent}


class HttpEngine(ABC):
    """Asynchronous inside, because only that lets an interrupt break a blocked read."""

    path: str
    assembly: Callable[[str, OnText], Assembly]

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._dialect = endpoint.dialect
        self._settings = endpoint.settings
        self._headers: Json = dict(endpoint.headers)
        self._runner = asyncio.Runner()
        self._client = _Client(
            base_url=endpoint.base_url,
            api_key=endpoint.api_key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            # A redirect would take the prompt, and some keys, to a host that nobody chose.
            http_client=httpx2.AsyncClient(
                follow_redirects=False,
                trust_env=False,
                transport=httpx2.AsyncHTTPTransport(proxy=endpoint.proxy),
            ),
        )

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    def complete(self, body: Json, on_text: OnText, cancel: Cancel) -> Reply:
        endpoint, host = self._endpoint, self._endpoint.host
        try:
            return self._runner.run(self._exchange(body, on_text, cancel))
        except asyncio.CancelledError:
            raise Cancelled(cancel.reason) from None
        except TimeoutError:
            raise TryAgain(f"{host} sent nothing for {self._settings.idle_seconds:g} s.") from None
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise classify(endpoint, error.status_code, error.body or "", wait) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            cause = without_key(endpoint, str(error.__cause__ or error) or "it timed out")
            raise TryAgain(f"The connection to {host} failed: {cause}") from None
        except openai.APIError as error:
            raise classify(endpoint, IN_STREAM, error.body or error.message) from None
        except Failed as error:
            raise classify(endpoint, IN_STREAM, error.args[0]) from None
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            what = without_key(endpoint, f"{type(error).__name__}: {error}")
            raise TryAgain(f"{host} sent a malformed reply ({what[:-1]}).") from None

    def close(self) -> None:
        self._runner.run(self._client.close())
        self._runner.close()

    def _cap(self, request: Request) -> int:
        most = self._endpoint.max_output
        return min(most, request.max_output or most)

    def _options(self, request: Request) -> Json:
        """The fields that every interface spells alike, and those that the registry gives."""
        dialect, endpoint = self._dialect, self._endpoint
        options: Json = {"model": endpoint.model, "stream": self._settings.stream}
        if endpoint.interface == dialect.interface:  # they belong to that interface
            if endpoint.thinker:
                options |= dialect.think | dialect.think_hard
            else:
                options |= dialect.think if self._settings.thinking else dialect.no_think
        if request.tools and self._settings.stream:
            options |= dialect.with_tools
        if dialect.cache_key:
            opening = repr((request.system, request.messages[:1])).encode()
            options["prompt_cache_key"] = hashlib.sha256(opening).hexdigest()[:32]
        return options | self._settings.extra_body

    async def _exchange(self, body: Json, on_text: OnText, cancel: Cancel) -> Reply:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task
        assembly, idle = self.assembly(self._endpoint.model, on_text), self._settings.idle_seconds
        cancel.check()
        with cancel.waking(lambda: loop.call_soon_threadsafe(task.cancel)):
            async with asyncio.timeout(idle) as silence:
                # Not `create`: it walks the whole history in Python on every turn.
                stream = await self._client.post(
                    self.path,
                    body=body,
                    cast_to=object,
                    options={"headers": self._headers},
                    stream=True,
                    stream_cls=openai.AsyncStream[Json],
                )
                async with stream:
                    kind = stream.response.headers.get("content-type", "")
                    if "html" in kind:
                        raise classify(self._endpoint, 404, "a web page, not an API")
                    if kind.startswith("application/json"):
                        assembly.feed_whole(_whole(await stream.response.aread()))
                        return assembly.reply()
                    # Keep-alives are no progress. Those sent as comments never come this far.
                    async for event in stream:
                        if event.get("type") not in ("ping", "keepalive"):
                            silence.reschedule(loop.time() + idle)
                            assembly.feed(event)
        return assembly.reply()


def _text(chunk: object) -> str:
    if not isinstance(chunk, str):
        raise TypeError(f"{type(chunk).__name__} in place of text.")
    return chunk


def _whole(content: bytes) -> Json:
    answer = msgspec.json.decode(content, type=Json)
    if answer.get("error"):
        raise Failed(answer)
    return answer
