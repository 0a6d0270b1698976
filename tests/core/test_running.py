"""Programs, CPUs, events and text."""

import os
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError
from khtui.core.events import Events, Missed, typed_events
from khtui.core.jobs import JobLogGrew, Jobs
from khtui.core.process import run_process
from khtui.core.sandbox import program_environ
from khtui.core.store import Store
from khtui.core.text import printable
from tests.support.agent import processes_naming, wait_for


@pytest.mark.parametrize(("script", "timed_out"), [("wait", True), ("echo left", False)])
def test_nothing_that_a_program_started_outlives_it(tmp_path, script, timed_out):
    command = ["sh", "-c", f"sleep 7233 & {script}"]
    done = run_process(command, cwd=tmp_path, env=os.environ, cancel=Cancel(), timeout=2)
    assert done.timed_out == timed_out
    wait_for(lambda: not processes_naming("sleep 7233"))


def test_a_folder_on_the_path_that_cannot_be_entered_is_left_out(tmp_path):
    """After `su`, PATH still names the other user's folders."""
    (tmp_path / "closed").write_text("")
    environ = {"PATH": f"{tmp_path}/closed/bin:.:/usr/bin"}
    assert program_environ(environ)["PATH"] == "/usr/bin"


def test_no_more_cpus_are_held_than_there_are(tmp_path):
    jobs, held, peaks = Jobs(tmp_path, Events()), [], []

    def work(count):
        with jobs.holding_cpus(count, Cancel()):
            held.append(min(count, jobs.cpus))
            peaks.append(sum(held))
            time.sleep(0.005)
            held.remove(min(count, jobs.cpus))

    threads = [threading.Thread(target=work, args=[count]) for count in (1, 999, 1, 1, 2) * 4]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(peaks), max(peaks)) == (20, jobs.cpus)


def test_waiting_for_cpus_can_be_cancelled(tmp_path):
    jobs, cancel = Jobs(tmp_path, Events()), Cancel()
    threading.Timer(0.05, cancel.request).start()
    with jobs.holding_cpus(999, Cancel()), pytest.raises(Cancelled), jobs.holding_cpus(1, cancel):
        pass


def test_a_client_catches_up_or_learns_that_it_cannot():
    events = Events()
    cursor = events.last
    events.emit(JobLogGrew("a"))
    events.emit(Missed())
    assert [event["event"] for event in events.after(cursor).events] == ["job_log", "missed"]
    assert typed_events(Events().after(events.last + 10**9).events) == [Missed()]


def test_a_failed_step_leaves_nothing_and_a_newer_store_is_refused(tmp_path):
    store = Store(tmp_path / "store")
    with pytest.raises(ZeroDivisionError), store.transaction() as db:
        db.execute("INSERT INTO exclusions VALUES ('a')")
        raise ZeroDivisionError
    assert store.query("SELECT * FROM exclusions") == []
    store.query("PRAGMA user_version = 999")
    with pytest.raises(KhtuiError, match="newer khtui"):
        Store(tmp_path / "store")


@given(st.text(st.characters() | st.sampled_from("\x1b\x9b\r\x07[]")))
def test_printable_text_cannot_drive_a_terminal(text):
    assert all(c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f") for c in printable(text))
