"""`khtui pipeline`"""

import argparse
from pathlib import Path
from typing import Any, get_args

import msgspec

from khtui.cli.arguments import (
    add_actions,
    add_task_type_flag,
    full_path,
    given,
)
from khtui.cli.common import PASSED, confirmed, connect, note, respond
from khtui.core.errors import KhtuiError
from khtui.core.phrases import to_builtins
from khtui.pipeline.definition import Definition, read_definition
from khtui.pipeline.model import (
    Claim,
    Inspection,
    Overview,
    PackageReview,
    Visit,
    Visits,
    VisitState,
)

# Each action: what it does, its first argument, and the type of its result.
_ACTIONS: dict[str, tuple[str, str, Any]] = {
    "status": ("show roles, tasks, figures and alerts (the default)", "", Overview),
    "define": ("check and store a TOML or JSON definition", "", Definition),
    "deploy": ("start it, or go on after a pause", "pipeline_id", Overview),
    "seed": ("create the roles' sessions", "pipeline_id", dict[str, str]),
    "pause": ("start no more work", "pipeline_id", object),
    "archive": ("put it away, deleting nothing", "pipeline_id", object),
    "push": ("add a task", "pipeline_id", Visit),
    "list": ("list its tasks", "pipeline_id", Visits),
    "inspect": ("show a task's route, gates, artifacts and diff", "task_id", Inspection),
    "claim": ("take a task, as an outside agent", "task_id", Claim),
    "worktree": ("print the folder of a claimed task's files", "task_id", str),
    "done": ("finish a claimed task", "task_id", Visit),
    "approve": ("answer a task's approval gate", "task_id", Visit),
    "retry": ("give a failed task one more attempt", "task_id", Visit),
    "pack": ("write it as a package", "pipeline_id", str),
    "import": ("define a pipeline from a package", "", Definition),
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, {name: summary for name, (summary, _, _) in _ACTIONS.items()})
    add = {name: action.add_argument for name, action in actions.items()}
    for name, (_, first, _) in _ACTIONS.items():
        if first:
            add[name](first)
    add["status"]("pipeline_id", nargs="?")
    add["define"]("file", type=Path)
    add["archive"]("--undo", action="store_true", help="bring it back, paused")
    add["push"]("title", help="it becomes the patch's subject")
    add["push"]("description", nargs="?")
    add["push"]("--tag", dest="tags", action="append", help="such as target:ROLE")
    add_task_type_flag(actions["push"])
    add["list"](
        "--state", dest="states", action="append", choices=get_args(VisitState), help="only these"
    )
    add["list"]("--role", help="only this role's")
    add["list"]("--limit", type=int, metavar="N", help="the most tasks")
    add["claim"]("--as", dest="claimant", metavar="NAME", help="who takes it")
    add["done"]("result", help="route:ROLE in it sends the task there")
    add["done"]("--artifact", dest="artifacts", action="append", help="something that it produced")
    add["approve"]("--refuse", dest="reason", metavar="REASON", help="send it back instead")
    add["pack"]("to", type=full_path, metavar="FILE")
    add["pack"]("--run", action="store_true", help="with the finished patches and their evidence")
    add["import"]("package", type=full_path)
    add["import"]("--id", help="another id for it")
    add["import"]("--folder", help="another work folder")


def run(options: argparse.Namespace) -> int:
    action = options.action or "status"
    arguments = given(options, *(vars(options).keys() - {"action", "json"}))
    person = False
    if action == "define":
        definition = read_definition(arguments["file"])
        arguments, person = to_builtins(definition), _may_drop_gates(definition)
    elif action == "approve":
        arguments["approve"] = "reason" not in arguments
        task = connect().call("pipeline_inspect", Inspection, task_id=options.task_id)
        if (state := task.visits[-1].state) != "waiting":
            raise KhtuiError(f"Task {options.task_id} is not waiting for approval: it is {state}.")
        note(task.render())
        person = confirmed("Approve this task?" if arguments["approve"] else "Send it back?")
    elif action == "import":
        review = connect().call("pipeline_review_package", PackageReview, package=options.package)
        arguments["approved"] = review.digest
        person = bool(review.needs_approval) and confirmed(f"{review.needs_approval}\nImport it?")
    result = connect(person=person).call(f"pipeline_{action}", _ACTIONS[action][2], **arguments)
    is_object = isinstance(result, msgspec.Struct | dict)
    respond(options, result if is_object else {"result": result}, _text(result))
    return PASSED


def _may_drop_gates(definition: Definition) -> bool:
    known = (each.definition for each in connect().call("pipeline_status", Overview).pipelines)
    gates = next((each.gates for each in known if each.id == definition.id), ())
    dropped = ", ".join(gate.name for gate in gates if gate not in definition.gates)
    return bool(dropped) and confirmed(f"Remove or change these gates: {dropped}?")


def _text(result: Any) -> str:
    if isinstance(result, Definition):
        return f"Defined. Start it with: khtui pipeline deploy {result.id}"
    if isinstance(result, dict):
        return "\n".join(f"{role}: {session}" for role, session in result.items())
    return str(result.render() if hasattr(result, "render") else result or "Done.")
