"""Costs that run away in other tools: hashing the tree, polling a build, redrawing the screen."""

import os
import re
from pathlib import Path

import khtui.styles

from benchmarks.ide_scene import LAST, long_session, write_change, write_log
from benchmarks.terminal import KHTUI, Terminal
from khtui.core.cancel import Cancel
from khtui.core.location import locate
from khtui.demo.server import calling
from khtui.tui.selfcheck import until
from khtui.tui.terminal import pacing
from tests.support.agent import BUG, DONE, FIX, end_pause, processes_naming, wait_for
from tests.support.ide import ide


def test_an_edit_saves_only_its_own_file_even_beside_a_stale_index_lock(agent, project):
    for number in range(200):
        project.write(f"many/{number}.txt", f"{number}\n")
    project.commit("many")
    project.write(".git/index.lock", "")
    stopped = agent.run(calling("edit_file", path="ring.c", old=BUG, new=FIX), DONE)
    assert stopped.summary.startswith("It builds")
    assert 0 < len(list((project.root / ".git/khtui/objects").glob("??/*"))) < 10


def test_waiting_for_a_build_takes_no_model_turn(agent, project, server):
    pause = f"sleep 63.{os.getpid()}"
    project.write("check-style.sh", f"{pause} || true\n")
    project.commit("slow")
    agent.start(calling("edit_file", path="ring.c", old=BUG, new=FIX), calling("verify"), DONE)
    wait_for(lambda: processes_naming(pause))
    end_pause(pause)
    assert agent.finish().summary.startswith("It builds")
    assert len(server.requests) == 3


def test_an_idle_screen_sends_nothing_and_a_key_redraws_only_its_row(project, server, monkeypatch):
    for name, value in server.environ.items():
        monkeypatch.setenv(name, value)
    with Terminal(KHTUI, project.root, (160, 48)) as terminal:
        terminal.until("Or type a task")
        terminal.press("a").until_quiet(1.5)
        assert terminal.bytes_during(1.2) == 0
        terminal.press("ж").until("ж")
        assert terminal.bytes_during(0.3) < 500


def test_heavy_drawing_holds_the_next_events_back_but_never_for_long(monkeypatch):
    driver = pacing.MeteredDriver
    monkeypatch.setattr(pacing.LinuxDriver, "write", lambda *_: None)
    monkeypatch.setattr(pacing, "monotonic", lambda: 100)
    monkeypatch.setattr(driver, "_paid_until", 0)
    monkeypatch.setattr(driver, "_awaited_until", 0)
    assert driver.seconds_owed() == 0
    driver.__new__(driver).write("x" * 12_000)
    assert 12_000 / 30_000 < driver.seconds_owed() < 1
    driver.__new__(driver).write("x" * 10**6)
    assert driver.seconds_owed() < 1


def test_no_style_rule_matches_every_widget():
    sheets = list(Path(khtui.styles.__file__).parent.glob("*.tcss"))
    assert sheets
    for sheet in sheets:
        assert not re.search(
            r"(^|[\s>,])\*[\s,:{]", re.sub(r"(?s)/\*.*?\*/", "", sheet.read_text())
        )


async def test_a_long_transcript_mounts_no_more_widgets_than_an_empty_one(agent, project):
    async with ide(agent) as pilot:
        empty = len(pilot.app.agent.query("*"))
        await pilot.app.open_session(long_session(locate(project.root), 2000))
        await pilot.pause()
        assert len(pilot.app.agent.query("*")) == empty
        assert 0 < sum(bool(block.drawn) for block in pilot.app.agent.transcript.blocks) < 30


async def test_a_long_diff_is_walked_by_hunk_to_its_end(agent, project):
    write_change(project.root, 3000)
    async with ide(agent) as pilot:
        await pilot.press("f3", "w")
        view = pilot.app.focused
        await until(pilot, lambda: len(view.lines) > 3000, "the diff")
        await pilot.press(*"]]]][j")
        assert view.data[1:3] == ("table1.c", 1)
        await pilot.press("G")
        assert f"{LAST}_2_999" in view.lines[view.cursor].text
        assert sum(LAST in line.text for line in view.lines) == 3000


async def test_a_long_log_shows_its_end_and_scrolls_back_once_entered(agent):
    jobs = agent.client.workspace.project.jobs
    with jobs.start("verify", "A build", Cancel(), None) as job:
        write_log(jobs.log_path(job.state.id), 2)
        async with ide(agent) as pilot:
            await pilot.press("f4")
            log = pilot.app.query_one("#output")
            await until(pilot, lambda: bool(log.lines), "the log")
            assert (log.lines[-1].text, len(log.lines) <= 24) == (LAST, True)
            await pilot.press("o")
            await until(pilot, lambda: len(log.lines) > 5000, "more of the log")
            assert log.lines[log.cursor].text == LAST
            job.log("first\n")
            job.log("last words before a hang\n")
            await until(pilot, lambda: "last words" in log.lines[-1].text, "the log's end")
