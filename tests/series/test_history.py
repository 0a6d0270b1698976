"""History for the agent, and the Fixes: tag."""

import pytest

from khtui.core.errors import KhtuiError, Refused
from tests.support.repos import Repo

BODY = "".join(f"\ttotal += weigh_the_item(items[{n}], the_scale);\n" for n in range(6))
SUM = f"int sum(int *items)\n{{\n\tint total = 0;\n{BODY}\treturn total;\n}}\n"


@pytest.fixture
def moved(make_repo):
    """A bug is planted, re-indented and moved to another file; its fix is not committed."""
    repo = make_repo({"old.c": f"int stays;\n{SUM}", "new.c": "int other;\n"})
    repo.replace("old.c", "items[3]", "items[33]")
    repo.commit('sum: use "the" fourth')
    repo.tag = f'Fixes: {repo.git("rev-parse", "HEAD")[:12]} ("sum: use "the" fourth")'
    repo.write("old.c", repo.read("old.c").replace("\t", "    "))
    repo.commit("sum: indent")
    repo.append("new.c", repo.read("old.c").removeprefix("int stays;\n"))
    repo.write("old.c", "int stays;\n")
    repo.commit("sum: move")
    repo.replace("new.c", "items[33]", "items[3]")
    return repo


def test_fixes_follows_moves_and_is_checked(moved):
    assert moved.khtui("history", "fixes").stdout.split("\n")[0] == moved.tag
    assert moved.khtui("history", "check", moved.tag).returncode == 0
    aside = moved.git("commit-tree", "HEAD^{tree}", "-m", "aside")[:12]
    for tag, why in (
        (moved.tag.replace("fourth", "fifth"), "subject is"),
        (moved.tag[:14] + moved.tag[19:], "12 hex digits"),
        (f'Fixes: {aside} ("aside")', "not an ancestor"),
    ):
        done = moved.khtui("history", "check", tag)
        assert (done.returncode, why in done.stdout) == (1, True)


def test_a_draft_says_why_it_has_no_fixes_tag(moved):
    def drafted(*paths):
        return moved.khtui("series", "draft", "--summary=mend", "--fixes=auto", *paths)

    assert (moved.tag in (done := drafted()).stdout, done.stderr) == (True, "")
    moved.write("fresh.c", "int fresh;\n")
    moved.replace("old.c", "stays", "goes")
    for path, why in (("fresh.c", "alters no line"), ("old.c", "history begins there")):
        done = drafted(path)
        assert (done.returncode, "Fixes:" in done.stdout) == (0, False)
        assert "has no Fixes: tag" in done.stderr and why in done.stderr


def test_a_shallow_clone_cannot_tell(moved, tmp_path, open_workspace):
    moved.git("clone", "-q", "--depth=1", f"file://{moved.root}", str(tmp_path / "clone"))
    clone = Repo(tmp_path / "clone")
    clone.replace("new.c", "items[33]", "items[3]")
    workspace = open_workspace(clone)
    proposal = workspace.call("fixes_propose")
    assert (proposal.candidates, "cannot tell" in proposal.note) == ([], True)
    assert workspace.call("fixes_check", {"message": moved.tag})[0].verdict == "incomplete"


@pytest.mark.parametrize("remote_is_there", [True, False])
@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_says_what_it_lacks(
    moved, tmp_path, open_workspace, left_out, remote_is_there
):
    moved.git("config", "uploadpack.allowFilter", "true")
    url = f"file://{moved.root}"
    moved.git("clone", "-q", f"--filter={left_out}", url, str(tmp_path / "clone"))
    clone = Repo(tmp_path / "clone")
    clone.replace("new.c", "items[33]", "items[3]")
    if not remote_is_there:
        clone.git("remote", "set-url", "origin", f"file://{tmp_path}/gone")
    workspace, stored = open_workspace(clone), clone.git("count-objects", "-v")

    def ask(kind, **arguments):
        return workspace.call("history", {"kind": kind, "path": "new.c", **arguments})

    for kind in ("log", "blame", "search"):
        with pytest.raises(KhtuiError, match="partial clone"):
            ask(kind, text="sum")
    assert "partial clone" in ask("fixes")
    if remote_is_there:
        assert "int other" in ask("file", revision="HEAD~2")
    else:
        with pytest.raises(KhtuiError, match="partial clone"):
            ask("file", revision="HEAD~2")
    with pytest.raises(KhtuiError, match="has no file"):
        ask("file", path="absent.c")
    assert clone.git("count-objects", "-v") == stored

    clone.git("remote", "set-url", "origin", url)
    clone.sh(ask("fixes").partition("Run: ")[2])
    assert ask("fixes").startswith(moved.tag)


def test_log_blame_and_search_keep_excluded_files_out(moved, open_workspace):
    workspace = open_workspace(moved)

    def ask(kind, **arguments):
        return workspace.call("history", {"kind": kind, **arguments})

    assert "sum: move" in ask("log", path="new.c", text="sum")
    assert "fourth" in ask("blame", path="new.c", text="sum")
    assert "fourth" in ask("search", text="items[33]")
    assert ask("search", text="items[33]", limit=1).count("sum: ") == 1
    workspace.call("exclusion_add", {"pattern": "old.c"})
    assert "fourth" not in ask("search", text="items[33]") + ask("blame", path="new.c")
    with pytest.raises(Refused):
        ask("file", path="old.c", revision="HEAD~2")
