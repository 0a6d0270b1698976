"""khtui's operations as MCP tools, over stdio."""

import asyncio
import itertools
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, get_type_hints

import msgspec
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from khtui import __version__
from khtui.core.call import Caller
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError, explain
from khtui.core.location import locate
from khtui.core.marks import CUT
from khtui.core.operations import Effect, Operation, as_text
from khtui.patches.mail.messages import persons_tags
from khtui.service.client import Client
from khtui.service.mcp_setup import contract
from khtui.workspace import operations

MAX_RESULT_CHARACTERS = 80_000
_HEARTBEAT_SECONDS = 10
_CALLS_AT_ONCE = 32
_PERSONS_ARGUMENT = "task_type"
"""It loosens the guards, and whoever calls here is a model."""
_OWN_AGENT = ("session_", "agent_", "engine_", "recover_")


def offered() -> dict[str, Operation]:
    """What a program may call, less what drives khtui's own agent or takes back its work."""
    return {
        name: each
        for name, each in sorted(operations().items())
        if Caller.PROGRAM in each.callers
        and not name.startswith(_OWN_AGENT)
        and "session" not in each.schema.get("required", ())
    }


def serve() -> None:
    ending = Cancel()
    server = Server(
        "khtui",
        version=__version__,
        instructions=contract(),
        on_list_tools=_list_tools,
        on_call_tool=partial(_call_tool, ending),
    )

    def end() -> None:
        ending.request()
        os._exit(0)  # an orderly exit would wait for the thread that reads standard input

    async def run() -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(_CALLS_AT_ONCE))
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, end)
        async with stdio_server() as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())

    asyncio.run(run())


async def _list_tools(_context: object, _page: object) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=name,
            description=each.description,
            input_schema=each.schema
            | {"properties": _without_task_type(each.schema["properties"])},
            annotations=types.ToolAnnotations(
                read_only_hint=each.effect == Effect.READS, open_world_hint=False
            ),
        )
        for name, each in offered().items()
    ]
    return types.ListToolsResult(tools=tools)


def _without_task_type(properties: dict[str, Any]) -> dict[str, Any]:
    return {name: schema for name, schema in properties.items() if name != _PERSONS_ARGUMENT}


async def _call_tool(
    ending: Cancel, context: ServerRequestContext[Any], asked: types.CallToolRequestParams
) -> types.CallToolResult:
    loop, cancel, news = asyncio.get_running_loop(), Cancel(), asyncio.Queue[str | None]()

    def progressed(text: str) -> None:
        loop.call_soon_threadsafe(news.put_nowait, text)

    work = loop.run_in_executor(None, _answer, asked, progressed, cancel)
    work.add_done_callback(lambda _: news.put_nowait(None))
    try:
        with ending.waking(cancel.request):
            await _relay_progress(context, news, asked.name)
        text, failed = await work
    finally:
        cancel.request()  # the client gave up or left, unless the work is done
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)


async def _relay_progress(
    context: ServerRequestContext[Any], news: asyncio.Queue[str | None], latest: str | None
) -> None:
    """The latest line is repeated during a quiet build, since clients give up on silence."""
    for step in itertools.count(1):
        try:
            async with asyncio.timeout(_HEARTBEAT_SECONDS):
                latest = await news.get()
        except TimeoutError:
            pass
        if latest is None:
            return
        await context.session.report_progress(step, message=latest)


def _answer(
    asked: types.CallToolRequestParams, progressed: Callable[[str], object], cancel: Cancel
) -> tuple[str, bool]:
    try:
        if not (tool := offered().get(asked.name)):
            raise KhtuiError(f"khtui offers no tool {asked.name!r} to other agents.")
        if _PERSONS_ARGUMENT in (asked.arguments or {}):
            raise KhtuiError("The task type comes from the person. Leave task_type out.")
        message = str((asked.arguments or {}).get("message", ""))
        if tool.name == "series_commit" and (tags := persons_tags(message)):
            raise KhtuiError(f"Only the person adds `{min(tags)}`. Leave it out of the message.")
        client = Client(
            locate(), person=False, on_progress=progressed, cancel=cancel, for_model=True
        )
        answer = client.call(tool.name, object, **(asked.arguments or {}))
        result = msgspec.convert(answer, get_type_hints(tool.function)["return"])
    except Exception as error:
        return explain(error), True
    text = "Done." if result is None else as_text(result)
    if len(text) > MAX_RESULT_CHARACTERS:
        half = MAX_RESULT_CHARACTERS // 2
        cut = f"{CUT} {len(text) - 2 * half:,} characters left out. Ask for less."
        text = f"{text[:half]}\n{cut}\n{text[-half:]}"
    if tool.effect == Effect.RUNS:  # a pass for some other checkout would be a false one
        text += f"\n[tree: {client.location.root}]"
    return text, False
