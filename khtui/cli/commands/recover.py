"""`khtui recover`"""

import argparse
from pathlib import Path

from khtui.cli.arguments import add_actions, full_path
from khtui.cli.common import PASSED, connect, respond
from khtui.core.location import locate
from khtui.kernel.replaced import Replacement

_ACTIONS = {"restore": "bring back files as they were before a step"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--path", default="", help="only steps that replaced this file or folder")
    parser.add_argument("--limit", type=int, default=20, metavar="N", help="how many (20)")
    restore = add_actions(parser, _ACTIONS)["restore"]
    restore.add_argument("step", type=int, help="its number in the list")
    restore.add_argument("paths", nargs="*", metavar="PATH", help="only these files or folders")
    restore.add_argument(
        "-o", "--output", type=full_path, default="", metavar="DIR", help="write them there instead"
    )


def run(options: argparse.Namespace) -> int:
    client = connect()
    if options.action == "restore":
        paths = list(map(_from_here, options.paths))
        done = client.call(
            "recover_restore", str, step=options.step, paths=paths, to=options.output
        )
        respond(options, {"message": done}, done)
    else:
        path = options.path and _from_here(options.path)
        steps = client.call("recover_list", list[Replacement], under=path, limit=options.limit)
        text = "\n".join(each.render() for each in steps)
        hint = "\nTo bring files back as they were before a step: khtui recover restore STEP"
        respond(options, {"steps": steps}, text + hint if steps else "Nothing has been replaced.")
    return PASSED


def _from_here(path: str) -> str:
    """The file may be gone, so its being there cannot tell which folder is meant."""
    return str(Path.cwd() / path) if Path.cwd().is_relative_to(locate().root) else path
