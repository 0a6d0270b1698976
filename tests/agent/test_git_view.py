"""The shell's git works as ever, and shows neither key files nor the secrets in git's folder."""

import threading

import pytest

from khtui.context import key_history
from khtui.context.survey import KeySurvey
from khtui.demo.server import calling
from khtui.privacy.marks import SECRET
from tests.support.agent import Agent, wait_for
from tests.support.repos import Repo

# A plain word, which no screen takes for a secret: only the sandbox can keep it back.
WORD = "kestrel"
EVERYDAY = (
    "grep -r WORD .; cat .env */.env* ; git grep WORD; git grep --cached WORD; git diff; "
    "git diff --cached; git log -p --all --format=%s; git blame .env; git stash show -p; "
    "git show HEAD:.env HEAD~1:.env :.env; git show HEAD~1:old/.ENV.local; git grep WORD HEAD~1; "
    "git show stash:.env; git ls-tree HEAD | cut -c13-52 | git cat-file --batch"
)


def shell(agent, command):
    (result,) = agent.results(calling("shell", command=command))
    return result.text


def commit_keys(repo):
    repo.write(".env", f"WORD={WORD} one\n")
    repo.write("old/.ENV.local", f"WORD={WORD} old\n")
    repo.commit("a mistake")
    repo.git("rm", "-rq", "old")
    repo.write(".env", f"WORD={WORD} two\n")
    repo.commit("another")


@pytest.mark.parametrize("packed", [False, True])
def test_no_version_of_a_key_file_is_shown(agent, packed):
    repo = agent.repo
    commit_keys(repo)
    repo.write(".env", f"WORD={WORD} stashed\n")
    repo.git("stash", "-q")
    repo.write(".env", f"WORD={WORD} staged\n")
    repo.git("add", ".env")
    repo.write(".env", f"WORD={WORD} edited\n")
    if packed:
        repo.git("gc", "-q")
    shown = shell(agent, EVERYDAY)
    assert WORD not in shown
    assert SECRET in shown
    assert "a mistake" in shown


def test_a_key_committed_later_or_long_ago_is_found(agent, monkeypatch):
    monkeypatch.setattr(key_history, "_BATCH", 2)
    commit_keys(agent.repo)
    for number in range(5):
        agent.repo.git("commit", "-q", "--allow-empty", "-m", str(number))
    assert shell(agent, "git show HEAD~6:old/.ENV.local").startswith(SECRET)
    agent.repo.write("a.KEY", WORD)
    agent.repo.commit("again")
    agent.repo.git("rm", "-q", "a.KEY")
    agent.repo.commit("gone")
    assert shell(agent, "git show HEAD~1:a.KEY").startswith(SECRET)


@pytest.mark.parametrize("setting", ["core.abbrev=9", "core.splitIndex=true", "index.version=4"])
def test_git_is_quiet_about_a_committed_key_and_sees_the_rest(agent, setting):
    repo = agent.repo
    repo.git("config", *setting.split("="))
    repo.write("empty.txt", "")
    repo.write("empty.key", "")
    commit_keys(repo)
    repo.git("tag", "-am", "first", "v1")
    assert shell(agent, "git status --short; git diff; git diff HEAD") == "[exit status 0]"
    repo.append("ring.h", "int more;\n")
    commands = ["status --short -b", "diff", "describe", "log --oneline --all", "reflog"]
    for command in (*commands, "show HEAD:empty.txt"):
        expected = f"{repo.git(*command.split()).rstrip()}\n[exit status 0]"
        assert shell(agent, f"git {command}").strip() == expected.strip()


def test_gits_folder_shows_only_what_git_needs(agent):
    repo = agent.repo
    address = f"https://{WORD}@example.org/linux.git"
    repo.git("remote", "add", "origin", address)
    repo.git("config", "some.newTool", WORD)
    repo.git("config", "include.path", "more")
    repo.git("config", "extensions.worktreeConfig", "true")
    repo.git("update-ref", "-m", f"pull {address}", "refs/heads/other", "HEAD")
    repo.git("symbolic-ref", "-m", f"pull {address}", "HEAD", "refs/heads/other")
    for name in ("more", "config.worktree", "hooks/pre-push", "FETCH_HEAD", "credentials", "new"):
        repo.write(f".git/{name}", f"[a]\nb = {WORD}\n")
    shown = shell(agent, f"git config --list; git remote -v; git reflog; grep -rh {WORD[:4]} .git")
    assert WORD not in shown
    assert "origin\thttps://example.org/linux.git" in shown


def test_submodules_and_clones_in_the_tree_are_treated_alike(agent, make_repo):
    repo, library = agent.repo, make_repo({"lib.c": "int lib;\n", ".env": f"WORD={WORD}\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "sub")
    repo.commit("a submodule")
    repo.git("clone", "-q", "--shared", str(library.root), "clone")
    for inner in ("sub", "clone"):
        repo.git("-C", inner, "config", "some.word", WORD)
    shown = shell(
        agent,
        f"grep -rh {WORD[:4]} .; git status --short; "
        "for d in sub clone; do git -C $d show HEAD:.env HEAD:lib.c; git -C $d status -s; done",
    )
    assert shown == "\n".join(["?? clone/", *[SECRET, "int lib;"] * 2, "[exit status 0]"])


@pytest.mark.parametrize("layout", ["worktree", "link", "borrowing", "sha256"])
def test_other_layouts(project, tmp_path, open_workspace, server, layout):
    commit_keys(project)
    root = tmp_path / "tree"
    if layout == "worktree":
        project.git("worktree", "add", "-q", str(root))
    elif layout == "sha256":
        project.git("init", "-q", "--object-format=sha256", str(root))
        commit_keys(Repo(root))
    else:
        project.git("clone", "-q", "--shared", ".", str(root))
    if layout == "link":
        (root / ".git").symlink_to((root / ".git").rename(tmp_path / "git"))
    repo = Repo(root)
    repo.git("config", "some.word", WORD)
    agent = Agent(repo, open_workspace(repo), server)
    command = (
        "git status -s; git config -l | grep word; git show HEAD~:.env; git log -1 --format=%s"
    )
    assert shell(agent, command) == f"{SECRET}\nanother\n[exit status 0]"


def test_the_shell_has_no_git_until_all_history_is_read(agent, monkeypatch):
    commit_keys(agent.repo)
    go_on, read = threading.Event(), key_history.KeyHistory._in_commits
    monkeypatch.setattr(key_history, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(
        key_history.KeyHistory, "_in_commits", lambda *given: go_on.wait() and read(*given)
    )
    early = shell(agent, "git show HEAD~1:old/.ENV.local")
    go_on.set()
    assert WORD not in early and "Use `history` for now" in early
    wait_for(lambda: shell(agent, "git show HEAD~1:old/.ENV.local").startswith(SECRET))


def test_only_in_linux_is_a_release_taken_to_be_public(make_repo, call_in):
    for files, versions in (({"a": ""}, 3), ({"scripts/Kbuild.include": ""}, 1)):
        commit_keys(repo := make_repo(files))
        repo.git("tag", "v6.12-rc1")
        call = call_in(repo)
        (repository,) = call.part(KeySurvey).repositories()
        assert len(call.part(key_history.KeyHistory).blobs(repository)) == versions
