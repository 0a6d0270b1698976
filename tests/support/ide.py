"""Driving the real IDE through Pilot."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from textual import events
from textual.pilot import Pilot

from khtui.tui.app import KhtuiApp
from khtui.tui.preferences import Preferences
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.support.agent import Agent


@asynccontextmanager
async def ide(
    agent: Agent,
    size: tuple[int, int] = (80, 24),
    preferences: Preferences | None = None,
    *,
    at_home: bool = False,
) -> AsyncIterator[Pilot]:
    app = KhtuiApp(agent.client, session=agent.session, preferences=preferences, at_home=at_home)
    async with app.run_test(size=size, notifications=True) as pilot:
        await started(pilot)
        yield pilot


async def started(pilot: Pilot) -> None:
    """The session comes first; the panes, the unsent text and the jobs follow it."""

    def has_started() -> bool:
        catching_up = (each for each in pilot.app.workers if each.group == "catch up")
        return bool(pilot.app.session) and all(each.is_finished for each in catching_up)

    await until(pilot, has_started, "the session")


async def until_gone(pilot: Pilot, text: str) -> None:
    await until(pilot, lambda: text not in screen_text(pilot), f"a screen without {text!r}")


async def paste(pilot: Pilot, text: str) -> None:
    pilot.app.post_message(events.Paste(text))
    await pilot.pause()


async def say(pilot: Pilot, text: str) -> None:
    await paste(pilot, text)
    await pilot.press("enter")


async def keys(pilot: Pilot, *pressed: str, shows: str) -> None:
    await pilot.press(*pressed)
    await until_shown(pilot, shows, 30)


async def settled(pilot: Pilot) -> None:
    """Wait for the IDE's work, and for any that it starts in turn."""
    await until(pilot, lambda: all(each.is_finished for each in pilot.app.workers), "an idle IDE")


def burst(pilot: Pilot, *pressed: str) -> None:
    """All at once, as a slow link delivers them."""
    for key in pressed:
        pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))
