"""Edits, the agent's patch and undo: the person's own work survives all of them."""

import os

import pytest

from khtui.agent.records import PatchView, hunk_id
from khtui.core.errors import KhtuiError
from khtui.demo.server import calling
from khtui.kernel.diffs import split_diff
from khtui.kernel.writing import Writer
from tests.support.agent import BUG, DONE, FIX, end_pause, processes_naming, wait_for

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)


def changed_lines(agent):
    diff = agent.call("session_patch", PatchView).diff
    return [row for f in split_diff(diff) for h in f.hunks for row in h.lines if row[0] in "+-"]


def test_an_edit_keeps_every_other_byte_and_the_mode(agent):
    agent.repo.write("odd.sh", b"\xef\xbb\xbfcaf\xe9\r\none\r\nlast")
    (agent.repo.root / "odd.sh").chmod(0o750)
    agent.results(calling("edit_file", path="odd.sh", old="one\nlast", new="1\n2\nlast"))
    assert (agent.repo.root / "odd.sh").read_bytes() == b"\xef\xbb\xbfcaf\xe9\r\n1\r\n2\r\nlast"
    assert (agent.repo.root / "odd.sh").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("write", [MEND, calling("write_file", path="ring.c", content="")])
def test_a_file_changed_since_it_was_read_is_not_overwritten(agent, write):
    agent.results(calling("read_file", path="ring.c"))
    agent.repo.append("ring.c", "/* mine */\n")
    mine = agent.repo.read("ring.c")
    assert "changed since you read it" in agent.results(write)[0].text
    assert agent.repo.read("ring.c") == mine


def test_unread_uncommitted_work_is_not_overwritten(agent):
    agent.repo.write("notes.txt", "mine")
    assert agent.results(calling("write_file", path="notes.txt", content="x"))[0].failed
    assert agent.repo.read("notes.txt") == "mine"


def test_the_persons_work_is_no_part_of_the_patch_and_survives_undo(agent):
    agent.repo.append("ring.c", "/* before */\n")
    agent.repo.write("mine.txt", "mine\n")
    agent.results(MEND, calling("write_file", path="new/dir/a.txt", content="new\n"))
    agent.repo.replace("ring.c", f"{FIX};\n", f"{FIX};\n\t/* the very next line */\n")
    assert changed_lines(agent) == ["+new", f"-\treturn {BUG};", f"+\treturn {FIX};"]
    expected = agent.repo.read("ring.c").replace(FIX, BUG)
    agent.call("session_undo")
    assert agent.repo.read("ring.c") == expected
    assert agent.repo.git("status", "--short") == " M ring.c\n?? mine.txt\n"
    assert not (agent.repo.root / "new").exists()
    assert changed_lines(agent) == []


def test_an_earlier_turn_can_be_undone_alone_and_the_model_is_told(agent):
    agent.results(MEND)
    agent.results(calling("edit_file", path="ring.c", old="Take the oldest", new="Pop the oldest"))
    agent.call("session_undo", turn=1)
    assert BUG in agent.repo.read("ring.c")
    assert "Pop the oldest" in agent.repo.read("ring.c")
    agent.run(DONE)
    assert "Turn 1 was undone" in agent.last_request


def test_an_undo_that_would_lose_later_work_changes_nothing(agent):
    agent.results(MEND, calling("write_file", path="a.txt", content="new\n"))
    agent.repo.replace("ring.c", FIX, "ring->count >= RING_SIZE")
    with pytest.raises(KhtuiError, match=r"same lines of ring\.c"):
        agent.call("session_undo")
    assert agent.repo.read("a.txt") == "new\n"


@pytest.mark.usefixtures("either_shell")
def test_what_a_command_changed_is_undone(agent):
    command = "sed -i s/byte/b/ ring.c; rm ring.h; chmod +x Makefile; ln -s ring.c l; echo >'a b'"
    agent.results(calling("shell", command=command))
    assert len(agent.repo.git("status", "--short").splitlines()) == 5
    agent.call("session_undo")
    assert agent.repo.git("status", "--short") == ""


@pytest.mark.usefixtures("either_shell")
def test_a_command_cannot_wipe_uncommitted_or_ignored_work(agent):
    agent.repo.write(".gitignore", ".config\n")
    agent.repo.commit("ignore")
    agent.repo.write(".config", "CONFIG_MINE=y\n")
    agent.repo.write("draft.c", "mine\n")
    agent.repo.append("ring.c", "/* mine */\n")
    (result,) = agent.results(
        calling("shell", command="git show HEAD:ring.c | sed 1d >ring.c; rm draft.c .config")
    )
    assert "draft.c, ring.c. Use edit_file" in result.text
    assert agent.repo.read("ring.c").endswith("/* mine */\n")
    assert (agent.repo.read("draft.c"), agent.repo.read(".config")) == ("mine\n", "CONFIG_MINE=y\n")


