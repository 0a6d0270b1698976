"""Failures that are reported to people and models as plain sentences."""

from khtui.core.phrases import phrase


class KhtuiError(Exception):
    """Something could not be done. The message names the cause and what to do next."""

    def __init__(self, template: str, *values: object) -> None:
        super().__init__(phrase(template, *values))


class Refused(KhtuiError):
    """Policy forbids the request."""


class Cancelled(KhtuiError):
    """The work was stopped before it ended."""

    def __init__(self, reason: str = "cancelled") -> None:
        super().__init__(reason)


def explain(error: BaseException) -> str:
    """Say in one line what went wrong, whatever was raised. The service logs what is unforeseen."""
    if isinstance(error, KhtuiError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    import logging  # slow to import, and only the service's log has a handler

    if logging.root.handlers:
        logging.error("unexpected failure", exc_info=error)
    return phrase("internal error ({0}: {1})", type(error).__name__, error)
