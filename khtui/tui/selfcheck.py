"""The IDE's part of the self-test."""

import asyncio
import time
from collections.abc import Callable

from textual.pilot import Pilot

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.demo.server import ScriptedServer, Step, calling, in_order
from khtui.service.local import LocalClient
from khtui.tui.app import KhtuiApp
from khtui.tui.panes.table import SIDE_PANES
from khtui.workspace import Workspace


def check(call: Call) -> None:
    """the IDE takes a typed task, shows the reply and the diff, and opens every pane"""
    edit = calling("edit_file", path="ring.c", old="count > RING", new="count == RING")
    with (
        ScriptedServer(in_order(edit, Step("[PATCH v2 1/3] is ready"))) as server,
        Workspace(call.project.location) as workspace,
    ):
        asyncio.run(_drive(KhtuiApp(LocalClient(workspace, {**call.environ, **server.environ}))))


async def _drive(app: KhtuiApp) -> None:
    async with app.run_test(size=(80, 24)) as pilot:
        await pilot.press(*"fix", "enter")
        await until_shown(pilot, "[PATCH v2 1/3] is ready")
        await pilot.press("f3")
        await until_shown(pilot, "ring->count == RING_SIZE")
        for pane in SIDE_PANES:
            await pilot.press(pane.key)
            await until(pilot, lambda: bool(app.side and app.side.id == pane.name), pane.title)  # noqa: B023


def screen_text(pilot: Pilot[str]) -> str:
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


async def until_shown(pilot: Pilot[str], text: str, seconds: float = 60) -> None:
    await until(pilot, lambda: text in screen_text(pilot), repr(text), seconds)


async def until(
    pilot: Pilot[str], holds: Callable[[], bool], what: str, seconds: float = 60
) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise KhtuiError(f"{what} never appeared. The screen was:\n{screen_text(pilot)}")
        await pilot.pause(0.05)
