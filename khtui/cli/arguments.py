"""Arguments that several commands take."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from khtui.cli.common import add_json_flag

_MOST_BYTES = 64 * 2**20 + 1  # one more than the service takes


def add_actions(
    parser: argparse.ArgumentParser, summaries: Mapping[str, str], *, required: bool = False
) -> dict[str, argparse.ArgumentParser]:
    """A parser for each action. `--json` may stand before or after the action's name."""
    add_json_flag(parser)
    group = parser.add_subparsers(dest="action", metavar="ACTION", required=required)
    actions = {}
    for name, summary in summaries.items():
        actions[name] = group.add_parser(name, help=summary, description=summary)
        add_json_flag(actions[name], default=argparse.SUPPRESS)
    return actions


def actions_of(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    groups = (each for each in parser._actions if isinstance(each, argparse._SubParsersAction))
    return {name: action for group in groups for name, action in group.choices.items()}


def add_task_type_flag(
    parser: argparse.ArgumentParser, meaning: str = "tells the guards what to expect"
) -> None:
    from khtui.ledger.entries import TaskType  # most commands need none of it

    parser.add_argument("--task-type", type=str.lower, choices=get_args(TaskType), help=meaning)


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these arguments that have a value, so that the operation's defaults hold."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def full_path(name: str) -> str:
    """The service has a working folder of its own."""
    return name and str(Path(name).expanduser().absolute())


def from_here(root: Path, paths: Sequence[str]) -> list[str]:
    """Paths are relative to the tree, but one that the shell completed in a subfolder works too."""
    here = Path.cwd()
    return [
        str(here / path) if here.is_relative_to(root) and os.path.lexists(here / path) else path
        for path in paths
    ]


def read_bytes(name: str) -> bytes:
    """A file, or standard input for `-`."""
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as source:
        return source.read(_MOST_BYTES)


@contextmanager
def as_file(name: str) -> Iterator[str]:
    """A copy that the service can read, since `name` may be `-` or a pipe of this process."""
    with tempfile.NamedTemporaryFile() as copy:
        copy.write(read_bytes(name))
        copy.flush()
        yield copy.name
