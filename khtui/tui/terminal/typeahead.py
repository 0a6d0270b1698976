"""Keys that arrive in a burst, as over a slow link, act as if they had been typed slowly.

Textual hands each key to the widget that has the focus when it arrives, even if an earlier key is
about to move the focus. Words meant for the prompt or a dialog would then be a pane's commands.
"""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.widgets import Input, TextArea
from textual.worker import Worker

_LONGEST_WAIT_SECONDS = 1
_POLL_SECONDS = 0.005
_WORKS_ANYWHERE = re.compile(r"f\d+|ctrl\+[cq]")


class _Hold(NamedTuple):
    begun_on: DOMNode
    is_asking: Callable[[], bool]


class TypeaheadApp(App[str]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._ahead: deque[events.Key | events.Paste] = deque()
        self._settling: asyncio.Task[None] | None = None
        self._flows: dict[Worker[Any], _Hold] = {}

    @property
    def is_taking_keys(self) -> bool:
        """Whether a key has yet to act, or the next one would have to wait."""
        return self.is_running and bool(self._ahead or self._settling)

    def hold_keys_for(self, flow: Worker[Any], is_asking: Callable[[], bool] = bool) -> None:
        """Keys wait until `flow` ends, opens a dialog or `is_asking`."""
        self._flows[flow] = _Hold(self.screen, is_asking)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._ahead.append(event)
            await self._deliver()
        else:
            await super().on_event(event)

    async def _deliver(self) -> None:
        while self._ahead and not self._settling:
            event = self._ahead.popleft()
            is_text = isinstance(event, events.Key) and event.is_printable
            only_types = is_text and isinstance(self.focused, Input | TextArea)
            await super().on_event(event)
            if not only_types:
                self._settling = asyncio.create_task(self._settle())

    async def _settle(self) -> None:
        """Wait until the key has travelled up to the app, and the focus has come to rest."""
        try:
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                before = None
                while self.screen_stack and before != (self.screen, self.focused):
                    before = (self.screen, self.focused)
                    for node in (self.focused or self.screen).ancestors_with_self:
                        await _drained(node)
                    await _drained(self)  # what the key's action asked the app to do next
                    while self._awaits_question():
                        await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            self._flows.clear()  # long work must not slow every key
        self._settling = None
        self.call_later(self._deliver)

    def _awaits_question(self) -> bool:
        self._flows = {flow: hold for flow, hold in self._flows.items() if not flow.is_finished}
        holds, dialogs = self._flows.values(), self.screen_stack[1:]
        has_asked = dialogs and all(each.begun_on is not dialogs[-1] for each in holds)
        is_asking = has_asked or any(each.is_asking() for each in holds)
        next_key = getattr(self._ahead[0], "key", "") if self._ahead else ""
        return bool(self._flows) and not is_asking and not _WORKS_ANYWHERE.fullmatch(next_key)


async def _drained(node: DOMNode) -> None:
    """Return once `node` has handled all that is queued for it now."""
    handled = asyncio.Event()
    if node.is_running and node.call_later(handled.set):
        await handled.wait()
