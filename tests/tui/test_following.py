"""The status line and the verify pane follow work that goes from patch to patch."""

import threading

import pytest

from khtui import api
from khtui.core.call import Call
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.support.agent import BUG, FIX
from tests.support.ide import ide, keys, say
from tests.support.reviews import reviewer


@pytest.fixture
def go_on():
    yield (event := threading.Event())
    event.set()


async def until_selected(pilot, *words):
    def is_selected():
        rows = screen_text(pilot).split("\n")
        return any("▸" in row and all(word in row for word in words) for row in rows)

    await until(pilot, is_selected, f"the job with {words}")


async def test_a_reorder_says_which_patch_it_is_at(agent, monkeypatch, go_on):
    def held_at_the_second(call, *given, **named):
        if any(job.progress.startswith("patch 2") for job in call.project.jobs.states()):
            go_on.wait(120)
        return run(call, *given, **named)

    agent.client.invoke(api.series_new, name="ring", switch=True)
    for name in ("ring.c", "ring.h", "Makefile"):
        agent.repo.append(name, "# more\n" if name == "Makefile" else "/* more */\n")
        agent.repo.commit(f"ring: add to {name}")
    run = Call.run
    monkeypatch.setattr(Call, "run", held_at_the_second)
    async with ide(agent) as pilot:
        await say(pilot, "/reorder 3 2 1")
        await until_shown(pilot, "patch 2 of 3: ring: add")  # in the status line
        await keys(pilot, "f4", shows="patch 2 of 3: ring: add to ring.h")
        await until_selected(pilot, "running", "ring.h")
        go_on.set()
        await until_selected(pilot, "pass", "ring.c")


@pytest.mark.parametrize("opened", ["before", "after"])
async def test_it_ends_on_the_first_patch_that_fails(agent, opened):
    agent.client.invoke(api.series_new, name="ring", switch=True)
    for old, new, subject in ((BUG, "nowhere", "ring: break"), ("nowhere", FIX, "ring: mend")):
        agent.repo.replace("ring.c", old, new)
        agent.repo.commit(subject)
    async with ide(agent, (160, 48)) as pilot:
        if opened == "before":
            await keys(pilot, "f4", shows="is verified here")
        agent.client.invoke(api.series_verify)
        if opened == "after":
            await pilot.press("f4")
        await until_shown(pilot, "ring: mend")
        await until_selected(pilot, "fail", "ring: break")


@pytest.mark.parametrize("opened", ["before", "during"])
async def test_the_verify_pane_leaves_an_older_job_for_a_review(agent, go_on, opened):
    agent.repo.replace("ring.c", BUG, FIX)
    agent.client.invoke(api.verify_and_record)
    agent.repo.commit("ring: mend")
    script = reviewer()
    agent.server.script = lambda body: go_on.wait(120) and script(body)
    async with ide(agent, (160, 48)) as pilot:
        if opened == "before":
            await pilot.press("f4")
            await until_selected(pilot, "pass", "ring.c")
            await pilot.press("f2")
        await say(pilot, "/review HEAD")
        await until(pilot, lambda: agent.server.requests, "the model's turn")
        if opened == "during":
            await pilot.press("f4")
        await until_selected(pilot, "running", "ring: mend")
        go_on.set()
        await until_shown(pilot, "v1 [1]")


async def test_function_keys_work_in_a_review_but_leave_a_question_alone(agent):
    agent.repo.replace("ring.c", BUG, FIX)
    async with ide(agent) as pilot:
        await say(pilot, "/review --no-model")
        await until_shown(pilot, "v1 [1]")
        await keys(pilot, "i", shows="Comment on")
        await keys(pilot, "f5", *"kept", shows="kept")
        await pilot.press("escape")
        await until(pilot, lambda: "Comment on" not in screen_text(pilot), "the review again")
        await keys(pilot, "f1", shows="Previous finding")
        await keys(pilot, "f12", shows="Or type a task")
        await until(pilot, lambda: pilot.app.side.has_focus_within, "the focus in Home")
