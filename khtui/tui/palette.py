"""The command palette: every slash command, and every operation."""

from functools import partial
from typing import Any

import msgspec
from textual.command import DiscoveryHit, Hit, Hits, Provider

from khtui import api
from khtui.core.errors import KhtuiError
from khtui.core.operations import Effect, OperationInfo
from khtui.core.phrases import to_json
from khtui.tui.commands import COMMANDS
from khtui.tui.i18n import _, translated
from khtui.tui.panes.agent.pane import AgentPane
from khtui.tui.widgets.dialogs import ask
from khtui.tui.widgets.lines import text_lines
from khtui.tui.widgets.viewer import choose
from khtui.tui.work import spawn

_OPERATION_WEIGHT = 0.5


class Palette(Provider):
    async def startup(self) -> None:
        self._agent = self.app.query_one(AgentPane)
        self._operations = await self._agent.link.invoke(api.operation_list)

    async def discover(self) -> Hits:
        for command in COMMANDS:
            run = partial(command.start, self._agent)
            yield DiscoveryHit(f"/{command.name}  {command.description}", run)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        async for each in self.discover():
            if score := matcher.match(label := str(each.prompt)):
                yield Hit(score, matcher.highlight(label), each.command)
        for operation in self._operations:
            if score := matcher.match(name := operation.name):
                run = partial(spawn, self._agent, partial(self._call, operation))
                summary = translated(operation.summary).replace("[", "(").replace("]", ")")
                yield Hit(score * _OPERATION_WEIGHT, matcher.highlight(name), run, help=summary)

    async def _call(self, operation: OperationInfo) -> None:
        agent = self._agent
        arguments = {n: agent.session if n == "session" else "" for n in operation.required}
        if arguments or operation.effect != Effect.READS:
            draft = to_json(arguments).decode()
            if (typed := await ask(agent, operation.usage, draft)) is None:
                return
            try:
                arguments = msgspec.json.decode(typed, type=dict[str, Any])
            except msgspec.DecodeError as error:
                raise KhtuiError(_("That is no JSON object: {error}").format(error=error)) from None
        result = await agent.link.call(operation.name, **arguments)
        if not isinstance(result, str):
            result = msgspec.json.format(to_json(result)).decode()
        await choose(agent, operation.name, text_lines(result))
