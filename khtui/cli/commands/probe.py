"""`khtui probe`"""

import argparse
import os
import subprocess

from khtui.cli.common import (
    FAILED,
    PASSED,
    add_json_flag,
    note,
    respond,
)
from khtui.core.errors import KhtuiError
from khtui.core.location import Location, cache_home, git_environ, locate
from khtui.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--thinker", action="store_true", help="check the thinker model instead")
    add_json_flag(parser)
    parser.epilog = "Sends up to six short requests, with nothing from the tree in them."


def run(options: argparse.Namespace) -> int:
    with Workspace(_location()) as workspace:
        report = workspace.call("engine_probe", {"thinker": options.thinker}, on_progress=note)
    respond(options, report, report.render())
    return PASSED if report.verdict == "pass" else FAILED


def _location() -> Location:
    """Every request is audited in a repository's store, so outside one an empty one stands in."""
    try:
        return locate()
    except KhtuiError:
        folder = cache_home() / "probe"
        subprocess.run(["git", "init", "-q", folder], env=git_environ(os.environ), check=True)
        return locate(folder)
