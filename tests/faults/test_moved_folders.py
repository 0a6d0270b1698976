"""What belongs to a work tree follows it to another folder."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from khtui.agent.records import SessionRow, SessionView
from khtui.core.errors import KhtuiError
from khtui.core.location import cache_home, locate, path_key
from khtui.demo.server import calling
from tests.support.agent import BUG, FIX, Agent
from tests.support.repos import Repo


def listed(agent):
    return {row.id for row in agent.client.call("session_list", list[SessionRow])}


def as_stored_by_0_2_0(main, agent):
    state, root = locate(main.root).state_dir, agent.repo.root
    with closing(sqlite3.connect(state / "store.sqlite")) as db, db:
        db.execute("UPDATE sessions SET worktree = ? WHERE id = ?", (str(root), agent.session))
    name = Path(locate(root).name)
    (state / "unsent" / path_key(name)).rename(state / "unsent" / path_key(root))


@pytest.mark.parametrize("stored", ["now", "0.2.0", "0.2.0, with no cache"])
def test_each_work_tree_keeps_its_own_sessions(project, server, open_workspace, tmp_path, stored):
    agents = {"main": Agent(project, open_workspace(project), server)}
    for name in ("linked", "removed"):
        project.git("worktree", "add", "-q", str(tmp_path / name))
        repo = Repo(tmp_path / name)
        agents[name] = Agent(repo, open_workspace(repo), server)
    for name, agent in agents.items():
        agent.results(calling("edit_file", path="ring.c", old=BUG, new=FIX))
        agent.client.call("unsent_keep", object, text=name)
    for agent in agents.values() if stored != "now" else ():
        as_stored_by_0_2_0(project, agent)
    project.git("worktree", "remove", "-f", str(tmp_path / "removed"))
    removed = agents.pop("removed").session
    project.git("worktree", "move", str(tmp_path / "linked"), str(tmp_path / "linked moved"))
    moved = Repo(project.root.rename(tmp_path / "main moved"))
    moved.git("worktree", "repair")
    if "no cache" in stored:
        shutil.rmtree(cache_home())
    for name, agent in reversed(agents.items()):
        agent.repo = Repo(tmp_path / f"{name} moved")
        agent.attach(open_workspace(agent.repo))
        assert "was undone" in agent.call("session_undo", str)
        assert BUG in agent.repo.read("ring.c")
        if "no cache" in stored and name == "main":  # nothing tells the two paths apart
            assert listed(agent) == {agent.session, removed}
        else:
            assert listed(agent) == {agent.session}
            assert agent.client.call("unsent_read", str) == name
    with pytest.raises(KhtuiError, match="belongs to the work tree linked"):
        agents["main"].client.call("session_open", SessionView, session=agents["linked"].session)
