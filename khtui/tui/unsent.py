"""Handing the prompt's text to the service, which outlives the terminal."""

import asyncio
from contextlib import suppress

from khtui import api
from khtui.core.errors import KhtuiError
from khtui.tui.link import Link

_TYPING_PAUSE_SECONDS = 0.5


class Unsent:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._kept: str | None = None
        """None until what an earlier IDE left has been read."""
        self._in_order = asyncio.Lock()

    async def take(self) -> str:
        """Return what an earlier IDE left. Only the first call gives it."""
        if self._kept is not None:
            return ""
        self._kept = await self._link.invoke(api.unsent_read)
        return self._kept

    async def keep_soon(self, text: str) -> None:
        """Keep it after a pause, or at once if empty, so that a sent message does not come back."""
        await asyncio.sleep(_TYPING_PAUSE_SECONDS if text else 0)
        await asyncio.shield(self.keep(text))

    async def keep(self, text: str) -> None:
        async with self._in_order:
            if self._kept not in (None, text):
                with suppress(KhtuiError, OSError):  # the text is still in the prompt
                    await self._link.invoke(api.unsent_keep, text=text)
                    self._kept = text
