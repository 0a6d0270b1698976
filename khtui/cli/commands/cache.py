"""`khtui cache`"""

import argparse

from khtui.cli.common import PASSED, add_json_flag, connect, respond
from khtui.storage.report import CacheUsage


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    clearing = options.action == "clear"
    usage = connect().call("cache_clear" if clearing else "cache_usage", CacheUsage)
    removed = f"Removed {usage.total / 1e6:,.0f} MB. {usage.note}".strip()
    respond(options, usage, removed if clearing else usage.render())
    return PASSED
