"""`khtui hook`"""

import argparse

from khtui.cli.common import respond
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


def run(options: argparse.Namespace) -> int:
    message = _ACTIONS[options.action](Project(locate()))
    return respond(options, {"message": message}, message)
