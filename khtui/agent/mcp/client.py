"""Connections to the person's MCP servers. They last as long as the service."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS
from mcp.client.streamable_http import streamable_http_client

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase, to_json
from khtui.core.project import Project
from khtui.core.text import first_line
from khtui.settings.mcp import McpServer

Result = TypeVar("Result")
_Ready = tuple[Client, list[types.Tool]]


class Connection:
    """One server, which is started when needed, and again after it has died."""

    def __init__(self, portal: BlockingPortal, name: str, server: McpServer) -> None:
        self.name = name
        self.server = server
        self._portal = portal
        self._lock = threading.Lock()
        self._holder: Future[None] | None = None
        self._ready: Future[_Ready] = Future()

    def start(self, call: Call) -> Future[_Ready]:
        with self._lock:
            if not self._holder or self._holder.done():
                self._ready = Future()
                self._holder = self._portal.start_task_soon(self._hold, call, self._ready)
            return self._ready

    def stop(self) -> None:
        if holder := self._holder:
            holder.cancel()

    def tools(self, call: Call) -> list[types.Tool]:
        """What the server listed when `start` ran it."""
        return self._await(call, self._ready, starting=True)[1]

    def call(self, call: Call, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The result as text, and whether the server calls it a failure."""

        async def progressed(progress: float, total: float | None, message: str | None) -> None:
            call.progress("{0}: {1}", self.name, first_line(message or tool))

        client, _ = self._await(call, self.start(call), starting=True)
        asked = partial(client.call_tool, tool, arguments, progress_callback=progressed)
        pending = self._portal.start_task_soon(asked)
        try:
            result = self._await(call, pending)
        finally:
            pending.cancel()
        text = "\n".join(_texts(result)) or to_json(result.structured_content).decode()
        return text, bool(result.is_error)

    def _await(self, call: Call, future: Future[Result], starting: bool = False) -> Result:
        seconds = self.server.start_seconds if starting else self.server.call_seconds
        settled = threading.Event()
        future.add_done_callback(lambda _: settled.set())
        with call.cancel.waking(settled.set):
            settled.wait(seconds)
        call.cancel.check()
        if future.done() and not future.exception():
            return future.result()
        late = TimeoutError(phrase("no answer in {0:g} s", seconds))
        error = future.exception() if future.done() else late
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        gone = isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED
        if gone or future is self._ready:
            self.stop()
        verb = phrase("did not start" if starting else "failed")
        log = phrase(" Its log is {0}.", self._log_path(call)) if self.server.command else ""
        raise KhtuiError(
            "The MCP server {0} {1}: {2}.{3}", self.name, verb, first_line(str(error), 300), log
        )

    def _log_path(self, call: Call) -> Path:
        return call.project.state_dir / f"mcp-{self.name}.log"

    async def _hold(self, call: Call, ready: Future[_Ready]) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = await stack.enter_async_context(Client(await self._transport(call, stack)))
                page = await client.list_tools()
                tools = list(page.tools)
                while page.next_cursor:
                    page = await client.list_tools(cursor=page.next_cursor)
                    tools += page.tools
                ready.set_result((client, tools))
                await anyio.sleep_forever()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)

    async def _transport(self, call: Call, stack: AsyncExitStack) -> Any:
        server = self.server
        if server.url:
            http = httpx2.AsyncClient(headers=server.headers, timeout=server.call_seconds)
            return streamable_http_client(
                server.url, http_client=await stack.enter_async_context(http)
            )
        # Only HOME, PATH and the like: no provider's key.
        inherited = {k: v for k, v in call.environ.items() if k in DEFAULT_INHERITED_ENV_VARS}
        program = StdioServerParameters(
            command=str(Path(server.command).expanduser()),
            args=list(server.args),
            env=inherited | server.env,
            cwd=call.project.root,
        )
        return stdio_client(program, stack.enter_context(self._log_path(call).open("w")))


class Connections:
    def __init__(self, _project: Project) -> None:
        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())
        self._stack.callback(self._portal.call, self._portal.stop, True)  # and its servers
        self._by_name: dict[str, Connection] = {}
        self._lock = threading.Lock()

    def started(self, call: Call, servers: Mapping[str, McpServer]) -> list[Connection]:
        """Start the servers all at once, replacing any whose settings changed."""
        with self._lock:
            for name, server in servers.items():
                known = self._by_name.get(name)
                if known and known.server != server:
                    known.stop()
                if not known or known.server != server:
                    self._by_name[name] = Connection(self._portal, name, server)
                self._by_name[name].start(call)
            return [self._by_name[name] for name in sorted(servers)]

    def close(self) -> None:
        self._stack.close()


def _texts(result: types.CallToolResult) -> Iterator[str]:
    for block in result.content:
        if isinstance(block, types.TextContent):
            yield block.text
        elif isinstance(block, types.ResourceLink):
            yield f"[{block.name}: {block.uri}]"
        elif isinstance(block, types.EmbeddedResource) and hasattr(block.resource, "text"):
            yield block.resource.text
        else:
            yield f"[{block.type} left out: khtui passes only text to the model]"
