"""khtui's operations as MCP tools, over stdio."""

import asyncio
import itertools
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import msgspec
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from khtui import __version__
from khtui.core.call import Caller
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError, explain
from khtui.core.location import locate
from khtui.core.operations import AnyOperation, Effect, as_text, operations
from khtui.privacy.marks import CUT
from khtui.service.client import Client
from khtui.service.mcp_setup import contract

MAX_RESULT_CHARACTERS = 80_000
_HEARTBEAT_SECONDS = 10
_CALLS_AT_ONCE = 32
_GENERAL_TOOL = types.Tool(
    name="more",
    description="Reach khtui's other operations: pipelines, memory, the semantic graph, mail, and "
    "more on series and code. Without `operation`, list them. With it, run one.",
    input_schema={
        "type": "object",
        "properties": {
            "operation": {"type": "string"},
            "arguments": {"type": "string", "description": "A JSON object."},
            "describe": {"type": "boolean", "description": "Show its arguments; do not run it."},
        },
    },
    annotations=types.ToolAnnotations(read_only_hint=False, open_world_hint=False),
)


class _General(msgspec.Struct, forbid_unknown_fields=True):
    operation: str = ""
    arguments: str | dict[str, Any] = "{}"
    describe: bool = False


def offered() -> dict[str, AnyOperation]:
    """Return all that an outside agent may call, listed as a tool or not."""
    everything = sorted(operations().items())
    return {name: each for name, each in everything if Caller.OUTSIDE_AGENT in each.callers}


def serve(list_all: bool) -> None:
    ending = Cancel()
    server = Server(
        "khtui",
        version=__version__,
        instructions=contract(),
        on_list_tools=partial(_list_tools, list_all),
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


async def _list_tools(list_all: bool, _context: object, _page: object) -> types.ListToolsResult:
    tools = [
        types.Tool(
            name=name,
            description=each.description,
            input_schema=each.schema,
            annotations=types.ToolAnnotations(
                read_only_hint=each.effect == Effect.READS, open_world_hint=False
            ),
        )
        for name, each in offered().items()
        if each.listed or list_all
    ]
    return types.ListToolsResult(tools=tools if list_all else [*tools, _GENERAL_TOOL])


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
    name, arguments = asked.name, asked.arguments or {}
    try:
        if name == _GENERAL_TOOL.name:
            general = msgspec.convert(arguments, _General, strict=False)
            if general.describe or not general.operation:
                return _described(general.operation), False
            name, given = general.operation, general.arguments or {}
            arguments = msgspec.json.decode(given, type=dict) if isinstance(given, str) else given
        tool = _tool(name)
        client = Client(
            locate(), person=False, on_progress=progressed, cancel=cancel, outside_agent=True
        )
        result = client.call(name, tool.result_type, **arguments)
    except msgspec.DecodeError as error:
        return f"Bad arguments: {error}", True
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


def _tool(name: str) -> AnyOperation:
    if not (tool := offered().get(name)):
        raise KhtuiError("khtui offers no tool {0!r} to other agents. `more` lists the rest.", name)
    return tool


def _described(name: str) -> str:
    if name:
        return f"{_tool(name).description}\n{as_text(_tool(name).schema)}"
    rest = (each for each in offered().values() if not each.listed)
    return "\n".join(f"{each.name}: {each.summary}" for each in rest)
