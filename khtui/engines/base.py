"""What every engine offers."""

from collections.abc import Callable
from typing import Any, Protocol

from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError
from khtui.engines.messages import Channel, Reply, Request

Json = dict[str, Any]
OnText = Callable[[Channel, str], object]


class EngineError(KhtuiError):
    """The request failed, and sending it again will not help."""


class TryAgain(EngineError):
    """The request failed, and may succeed if it is sent again, `after` so many seconds."""

    def __init__(
        self, template: str, *values: object, after: float | None = None, throttled: bool = False
    ) -> None:
        super().__init__(template, *values)
        self.after = after
        self.throttled = throttled


class TooLong(EngineError):
    """The request does not fit the model's window."""

    def __init__(self, template: str, *values: object, window: int | None = None) -> None:
        super().__init__(template, *values)
        self.window = window
        """The real window, when the server named it or showed it."""


class CutShort(EngineError):
    """The output cap ended an answer that is of use only whole."""


class Engine(Protocol):
    def body(self, request: Request) -> Json:
        """Exactly what would be sent, for the firewall to audit. A pure function."""

    def complete(self, body: Json, on_text: OnText, cancel: Cancel) -> Reply:
        """Make one attempt. A reply that did not arrive whole is an error, never a result."""

    def close(self) -> None: ...
