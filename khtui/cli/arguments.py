"""Arguments that several commands take."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

_MOST_BYTES = 64 * 2**20 + 1  # one more than the service takes


def add_actions(
    parser: argparse.ArgumentParser, summaries: Mapping[str, str], *, required: bool = False
) -> dict[str, argparse.ArgumentParser]:
    """Return a new parser for each action."""
    group = parser.add_subparsers(dest="action", metavar="ACTION", required=required)
    return {
        name: group.add_parser(name, help=summary, description=summary)
        for name, summary in summaries.items()
    }


def actions_of(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    groups = (each for each in parser._actions if isinstance(each, argparse._SubParsersAction))
    return {name: action for group in groups for name, action in group.choices.items()}


def add_task_type_flag(
    parser: argparse.ArgumentParser, meaning: str = "tells the guards what to expect"
) -> None:
    from khtui.ledger.entries import TaskType  # most commands need none of it

    parser.add_argument("--task-type", type=str.lower, choices=get_args(TaskType), help=meaning)


def names(text: str) -> list[str]:
    """Split a list that was typed with commas or spaces."""
    return text.replace(",", " ").split()


def full_path(name: str) -> str:
    """Return an absolute path, since the service has a working folder of its own."""
    return name and str(Path(name).expanduser().absolute())


def from_here(root: Path, paths: Sequence[str]) -> tuple[str, ...]:
    """Return paths for the service. They start at the top, or here if they exist here."""
    here = Path.cwd()
    return tuple(
        str(here / path) if here.is_relative_to(root) and os.path.lexists(here / path) else path
        for path in paths
    )


def read_bytes(name: str) -> bytes:
    """Read a file, or standard input for `-`."""
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as source:
        return source.read(_MOST_BYTES)


@contextmanager
def as_file(name: str) -> Iterator[str]:
    """Yield a copy that the service can read, since `name` may be `-` or a pipe of this process."""
    with tempfile.NamedTemporaryFile() as copy:
        copy.write(read_bytes(name))
        copy.flush()
        yield copy.name
