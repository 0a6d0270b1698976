"""Wires the features together: operations go in, events come out."""

import importlib
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from khtui.context.exclusions import project_exclusions
from khtui.context.reader import admit, screen
from khtui.core.call import Call, Caller
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError
from khtui.core.events import EventBatch
from khtui.core.exclusions import KEY_FILES
from khtui.core.location import Location
from khtui.core.operations import CLIENTS, REGISTRY, Effect, Operation, operation
from khtui.core.project import Project
from khtui.core.settings.load import load_settings

_OPERATION_MODULES = (
    "khtui.core.job_operations",
    "khtui.kernel.recovery",
    "khtui.code.operations",
    "khtui.verify.operations",
    "khtui.patches.operations",
    "khtui.patches.mail.operations",
    "khtui.memory.operations",
    "khtui.context.operations",
    "khtui.context.exclusions",
    "khtui.context.compiler.operations",
    "khtui.context.graph.operations",
    "khtui.agent.session_operations",
    "khtui.agent.unsent",
    "khtui.agent.operations",
    "khtui.agent.requests.operations",
    "khtui.agent.changes.hunks",
    "khtui.agent.tools.files",
    "khtui.agent.tools.search",
    "khtui.agent.engines.operations",
    "khtui.agent.skills.extraction",
    "khtui.agent.memory.tools",
    "khtui.agent.tools.history",
    "khtui.agent.tasks.bug_reports",
    "khtui.agent.tasks.series",
    "khtui.agent.review.reviewer",
    "khtui.pipeline.operations",
    "khtui.pipeline.packages",
    "khtui.storage.operations",
)


def operations() -> Mapping[str, Operation]:
    for module in _OPERATION_MODULES:
        importlib.import_module(module)
    return REGISTRY


def find_operation(name: str) -> Operation:
    """Import features only until one defines `name`."""
    for module in _OPERATION_MODULES:
        if name not in REGISTRY:
            importlib.import_module(module)
    if name not in REGISTRY:
        raise KhtuiError(f"There is no operation {name!r}. `khtui call` lists them.")
    return REGISTRY[name]


class OperationInfo(msgspec.Struct):
    name: str
    usage: str
    summary: str
    effect: Effect
    callers: list[Caller]
    required: list[str]


@operation(Effect.READS, CLIENTS)
def operation_list(call: Call, name: str | None = None) -> list[OperationInfo]:
    """Describe one operation, or all that a client may call."""
    chosen = [find_operation(name)] if name else operations().values()
    return [
        OperationInfo(
            each.name,
            each.usage,
            each.description.partition("\n")[0],
            each.effect,
            sorted(each.callers),
            each.schema.get("required", []),
        )
        for each in chosen
        if name or each.callers & CLIENTS
    ]


def _screened(asked: Operation, call: Call, arguments: object) -> Any:
    """An outside agent reads progress and errors as well as the result."""
    reading = replace(call, on_progress=lambda text: call.progress(screen(call, text)))
    try:
        return screen(call, asked.invoke(reading, arguments))
    except KhtuiError as error:
        error.args = screen(call, error.args)
        raise


class Workspace:
    def __init__(self, location: Location) -> None:
        self.project = Project(location)

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        self.project.close()

    def call(
        self,
        name: str,
        arguments: object = None,
        *,
        caller: Caller = Caller.PROGRAM,
        environ: Mapping[str, str] = os.environ,
        flags: Mapping[str, Any] | None = None,
        cancel: Cancel | None = None,
        on_progress: Callable[[str], object] | None = None,
        for_model: bool = False,
    ) -> Any:
        """Run an operation to its end, in this thread. `for_model` screens all that it says."""
        settings = load_settings(self.project.location, environ, flags)
        stop = cancel or Cancel()
        call = Call(self.project, caller, settings, dict(environ), stop, on_progress=on_progress)
        if caller != Caller.PERSON:  # a program may well be another model
            call = replace(call, excluded=(*sorted(project_exclusions(call)), *KEY_FILES))
            admit(call, arguments if isinstance(arguments, Mapping) else {})
        invoke = _screened if for_model else Operation.invoke
        with self.project.jobs.activity.working(), self.project.closing.waking(stop.request):
            return invoke(find_operation(name), call, {} if arguments is None else arguments)

    def events(self, after: int, wait: float = 0) -> EventBatch:
        return self.project.events.after(after, wait)
