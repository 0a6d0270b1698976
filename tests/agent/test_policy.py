"""What the model may do, what the sandbox lets through, and the audit of both."""

import os
import shutil

import pytest

from khtui.agent.records import AuditLine, Setup, ToolAnswered
from khtui.agent.tools.command_rules import check_command
from khtui.core.call import Caller
from khtui.core.errors import Refused
from khtui.demo.server import calling
from tests.support.agent import BUG, DONE, FIX

MEND = calling("edit_file", path="ring.c", old=BUG, new=FIX)


@pytest.mark.parametrize(
    "command",
    [
        "git reset --hard",
        "git -C . -c a=b clean -fdx",
        "true && /usr/bin/git 'checkout' -- .",
        "echo $(git stash)",
        "git branch -D main",
        "git push",
        "git commit -s",
        "git send-email *.patch",
        "b4 send",
        "cat x | sendmail -t",
        "env A=1 timeout 5 git restore .",
        "bash -ec 'cd . ; git reset --hard'",
        'eval "git push"',
        "echo 'git push' | sh",
        r"find . -exec git rm {} \;",
        "g=git; $g push",
        "git $verb",
        "echo 'unclosed",
    ],
)
def test_refused(command):
    with pytest.raises(Refused):
        check_command(command)


@pytest.mark.parametrize(
    "command",
    [
        "git log --oneline -5 -- kernel | head",
        "git --no-pager blame -L 1,5 a.c",
        "git branch --show-current; git stash list",
        "grep -rn 'git reset' Documentation",
        "cat > a.c <<'END'\n/* don't git push */\nEND",
        'for f in *.c; do wc -l "$f"; done',
        "find . -name git -o -name mail",
        "command -v sendmail",
        '"$TMPDIR/test" && sh scripts/check.sh',
    ],
)
def test_allowed(command):
    assert check_command(command) is None


def test_paths_stay_in_the_tree_after_links_are_resolved(agent, tmp_path):
    (tmp_path / "secret").write_text("outside")
    (agent.repo.root / "door").symlink_to(tmp_path)
    (agent.repo.root / "hooks").symlink_to(".git/hooks")
    results = agent.results(
        calling("read_file", path="door/secret"),
        calling("search", pattern="outside", path="door"),
        calling("write_file", path="door/new", content="x"),
        calling("write_file", path=f"../{tmp_path.name}/new", content="x"),
        calling("write_file", path="hooks/pre-commit", content="x"),
        calling("read_file", path=str(agent.repo.root / "ring.c")),
    )
    assert [result.failed for result in results] == [True] * 5 + [False]
    audit = agent.call("audit_list", list[AuditLine])
    assert [line.allowed for line in reversed(audit)] == [False] * 5 + [True]
    assert not (tmp_path / "new").exists()


def test_the_sandbox_has_no_keys_home_network_or_state(agent, private_home):
    (private_home / "diary").write_text("private")
    commands = (
        "cat /proc/*/environ | grep -ac KH_API",
        f"cat {private_home}/diary",
        f"echo > /dev/tcp/127.0.0.1/{agent.server.server_port}",
        "touch .git/hooks/pre-commit",
        "ls .git/khtui/store.sqlite",
        f"ls /tmp/khtui-{os.getuid()}",
    )
    for result in agent.results(*(calling("shell", command=command) for command in commands)):
        assert "[exit status 0]" not in result.text
    assert "start" in agent.results(calling("shell", command="git log --oneline"))[0].text


def test_read_only_mode_changes_nothing(agent):
    agent.call("session_mode", mode="read-only")
    edit, command = agent.results(MEND, calling("shell", command="echo >> ring.c"))
    assert "read only" in edit.text
    assert "Read-only file system" in command.text
    assert agent.repo.git("status", "--short") == ""


@pytest.mark.parametrize("allow", [True, False])
def test_ask_mode_waits_for_the_person(agent, allow):
    agent.call("session_mode", mode="ask")
    agent.start(MEND, DONE)
    question = agent.question()
    assert question.detail == f"-{BUG}\n+{FIX}"
    assert BUG in agent.repo.read("ring.c")
    agent.call("session_answer", question=question.id, allow=allow)
    agent.finish()
    assert (FIX in agent.repo.read("ring.c")) == allow


def test_a_program_can_neither_be_asked_nor_answer(agent):
    agent.flags["agent.mode"] = "ask"
    agent.attach(agent.client.workspace, Caller.PROGRAM)
    assert "nobody is attending" in agent.results(MEND)[0].text
    with pytest.raises(Refused, match="a person at a terminal"):
        agent.call("session_answer", question="x", allow=True)


@pytest.fixture
def without_bubblewrap(agent, tmp_path):
    for program in ("bash", "git"):
        (tmp_path / program).symlink_to(shutil.which(program))
    agent.environ["PATH"] = str(tmp_path)


@pytest.mark.usefixtures("without_bubblewrap")
def test_without_a_sandbox_each_command_needs_a_person(agent):
    agent.start(calling("shell", command="echo ran $KH_API_KEY."), DONE)
    question = agent.question()
    assert "bubblewrap is not installed" in question.text
    agent.call("session_answer", question=question.id, allow=True)
    agent.finish()
    assert "ran ." in agent.last_request
    agent.attach(agent.client.workspace, Caller.PROGRAM)
    assert "sandbox = false" in agent.results(calling("shell", command="echo"))[0].text


def test_a_sandbox_that_cannot_start_is_tried_once_and_named_and_edits_go_on(agent, tmp_path):
    complaint = "bwrap: setting up uid map: Permission denied"
    broken = tmp_path / "bwrap"
    broken.write_text(f"#!/bin/sh\necho >>{tmp_path}/tries\necho '{complaint}' >&2\nexit 1\n")
    broken.chmod(0o755)
    agent.environ["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    agent.attach(agent.client.workspace, Caller.PROGRAM)
    assert complaint in agent.client.call("agent_setup", Setup).sandbox_problem
    edit, command = agent.results(MEND, calling("shell", command="true"))
    assert (edit.failed, command.failed) == (False, True)
    assert complaint in command.text
    assert (tmp_path / "tries").read_text() == "\n"


def test_a_pipeline_is_one_question_and_the_yes_is_not_kept(agent):
    piped = calling("shell", command="git log --oneline | head -1 | wc -l")
    agent.attach(agent.client.workspace, Caller.PROGRAM)
    assert agent.results(piped)[0].text == "1\n[exit status 0]"
    assert "git push" in agent.results(calling("shell", command="git log | git push"))[0].text
    agent.attach(agent.client.workspace)
    agent.call("session_mode", mode="ask")
    agent.start(piped, piped, DONE)
    for allow in (True, False):
        question = agent.question()
        assert question.detail == "git log --oneline | head -1 | wc -l"
        agent.call("session_answer", question=question.id, allow=allow)
    agent.finish()
    assert [r.failed for r in agent.records if isinstance(r, ToolAnswered)] == [False, True]
