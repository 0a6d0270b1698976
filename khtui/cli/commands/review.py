"""`khtui review`"""

import argparse
from pathlib import Path

from khtui import api
from khtui.cli.arguments import as_file
from khtui.cli.common import connect, exit_status, respond


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what",
        nargs="?",
        default="",
        metavar="FILE|COMMITS",
        help="a patch, an mbox, - for stdin, a commit or a range; default: the uncommitted change",
    )
    parser.add_argument("--base", default="", metavar="REF", help="what a patch applies to")


def run(options: argparse.Namespace) -> int:
    what = options.what
    if what == "-" or (Path(what).exists() and not Path(what).is_dir()):
        with as_file(what) as file:
            review = connect().invoke(api.review_patches, file=file, base=options.base)
    else:
        review = connect().invoke(api.review_patches, commits=what)
    return respond(options, review, status=exit_status([review.verdict]))
