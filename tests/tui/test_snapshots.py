"""Layout, at the smallest size and a wide one."""

import re
from functools import partial

import pytest

from khtui import api
from khtui.demo import story
from khtui.settings.ui import UiSettings
from khtui.tui.app import KhtuiApp
from khtui.tui.preferences import Preferences
from khtui.tui.selfcheck import until_shown
from khtui.tui.widgets.bars import StatusLine
from khtui.tui.widgets.lines import LineView
from tests.support.ide import settled, started

VARYING = re.compile(r"\d\d:\d\d(:\d\d)?|\d+ s$|^\d\d-\d\d|^[\d,]+ (?=turn)|:\d{4,5}$|(?<=^cc: ).*")
# The keys that lead to each picture, a step at a time, and text that shows it is ready.
PANES = {
    "agent": (["f2"], "Proved"),
    "diff": (["f3"], "1 file · pass"),
    "verify": (["f4", "]"], "L4 trial"),
    "ledger": (["f5"], "✗"),
    "code": (["f6", "f r i n g _ p u s h enter", "c"], "ring_test.c"),
    "context": (["f7"], "Enter shows the body"),
    "graph": (["f8"], "changed, executed"),
    "memory": (["f9"], "name: context-compiler"),
    "board": (["f10", "i"], "Create it"),
}


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
@pytest.mark.parametrize("pane", PANES)
def test_the_demo(agent, snap_compare, size, pane):
    steps, ready = PANES[pane]
    agent.client.invoke(api.context_graph_scan)
    agent.server.script = partial(story.script, chunk_seconds=0)
    agent.flags["context.auto_inject"] = False
    agent.run(text=story.TASK)

    async def prepare(pilot):
        await started(pilot)
        await until_shown(pilot, "Proved")
        for step in steps:
            await pilot.press(*step.split())
            await settled(pilot)
        await until_shown(pilot, ready)
        await settled(pilot)
        _settle_clocks_and_counts(pilot.app)
        await pilot.pause()

    app = KhtuiApp(agent.client, preferences=Preferences(UiSettings(theme="dark")))
    assert snap_compare(app, terminal_size=size, run_before=prepare)


def _settle_clocks_and_counts(app):
    for view in app.query(LineView):
        for line in view.lines:
            line.spans = [(VARYING.sub("…", text), role) for text, role in line.spans]
        view.refresh()
    app.clear_notifications()
    status = app.query_one(StatusLine)
    status.status = type(status.status)()
    status.refresh()
