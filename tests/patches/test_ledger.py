"""The ledger: what it records, that it only grows, and that it survives being killed."""

import json
import random
import sqlite3
import subprocess
import sys
from dataclasses import replace

import pytest

from khtui.core.phrases import Phrase, phrase
from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.ledger.attempts import judge
from khtui.ledger.entries import Facts
from khtui.ledger.operations import ledger_list
from khtui.ledger.store import Ledger
from tests.patches.specimens import function

_WRITER = """
from khtui.core.location import locate
from khtui.core.project import Project
from khtui.ledger.store import Ledger
ledger = Project(locate()).part(Ledger)
while True:
    print(ledger.append("attempt", "try", diff="x" * 50_000).id, flush=True)
"""


def test_an_attempt_is_recorded_once_for_each_session(small, call_in):
    call = replace(call_in(small), session="first")
    small.write("a.c", function("a", 2))
    trees = call.part(Git).resolve("HEAD"), call.part(Worktree).snapshot()
    callers = (call, call, replace(call, session="second"))
    entries = [judge(each, *trees, title="a: return 2", task_type="debug") for each in callers]
    assert [(e.id, e.session) for e in entries] == [(1, "first"), (1, "first"), (2, "second")]
    entry = call.part(Ledger).entry(1)
    assert (entry.verdict, entry.files, entry.marks["L2"]) == ("pass", ["a.c"], "not_run")
    assert "+\treturn 2;" in entry.diff
    assert entry.report.toolchain["cc"]
    assert [e["event"] for e in call.project.events.after(0).events].count("ledger") == 2


def test_verify_runs_are_listed_filtered_and_exported(small, tmp_path):
    small.write("a.c", function("a", "missing"))
    small.khtui("verify")
    small.write("a.c", function("a"))
    small.write("b.c", function("b", 2))
    small.khtui("verify")

    def verdicts(*options):
        return [row["verdict"] for row in small.khtui_json("ledger", *options)[1]["entries"]]

    assert verdicts() == ["pass", "fail"]
    assert verdicts("--path", "a.c") == verdicts("--verdict", "fail") == ["fail"]
    assert verdicts("--text", "' OR 1 --") == verdicts("--since", "2999-01-01") == []
    assert "missing" in small.khtui("ledger", "show", "1").stdout
    assert small.khtui("ledger", "show", "9").returncode == 2
    small.khtui("series", "new", "fix")
    small.khtui("series", "commit", "-m", "b: a | b <img> \x1b[2J")
    assert small.khtui("ledger", "export", "-o", str(tmp_path)).returncode == 0
    entries = list(map(json.loads, (tmp_path / "patch_ledger.jsonl").read_text().splitlines()))
    assert [entry["kind"] for entry in entries] == ["attempt", "attempt", "series", "queued"]
    page = (tmp_path / "progress.md").read_text()
    assert "## Series fix" in page
    assert r"b: a \| b \<img\> ␛" in page
    assert small.git("status", "--porcelain") == ""


@pytest.mark.parametrize("table", ["ledger", "ledger_evidence"])
@pytest.mark.parametrize("statement", ["DELETE FROM {}", "UPDATE {} SET id = 7"])
def test_the_store_refuses_to_rewrite_it(small, call_in, table, statement):
    call = call_in(small)
    call.part(Ledger).append("attempt", "try")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        call.project.store.query(statement.format(table))


def test_kill_9_loses_no_acknowledged_entry(small, call_in):
    acknowledged, dice = [], random.Random(1)
    command = [sys.executable, "-c", _WRITER]
    for _ in range(5):
        writer = subprocess.Popen(command, cwd=small.root, stdout=subprocess.PIPE)
        acknowledged += [int(writer.stdout.readline()) for _ in range(dice.randint(1, 9))]
        writer.kill()
        acknowledged += map(int, writer.stdout.read().split())
        writer.wait()
    call = call_in(small)
    assert len(set(acknowledged)) == len(acknowledged)
    assert set(acknowledged) <= {row.id for row in ledger_list(call, limit=100_000)}
    assert all(len(call.part(Ledger).entry(number).diff) == 50_000 for number in acknowledged)
    assert call.project.store.query("PRAGMA integrity_check")[0][0] == "ok"


def test_typed_facts_keep_their_stored_names_and_leave_others_alone(make_repo, call_in):
    ledger = call_in(make_repo({"a.c": ""})).part(Ledger)
    facts = Facts(model="m", accepted=phrase("no {0}", "compiler")).stored(note="n")
    entry = ledger.entry(ledger.append("queued", "t", facts=facts).id)
    stored = {"model": "m", "incomplete, accepted by a person": "no compiler", "note": "n"}
    assert list(entry.facts.items()) == list(stored.items())
    assert entry.known == Facts(model="m", accepted="no compiler")
    assert isinstance(entry.known.accepted, Phrase)
