"""`khtui memory`"""

import argparse
import os
import sys
from pathlib import Path

import msgspec

from khtui import api
from khtui.cli.arguments import add_actions
from khtui.cli.common import FAILED, PASSED, confirmed, connect, note, respond, show, show_json
from khtui.core.errors import KhtuiError, Refused, explain
from khtui.core.phrases import to_json

_ACTIONS = {
    "init": "create what is missing of the memory folder",
    "path": "print where the memory folder is",
    "check": "report broken pointers, broken front matter and exceeded limits",
    "skills": "list the skills",
    "review": "group repeated failures into candidates in the inbox",
    "inbox": "show the candidates",
    "promote": "make a candidate a rule or a skill",
    "discard": "take a candidate out of the inbox",
    "export": "write the event log as one file for each month",
    "hook": "answer one Claude Code hook event on standard input",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS, required=True)
    for name in ("promote", "discard"):
        actions[name].add_argument("id", help="as `khtui memory inbox` lists it")
    actions["promote"].add_argument("--rule", metavar="TEXT", help="what to do, in one line")
    actions["export"].add_argument("--month", default="", metavar="YYYY-MM", help="only this month")
    actions["hook"].add_argument(
        "--settings", action="store_true", help="print the entry for Claude Code's settings.json"
    )


def run(options: argparse.Namespace) -> int:
    if options.action == "hook":
        return _hook(options.settings)
    result, text = _act(options)
    return respond(options, result, text, FAILED if result.get("problems") else PASSED)


def _act(options: argparse.Namespace) -> tuple[dict[str, object], str]:
    client = connect(person=sys.stdin.isatty())
    match options.action:
        case "init" | "path":
            made = client.invoke(api.memory_init) if options.action == "init" else []
            for name in made:
                note(f"created {name}")
            path = client.invoke(api.memory_path)
            return {"path": path, "created": made}, path
        case "check":
            found = client.invoke(api.memory_check)
            return {"problems": found}, "\n".join(found) or "Memory is in order."
        case "skills":
            skills = client.invoke(api.skill_list)
            for problem in client.invoke(api.memory_check):
                if "skill.md" in problem.lower():
                    note(problem)
            return {"skills": skills}, "\n".join(f"{k:22} {v}" for k, v in skills.items())
        case "review":
            reviewed = client.invoke(api.memory_review)
            return msgspec.structs.asdict(reviewed), reviewed.render()
        case "inbox":
            waiting = client.invoke(api.memory_inbox)
            text = "\n".join(f"==> {each.id} <==\n{each.text}" for each in waiting)
            return {"candidates": waiting}, text or "The inbox is empty."
        case "export":
            files = client.invoke(api.memory_export, month=options.month)
            return {"files": files}, "\n".join(files) or "There are no such events."
    return _decide(options)


def _decide(options: argparse.Namespace) -> tuple[dict[str, object], str]:
    client, written = connect(person=sys.stdin.isatty()), []
    if options.action == "discard":
        _require(f"Discard {options.id}?")
        client.invoke(api.memory_discard, id=options.id)
    else:
        if options.rule:
            client.invoke(api.memory_amend, id=options.id, rule=options.rule)
        change = client.invoke(api.memory_promotion, id=options.id)
        _require(f"{change.diff}Promote it?")
        written = client.invoke(api.memory_promote, id=options.id, digest=change.digest)
    return {"written": written}, "\n".join(f"wrote {name}" for name in written) or "Discarded."


def _require(question: str) -> None:
    if not confirmed(question):
        raise Refused("Nothing was decided: that takes a yes from a person at a terminal.")


def _hook(print_settings: bool) -> int:
    """Never exits with 2: to Claude Code that means "block", and would keep it from stopping."""
    from khtui.agent.memory import claude_hook
    from khtui.core.call import Call, Caller
    from khtui.core.load_settings import load_settings
    from khtui.core.location import locate
    from khtui.core.project import Project

    if print_settings:
        show(msgspec.json.format(to_json(claude_hook.settings_snippet())).decode())
        return PASSED
    try:
        given = msgspec.json.decode(sys.stdin.buffer.read(), type=claude_hook.HookInput)
    except (ValueError, RecursionError) as error:
        note(f"khtui: standard input is not a Claude Code hook event: {error}")
        return FAILED
    start = os.environ.get("CLAUDE_PROJECT_DIR") or given.cwd
    try:
        location = locate(Path(start) if start else None)
    except KhtuiError:
        return PASSED  # a hook in the user's settings runs outside repositories too
    if given.hook_event_name not in claude_hook.POINTS:
        return PASSED
    try:
        project = Project(location)
        try:
            call = Call(project, Caller.PROGRAM, load_settings(location, os.environ), os.environ)
            output = claude_hook.answer(call, given)
        finally:
            project.close()
    except Exception as error:
        if given.hook_event_name != "PreToolUse":
            note(f"khtui: {explain(error)}")
            return FAILED
        output = claude_hook.decision(given, "ask", f"khtui's gate cannot judge: {explain(error)}")
    if output:
        show_json(output)
    return PASSED
