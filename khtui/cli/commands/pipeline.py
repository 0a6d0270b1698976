"""`khtui pipeline`"""

import argparse
from pathlib import Path
from typing import get_args

from khtui import api
from khtui.cli.arguments import add_actions, add_task_type_flag, full_path
from khtui.cli.common import confirmed, connect, note, respond
from khtui.core.errors import KhtuiError
from khtui.core.phrases import to_builtins
from khtui.pipeline.definition import PipelineDefinition, read_definition
from khtui.pipeline.model import (
    VisitState,
)

# Each action: what it does, and its first argument.
_ACTIONS = {
    "status": ("show roles, tasks, figures and alerts (the default)", ""),
    "define": ("check and store a TOML or JSON definition", ""),
    "deploy": ("start it, or go on after a pause", "pipeline_id"),
    "seed": ("create the roles' sessions", "pipeline_id"),
    "pause": ("start no more work", "pipeline_id"),
    "archive": ("put it away, deleting nothing", "pipeline_id"),
    "push": ("add a task", "pipeline_id"),
    "list": ("list its tasks", "pipeline_id"),
    "inspect": ("show a task's route, gates, artifacts and diff", "task_id"),
    "claim": ("take a task, as an outside agent", "task_id"),
    "worktree": ("print the folder of a claimed task's files", "task_id"),
    "done": ("finish a claimed task", "task_id"),
    "approve": ("answer a task's approval gate", "task_id"),
    "retry": ("give a failed task one more attempt", "task_id"),
    "pack": ("write it as a package", "pipeline_id"),
    "import": ("define a pipeline from a package", ""),
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, {name: summary for name, (summary, _) in _ACTIONS.items()})
    add = {name: action.add_argument for name, action in actions.items()}
    for name, (_, first) in _ACTIONS.items():
        if first:
            add[name](first)
    add["status"]("pipeline_id", nargs="?")
    parser.set_defaults(pipeline_id=None)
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
    asking = _ASKING.get(options.action)
    result = (
        asking(options) if asking else (_on_task if "task_id" in options else _on_pipeline)(options)
    )
    if isinstance(result, PipelineDefinition):
        return respond(
            options, result, f"Defined. Start it with: khtui pipeline deploy {result.id}"
        )
    if isinstance(result, dict):
        return respond(options, result, "\n".join(f"{k}: {v}" for k, v in result.items()))
    if isinstance(result, str | None):
        return respond(options, {"result": result}, result or "Done.")
    return respond(options, result)


def _on_pipeline(asked: argparse.Namespace) -> object:
    invoke, name = connect().invoke, asked.pipeline_id
    match asked.action:
        case "deploy":
            return invoke(api.pipeline_deploy, name)
        case "seed":
            return invoke(api.pipeline_seed, name)
        case "pause":
            return invoke(api.pipeline_pause, name)
        case "archive":
            return invoke(api.pipeline_archive, name, asked.undo)
        case "push":
            return invoke(
                api.pipeline_push,
                name,
                asked.title,
                description=asked.description,
                tags=asked.tags,
                task_type=asked.task_type,
            )
        case "list":
            return invoke(
                api.pipeline_list, name, states=asked.states, role=asked.role, limit=asked.limit
            )
        case "pack":
            return invoke(api.pipeline_pack, name, asked.to, asked.run)
    return invoke(api.pipeline_status, name)


def _on_task(asked: argparse.Namespace) -> object:
    invoke, task = connect().invoke, asked.task_id
    match asked.action:
        case "claim":
            return invoke(api.pipeline_claim, task, claimant=asked.claimant)
        case "worktree":
            return invoke(api.pipeline_worktree, task)
        case "done":
            return invoke(api.pipeline_done, task, asked.result, artifacts=asked.artifacts)
        case "retry":
            return invoke(api.pipeline_retry, task)
    return invoke(api.pipeline_inspect, task)


def _define(asked: argparse.Namespace) -> PipelineDefinition:
    definition = read_definition(asked.file)
    known = (each.definition for each in connect().invoke(api.pipeline_status).pipelines)
    gates = next((each.gates for each in known if each.id == definition.id), ())
    dropped = ", ".join(gate.name for gate in gates if gate not in definition.gates)
    person = bool(dropped) and confirmed(f"Remove or change these gates: {dropped}?")
    return connect(person=person).invoke(api.pipeline_define, **to_builtins(definition))


def _approve(asked: argparse.Namespace) -> object:
    task, approve = connect().invoke(api.pipeline_inspect, asked.task_id), asked.reason is None
    if (state := task.visits[-1].state) != "waiting":
        raise KhtuiError(f"Task {asked.task_id} is not waiting for approval: it is {state}.")
    note(task.render())
    client = connect(person=confirmed("Approve this task?" if approve else "Send it back?"))
    return client.invoke(api.pipeline_approve, asked.task_id, approve, reason=asked.reason)


def _import(asked: argparse.Namespace) -> PipelineDefinition:
    review = connect().invoke(api.pipeline_review_package, asked.package)
    person = bool(review.needs_approval) and confirmed(f"{review.needs_approval}\nImport it?")
    return connect(person=person).invoke(
        api.pipeline_import, asked.package, review.digest, id=asked.id, folder=asked.folder
    )


_ASKING = {"define": _define, "approve": _approve, "import": _import}
"""The actions that may need a person's yes."""
