"""A workspace in this process, behind the client's interface."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from khtui.core.call import Caller
from khtui.core.events import EventBatch
from khtui.core.operations import find_operation
from khtui.core.phrases import to_builtins
from khtui.service.backend import Backend
from khtui.workspace import Workspace


class LocalClient(Backend):
    def __init__(
        self,
        workspace: Workspace,
        environ: Mapping[str, str],
        caller: Caller = Caller.PERSON,
        flags: Mapping[str, Any] | None = None,
        on_progress: Callable[[str], object] | None = None,
    ) -> None:
        self.workspace = workspace
        self.location = workspace.project.location
        self._call = partial(
            workspace.call, environ=environ, caller=caller, flags=flags, on_progress=on_progress
        )

    def _answer(
        self, name: str, given: Sequence[object], named: Mapping[str, object], typed: bool
    ) -> tuple[Any, Any]:
        operation = find_operation(name)
        arguments = to_builtins({**operation.by_name(given), **named})
        answer = self._call(name, arguments)
        return to_builtins(answer), operation.result_type

    def events(self, after: int, wait: float) -> EventBatch:
        return self.workspace.events(after, wait)
