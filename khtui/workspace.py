"""Wires the features together: operations go in, events come out."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from khtui.context.exclusions import project_exclusions
from khtui.context.reader import admit, screen
from khtui.core.call import Call, Caller
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError
from khtui.core.events import EventBatch
from khtui.core.exclusions import KEY_FILES
from khtui.core.load_settings import load_settings
from khtui.core.location import Location
from khtui.core.operations import (
    CLIENTS,
    AnyOperation,
    Effect,
    Operation,
    OperationInfo,
    find_operation,
    operation,
    operations,
)
from khtui.core.phrases import phrase
from khtui.core.project import Project


@operation(Effect.READS, CLIENTS)
def operation_list(call: Call, name: str | None = None) -> list[OperationInfo]:
    """Describe one operation, or all that a client may call."""
    chosen = [find_operation(name)] if name else operations().values()
    return [
        OperationInfo(
            each.name,
            each.usage,
            phrase(each.summary),
            each.effect,
            sorted(each.callers - {Caller.OUTSIDE_AGENT}),
            each.schema.get("required", []),
        )
        for each in chosen
        if name or each.callers & CLIENTS
    ]


def _screened(asked: AnyOperation, call: Call, arguments: object) -> Any:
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
