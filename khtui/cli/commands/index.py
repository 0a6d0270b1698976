"""`khtui index`"""

import argparse

from khtui import api
from khtui.cli.common import connect, respond


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Returns when every question can be answered in full. Damage is repaired."


def run(options: argparse.Namespace) -> int:
    return respond(options, connect().invoke(api.context_graph_scan))
