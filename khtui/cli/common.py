"""What the subcommands share: reaching the service, and printing."""

import argparse
import re
import sys
import time
from collections.abc import Iterable, Mapping
from typing import Any

from khtui.core.location import locate
from khtui.core.phrases import to_json
from khtui.core.text import printable
from khtui.service.client import Client

PASSED, FAILED, COULD_NOT_RUN = 0, 1, 2
_COUNT_SECONDS = 5


class Progress:
    """Notes each step, and a count that only grows no more than every few seconds."""

    def __init__(self) -> None:
        self._wording, self._noted = "", 0.0

    def __call__(self, text: str) -> None:
        wording, now = re.sub(r"[\d,]+ of [\d,]+", "", text), time.monotonic()
        if wording != self._wording or now - self._noted >= _COUNT_SECONDS:
            self._wording, self._noted = wording, now
            note(text)


def connect(
    flags: Mapping[str, Any] | None = None, *, person: bool = False, for_model: bool = False
) -> Client:
    return Client(locate(), person=person, flags=flags, on_progress=Progress(), for_model=for_model)


def confirmed(question: str) -> bool:
    """Only someone typing at a terminal can say yes; then `connect(person=True)`."""
    if not sys.stdin.isatty():
        return False
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def exit_status(verdicts: Iterable[str]) -> int:
    """That of the worst verdict. Only a pass is 0."""
    found = set(verdicts)
    if found & {"fail", "reject"}:
        return FAILED
    return COULD_NOT_RUN if found - {"pass"} else PASSED


def respond(options: argparse.Namespace, result: Any, text: str = "", status: int = PASSED) -> int:
    """Print the result for `--json`, and else `text` or its `render()`. Return `status`."""
    if options.json:
        show_json(result)
    else:
        show(result.render() if not text and hasattr(result, "render") else text)
    return status


def show(text: str) -> None:
    print(printable(text), flush=True)


def show_json(value: object) -> None:
    sys.stdout.buffer.write(to_json(value) + b"\n")
    sys.stdout.buffer.flush()


def note(text: str) -> None:
    """Progress, which stays out of the way of piped output."""
    print(printable(text), file=sys.stderr, flush=True)
