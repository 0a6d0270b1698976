"""`khtui hook`"""

import argparse

from khtui.cli.common import PASSED, add_json_flag, respond
from khtui.core.location import locate
from khtui.core.project import Project
from khtui.guards import hook

_ACTIONS = {
    "install": hook.install,
    "remove": hook.remove,
    "uninstall": hook.remove,
    "status": hook.status,
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="status", choices=_ACTIONS)
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    message = _ACTIONS[options.action](Project(locate()))
    respond(options, {"message": message}, message)
    return PASSED
