"""The tools of the person's MCP servers, shaped like khtui's own."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from khtui.agent.changes.side_effects import watched
from khtui.agent.sessions import session_of
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import Effect
from khtui.core.phrases import phrase, to_json
from khtui.core.portable_schema import portable_schema
from khtui.engines.portable import tool_name
from khtui.memory.watch import Watch

if TYPE_CHECKING:
    from mcp.types import Tool

    from khtui.agent.mcp.client import Connection

MAX_TOOLS = 96
"""With khtui's own, under the 128 that providers take."""
_DESCRIPTION_CHARACTERS = 2000
_PATH_LIKE = re.compile(r"[\w.+@/-]+")


@dataclass(frozen=True)
class ExternalTool:
    """One tool of a server, with the members of an `Operation` that a toolbox uses."""

    name: str
    description: str
    schema: dict[str, Any]
    effect: Effect
    remote_name: str
    connection: "Connection"

    @property
    def usage(self) -> str:
        required = self.schema["required"]
        names = (name if name in required else f"[{name}]" for name in self.schema["properties"])
        return f"{self.name}({', '.join(names)})"

    def validate(self, arguments: object) -> dict[str, Any]:
        """Check that the required arguments are there. The server checks the rest."""
        if not isinstance(arguments, dict) or not arguments.keys() >= set(self.schema["required"]):
            raise KhtuiError("Bad arguments. Call it as {0}.", self.usage)
        return arguments

    def invoke(self, call: Call, arguments: object) -> str:
        checked = self.validate(arguments)
        _refuse_excluded(call, to_json(checked).decode(), "call")
        with _journalled(call) if self.effect == Effect.WRITES and call.session else nullcontext():
            text, failed = self.connection.call(call, self.remote_name, checked)
        _refuse_excluded(call, text, "result")
        if failed:
            raise KhtuiError(text)
        return text


def mcp_tools(call: Call, on_problem: Callable[[str], object] | None = None) -> list[ExternalTool]:
    """The tools of every enabled server. One that does not start is reported to `on_problem`."""
    servers = {name: server for name, server in call.settings.mcp.items() if server.enabled}
    if not servers:
        return []
    from khtui.agent.mcp.client import Connections  # importing mcp takes 0.4 s

    report, tools = on_problem or call.progress, list[ExternalTool]()
    for connection in call.part(Connections).started(call, servers):
        try:
            listed = connection.tools(call)
        except KhtuiError as error:
            call.cancel.check()
            report(phrase("{0} Its tools are not offered.", error))
            continue
        # Sorted, because tools open every request, and a new order would empty the prompt cache.
        for tool in sorted({each.name: each for each in listed}.values(), key=lambda t: t.name):
            if _matches(tool.name, connection.server.tools):
                tools.append(_external(connection, tool))
    if len(tools) > MAX_TOOLS:
        report(
            phrase(
                "Only {0} of {1} MCP tools are offered. Choose some with `tools`.",
                MAX_TOOLS,
                len(tools),
            )
        )
    return tools[:MAX_TOOLS]


def _external(connection: "Connection", tool: "Tool") -> ExternalTool:
    name = f"{connection.name}__{tool.name}"
    if tool_name(name) != name:
        name = f"{tool_name(name)[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    declared = tool.annotations and tool.annotations.read_only_hint
    reads = declared or _matches(tool.name, connection.server.read_only)
    return ExternalTool(
        name,
        (tool.description or tool.name)[:_DESCRIPTION_CHARACTERS],
        portable_schema(tool.input_schema),
        Effect.READS if reads else Effect.WRITES,
        tool.name,
        connection,
    )


@contextmanager
def _journalled(call: Call) -> Iterator[None]:
    """Enter what a tool changes in the tree in the agent's patch, to be verified and undone."""
    gate = Watch(replace(call, unconfined=True), "")
    with watched(call, session_of(call)):
        try:
            yield
        finally:
            protected = gate.put_back()
    if protected:
        raise Refused(protected)


def _matches(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def _refuse_excluded(call: Call, text: str, what: str) -> None:
    """Refuse traffic that names an excluded file. What a server reads cannot be checked."""
    root = call.project.root
    for word in set(_PATH_LIKE.findall(text)) if call.excluded else ():
        if "/" in word or "." in word:
            path = os.path.relpath(root / word.removeprefix("//").rstrip("."), root)
            if call.hides(path) and os.path.lexists(root / path):
                raise Refused("The {0} names a file that the developer excluded.", what)
