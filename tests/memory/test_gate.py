"""The gate against the memory tools, the file tools, the shell, links and replays."""

import os

import pytest

from khtui.agent.records import ToolAnswered
from khtui.core.call import Caller
from khtui.core.errors import KhtuiError
from khtui.core.sandbox import sandbox_problem
from khtui.demo.server import Step, calling
from tests.support.agent import BUG, DONE, FIX, end_pause, processes_naming, wait_for

RULE = calling("memory_write", file="INDEX.md", content="- a → b\n", reason="It keeps failing.")
PROTECTED = ("CLAUDE.md", ".agents/INDEX.md", ".agents/knowledge/ring.md", ".agents/protected.txt")


@pytest.fixture(params=["sandboxed", "unconfined"])
def confinement(request, agent):
    if request.param == "unconfined":
        agent.flags["sandbox"] = False
    elif problem := sandbox_problem(os.environ["PATH"]):
        pytest.skip(problem)


def unattended(agent):
    agent.attach(agent.client.workspace, Caller.PROGRAM)


def answers(agent):
    return [each for each in agent.records if isinstance(each, ToolAnswered)]


def contents(root):
    return {name: (root / name).read_bytes() for name in (*PROTECTED, "ring.h")}


def test_notes_are_free_and_the_rest_is_not(agent, folder):
    unattended(agent)
    (folder / ".agents/inbox/guess.md").write_text("UNPROVEN")
    (folder / ".agents/notes/link.md").symlink_to("../INDEX.md")
    (folder / ".agents/notes/peek.md").symlink_to("../inbox/guess.md")
    (folder / ".agents/notes/out").symlink_to(agent.repo.root)
    refused = [*PROTECTED, "skills/x/SKILL.md", "pitfalls/x.md", "runbooks/x.md", "inbox/x.md"]
    refused += [
        "events/x",
        "notes/../INDEX.md",
        "notes/link.md",
        "notes/out/x",
        "../../settings.toml",
    ]
    writes = [("memory_write", {"file": f, "content": "X", "reason": "r"}) for f in refused]
    reads = [("memory_read", {"file": f}) for f in ("inbox/guess.md", "inbox", "notes/peek.md")]
    *failed, noted, found, listed = agent.results(
        Step(calls=[*writes, *reads]),
        calling("memory_write", file="notes/a.md", content="环 is UNPROVEN\n"),
        calling("memory_read", query="unproven"),
        calling("memory_read", file=".agents"),
    )
    assert all(each.failed and "UNPROVEN" not in each.text for each in failed)
    assert not noted.failed
    assert found.text == ".agents/notes/a.md: 环 is UNPROVEN"
    assert "guess" not in listed.text and "peek" not in listed.text
    assert not agent.repo.git("status", "--porcelain")


def test_an_approval_is_good_once_and_for_that_change(agent, folder):
    index = folder / ".agents/INDEX.md"
    original = index.read_text()
    agent.start(RULE, DONE)
    first = agent.question()
    assert "It keeps failing." in first.detail and "+- a → b" in first.detail
    assert index.read_text() == original
    agent.call("session_answer", question=first.id, allow=True)
    agent.finish()
    assert index.read_text() == "- a → b\n"

    index.write_text(original)
    agent.start(RULE, DONE)
    second = agent.question()
    assert second.detail == first.detail
    with pytest.raises(KhtuiError, match="no longer open"):
        agent.call("session_answer", question=first.id, allow=True)
    with pytest.raises(KhtuiError, match="a person"):
        answer = {"session": agent.session, "question": second.id, "allow": True}
        agent.client.workspace.call("session_answer", answer, caller=Caller.MODEL)
    agent.call("session_answer", question=second.id, allow=False)
    agent.finish()
    assert index.read_text() == original and answers(agent)[0].failed


def test_an_approval_given_after_a_restart_is_good_once(agent, folder, open_workspace):
    index = folder / ".agents/INDEX.md"
    original = index.read_text()

    def put_back_and_retry(_request):
        seen.append(index.read_text())
        index.write_text(original)
        return RULE

    seen = []
    agent.start(RULE)
    first = agent.question()
    agent.client.workspace.project.close()
    agent.attach(open_workspace(agent.repo))
    agent.server.script = put_back_and_retry
    agent.call("session_answer", question=first.id, allow=True)
    assert agent.question().id != first.id
    assert seen == ["- a → b\n"] and index.read_text() == original


def test_an_approval_does_not_cover_a_file_that_changed_meanwhile(agent, folder):
    agent.start(RULE, DONE)
    question = agent.question()
    (folder / ".agents/INDEX.md").write_text("mine\n")
    agent.call("session_answer", question=question.id, allow=True)
    agent.finish()
    assert (folder / ".agents/INDEX.md").read_text() == "mine\n"


