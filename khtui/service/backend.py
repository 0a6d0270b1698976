"""What a front end needs, whether the workspace is behind a socket or in its own process."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

import msgspec

from khtui.core.events import EventBatch
from khtui.core.location import Location

if TYPE_CHECKING:
    from khtui.core.operations import Operation

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Backend(ABC):
    location: Location

    def invoke(
        self,
        operation: "Operation[Arguments, Result]",
        /,
        *given: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Run one of `khtui.api`'s operations. mypy checks the arguments and the result.

        A named argument that is None is left out, so that the operation's default holds.
        """
        chosen = {name: value for name, value in named.items() if value is not None}
        answer, kind = self._answer(str(operation), given, chosen, typed=True)
        return cast(Result, msgspec.convert(answer, kind))

    def call(self, name: str, result: type[Result], /, **arguments: Any) -> Result:
        """Run an operation whose name is known only at run time."""
        return msgspec.convert(self._answer(name, (), arguments, typed=False)[0], result)

    @abstractmethod
    def events(self, after: int, wait: float) -> EventBatch: ...

    @abstractmethod
    def _answer(
        self, name: str, given: Sequence[object], named: Mapping[str, object], typed: bool
    ) -> tuple[Any, Any]:
        """Return the result as dicts and lists and, if `typed`, the type that it has."""
