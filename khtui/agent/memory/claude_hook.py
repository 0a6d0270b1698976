"""Claude Code's hook protocol, so that it gets the same injection, gate and log."""

import os
import re
import shlex
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from khtui.context.credentials import in_environment
from khtui.core.call import Call
from khtui.memory.folder import ENTRY_FOLDERS, INBOX, Access, Memory, real
from khtui.memory.gate import INBOX_CLOSED, WriteGate
from khtui.memory.log import EventLog
from khtui.memory.model import Happening, Point
from khtui.privacy.marks import CUT
from khtui.privacy.secrets import redact

POINTS: dict[str, Point] = {
    "SessionStart": "session_start",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "after_tool",
    "PreCompact": "before_compaction",
    "Stop": "stop",
    "SessionEnd": "session_end",
}
_LONGEST_CONTEXT = 10_000
_READERS = ("Read", "Grep", "Glob", "LS", "NotebookRead")
_RUN_NOTHING = re.compile(
    r"Read|Grep|Glob|LS|Notebook(?:Read|Edit)|Write|(?:Multi)?Edit|Agent|Task(?:Create|Update)?"
    r"|TodoWrite|WebSearch|AskUserQuestion|ExitPlanMode|mcp__khtui__\w+"
)
"""Tools known to touch only the paths in these fields. Any other may run what it is given."""
_PATH_FIELDS = ("file_path", "notebook_path", "path", "source", "destination")
_UNATTENDED = ("bypassPermissions", "dontAsk")
_SHELL_WORD = re.compile(r"[^\s;&|<>()`=,]+")
_ONLY_READS = re.compile(r"\s*(?:cat|head|tail|grep|ls|wc|stat)\s[^;&|<>`$\n]*\Z")
_MOVES_FOLDERS = re.compile(r"\b(?:rm|mv|cp|ln|rsync|tar|chmod|find)\b")
_OWN_SETTINGS = re.compile(r"/\.claude/settings(?:\.local)?\.json\Z|/khtui/settings\.toml\Z")


class HookInput(msgspec.Struct):
    hook_event_name: str
    session_id: str = ""
    cwd: str = ""
    permission_mode: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] = {}
    tool_response: Any = None
    error: str = ""
    is_interrupt: bool = False
    source: str = ""
    trigger: str = ""
    reason: str = ""


def settings_snippet() -> dict[str, Any]:
    # Claude Code may not have the shell's PATH, and goes on if it cannot find a hook.
    command = shlex.join([sys.executable, "-P", "-m", "khtui", "memory", "hook"])
    entry = [{"hooks": [{"type": "command", "command": command}]}]
    return {"hooks": dict.fromkeys(POINTS, entry)}


def decision(given: HookInput, verdict: str, reason: str) -> dict[str, Any]:
    """The answer `ask` or `deny`. `allow` would skip the person's own permission rules."""
    if given.permission_mode in _UNATTENDED:
        verdict = "deny"
    return _output(given, permissionDecision=verdict, permissionDecisionReason=reason)


def answer(call: Call, given: HookInput) -> dict[str, Any] | None:
    """Record the event, and give what to print for it."""
    subject = given.source or given.trigger or given.reason or next(iter(_named(given)), "")
    subject = str(given.tool_input.get("command") or subject)
    if given.hook_event_name == "PreCompact":
        subject = Memory(call).checkpoint(re.sub(r"\W", "-", given.session_id)[:64])
    error = _error(given)
    secrets = in_environment(call.environ, call.settings.model.api_key)
    call.part(EventLog).record(
        Happening(
            time.time(),
            POINTS[given.hook_event_name],
            given.session_id,
            "claude-code",
            given.tool_name,
            redact(subject, secrets),
            bool(error),
            redact(error, secrets),
        )
    )
    if given.hook_event_name == "SessionStart":
        return _injection(call, given)
    return _gate(call, given) if given.hook_event_name == "PreToolUse" else None


def _output(given: HookInput, **fields: str) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": given.hook_event_name, **fields}}


def _error(given: HookInput) -> str:
    if given.hook_event_name == "PostToolUseFailure":
        return "" if given.is_interrupt else given.error or "failed"
    response = given.tool_response if isinstance(given.tool_response, dict) else {}
    failed = response.get("success") is False or response.get("is_error")
    return str(response.get("error") or response.get("stderr") or "failed") if failed else ""


