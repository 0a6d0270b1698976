"""`khtui index`"""

import argparse

from khtui.cli.common import PASSED, add_json_flag, connect, show, show_json
from khtui.code.results import IndexSummary


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)
    parser.epilog = "Returns when every question can be answered in full. Damage is repaired."


def run(options: argparse.Namespace) -> int:
    summary = connect().call("context_graph_scan", IndexSummary)
    if options.json:
        show_json(summary)
    else:
        show(summary.render())
    return PASSED
