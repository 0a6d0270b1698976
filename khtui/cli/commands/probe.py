"""`khtui probe`"""

import argparse
import os
import subprocess

from khtui import api
from khtui.cli.common import FAILED, PASSED, note, respond
from khtui.core.call import Caller
from khtui.core.errors import KhtuiError
from khtui.core.location import Location, cache_home, git_environ, locate
from khtui.service.local import LocalClient
from khtui.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--thinker", action="store_true", help="check the thinker model instead")
    parser.epilog = "Sends up to six short requests, with nothing from the tree in them."


def run(options: argparse.Namespace) -> int:
    with Workspace(_location()) as workspace:
        report = LocalClient(workspace, os.environ, Caller.PROGRAM, on_progress=note).invoke(
            api.engine_probe, options.thinker
        )
    return respond(options, report, status=PASSED if report.verdict == "pass" else FAILED)


def _location() -> Location:
    """Every request is audited in a repository's store, so outside one an empty one stands in."""
    try:
        return locate()
    except KhtuiError:
        folder = cache_home() / "probe"
        subprocess.run(["git", "init", "-q", folder], env=git_environ(os.environ), check=True)
        return locate(folder)
