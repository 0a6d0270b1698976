"""The `[mcp.NAME]` tables: servers whose tools khtui's own agent may use."""

from typing import Annotated

from msgspec import Meta

from khtui.settings.section import Seconds, Section


class McpServer(Section, frozen=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}  # noqa: RUF012
    url: str = ""
    headers: dict[str, str] = {}  # noqa: RUF012
    enabled: bool = True
    tools: tuple[str, ...] = ("*",)
    """Globs for the tools that the model is offered."""
    read_only: tuple[str, ...] = ()
    """Globs for the tools that change nothing, beyond those that say so themselves."""
    start_seconds: Seconds = 30
    call_seconds: Seconds = 300

    def __post_init__(self) -> None:
        if self.enabled and bool(self.command) == bool(self.url):
            raise ValueError("An MCP server needs either `command` or `url`")
        if "/" in self.command and not self.command.startswith(("/", "~")):
            raise ValueError("`command` must not be relative to the tree, which the model edits")


McpServers = dict[Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,23}$")], McpServer]
