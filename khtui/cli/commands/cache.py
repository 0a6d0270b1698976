"""`khtui cache`"""

import argparse

from khtui.cli.common import PASSED, add_json_flag, connect, show, show_json
from khtui.verify.report import CacheUsage


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    clearing = options.action == "clear"
    usage = connect().call("cache_clear" if clearing else "cache_usage", CacheUsage)
    if options.json:
        show_json(usage)
    elif clearing:
        show(f"Removed {sum(entry.bytes for entry in usage.entries) / 1e6:,.0f} MB.")
    else:
        show(usage.render())
    return PASSED
