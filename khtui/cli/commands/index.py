"""`khtui index`"""

import argparse

from khtui import api
from khtui.cli.common import connect, respond


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Returns when every question can be answered in full. Damage is repaired."
    parser.add_argument(
        "--text", action="store_true", help="also wait for the index that only makes search quicker"
    )


def run(options: argparse.Namespace) -> int:
    return respond(options, connect().invoke(api.context_graph_scan, text=options.text))
