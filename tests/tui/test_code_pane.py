import subprocess
from contextlib import nullcontext

import pytest

from khtui import api
from khtui.code.results import Excerpt
from khtui.tui.app import KhtuiApp
from khtui.tui.jumps import OpenLine
from khtui.tui.panes.code.listing import CodeLines
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.code.tree import FILES
from tests.support.ide import burst, ide, keys

WIDGET = "drivers/widget/widget.c"


@pytest.fixture
def project(make_repo):
    return make_repo(FILES)


@pytest.fixture
def agent(agent):
    agent.client.invoke(api.context_graph_scan)  # the finder and @ do not wait for the index
    return agent


async def test_find_follow_and_come_back(agent):
    async with ide(agent) as pilot:
        await pilot.press("f6", "f", *"gdgopen", "enter")
        await until_shown(pilot, " drivers/gadget.c:7")
        await pilot.press("j", "j", "j", "enter")
        await until_shown(pilot, "lib/release.c:9")
        await pilot.press("l", "l", "enter")
        await until_shown(pilot, "include/linux/ops.h:13")
        await pilot.press("b")
        await until_shown(pilot, "lib/release.c:9")
        await pilot.press("b")
        await until_shown(pilot, "drivers/gadget.c:10")
        await pilot.press("B")
        await until_shown(pilot, "lib/release.c:9")


async def test_the_caller_and_callee_trees_unfold_and_open(agent):
    async with ide(agent) as pilot:
        pilot.app.post_message(OpenLine("lib/release.c", 9))
        await until_shown(pilot, "lib/release.c:9")
        await pilot.press("c")
        await until_shown(pilot, "callers of release: 4")
        await pilot.press("down", "right")
        await until_shown(pilot, f"  ▸ widget_close {WIDGET}:22")
        await pilot.press("down", "enter")
        await until_shown(pilot, "RELEASE_TWICE(file);")
        await pilot.press("left")
        await until_shown(pilot, "gadget_open")
        assert "▾" not in screen_text(pilot)
        await pilot.press("x", "b")
        await until_shown(pilot, "lib/release.c:9")
        await pilot.press("C")
        await until_shown(pilot, "file_ops.close lib/release.c:12 indirect")
        await pilot.press("down", "right")
        await until_shown(pilot, f"widget_close {WIDGET}:27 implementation")


async def test_the_editor_opens_at_the_line_and_its_edit_shows(agent, tmp_path, monkeypatch):
    editor = tmp_path / "my editor"
    editor.write_text('#!/bin/sh\nsed -i "${1#+}s/helper/edited_here/" "$2"\n')
    editor.chmod(0o755)
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setattr(KhtuiApp, "suspend", lambda _: nullcontext())  # there is no terminal
    async with ide(agent) as pilot:
        pilot.app.post_message(OpenLine(WIDGET, 12))
        await until_shown(pilot, f"{WIDGET}:12")
        monkeypatch.setenv("EDITOR", subprocess.list2cmdline([editor]))
        await pilot.press("e")
        await until_shown(pilot, "12                 edited_here();")
        monkeypatch.setenv("EDITOR", "no-such-editor")
        await pilot.press("e")
        await until_shown(pilot, "Cannot start the editor")
        pilot.app.post_message(OpenLine("gone.c", 1))
        await until_shown(pilot, "There is no gone.c")


async def test_at_completes_symbols_and_files(agent):
    async with ide(agent) as pilot:
        prompt = pilot.app.agent.prompt
        await pilot.press(*"@widget_cl")
        await until_shown(pilot, "widget_close")
        await pilot.press("tab")
        await until(pilot, lambda: prompt.text == "@widget_close ", "the name")
        await keys(pilot, *"@lib/rel", shows="lib/release.c  source")
        await pilot.press("tab")
        await until(pilot, lambda: prompt.text.endswith("@lib/release.c "), "the file")
        burst(pilot, "@", *"gadget_op", "tab", *"is")
        await until(pilot, lambda: prompt.text.endswith(" @gadget_open is"), "a Tab typed ahead")


async def test_enter_sends_once_the_cursor_has_left_the_offered_word(agent):
    async with ide(agent) as pilot:
        await keys(pilot, *"see @widget_cl", shows="widget_close")
        await keys(pilot, "home", "enter", shows="> see @widget_cl")


def test_highlighting_keeps_text_as_text():
    text = '/* é\n [b] */\treturn f("\x1b[2J", a[i]);\r'
    line = CodeLines(Excerpt("x.c", 9, 10, text))[1]
    assert line.text == '10  [b] */ return f("␛[2J", a[i]);'
    for span in ((" [b] */", "muted"), ("return", "accent"), ("f", "heading"), ('"␛[2J"', "good")):
        assert span in line.spans
