"""What goes, what stays, and when."""

import os
import time

import pytest

from khtui.core.activity import Busy
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError
from khtui.core.files import locked
from khtui.core.location import locate
from khtui.demo.server import calling
from khtui.kernel.git import Git
from khtui.kernel.writing import Writer
from khtui.ledger.store import Ledger
from khtui.reports.model import BugReport
from khtui.reports.store import Reports
from khtui.settings.guest import GuestSettings
from khtui.storage import operations, rule
from khtui.storage.collection import collect
from tests.support.agent import BUG, DONE, FIX, wait_for
from tests.support.repos import Repo

EDIT = calling("edit_file", path="ring.c", old=BUG, new=FIX)
DAY = 24 * 3600


@pytest.fixture
def state(agent):
    return agent.client.workspace.project


@pytest.fixture
def days_pass(monkeypatch):
    return lambda days: monkeypatch.setattr(rule, "KEPT_SECONDS", (30 - days) * DAY)


def own(state, object_id):
    return (state.state_dir / "objects" / object_id[:2] / object_id[2:]).exists()


def count(state, table):
    return state.store.query(f"SELECT count(*) FROM {table}")[0][0]


def plant(*files):
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("planted\n")
    return files


def clear(agent):
    return agent.client.call("cache_clear", dict)


