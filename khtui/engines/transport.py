"""What the three interfaces share: one streamed POST through the `openai` package."""

import asyncio
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

import httpx2
import openai

from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled
from khtui.core.phrases import phrase
from khtui.engines.assembly import Assembly, Declined, Failed
from khtui.engines.base import Json, OnText, TryAgain
from khtui.engines.endpoint import Endpoint
from khtui.engines.events import DONE, EventReader
from khtui.engines.failures import IN_STREAM, classify, declined, without_key
from khtui.engines.messages import Reply, Request

_CONNECT_SECONDS = 15
_DRAIN_SECONDS = 0.2
_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Fixed headers. The package's own come partly from OPENAI_* variables."""
        kind = "application/json"
        return {"Accept": kind, "Content-Type": kind, "User-Agent": self.user_agent}


class HttpEngine(ABC):
    """An engine over HTTP. It is asynchronous inside, so an interrupt breaks a blocked read."""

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
        endpoint, host, idle = self._endpoint, self._endpoint.host, self._settings.idle_seconds
        try:
            return self._runner.run(self._exchange(body, on_text, cancel))
        except asyncio.CancelledError:
            raise Cancelled(cancel.reason) from None
        except TimeoutError:
            raise TryAgain("{0} sent nothing for {1:g} s.", host, idle) from None
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise classify(endpoint, error.status_code, error.body or "", wait) from None
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            cause = without_key(endpoint, str(error.__cause__ or error) or phrase("it timed out"))
            raise TryAgain("The connection to {0} failed: {1}", host, cause) from None
        except Declined as error:
            raise declined(endpoint, error.args[0]) from None
        except Failed as error:
            raise classify(endpoint, IN_STREAM, error.args[0]) from None
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            what = without_key(endpoint, f"{type(error).__name__}: {error}")
            raise TryAgain("{0} sent a malformed reply ({1}).", host, what[:-1]) from None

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
        for chosen in dialect.rivals.keys() & self._settings.extra_body.keys():
            options.pop(dialect.rivals[chosen], None)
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
                        raise classify(self._endpoint, 404, phrase("a web page, not an API"))
                    if kind.startswith("application/json"):
                        assembly.closed = True
                        assembly.feed_whole(_decoded(await stream.response.aread()))
                    else:
                        await _read(
                            stream.response.aiter_bytes(),
                            assembly,
                            on_progress=lambda: silence.reschedule(loop.time() + idle),
                        )
        return assembly.reply(next((body[name] for name in _CAP_FIELDS if name in body), None))


async def _read(
    chunks: AsyncIterator[bytes], assembly: Assembly, on_progress: Callable[[], object]
) -> None:
    reader = EventReader()

    def is_last(data: str) -> bool:
        """Takes one event."""
        if data.startswith(DONE):
            assembly.feed_done()
            return True
        event = _decoded(data)
        if event.get("type") not in ("ping", "keepalive"):  # these are no progress
            on_progress()
            assembly.feed(event)
        return False

    async for chunk in chunks:
        if any(map(is_last, reader.feed(chunk))):
            break
    else:
        with suppress(json.JSONDecodeError):  # cut within an event, which the assembly notices
            any(map(is_last, reader.rest()))
    # A connection is used again only if its body was read to the end.
    with suppress(TimeoutError, httpx2.RequestError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in chunks:
                pass


def _decoded(data: str | bytes) -> Json:
    event: Json = json.loads(data)  # not msgspec, which refuses half a character
    if event.get("error"):
        raise Failed(event)
    return event
