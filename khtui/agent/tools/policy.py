"""Deciding whether the model may make a call. Every decision leaves an audit line."""

import difflib
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from khtui.agent.mcp.tools import ExternalTool
from khtui.agent.records import AuditLine
from khtui.agent.requests.screening import chosen_exclusions
from khtui.agent.tools.command_rules import check_command
from khtui.agent.tools.editing import Edit
from khtui.context.named_files import named_file
from khtui.context.reader import admit, clean
from khtui.core.call import Call
from khtui.core.errors import Refused, explain
from khtui.core.operations import AnyOperation, Effect
from khtui.core.phrases import phrase, to_json
from khtui.core.text import first_line, some
from khtui.kernel.git import Git
from khtui.kernel.outside import is_kernel
from khtui.kernel.paths import tree_path

Tool = AnyOperation | ExternalTool
_READ_NAMED_FILES = ("read_file", "search")


def permit(call: Call, tool: Tool, arguments: Mapping[str, Any]) -> Call:
    """The call to run the tool with. Anything unforeseen, even a failed audit, refuses it."""
    subject = clean(call, str(arguments.get("command") or ", ".join(_paths(arguments))))
    try:
        call, reason = _decide(call, tool, arguments)
    except Exception as error:
        _audit(call, tool.name, subject, False, explain(error))
        raise
    _audit(call, tool.name, subject, True, reason)
    return call


def audit_lines(call: Call, session: str | None, limit: int) -> list[AuditLine]:
    rows = call.project.store.query(
        "SELECT * FROM audit WHERE ?1 IS NULL OR session = ?1 ORDER BY id DESC LIMIT ?2",
        (session, limit),
    )
    return msgspec.convert([dict(row) for row in rows], list[AuditLine], strict=False)


def _decide(call: Call, tool: Tool, arguments: Mapping[str, Any]) -> tuple[Call, str]:
    mode, paths = call.mode, _paths(arguments)
    for path in paths:
        if not (tool.name in _READ_NAMED_FILES and named_file(call, path)):
            tree_path(call.project.root, path)
            admit(call, {"path": path})
    admit(call, arguments)
    if tool.name == "shell":
        check_command(arguments["command"])
        return _decide_command(call, arguments["command"])
    if (
        arguments.get("trial")
        and tool.effect == Effect.RUNS
        and not is_kernel(call.part(Git), "HEAD")
    ):
        return _decide_command(call, arguments["trial"])  # with no guest, it runs on this machine
    if tool.effect != Effect.WRITES:
        return call, "changes nothing in the tree"
    if mode == "read-only":
        raise Refused("This session is read only. Describe the change instead of making it.")
    if mode == "ask":
        question = phrase("Allow {0} on {1}?" if paths else "Allow {0}?", tool.name, some(paths))
        _ask(call, question, _preview(arguments))
        return call, "the person allowed it"
    return call, "mode is edit"


def _decide_command(call: Call, command: str) -> tuple[Call, str]:
    mode = call.mode
    cleared = call.cleared_to_run(command)
    if cleared.unconfined and mode == "read-only":
        raise Refused("This session is read only, and without the sandbox a command could write.")
    if cleared.unconfined and chosen_exclusions(call):
        raise Refused("Paths are excluded, and without the sandbox a command could read them.")
    if cleared.unconfined and call.settings.sandbox:
        return cleared, "the person allowed it, unconfined"
    where = "unconfined by setting" if cleared.unconfined else "in the sandbox"
    if mode == "ask":
        _ask(call, phrase("Run this command?"), command)
        return cleared, f"the person allowed it, {where}"
    return cleared, where


def _ask(call: Call, question: str, detail: str) -> None:
    if not call.ask:
        raise Refused("That needs a person's approval, and nobody is attending this run.")
    if not call.ask(question, detail):
        raise Refused("The developer said no. Do not retry it: find another way, or ask them.")


def _preview(arguments: Mapping[str, Any]) -> str:
    old, new = arguments.get("old", ""), arguments.get("new", arguments.get("content"))
    if new is None:
        return msgspec.json.format(to_json(arguments)).decode()
    parts, path = [_difference(old, new)], arguments.get("path")
    for edit in _further_edits(arguments):
        path = edit.path or path
        parts += [f"@@ {path}", _difference(edit.old, edit.new)]
    return "\n".join(parts)


def _difference(old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=1000)
    return "\n".join(list(lines)[3:])


def _further_edits(arguments: Mapping[str, Any]) -> list[Edit]:
    more = arguments.get("more")
    return [each for each in more if isinstance(each, Edit)] if isinstance(more, tuple) else []


def _paths(arguments: Mapping[str, Any]) -> list[str]:
    given = (arguments.get("path"), *(edit.path for edit in _further_edits(arguments)))
    return list(dict.fromkeys(each for each in given if each and isinstance(each, str)))


def _audit(call: Call, tool: str, subject: str, allowed: bool, reason: str) -> None:
    row = (time.time(), call.session, tool, subject, allowed, first_line(reason, 300))
    call.project.store.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
