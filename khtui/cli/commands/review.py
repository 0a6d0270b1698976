"""`khtui review`"""

import argparse
from pathlib import Path

from khtui.agent.review.results import Review
from khtui.cli.arguments import (
    as_file,
)
from khtui.cli.common import add_json_flag, connect, exit_status, respond


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what",
        nargs="?",
        default="",
        metavar="FILE|COMMITS",
        help="a patch, an mbox, - for stdin, a commit or a range; default: the uncommitted change",
    )
    parser.add_argument("--base", default="", metavar="REF", help="what a patch applies to")
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    what = options.what
    if what == "-" or (Path(what).exists() and not Path(what).is_dir()):
        with as_file(what) as file:
            review = connect().call("review_patches", Review, file=file, base=options.base)
    else:
        review = connect().call("review_patches", Review, commits=what)
    respond(options, review, review.render())
    return exit_status([review.verdict])
