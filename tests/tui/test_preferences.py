"""Layout, colours, keys and copying."""

import re

import pytest

from khtui.core.errors import KhtuiError
from khtui.demo.server import Step
from khtui.settings.ui import UiSettings
from khtui.tui.preferences import Preferences
from khtui.tui.selfcheck import until, until_shown
from tests.support.agent import wait_for
from tests.support.ide import ide, say
from tests.support.terminal import Terminal


async def test_the_pane_the_split_and_the_theme_are_remembered(agent, tmp_path):
    async with ide(agent, (160, 48), Preferences(file=tmp_path / "layout")) as pilot:
        await say(pilot, "/theme light")
        await until(pilot, lambda: pilot.app.theme == "khtui-light", "the theme")
        await pilot.press("f4", "<", "<")
    async with ide(agent, (160, 48), Preferences(file=tmp_path / "layout")) as pilot:
        await until_shown(pilot, "v verifies")
        assert (pilot.app.theme, pilot.app.agent.size.width) == ("khtui-light", 48)


async def test_a_pane_appears_when_the_screen_widens(agent):
    async with ide(agent) as pilot:
        await pilot.resize_terminal(160, 48)
        await until_shown(pilot, "The agent's patch")


async def test_keys_can_be_rebound(agent):
    keys = {"pane.diff": "f11", "prompt.newline": "ctrl+b", "diff.scope": "z"}
    async with ide(agent, (110, 30), Preferences(UiSettings(keys=keys))) as pilot:
        await pilot.press("a", "ctrl+b", "b", "f11", "z")
        await until_shown(pilot, "All uncommitted changes")
        assert pilot.app.agent.prompt.text == "a\nb"
        await until_shown(pilot, "F11 Diff")


async def test_a_key_that_cannot_work_is_named(agent):
    keys = {"app.zoom": "ctrl-b", "pane.diff": "alt+3,f3,ctrl+space,%", "diff.accept": "x"}
    preferences = Preferences(UiSettings(keys=keys))
    problems = "\n".join(preferences.key_problems())
    assert re.findall(r"names (\S+),|so (\S+)", problems) == [
        ("ctrl-b", ""),
        ("alt+3", ""),
        ("", "diff.revert"),
    ]
    async with ide(agent, (100, 30), preferences) as pilot:
        await until_shown(pilot, "diff.revert")


def test_no_colour_means_none_whatever_the_theme(project, server, private_home):
    (private_home / ".config/khtui").mkdir(parents=True, exist_ok=True)
    (private_home / ".config/khtui/settings.toml").write_text('ui.theme = "dark"')
    with Terminal(
        project.root, server.environ | {"NO_COLOR": "1", "COLUMNS": "80"}, size=(160, 48)
    ) as terminal:
        terminal.expect("Or type a task")
        assert not re.search(r"\x1b\[[34][0-8][m;]", terminal.screen("-e"))


def test_an_unknown_key_id_is_named():
    with pytest.raises(KhtuiError, match=r"Did you mean app\.zoom"):
        Preferences(UiSettings(keys={"app.zom": "f12"}))


async def test_outside_tmux_a_copy_claims_nothing_and_is_kept(agent, monkeypatch, private_home):
    monkeypatch.delenv("TMUX", raising=False)
    async with ide(agent, (200, 30)) as pilot:
        await pilot.press("f3", "Y")
        await until_shown(pilot, "Offered to the terminal")
    assert "The agent's patch" in (private_home / ".cache/khtui/copied.txt").read_text()


@pytest.mark.parametrize("environ", [{"NO_COLOR": "1"}, {"TEXTUAL_COLOR_SYSTEM": "standard"}])
def test_with_few_colours_the_cursor_shows_and_a_copy_reaches_tmux(project, server, environ):
    server.script = lambda _: Step("Worth copying.")
    with Terminal(project.root, server.environ | environ) as terminal:
        terminal.expect("Describe a change")
        terminal.press("Hello", "Enter")
        terminal.expect("There is no change")
        terminal.press("Tab")
        terminal.expect("Fold")
        terminal.press("k", "k", "Y")
        terminal.expect("Copied to tmux")
        assert terminal.buffer() == "Worth copying."
        row = next(line for line in terminal.screen("-e").split("\n") if "Worth" in line)
        assert "\x1b[7m" in row
        terminal.press("F6", "f", "ring_push", "Enter")
        terminal.expect("A full ring refuses it")  # the file, and no longer the finder
        row = wait_for(lambda: re.search(r".*\x1b\[7m.*byte.*", terminal.screen("-e")))[0]
        assert not re.search(r"\x1b\[[34][0-7]m", row.partition("byte")[0]), (
            "a colour would hide reversed text"
        )


async def test_an_ultrawide_screen_shows_the_two_panes_used_last(agent, tmp_path):
    def shown():
        return {pane.id: pane.size.width for pane in pilot.app.sides if pane.size.width}

    async with ide(agent, (300, 60), Preferences(file=tmp_path / "layout")) as pilot:
        await until(pilot, lambda: shown() == {"diff": 99, "verify": 99}, "three panes")
        await pilot.press("f4", "f6")
        await until(pilot, lambda: shown() == {"verify": 99, "code": 99}, "the code pane")
        await pilot.press("ctrl+o")
        await until(pilot, lambda: shown() == {"code": 300}, "the zoom")
        await pilot.press("ctrl+o")
        await pilot.resize_terminal(160, 48)
        await until(pilot, lambda: list(shown()) == ["code"], "two panes")
    async with ide(agent, (300, 60), Preferences(file=tmp_path / "layout")) as pilot:
        await until(pilot, lambda: list(shown()) == ["verify", "code"], "the same again")