@pytest.mark.parametrize("either_shell", ["bwrap", "unshare", "copy"], indirect=True)
@pytest.mark.usefixtures("either_shell")
def test_a_command_runs_as_the_person_without_privileges_and_git_stays_read_only(agent):
    command = "id -u; grep CapEff /proc/self/status; touch .git/x"
    text = agent.results(calling("shell", command=command))[0].text
    assert text.startswith(f"{os.getuid()}\nCapEff:\t{0:016}\n")
    assert "Read-only file system" in text


@pytest.mark.usefixtures("either_shell")
def test_files_links_and_folders_take_each_others_place_and_come_back(agent, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "a").write_text("outside")
    (agent.repo.root / "door").symlink_to(outside)
    agent.repo.write("folder/a", "inside")
    agent.repo.commit("more")
    commands = (
        "rm door ring.h; mkdir door ring.h; echo 1 | tee door/a ring.h/a",
        f"rm -r folder; ln -s {outside} folder",
    )
    results = agent.results(*(calling("shell", command=each) for each in commands))
    assert [each.text for each in results] == ["1\n[exit status 0]", "[exit status 0]"]
    assert agent.repo.read("door/a") == agent.repo.read("ring.h/a") == "1\n"
    assert (agent.repo.root / "folder").is_symlink()
    agent.call("session_undo")
    assert agent.repo.git("status", "--short") == ""
    assert (outside / "a").read_text() == "outside"


@pytest.mark.usefixtures("either_shell")
def test_a_command_changes_no_permission_that_undo_could_not_restore(agent):
    (agent.repo.root / "ring.c").chmod(0o640)
    agent.results(calling("shell", command="echo >new; chmod 777 ring.c new"))
    modes = [(agent.repo.root / name).stat().st_mode & 0o777 for name in ("ring.c", "new")]
    assert modes == [0o750, 0o755]
    agent.call("session_undo")
    assert (agent.repo.root / "ring.c").stat().st_mode & 0o777 == 0o640


