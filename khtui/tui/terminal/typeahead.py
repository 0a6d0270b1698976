"""Keys that arrive in a burst, as over a slow link, act as if they had been typed slowly.

Textual hands each key to the widget that has the focus when it arrives, even if an earlier key is
about to move the focus. Words meant for the prompt or a dialog would then be a pane's commands.
"""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.widgets import Input, TextArea

_LONGEST_WAIT_SECONDS = 1


class TypeaheadApp(App[str]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._ahead: deque[events.Key | events.Paste] = deque()
        self._settling: asyncio.Task[None] | None = None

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
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                before = None
                while self.screen_stack and before != (now := (self.screen, self.focused)):
                    before = now
                    for node in (self.focused or self.screen).ancestors_with_self:
                        await _drained(node)
                    await _drained(self)  # what the key's action asked the app to do next
        self._settling = None
        self.call_later(self._deliver)


async def _drained(node: DOMNode) -> None:
    """Return once `node` has handled all that is queued for it now."""
    handled = asyncio.Event()
    if node.is_running and node.call_later(handled.set):
        await handled.wait()
