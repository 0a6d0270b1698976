"""Every released store and transcript still opens, with nothing lost."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from khtui.agent.records import UserSaid
from khtui.core.location import locate
from khtui.core.store import SCHEMA_VERSION
from tests.fixtures.make_release import ROOT
from tests.support.agent import DONE, FIX, Agent
from tests.support.repos import Repo

FIXTURES = Path(__file__).parents[1] / "fixtures"
KEPT = [
    ("session_list", {}, "Fix the full ring. 环已满"),
    ("ledger_list", {}, "ring: refuse a push when full"),
    ("ledger_entry", {"id": 1}, FIX),
    ("series_list", {}, "ring: refuse a push when full"),
    ("audit_list", {}, "edit_file"),
    ("context_request_body", {"id": 1}, "Fix the full ring."),
    ("exclusion_list", {}, "private"),
    ("rule_list", {}, "abort("),
    ("graph_export", {}, "A ring never blocks"),
    ("report_list", {}, "ring_push"),
    ("pipeline_list", {"pipeline_id": "team"}, "Add ring_peek"),
]


def restore(fixture: Path, root: Path) -> tuple[Repo, str]:
    repo = Repo(root.resolve())
    repo.git("init", "-q", "-b", "main")
    history = (fixture / "history.fi").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=root, input=history, check=True)
    repo.git("checkout", "-qf", "full-ring")
    (transcript,) = fixture.glob("*.jsonl")
    repo.write(f".git/khtui/sessions/{transcript.stem}/transcript.jsonl", transcript.read_bytes())
    with closing(sqlite3.connect(locate(root).state_dir / "store.sqlite")) as db:
        db.executescript((fixture / "store.sql").read_text().replace(f"'{ROOT}'", f"'{repo.root}'"))
    return repo, transcript.stem


def schema(store) -> set[tuple[str, ...]]:
    tables = store.query("SELECT name FROM sqlite_master WHERE type = 'table'")
    columns = "SELECT name, type FROM pragma_table_info(?)"
    return {(table, *column) for (table,) in tables for column in store.query(columns, [table])}


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION + 1))
def test_it_opens_whole_and_its_session_goes_on(version, tmp_path, project, server, open_workspace):
    repo, session = restore(FIXTURES / f"schema_{version}", tmp_path)
    workspace = open_workspace(repo)
    assert schema(workspace.project.store) == schema(open_workspace(project).project.store)
    agent = Agent(repo, workspace, server)
    for operation, arguments, text in KEPT:
        assert text in str(agent.client.call(operation, object, **arguments)), operation
    agent.session = session
    assert agent.view().records[-1].outcome == "done"
    assert agent.run(DONE, text="And now?").outcome == "done"
    assert [said.turn for said in agent.view().records if isinstance(said, UserSaid)] == [1, 2]
    assert FIX in agent.last_request