@pytest.mark.usefixtures("either_shell")
def test_a_write_below_what_became_a_link_is_left_out_and_named(agent, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    agent.start(calling("shell", command="mkdir out; echo >out/a; sleep 7236; true"), DONE)
    wait_for(lambda: "sleep 7236" in processes_naming("sleep 7236").values())
    (agent.repo.root / "out").symlink_to(outside)
    end_pause("sleep 7236")
    agent.finish()
    assert "out/a. Use edit_file" in agent.last_request
    assert list(outside.iterdir()) == []


def test_an_undo_that_meets_a_linked_folder_changes_nothing(agent, tmp_path):
    agent.repo.write("z/a", "old\n")
    agent.repo.commit("more")
    agent.results(calling("shell", command="rm -r z"), MEND)
    (agent.repo.root / "z").symlink_to(tmp_path)
    with pytest.raises(KhtuiError, match="in the way of z/a"):
        agent.call("session_undo")
    assert FIX in agent.repo.read("ring.c")
    assert not (tmp_path / "a").exists()


@pytest.mark.usefixtures("either_shell")
def test_what_the_person_does_during_a_command_stays_theirs(agent):
    command = "echo agent | tee new.txt >>README.md; sleep 7235; true"
    agent.flags["agent.max_turns"] = 1
    agent.start(calling("shell", command=command))
    wait_for(lambda: processes_naming("sleep 7235"))
    agent.repo.write("notes.txt", "mine\n")
    agent.repo.append("README.md", "mine\n")
    end_pause("sleep 7235")
    agent.finish()
    assert changed_lines(agent) == ["+agent"]
    agent.call("session_undo")
    assert agent.repo.git("status", "--short") == " M README.md\n?? notes.txt\n"
    assert agent.repo.read("README.md").endswith("mine\n")


@pytest.mark.usefixtures("either_shell")
def test_ignored_files_survive_at_any_depth_but_a_build_can_run_twice(agent):
    agent.repo.write(".gitignore", "*.patch\n*.o\nring_test\n")
    agent.repo.write("out/kept.txt", "")
    agent.repo.commit("ignore")
    agent.repo.write("out/v2/a.patch", "mine")
    commands = ("rm -r out; mkdir out; make -s", "make -s clean all")
    wiping, rebuilding = agent.results(*(calling("shell", command=each) for each in commands))
    assert "kept: out/v2/a.patch" in wiping.text
    assert rebuilding.text == "[exit status 0]"
    assert agent.repo.read("out/v2/a.patch") == "mine"
    assert agent.repo.git("status", "--short") == " D out/kept.txt\n"


def test_a_committed_key_file_does_not_break_git_in_the_shell(agent):
    agent.repo.write("test.pem", "public test data\n")
    agent.repo.commit("key")
    assert (
        agent.results(calling("shell", command="git diff; git status -s"))[0].text
        == "[exit status 0]"
    )


@pytest.mark.usefixtures("either_shell")
def test_a_reset_hidden_in_a_script_discards_nothing(agent):
    agent.repo.write("tidy.sh", "git reset --hard; git stash; git checkout .; git clean -fdx\n")
    agent.repo.commit("script")
    agent.repo.append("ring.c", "/* mine */\n")
    agent.repo.write("draft.c", "mine\n")
    direct, _ = agent.results(
        calling("shell", command="git reset --hard"), calling("shell", command="sh tidy.sh")
    )
    assert "`git reset` is refused" in direct.text
    assert agent.repo.git("status", "--short") == " M ring.c\n?? draft.c\n"
    assert agent.repo.git("stash", "list") == ""


@pytest.mark.usefixtures("either_shell")
def test_a_command_saves_only_the_files_that_it_changed(agent):
    for number in range(100):
        agent.repo.write(f"many/{number}.txt", f"{number}\n")
    agent.repo.commit("many")
    agent.repo.write(".git/index.lock", "")
    agent.results(calling("shell", command="echo more >>many/7.txt"))
    assert changed_lines(agent) == ["+more"]
    assert len(list((agent.repo.root / ".git/khtui/objects").glob("??/*"))) < 10


def test_a_read_shows_tabs_and_spaces_as_they_are(agent):
    agent.repo.write("a.c", "\tif (a)\t\n\t  b();\n")
    assert agent.results(calling("read_file", path="a.c"))[0].text == "1|\tif (a)\t\n2|\t  b();"


def test_committed_edits_leave_the_patch(agent):
    agent.results(MEND)
    agent.repo.commit("the fix")
    assert changed_lines(agent) == []
    agent.results(calling("edit_file", path="ring.c", old=FIX, new="ring->count >= RING_SIZE"))
    assert changed_lines(agent) == [f"-\treturn {FIX};", "+\treturn ring->count >= RING_SIZE;"]


def test_edits_stay_in_the_patch_when_the_person_commits_only_their_own(agent):
    agent.repo.append("ring.c", "/* mine */\n")
    agent.repo.git("add", "ring.c")
    agent.results(MEND)
    agent.repo.git("commit", "-qm", "mine")
    assert changed_lines(agent) == [f"-\treturn {BUG};", f"+\treturn {FIX};"]


def test_one_hunk_can_be_reverted(agent):
    agent.results(MEND, calling("edit_file", path="ring.c", old="count--", new="count -= 1"))
    (file,) = split_diff(agent.call("session_patch", PatchView).diff)
    agent.call("hunk_revert", hunk=hunk_id(file, file.hunks[1]), reason="needless")
    assert changed_lines(agent) == [f"-\treturn {BUG};", f"+\treturn {FIX};"]
    agent.call("session_undo")
    assert agent.repo.git("status", "--short") == ""


def several(*more):
    return calling("edit_file", path="ring.c", old=BUG, new=FIX, more=list(more))


GROW = {"path": "ring.h", "old": "RING_SIZE 8", "new": "RING_SIZE 16"}


def test_several_edits_are_made_in_order_and_undone_together(agent):
    again = {"old": "RING_SIZE 16", "new": "RING_SIZE 32"}
    back = {"path": "./ring.c", "old": FIX, "new": "ring->count >= RING_SIZE"}
    (answer,) = agent.results(several(GROW, again, back))
    assert answer.text == "Edited ring.c, ring.h."
    added = [line for line in changed_lines(agent) if line[0] == "+"]
    assert added == ["+\treturn ring->count >= RING_SIZE;", "+#define RING_SIZE 32"]
    agent.call("session_undo")
    assert not agent.repo.git("status", "--short")


@pytest.mark.parametrize(
    ("last", "why"),
    [
        ({"old": "RING_SIZE 8", "new": "x"}, "Edit 3 of 3, in ring.h: `old` is not in the file"),
        ({"path": "none.c", "old": "a", "new": "b"}, "There is no file none.c"),
        ({"path": "../out.c", "old": "a", "new": "b"}, "outside the tree"),
        ({"path": "private.h", "old": "guess", "new": "b"}, "excluded"),
        ({"path": "AGENTS.md", "old": "Rules", "new": "None"}, "protected"),
        ({"old": "RING_SIZE 16", "new": "[secret withheld]"}, "were not shown"),
    ],
)
def test_if_one_edit_fails_none_is_made(agent, last, why):
    agent.repo.write("private.h", "guesses\n")
    agent.repo.write("AGENTS.md", "Rules\n")
    agent.repo.commit("more")
    agent.client.call("exclusion_add", object, pattern="private.h")
    (answer,) = agent.results(several(GROW, last))
    assert answer.failed and why in answer.text
    assert not agent.repo.git("status", "--short")


def test_a_write_that_fails_part_way_is_taken_back(agent, monkeypatch):
    place = Writer._place

    def full(writer, file, *rest):
        if file.name == "ring.h":
            raise OSError(28, "No space left on device")
        place(writer, file, *rest)

    monkeypatch.setattr(Writer, "_place", full)
    assert agent.results(several(GROW))[0].failed
    assert not agent.repo.git("status", "--short")
    assert changed_lines(agent) == []


def test_the_person_is_shown_every_edit_that_they_allow(agent):
    agent.call("session_mode", mode="ask")
    agent.start(several(GROW), DONE)
    question = agent.question()
    assert "ring.c, ring.h" in question.text
    assert question.detail.endswith(f"+{FIX}\n@@ ring.h\n-RING_SIZE 8\n+RING_SIZE 16")
    agent.call("session_answer", question=question.id, allow=False)
    agent.finish()
