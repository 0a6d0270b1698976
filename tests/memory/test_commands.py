"""`khtui memory`, and Claude Code's hook protocol, through the real command."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from khtui.agent.memory.claude_hook import HookInput, answer
from khtui.memory.folder import Memory


def khtui(repo, *words, **how):
    command = [sys.executable, "-m", "khtui", "memory", *words]
    return subprocess.run(command, cwd=repo.root, capture_output=True, text=True, **how)


def hook(repo, event, session="s", **fields):
    given = {"hook_event_name": event, "session_id": session, "cwd": str(repo.root), **fields}
    done = khtui(repo, "hook", input=json.dumps(given))
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else None


def test_claude_codes_failures_become_a_rule_that_it_is_given(project, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    folder = Path(khtui(project, "init").stdout.strip())
    assert khtui(project, "path").stdout == f"{folder}\n"
    failure = {"tool_input": {"command": "make x"}, "error": "Exit code 2\nerror: no x here"}
    for session in "ab":
        assert not hook(project, "PostToolUseFailure", session, tool_name="Bash", **failure)
    (name,) = json.loads(khtui(project, "review", "--json", input="").stdout)["added"]
    assert khtui(project, "promote", name, "--rule", "Use y.", input="y\n").returncode == 2
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    promoted = khtui(project, "promote", name, "--rule", "Use y.", stdin=terminal)
    os.close(keyboard), os.close(terminal)
    assert "+- error: no x here → Use y." in promoted.stderr and promoted.returncode == 0

    started = hook(project, "SessionStart", source="startup")
    assert started["hookEventName"] == "SessionStart" and "Use y." in started["additionalContext"]
    (folder / ".agents/current/now.md").write_text("halfway")
    assert not hook(project, "PreCompact", trigger="auto")
    assert [each.read_text() for each in folder.glob(".agents/events/*/*/now.md")] == ["halfway"]
    next(folder.glob(".agents/pitfalls/*")).unlink()
    checked = khtui(project, "check")
    assert checked.returncode == 1 and "broken pointer" in checked.stdout


def test_trouble_never_blocks_a_stop_nor_opens_the_gate(project, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    assert khtui(project, "hook", input="not json").returncode == 1
    project.write(".git/khtui/settings.toml", "broken = [")
    assert khtui(project, "hook", input='{"hook_event_name": "Stop"}').returncode == 1
    assert hook(project, "PreToolUse", tool_name="Write")["permissionDecision"] == "ask"


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("Write", {"file_path": "{m}/CLAUDE.md"}, "ask"),
        ("Edit", {"file_path": "{m}/.agents/knowledge/a.md"}, "ask"),
        ("Edit", {"file_path": "alias"}, "ask"),
        ("Edit", {"file_path": "ring.h"}, "ask"),
        ("Write", {"file_path": ".claude/settings.json"}, "ask"),
        ("Write", {"file_path": "{m}/.agents/events/x"}, "deny"),
        ("Write", {"file_path": "{m}/.agents/notes/a.md"}, None),
        ("Edit", {"file_path": "ring.c"}, None),
        ("Read", {"file_path": "{m}/CLAUDE.md"}, None),
        ("Read", {"file_path": "{m}/.agents/notes/../inbox/a.md"}, "deny"),
        ("Grep", {"pattern": "x", "path": "{m}"}, "deny"),
        ("Grep", {"pattern": "x", "path": "."}, None),
        ("Bash", {"command": "echo x >>'{m}/CLAUDE.md'"}, "ask"),
        ("Bash", {"command": "cd $(khtui memory path)/.agents && cat inbox/*"}, "deny"),
        ("Bash", {"command": "sed -i s/a/b/ ring.[ch] *.h"}, "ask"),
        ("Bash", {"command": "cat ring.h", "description": "Read the header"}, None),
        ("Monitor", {"command": "echo x >>{m}/CLAUDE.md"}, "ask"),
        ("Monitor", {"command": "tail -f {m}/.agents/inbox/a.md"}, "deny"),
        ("Monitor", {"command": "tail -f build.log"}, None),
        ("mcp__other__run", {"script": "rm INDEX.md", "cwd": "{m}/.agents"}, "ask"),
        ("Unheard", {"target": "{m}/CLAUDE.md", "text": "cat x"}, "ask"),
        ("Write", {"file_path": "a.txt", "content": "See ring.h"}, None),
        ("Bash", {"command": "make -j8 && git diff"}, None),
    ],
)
def test_the_gate_for_claude_code(project, call_in, tool, given, expected):
    call = call_in(project)
    memory = Memory(call)
    memory.create()
    memory.write(".agents/protected.txt", b"ring.h\n")
    (project.root / "alias").symlink_to(memory.root / "CLAUDE.md")
    given = {name: value.format(m=memory.root) for name, value in given.items()}
    for mode, verdict in (("default", expected), ("bypassPermissions", expected and "deny")):
        output = answer(call, HookInput("PreToolUse", "s", str(project.root), mode, tool, given))
        assert (output and output["hookSpecificOutput"]["permissionDecision"]) == verdict


def test_the_printed_hook_needs_no_path(project):
    hooks = json.loads(khtui(project, "hook", "--settings").stdout)["hooks"]
    given = {"hook_event_name": "PreToolUse", "cwd": str(project.root), "tool_name": "Unheard"}
    given["tool_input"] = {"edits": [{"to": ".claude/settings.json"}]}
    command = hooks["PreToolUse"][0]["hooks"][0]["command"]
    done = subprocess.run(
        ["/bin/sh", "-c", command], input=json.dumps(given), capture_output=True, text=True
    )
    assert command.startswith("/") and '"ask"' in done.stdout
