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
    def __init__(self, message: str, after: float | None = None, throttled: bool = False) -> None:
        super().__init__(message)
        self.after = after
        self.throttled = throttled


class TooLong(EngineError):
    """The request does not fit the model's window."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window
        """The real window, when the server named it or showed it."""


class CutShort(EngineError):
    """The output cap ended an answer that is of use only whole."""


class Engine(Protocol):
    def body(self, request: Request) -> dict[str, Any]:
        """Exactly what would be sent, for the firewall to audit. A pure function."""

    def complete(self, body: dict[str, Any], on_text: OnText, cancel: Cancel) -> Reply:
        """One attempt. A reply that did not arrive whole is an error, never a result."""

    def close(self) -> None: ...