def test_undo_outlasts_a_clear_and_the_persons_gc(agent, project, state):
    project.append("ring.c", "/* mine */\n")
    mine = project.read("ring.c")
    project.git("add", "ring.c")  # the person's store has it too, for now
    agent.results(EDIT)
    needless = state.part(Git).store(b"needless")
    assert not clear(agent)["note"]
    project.sh("git reset -q; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert not own(state, needless.id)
    assert (count(state, "requests"), count(state, "request_parts")) == (0, 0)
    assert count(state, "audit")
    agent.call("session_undo")
    assert project.read("ring.c") == mine


def test_after_30_days_undo_says_why_not_and_the_session_goes_on(agent, project, state, days_pass):
    project.append("ring.c", "/* mine */\n")
    agent.results(EDIT)
    days_pass(29)
    collect(state, clearing=False)
    assert all(count(state, table) for table in ("requests", "audit", "replaced_files"))
    assert agent.client.call("context_request_body", dict, id=1)
    days_pass(31)
    collect(state, clearing=False)
    assert not any(count(state, table) for table in ("requests", "audit", "replaced_files"))
    with pytest.raises(KhtuiError, match="Turn 1 can no longer be undone"):
        agent.call("session_undo")
    again = calling("edit_file", path="ring.c", old="/* mine */", new="/* ours */")
    assert agent.run(calling("read_file", path="ring.c"), again, DONE).outcome != "error"
    assert "Turn 2 was undone" in agent.call("session_undo", str)
    assert FIX in project.read("ring.c")


def test_an_undo_whose_objects_someone_removed_says_so(agent, project):
    project.append("ring.c", "/* mine */\n")
    agent.results(EDIT)
    project.sh("rm -r .git/khtui/objects/*")
    with pytest.raises(KhtuiError, match=r"earlier version of ring\.c has been removed"):
        agent.call("session_undo")


def test_the_ledger_keeps_its_trees_although_parts_of_them_were_pruned(
    agent, project, state, days_pass
):
    project.write("lib/other.c", "int other;\n")
    project.commit("to be amended")
    git, base = state.part(Git), project.git("rev-parse", "HEAD^{tree}").strip()
    tree = git.edit_tree(base, {"new/deep/file.c": git.store(b"int deep;\n")})
    git.keep(base, tree)
    state.part(Ledger).append("attempt", "kept", base=base, tree=tree)
    diff = git.diff(base, tree)
    project.sh("git reset -q --hard HEAD^; git reflog expire --expire=now --all")
    project.git("gc", "-q", "--prune=now")
    days_pass(31)
    clear(agent)
    assert git.diff(base, tree) == diff


def test_an_unfinished_task_keeps_its_work_and_its_roles_undo(agent, project, state, days_pass):
    agent.results(EDIT)
    git = state.part(Git)
    work = git.store(b"half done\n")
    tree = git.edit_tree(git.resolve("HEAD"), {"work.c": work})
    (scratch,) = plant(state.cache_dir / "scratch" / f"{agent.session}-0" / "notes")
    with state.store.transaction() as db:
        db.execute("INSERT INTO pipelines VALUES ('p', '.', '', 'paused')")
        db.execute("INSERT INTO pipeline_sessions VALUES ('p', 'r', ?)", [agent.session])
        db.execute("INSERT INTO board VALUES (1, 'p', 1, 'r', 'open', ?)", [f'{{"tree":"{tree}"}}'])
    days_pass(31)
    clear(agent)
    assert own(state, work.id)
    assert scratch.exists()
    agent.call("session_undo")


def test_an_open_series_keeps_the_logs_of_its_evidence(agent, project, state):
    assert project.khtui("series", "new", "s").returncode == 0
    project.replace("ring.c", BUG, FIX)
    assert project.khtui("series", "commit", "-m", "ring: refuse a push when full").returncode == 0
    logs = set(state.state_dir.glob("logs/*"))
    plant(state.state_dir / "logs/0123456789ab.log")
    clear(agent)
    assert logs
    assert set(state.state_dir.glob("logs/*")) == logs


def test_a_file_large_enough_for_a_pack_goes_only_when_it_is_needless(agent, project, state):
    project.git("config", "core.bigFileThreshold", "10")
    project.sh("seq 100 > kept; seq 200 > needless")
    git = state.part(Git)
    state.part(Writer).keep(["kept"], "a test")
    git.store_files(["needless"])
    assert len(list(state.state_dir.glob("objects/pack/*.pack"))) == 2
    clear(agent)
    assert len(list(state.state_dir.glob("objects/pack/*.pack"))) == 1
    assert git.line("cat-file", "blob", project.git("hash-object", "kept").strip()).endswith("100")


def test_only_what_is_recognised_goes(agent, state, tmp_path):
    home, cache, session = state.state_dir, state.cache_dir, agent.session
    leftovers = plant(home / "drafts/.khtui-abc", cache / "layers/tmpabc/work/work/file")
    (cache / "layers/tmpabc/work/work").chmod(0)
    aged = plant(
        *(home / "logs/0123456789ab.log", home / "logs/0123456789ab.x86.base.console"),
        *(home / f"sessions/{session}/outputs/0/abc", cache / f"scratch/{session}-0/file"),
        *(cache / "copies/0123456789abcdef/tree/file", cache / "status/0123456789abcdef/1-1"),
    )
    staying = plant(
        *(home / "logs/notes.txt", home / "drafts/letter", home / "objects/notes"),
        *(home / "outgoing/s/0001.patch", home / f"sessions/{session}/session.md"),
        *(cache / "worktrees/1/file", cache / "copies/in-use/file", tmp_path / "outside/file"),
    )
    (cache / f"scratch/{session}-0/link").symlink_to(tmp_path / "outside")
    collect(state, clearing=False)
    assert not any(map(os.path.exists, [*leftovers, cache / "layers/tmpabc"]))
    assert all(map(os.path.exists, aged))
    with locked(cache / "copies/in-use.lock", Cancel()):
        freed = {each["name"] for each in clear(agent)["entries"]}
    assert freed >= {"logs", "tool outputs", "scratch", "copies", "status"}
    assert not any(map(os.path.exists, aged))
    assert all(map(os.path.exists, staying))


def test_nothing_goes_while_another_worktree_is_at_work(
    agent, project, state, open_workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr(operations, "_PATIENCE_SECONDS", 0)
    project.git("worktree", "add", "-q", str(tmp_path / "other"))
    other = open_workspace(Repo(tmp_path / "other")).project
    with other.jobs.start("agent", "working", Cancel(), None):
        unrecorded = other.part(Git).store(b"not in any record yet")
        assert "were left" in clear(agent)["note"]
    assert own(state, unrecorded.id)
    state.jobs.activity.begin_lull()
    with other.jobs.start("agent", "came and went", Cancel(), None):
        pass
    with pytest.raises(Busy), state.jobs.activity.lull():
        pass


def test_a_move_leaves_no_cache_behind(project, open_workspace, tmp_path):
    before = open_workspace(project).project
    rebuilt, work = plant(before.cache_dir / "verify/file", before.cache_dir / "worktrees/1/file")
    collect(before, clearing=False)
    collect(open_workspace(Repo(project.root.rename(tmp_path / "moved"))).project, clearing=False)
    assert (rebuilt.exists(), work.exists()) == (False, True)


def test_a_quiet_service_collects_and_the_command_shows_each_size(project):
    logs = locate(project.root).state_dir / "logs"
    old, new = plant(logs / "00000000000a.log", logs / "00000000000b.log")
    os.utime(old, (time.time() - 31 * DAY,) * 2)
    sizes = {each["name"]: each["bytes"] for each in project.khtui_json("cache")[1]["entries"]}
    assert sizes["logs"]
    assert sizes.keys() >= {"objects", "requests", "audit", "tool outputs", "sessions"}
    wait_for(lambda: not old.exists())
    assert new.exists()


@pytest.mark.parametrize("collected", [True, False])
def test_what_only_the_persons_store_held_is_copied_or_else_done_without(agent, state, collected):
    agent.repo.append("ring.c", "/* mine */\n")
    mine = agent.repo.git("hash-object", "-w", "ring.c").strip()
    agent.results(EDIT)
    (state.state_dir / "objects" / mine[:2] / mine[2:]).unlink()
    if collected:
        collect(state, clearing=False)
    agent.repo.git("gc", "-q", "--prune=now")
    stopped = agent.run(DONE)
    assert (stopped.outcome, stopped.passed) == ("done", collected)


def test_a_reproducer_goes_unless_a_report_or_the_ledger_names_it(state, days_pass, tmp_path):
    reports, kept = state.part(Reports), []
    for name in ("reported", "recorded", "explored"):
        (tmp_path / name).write_text(name)
        kept.append(reports.keep(tmp_path / name))
    reports.save(BugReport(title="t", frames=[], text="", reproducer=kept[0]))
    state.part(Ledger).append("attempt", "t", guest=GuestSettings(reproducer=kept[1]))
    for days, left in ((29, [True, True, True]), (31, [True, True, False])):
        days_pass(days)
        collect(state, clearing=False)
        assert list(map(os.path.exists, kept)) == left