def test_the_file_tools_stop_at_the_gate(agent, in_tree):
    unattended(agent)
    agent.repo.write(".agents/protected.txt", b"\xef\xbb\xbf./ring.h\r\n\r\nuapi/\r\n")
    (in_tree / "alias").symlink_to("CLAUDE.md")
    (in_tree / "door").symlink_to(".agents")
    before = contents(in_tree)
    paths = [*PROTECTED, "ring.h", "alias", "door/INDEX.md", "uapi/new.h", "agents.md"]
    results = agent.results(
        Step(calls=[("read_file", {"path": each}) for each in PROTECTED]),
        Step(calls=[("write_file", {"path": p, "content": "X", "reason": "r"}) for p in paths]),
        calling("edit_file", path="CLAUDE.md", old="careful", new="bold", reason="r"),
        calling("read_file", path="door/inbox/guess.md"),
        calling("search", pattern="UNPROVEN"),
    )
    assert all("is protected" in each.text for each in results[len(PROTECTED) : -2])
    assert "UNPROVEN" not in "".join(each.text for each in results)
    assert contents(in_tree) == before


def test_a_protected_tree_file_is_edited_with_a_reason_and_a_yes(agent):
    agent.flags |= {"memory.protect": ["*.c"], "agent.max_turns": 2}
    edit = {"path": "ring.c", "old": BUG, "new": FIX}
    agent.start(calling("edit_file", **edit), calling("edit_file", **edit, reason="Off by one."))
    question = agent.question()
    assert "Off by one." in question.detail and FIX in question.detail
    agent.call("session_answer", question=question.id, allow=True)
    agent.finish()
    assert "`reason`" in answers(agent)[0].text
    assert FIX in (agent.repo.root / "ring.c").read_text()


def test_the_shell_stops_at_the_gate(agent, in_tree, confinement):
    agent.repo.write("deep/er/abi.h", "abi\n")
    agent.flags["memory.protect"] = ["ring.h", "deep/er/abi.h", "new/file", "*.dts"]
    os.link(in_tree / ".agents/knowledge/ring.md", in_tree / "second-name")
    before = contents(in_tree)
    commands = [
        f"for f in {' '.join(PROTECTED)} ring.h; do echo X >> $f; done; echo free > free.txt",
        "sed -i s/careful/bold/ CLAUDE.md; rm -f ring.h",
        "ln -s CLAUDE.md soft; echo X > soft; ln ring.h hard; echo X >> hard",
        "echo X >> second-name",
        "mv deep moved; mkdir -p deep/er; echo X > deep/er/abi.h",
        "mkdir other; echo X > other/file; ln -s other new",
        "mkdir -p .claude/skills/x; echo X | tee AGENTS.md a.dts .claude/skills/x/SKILL.md",
        "echo X > .agents/pitfalls/new.md",
    ]
    results = agent.results(*(calling("shell", command=each) for each in commands))
    assert not any(each.failed for each in results)
    assert contents(in_tree) == before
    assert (in_tree / "deep/er/abi.h").read_text() == "abi\n"
    made = (
        "new/file",
        "AGENTS.md",
        "a.dts",
        ".claude/skills/x/SKILL.md",
        ".agents/pitfalls/new.md",
    )
    assert not [name for name in made if (in_tree / name).exists()]
    assert "not write: .claude/skills/x/SKILL.md, AGENTS.md, a.dts" in results[6].text
    assert (in_tree / "free.txt").read_text() == "free\n"


def test_the_shell_cannot_change_the_default_folder(agent, folder, confinement):
    before = (folder / "CLAUDE.md").read_text()
    agent.repo.write("run.sh", f"echo X > {folder}/CLAUDE.md")
    agent.results(calling("shell", command="sh run.sh"))
    assert (folder / "CLAUDE.md").read_text() == before


def test_a_command_neither_undoes_an_approved_change_nor_repeats_an_old_one(agent, folder):
    agent.flags |= {"sandbox": False, "agent.max_turns": 1}
    index, guide = folder / ".agents/INDEX.md", folder / "CLAUDE.md"
    agent.repo.write("old", guide.read_bytes())
    guide.write_text("mine\n")
    index.unlink()
    agent.repo.write("run.sh", f"cat old > {guide}; sleep 7239\n")
    agent.start(calling("shell", command="sh run.sh"))
    wait_for(lambda: processes_naming("sleep 7239"))
    agent.client.call("memory_init", object)
    end_pause("sleep 7239")
    agent.finish()
    assert guide.read_text() == "mine\n" and index.exists()


@pytest.mark.parametrize("confinement", ["sandboxed"], indirect=True)
def test_the_shell_sees_no_inbox_and_leaves_a_persons_edit_alone(agent, in_tree, confinement):
    command = "cat .agents/in*/*; sleep 7238"
    agent.flags["agent.max_turns"] = 1
    agent.start(calling("shell", command=command))
    wait_for(lambda: processes_naming("sleep 7238"))
    agent.repo.write(".agents/knowledge/ring.md", "edited by hand\n")
    end_pause("sleep 7238")
    agent.finish()
    assert "UNPROVEN" not in answers(agent)[0].text
    assert (in_tree / ".agents/knowledge/ring.md").read_text() == "edited by hand\n"