def _injection(call: Call, given: HookInput) -> dict[str, Any] | None:
    # Slow to import, and the hook runs twice for every tool call.
    from khtui.context.exclusions import project_exclusions
    from khtui.context.recall import standing_texts

    memory = Memory(call)
    if not memory.exists:
        return None
    texts = standing_texts(replace(call, excluded=sorted(project_exclusions(call))))
    where = (
        f"The project's memory is in {memory.root}. Pointers start at its .agents/ folder, where "
        f"{', '.join(Path(each).name for each in ENTRY_FOLDERS)} can be read. notes/ and current/ "
        "can be written freely; other changes need the developer's approval. inbox/ is closed.\n"
    )
    context = "\n".join([where, *(text for _, text in texts)])
    if len(context) > _LONGEST_CONTEXT:
        more = f"\n{CUT} Read the rest of CLAUDE.md and .agents/INDEX.md there first."
        context = context[: _LONGEST_CONTEXT - len(more)].rpartition("\n")[0] + more
    return _output(given, additionalContext=context)


def _named(given: HookInput) -> list[str]:
    values = map(given.tool_input.get, _PATH_FIELDS)
    return [each for each in values if isinstance(each, str) and each and "\0" not in each]


def _commands(given: HookInput) -> list[str]:
    if _RUN_NOTHING.fullmatch(given.tool_name):
        return []
    # A description is for the person.
    return [*_texts({k: v for k, v in given.tool_input.items() if k != "description"})]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.replace("file://", "")
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _gate(call: Call, given: HookInput) -> dict[str, Any] | None:
    gate, cwd = WriteGate(call), Path(given.cwd or call.project.root)
    commands = _commands(given)
    command = "\n".join(commands)
    if isinstance(folder := given.tool_input.get("cwd"), str) and "\0" not in folder:
        cwd /= folder
    pattern = given.tool_input.get("pattern" if given.tool_name == "Glob" else "glob", "")
    files = [cwd / os.path.expanduser(each) for each in _named(given)]  # noqa: PTH111
    files += _in_command(command, cwd, gate.memory)
    reads = given.tool_name in _READERS or bool(len(commands) == 1 and _ONLY_READS.match(command))
    inbox = real(gate.memory.root / INBOX)
    searches = given.tool_name in ("Grep", "Glob") or bool(re.search(r"\b(?:grep|rg)\b", command))
    sweeps = searches and any(
        inbox.is_relative_to(real(each)) and not call.project.root.is_relative_to(real(each))
        for each in files
    )
    accesses = {file: _access(gate, file, reads, command) for file in files}
    if sweeps or INBOX in f"{command} {pattern}" or Access.CLOSED in accesses.values():
        return decision(given, "deny", f"{INBOX_CLOSED} Search the other folders by name.")
    for wanted, verdict, why in (
        (Access.READ_ONLY, "deny", "is khtui's record, and cannot be changed"),
        (Access.PROTECTED, "ask", "is protected: the developer approves each change to it"),
    ):
        if file := next((each for each in files if accesses[each] == wanted), None):
            return decision(given, verdict, f"{real(file)} {why}.")
    return None


def _access(gate: WriteGate, file: Path, reads: bool, command: str) -> Access:
    """What stands in the way of this use of `file`."""
    memory, target = gate.memory, real(file)
    project = memory.call.project
    name = memory.name_of(file)
    if reads:
        return Access.CLOSED if name and memory.access(name) == Access.CLOSED else Access.FREE
    if _OWN_SETTINGS.search(str(target)):
        return Access.PROTECTED
    if not name and target.is_relative_to(project.state_dir):
        return Access.READ_ONLY
    held = (memory.root / ".agents", *(project.root / each for each in gate.patterns))
    above = not project.root.is_relative_to(target) and any(target in each.parents for each in held)
    return Access.PROTECTED if above and _MOVES_FOLDERS.search(command) else gate.access(file)


def _in_command(command: str, cwd: Path, memory: Memory) -> list[Path]:
    """The paths that a command line spells out. What a program computes cannot be seen."""
    command = re.sub(r"\$\(\s*khtui memory path\s*\)", lambda _: str(memory.root), command)
    command = re.sub(r"\$\{?(\w+)\}?", lambda m: memory.call.environ.get(m[1], m[0]), command)
    files: list[Path] = []
    previous = ""
    for word in _SHELL_WORD.findall(re.sub(r"[\"'\\\0]", "", command)):
        if len(word) < 4096 and all(len(part.encode()) < 256 for part in word.split("/")):
            path = cwd / os.path.expanduser(word)  # noqa: PTH111
            if previous == "cd":
                cwd = path
            else:
                files += [path, *(path.parent.glob(path.name) if _has_stars(path) else ())]
        previous = word
    return files


def _has_stars(path: Path) -> bool:
    return "*" in path.name and "**" not in path.name
