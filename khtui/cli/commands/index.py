"""`khtui index`"""

import argparse

from khtui.cli.common import PASSED, add_json_flag, connect, respond
from khtui.code.results import IndexSummary


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)
    parser.epilog = "Returns when every question can be answered in full. Damage is repaired."


def run(options: argparse.Namespace) -> int:
    summary = connect().call("context_graph_scan", IndexSummary)
    respond(options, summary, summary.render())
    return PASSED
