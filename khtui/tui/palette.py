"""The command palette: every slash command, and every operation."""

from functools import partial
from typing import TYPE_CHECKING, Any, cast

import msgspec
from textual.command import DiscoveryHit, Hit, Hits, Provider

from khtui.core.errors import KhtuiError
from khtui.core.phrases import to_json
from khtui.tui.commands import COMMANDS
from khtui.tui.i18n import _, translated
from khtui.tui.panes.base import spawn
from khtui.tui.widgets.dialogs import ask
from khtui.tui.widgets.lines import text_lines
from khtui.tui.widgets.viewer import choose

if TYPE_CHECKING:
    from khtui.tui.app import KhtuiApp

_OPERATION_WEIGHT = 0.5


class Palette(Provider):
    async def startup(self) -> None:
        self._ide = cast("KhtuiApp", self.app)
        self._operations = await self._ide.link.call("operation_list", list[dict[str, Any]])

    async def discover(self) -> Hits:
        for command in COMMANDS:
            run = partial(self._ide.run_command, command)
            yield DiscoveryHit(f"/{command.name}  {command.description}", run)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        async for each in self.discover():
            if score := matcher.match(label := str(each.prompt)):
                yield Hit(score, matcher.highlight(label), each.command)
        for operation in self._operations:
            if score := matcher.match(name := operation["name"]):
                run = partial(spawn, self._ide, partial(self._call, operation))
                summary = translated(operation["summary"]).replace("[", "(").replace("]", ")")
                yield Hit(score * _OPERATION_WEIGHT, matcher.highlight(name), run, help=summary)

    async def _call(self, operation: dict[str, Any]) -> None:
        ide = self._ide
        arguments = {n: ide.session if n == "session" else "" for n in operation["required"]}
        if arguments or operation["effect"] != "reads":
            draft = to_json(arguments).decode()
            if (typed := await ask(ide, operation["usage"], draft)) is None:
                return
            try:
                arguments = msgspec.json.decode(typed, type=dict[str, Any])
            except msgspec.DecodeError as error:
                raise KhtuiError(_("That is no JSON object: {error}").format(error=error)) from None
        result = await ide.link.call(operation["name"], object, **arguments)
        if not isinstance(result, str):
            result = msgspec.json.format(to_json(result)).decode()
        await choose(ide, operation["name"], text_lines(result))
