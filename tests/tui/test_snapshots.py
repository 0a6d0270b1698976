"""Layout, at the smallest size and a wide one."""

import re
from functools import partial

import pytest

from khtui.demo import story
from khtui.tui.app import KhtuiApp
from khtui.tui.selfcheck import until_shown
from khtui.tui.widgets.bars import StatusLine
from khtui.tui.widgets.lines import LineView

VARYING = re.compile(r"\d\d:\d\d(:\d\d)?|\d+ s$|^\d\d-\d\d")


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
@pytest.mark.parametrize(
    ("keys", "ready"),
    [(["f2"], "Verified."), (["f3"], "1 file · pass"), (["f4", "]"], "unused variable")],
    ids=["agent", "diff", "verify"],
)
def test_the_demo(agent, snap_compare, size, keys, ready):
    agent.server.script = partial(story.script, chunk_seconds=0)
    agent.flags["context.auto_inject"] = False
    agent.run(text=story.TASK)

    async def prepare(pilot):
        await until_shown(pilot, "Verified.")
        for key in keys:
            await pilot.press(key)
            await pilot.app.workers.wait_for_complete()
        await until_shown(pilot, ready)
        await pilot.app.workers.wait_for_complete()
        _settle_clocks_and_counts(pilot.app)
        await pilot.pause()

    assert snap_compare(KhtuiApp(agent.client), terminal_size=size, run_before=prepare)


def _settle_clocks_and_counts(app):
    for view in app.query(LineView):
        for line in view.lines:
            line.spans = [(VARYING.sub("…", text), role) for text, role in line.spans]
        view.refresh()
    status = app.query_one(StatusLine)
    status.status = type(status.status)()
    status.refresh()
