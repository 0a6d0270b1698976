"""`khtui completion`. The script stands alone, so Tab never starts Python."""

import argparse
from collections.abc import Iterator
from typing import Any

import shtab

from khtui.cli.arguments import actions_of
from khtui.cli.common import respond
from khtui.cli.main import COMMANDS, configured, parser_for

# Arguments are known by the name that `--help` shows for them.
_FILES = {"FILE", "PATH", "PACKAGE", "OUTPUT", "PATH[:LINE]", "FILE|COMMITS"}
_FOLDERS = {"DIR", "FOLDER"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    parser.epilog = "Write the script again after an upgrade."


def run(options: argparse.Namespace) -> int:
    root = parser_for("")
    commands = root.add_subparsers()
    for name, summary in COMMANDS.items():
        configured(commands.add_parser(name, help=summary), name)
    action: Any
    for action in _arguments(root):
        shown = str(action.metavar or action.dest).upper()
        if action.nargs != 0 and shown in _FILES | _FOLDERS:
            action.complete = shtab.FILE if shown in _FILES else shtab.DIRECTORY
        elif action.dest == "levels":
            action.choices = ["L1", "L1,L2", "L1,L2,L3", "L1,L2,L3,L4"]
    script = shtab.complete(root, options.shell)
    return respond(options, {"script": script}, script)


def _arguments(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    yield from parser._actions
    for action in actions_of(parser).values():
        yield from _arguments(action)
