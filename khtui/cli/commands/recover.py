"""`khtui recover`"""

import argparse
from pathlib import Path

from khtui import api
from khtui.cli.arguments import add_actions, full_path
from khtui.cli.common import connect, respond
from khtui.core.location import locate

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
        paths = tuple(map(_from_here, options.paths))
        done = client.invoke(api.recover_restore, step=options.step, paths=paths, to=options.output)
        return respond(options, {"message": done}, done)
    path = options.path and _from_here(options.path)
    steps = client.invoke(api.recover_list, under=path, limit=options.limit)
    text = "\n".join(each.render() for each in steps)
    hint = "\nTo bring files back as they were before a step: khtui recover restore STEP"
    return respond(
        options, {"steps": steps}, text + hint if steps else "Nothing has been replaced."
    )


def _from_here(path: str) -> str:
    """Return a path from the current folder. The file may be gone, so `from_here` cannot tell."""
    return str(Path.cwd() / path) if Path.cwd().is_relative_to(locate().root) else path
