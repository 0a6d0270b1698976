"""The first screen, and the tabs that come back."""

import pytest

from khtui import api
from khtui.demo.server import calling, in_order
from khtui.tui.preferences import Preferences
from khtui.tui.selfcheck import screen_text, until, until_shown
from tests.support.agent import BUG, DONE, FIX
from tests.support.ide import ide, keys, say, until_gone
from tests.support.mail import reply_to


async def choose(pilot, text):
    view = pilot.app.side.query_one("LineView")
    view.move_to(next(at for at, line in enumerate(view.lines) if text in line.text))
    await pilot.press("enter")


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_it_shows_the_work_and_follows_git(agent, size):
    repo = agent.repo
    repo.write("scripts/Kbuild.include", "")
    repo.write("Makefile", "VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = 0\nEXTRAVERSION = -rc2\n")
    repo.commit("Linux 7.3-rc2")
    repo.replace("ring.c", BUG, FIX)
    async with ide(agent, size, at_home=True) as pilot:
        await until_shown(pilot, "not verified  1 file")
        await until_shown(pilot, "Linux 7.3.0-rc2")
        await pilot.press("f12")
        await choose(pilot, "not verified")
        await until_shown(pilot, "All uncommitted changes")
        await keys(pilot, "f12", shows="Or type a task")
        repo.sh("git commit -qam 'ring: mend'")
        await until_shown(pilot, "ring: mend")
        await until_gone(pilot, "Uncommitted")
        await choose(pilot, "/report")
        await until(pilot, lambda: pilot.app.draft.startswith("/report"), "the prompt")


@pytest.mark.parametrize(("watched_from", "is_remote"), [(0, False), (10**6, False), (0, True)])
async def test_a_verdict_goes_when_any_file_is_edited(agent, monkeypatch, watched_from, is_remote):
    monkeypatch.setattr("khtui.kernel.watching.WATCH_FROM_FILES", watched_from)
    if is_remote:  # as on NFS, when another client writes
        monkeypatch.setattr("khtui.kernel.watching._LOCAL", ())
        monkeypatch.setattr("khtui.kernel.watching._events", lambda _: ())
    agent.repo.replace("ring.c", BUG, FIX)
    agent.client.invoke(api.verify_and_record)
    async with ide(agent, (160, 48), at_home=True) as pilot:
        await until_shown(pilot, "/commit")
        await pilot.pause(1)  # past the reload that the watch's first look brings
        agent.repo.append("ring.h", "/* more */\n")
        await until_shown(pilot, "not verified  2 files")
        assert "/commit" not in screen_text(pilot.app)


async def test_the_cursor_keeps_its_line_below_one_that_wraps(agent):
    agent.repo.git("commit", "-q", "--allow-empty", "-m", "A long subject. " * 6)
    async with ide(agent, at_home=True) as pilot:
        await keys(pilot, "f12", shows="Or type a task")
        view = pilot.app.side.query_one("LineView")
        view.move_to(next(at for at, line in enumerate(view.lines) if "/review" in line.text))
        await pilot.app.side.reload()
        await pilot.press("enter")
        await until(pilot, lambda: pilot.app.draft, "the prompt")
        assert pilot.app.draft == "/review"


async def test_it_gives_way_to_the_first_task(agent):
    agent.server.script = in_order(calling("edit_file", path="ring.c", old=BUG, new=FIX), DONE)
    async with ide(agent, (160, 48), at_home=True) as pilot:
        await until_shown(pilot, "Or type a task")
        await say(pilot, "Mend it")
        await until_shown(pilot, "The agent's patch")


async def test_open_tabs_come_back(agent, tmp_path):
    agent.run(text="The first task")
    other = agent.client.invoke(api.session_new).id
    agent.client.invoke(api.session_send, other, "The second task")
    async with ide(agent, (160, 48), Preferences(file=tmp_path / "layout")) as pilot:
        await pilot.app.open_session(other)
    async with ide(agent, (160, 48), Preferences(file=tmp_path / "layout")) as pilot:
        await until(pilot, lambda: other in pilot.app.agent.tabs.titles, "the other tab")
        await keys(pilot, "ctrl+g", shows="> The second task")


async def test_the_next_step_follows_a_series_to_the_list(agent):
    async def until_offered(command):
        def offered():
            return {"/signoff", "/mail", "/replies", "/comments"} & {*screen_text(pilot).split()}

        await until(pilot, lambda: offered() == {command}, f"{command} alone")

    invoke = agent.client.invoke
    invoke(api.series_new, name="ring", switch=True)
    agent.repo.replace("ring.c", BUG, FIX)
    invoke(api.series_commit, "ring: mend\n\nWhy.")
    async with ide(agent, at_home=True) as pilot:
        await keys(pilot, "f12", shows="1 patch lacks your sign-off")
        await until_offered("/signoff")
        invoke(api.series_signoff)
        await until_offered("/mail")
        mail = invoke(api.series_export).files[1]
        await until_offered("/replies")
        await until_shown(pilot, "exported as v1")
        invoke(api.series_import, reply_to(mail, "Why?\n").decode())
        await until_offered("/comments")
        invoke(api.series_reword, invoke(api.series_message).replace("Why.", "Because."))
        await until_offered("/mail")
