"""Whatever the agent or khtui replaces can be brought back, whatever git does afterwards."""

import os
import subprocess
import threading
import time

import pytest

from khtui.agent.changes import private_copy
from khtui.agent.records import PatchView, hunk_id
from khtui.agent.sessions import Sessions
from khtui.core.cancel import Cancel
from khtui.core.errors import Cancelled, KhtuiError
from khtui.demo.server import calling
from khtui.kernel.diffs import split_diff
from khtui.kernel.git import Git
from khtui.kernel.replaced import Replacement
from khtui.kernel.writing import ChangedMeanwhile, Content, Writer
from khtui.ledger.entries import Entry
from tests.support.agent import BUG, DONE, FIX, end_pause, processes_naming, wait_for

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)


def shell(command):
    return calling("shell", command=command)


def prune_everything(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")


@pytest.mark.usefixtures("either_shell")
def test_an_ignored_file_is_the_persons_once_they_edit_it(agent):
    agent.repo.write(".git/info/exclude", ".config\n")
    agent.results(shell("echo A=y >.config"), shell("echo B=y >>.config"))
    agent.repo.append(".config", "MINE=y\n")
    assert "kept: .config" in agent.results(shell("rm .config"))[0].text
    assert agent.repo.read(".config") == "A=y\nB=y\nMINE=y\n"


@pytest.mark.usefixtures("either_shell")
def test_a_large_untracked_file_is_neither_removed_nor_changed(agent):
    for name in ("a.img", "b.img"):
        agent.repo.write(name, bytes(2**21))
    assert "kept: a.img, b.img" in agent.results(shell("rm a.img; echo >>b.img"))[0].text
    assert agent.repo.read("a.img") == agent.repo.read("b.img") == "\0" * 2**21


@pytest.mark.usefixtures("either_shell")
def test_each_command_sees_the_tree_as_it_is_and_an_interrupted_one_leaves_nothing(agent):
    agent.start(shell("echo half >ring.h; echo >stray; sleep 7241; true"))
    wait_for(lambda: "sleep 7241" in processes_naming("sleep 7241").values())
    agent.call("session_interrupt")
    agent.finish()
    assert not agent.repo.git("status", "--short")
    then = (agent.repo.root / "ring.c").stat()
    agent.repo.replace("ring.c", "count", "COUNT")
    os.utime(agent.repo.root / "ring.c", ns=(then.st_atime_ns, then.st_mtime_ns))
    agent.repo.git("rm", "-q", "README.md")
    agent.repo.write("README.md/new file", "")
    (seen,) = agent.results(shell("grep -c COUNT ring.c; git status -s -uall | grep -v ring.c"))
    assert seen.text == '1\nD  README.md\n?? "README.md/new file"\n[exit status 0]'


@pytest.mark.usefixtures("either_shell")
def test_a_save_that_drops_the_persons_own_lines_during_a_command_stands(agent):
    committed = agent.repo.read("ring.c")
    agent.repo.append("ring.c", "/* first thought */\n")
    agent.start(shell("sleep 7242; true"), DONE)
    wait_for(lambda: "sleep 7242" in processes_naming("sleep 7242").values())
    agent.repo.write("ring.c", committed + "/* better */\n")
    end_pause("sleep 7242")
    agent.finish()
    assert agent.repo.read("ring.c") == committed + "/* better */\n"


def test_what_an_unconfined_script_does_to_the_tree_itself_is_recoverable(agent):
    agent.flags["sandbox"] = False
    agent.repo.write("tidy.sh", f"rm {agent.repo.root}/draft.c\n")
    agent.repo.write("draft.c", "mine\n")
    direct, _ = agent.results(shell(f"rm {agent.repo.root}/draft.c"), shell("sh tidy.sh"))
    assert direct.failed and "private copy" in direct.text
    assert not (agent.repo.root / "draft.c").exists()
    (step,) = agent.client.call("recover_list", list[Replacement], under="draft.c")
    agent.client.call("recover_restore", str, step=step.id)
    assert agent.repo.read("draft.c") == "mine\n"


def test_a_file_that_a_command_stops_ignoring_joins_its_patch(agent):
    agent.repo.write(".gitignore", "*.tbl\n")
    agent.repo.commit("ignore")
    agent.results(shell("echo 1 >a.tbl; rm .gitignore"))
    files = split_diff(agent.call("session_patch", PatchView).diff)
    assert [each.path for each in files] == [".gitignore", "a.tbl"]


@pytest.mark.usefixtures("either_shell")
def test_nothing_is_written_in_a_submodule(agent, make_repo):
    other = make_repo({"x.txt": "one\n"})
    agent.repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", other.root, "lib")
    agent.repo.commit("submodule")
    edit = calling("edit_file", path="lib/x.txt", old="one", new="two")
    for result in agent.results(shell("echo >lib/z.c"), edit):
        assert "submodule" in result.text
    assert not agent.repo.git("status", "--short")


def test_undo_and_evidence_outlast_an_amended_commit_and_gc(agent):
    agent.repo.append("ring.c", "/* committed once */\n")
    agent.repo.commit("soon amended")
    mine = agent.repo.read("ring.c")
    assert agent.run(MEND, DONE).passed
    entry = agent.call("session_verify", Entry)
    agent.repo.git("reset", "-q", "HEAD^")
    agent.repo.git("commit", "-q", "--allow-empty", "-m", "amended")
    prune_everything(agent.repo)
    git = agent.client.workspace.project.part(Git)
    assert FIX.encode() in git.diff(entry.base, entry.tree)
    assert agent.run(DONE).passed
    agent.call("session_undo")
    assert agent.repo.read("ring.c") == mine


def test_undo_waits_for_edits_that_are_stashed(agent):
    agent.results(MEND, calling("write_file", path="NOTES", content="Why.\n"))
    agent.repo.git("stash", "-qu")
    with pytest.raises(KhtuiError, match=r"NOTES, ring\.c are not in the tree"):
        agent.call("session_undo")
    agent.repo.git("stash", "pop", "-q")
    agent.repo.git("stash", "-q")
    assert "undone in NOTES. Its edits to ring.c" in agent.call("session_undo", str)
    with pytest.raises(KhtuiError, match="Nothing to undo"):
        agent.call("session_undo")
    agent.repo.git("stash", "pop", "-q")
    agent.call("session_undo")
    assert not agent.repo.git("status", "--short")


def test_an_expired_turn_does_not_keep_a_later_one_from_being_undone(agent):
    agent.results(calling("write_file", path="OLD", content="Old.\n"))
    agent.client.workspace.project.part(Sessions).get(agent.session).forget_edits()
    agent.results(MEND, calling("write_file", path="NOTES", content="Why.\n"))
    agent.repo.git("stash", "-q")
    agent.call("session_undo")
    agent.repo.git("stash", "pop", "-q")
    assert agent.call("session_undo", str) == "Turn 2 was undone in ring.c."
    with pytest.raises(KhtuiError, match="Turn 1 can no longer be undone"):
        agent.call("session_undo")
    assert agent.repo.git("status", "--short") == "?? OLD\n"


@pytest.mark.parametrize(
    ("setting", "attributes"),
    [
        ("core.autocrlf=true", ""),
        ("core.fileMode=false", ""),
        ("core.eol=lf", "*.c eol=crlf"),
        ("core.eol=lf", "*.c ident"),
        ("filter.words.clean=sed s/MINE/mine/", "*.c filter=words"),
    ],
)
def test_the_patch_is_gits_and_undo_is_byte_for_byte(agent, setting, attributes):
    repo = agent.repo
    repo.write(".gitattributes", attributes + "\n")
    repo.append("ring.c", "/* $Id$ */\n")
    repo.commit("attributes")
    repo.git("config", *setting.split("=", 1))
    (repo.root / "ring.c").unlink()
    repo.git("checkout", "ring.c")
    (repo.root / "ring.c").chmod(0o755)
    repo.append("ring.c", "/* MINE */\r\n")
    repo.git("add", "ring.c")
    mine = repo.read("ring.c")
    agent.results(MEND, shell("sed -i 's/count--/count -= 1/' ring.c"))
    diff = agent.call("session_patch", PatchView).diff
    assert diff.partition("@@")[2] == repo.git("diff").partition("@@")[2]
    assert "mode" not in diff
    (file,) = split_diff(diff)
    agent.call("hunk_revert", hunk=hunk_id(file, file.hunks[1]))
    assert repo.read("ring.c") == mine.replace(BUG, FIX)
    agent.call("session_undo")
    assert repo.read("ring.c") == mine


def test_a_replaced_file_comes_back_from_the_command_line(project, call_in, tmp_path):
    project.write("out/secret.cfg", b"caf\xe9\r\n")
    (project.root / "out/secret.cfg").chmod(0o600)
    writer = call_in(project).part(Writer)
    writer.write({"out/secret.cfg": None, "ring.c": Content(bytes, 0o644)}, "a test")
    prune_everything(project)
    (step,) = project.khtui_json("recover", "--path", "out")[1]["steps"]
    assert (step["why"], step["files"]) == ("a test", ["out/secret.cfg"])
    project.khtui("recover", "restore", str(step["id"]), "-o", str(tmp_path))
    assert BUG in (tmp_path / "ring.c").read_text() and not project.read("ring.c")
    project.write("ring.c", "newer\n")
    assert project.khtui("recover", "restore", str(step["id"])).returncode == 0
    assert (project.root / "out/secret.cfg").read_bytes() == b"caf\xe9\r\n"
    assert (project.root / "out/secret.cfg").stat().st_mode & 0o777 == 0o600
    project.khtui("recover", "restore", str(step["id"] + 1), "ring.c")
    assert project.read("ring.c") == "newer\n"
    assert "kept no" in project.khtui("recover", "restore", "99").stderr


def test_a_save_in_the_middle_of_a_write_is_not_written_over(project, call_in):
    def save_and_give_content():
        project.write("ring.c", "saved just now\n")
        return b"khtui's\n"

    with pytest.raises(ChangedMeanwhile):
        call_in(project).part(Writer).write({"ring.c": Content(save_and_give_content, 0o644)}, "")
    assert project.read("ring.c") == "saved just now\n"


def test_a_long_git_call_is_cancelled_with_what_it_started(project, call_in):
    git, cancel = call_in(project).part(Git), Cancel()
    threading.Timer(0.1, cancel.request).start()
    with cancel.in_force(), pytest.raises(Cancelled):
        git.run("-c", f"alias.slow=!sleep 7243.{(mark := time.time_ns())}", "slow")
    wait_for(lambda: not processes_naming(str(mark)))
    with cancel.in_force():
        assert git.resolve("HEAD")


def test_a_file_that_a_command_writes_as_it_was_is_left_alone(agent):
    before = (agent.repo.root / "ring.c").stat().st_mtime_ns
    assert agent.results(shell("sed -i s/absent/x/ *.c"))[0].text == "[exit status 0]"
    assert (agent.repo.root / "ring.c").stat().st_mtime_ns == before


def test_an_ignored_file_joins_the_patch_when_a_later_edit_reveals_it(agent, open_workspace):
    agent.repo.write(".gitignore", "gen/\n")
    agent.repo.commit("ignore")
    agent.results(shell("mkdir gen; echo 'int x;' | tee gen/x.c gen/y.c"))
    agent.attach(open_workspace(agent.repo))
    agent.results(
        calling("edit_file", path="gen/y.c", old="x", new="y"),
        calling("write_file", path=".gitignore", content="# none\n"),
    )
    files = split_diff(agent.call("session_patch", PatchView).diff)
    assert [each.path for each in files if not each.old_path] == ["gen/x.c", "gen/y.c"]


@pytest.mark.usefixtures("either_shell")
def test_a_move_whose_target_is_refused_keeps_its_source(agent):
    agent.repo.append("ring.h", "/* mine */\n")
    hidden, taken = agent.results(shell("mv README.md id_rsa"), shell("mv ring.c ring.h"))
    assert "not write: id_rsa" in hidden.text and "not remove: README.md" in hidden.text
    assert "kept: ring.h" in taken.text and "not remove: ring.c" in taken.text
    assert agent.repo.git("status", "--short") == " M ring.h\n"


@pytest.mark.usefixtures("either_shell")
def test_everyday_commands_work_beside_the_persons_files(agent):
    agent.repo.write(".git/info/exclude", "*.o\n")
    agent.repo.append("ring.c", "int mine;\n")
    agent.repo.write("draft.c", "int draft;\n")
    subprocess.run(["cc", "-c", "ring.c"], cwd=agent.repo.root, check=True)
    commands = ("mkdir -p sub/dir", "mv draft.c sub/dir", "sed -i s/mine/ours/ *.c; cc -c ring.c")
    *quiet, symbols = agent.results(*map(shell, commands), shell("nm ring.o"))
    assert {each.text for each in quiet} == {"[exit status 0]"}
    assert " ours\n" in symbols.text
    assert agent.repo.git("status", "--short", "-uall") == " M ring.c\n?? sub/dir/draft.c\n"


@pytest.mark.usefixtures("either_shell")
def test_a_file_that_the_person_renames_during_a_command_does_not_come_back(agent):
    agent.start(shell("sed -i 1d README.md; sleep 7244; true"), DONE)
    wait_for(lambda: "sleep 7244" in processes_naming("sleep 7244").values())
    agent.repo.git("mv", "README.md", "NOTES.md")
    end_pause("sleep 7244")
    agent.finish()
    assert agent.repo.git("status", "--short") == "R  README.md -> NOTES.md\n"


def test_a_file_too_large_for_the_copy_is_not_replaced_unseen(agent, monkeypatch):
    monkeypatch.setattr(private_copy, "MAX_COPIED_BYTES", 4)
    agent.flags["sandbox"] = False
    agent.repo.write("draft.c", "int mine;\n")
    before = agent.repo.read("ring.c")
    assert (
        "kept: draft.c" in agent.results(shell("echo 'int more;' | tee -a ring.c draft.c"))[0].text
    )
    assert agent.repo.read("ring.c") == before + "int more;\n"


def test_undo_brings_a_private_file_back_private(agent):
    (agent.repo.root / "README.md").chmod(0o600)
    agent.results(shell("rm README.md"))
    agent.call("session_undo")
    assert (agent.repo.root / "README.md").stat().st_mode & 0o777 == 0o600


def test_no_key_enters_the_ledger_and_no_ignored_file_a_commit(agent, tmp_path):
    repo, token = agent.repo, "ghp_" + "a1B2" * 9
    repo.write(".gitignore", "local/\n")
    repo.write(".env", "PASSWORD=old\n")
    repo.commit("more")
    agent.client.call("series_new", object, name="work", switch=True)
    agent.run(MEND, calling("write_file", path="local/notes.txt", content="Why.\n"), DONE)
    entry = agent.call("session_verify", Entry).id
    agent.client.call("series_commit", object, message="ring: mend\n\nWhy.", entry=entry)
    assert repo.git("show", "--name-only", "--format=") == "ring.c\n"
    repo.write(".env", "PASSWORD=heron-Quill-44\n")
    repo.write("token.txt", token)
    repo.khtui("verify")
    repo.khtui("ledger", "export", "-o", str(tmp_path))
    exported = (tmp_path / "patch_ledger.jsonl").read_text()
    assert "b/.env" in exported and "heron-Quill" not in exported and token not in exported
