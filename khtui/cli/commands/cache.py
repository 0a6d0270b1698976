"""`khtui cache`"""

import argparse

from khtui import api
from khtui.cli.common import connect, respond


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")


def run(options: argparse.Namespace) -> int:
    clearing = options.action == "clear"
    usage = connect().invoke(api.cache_clear if clearing else api.cache_usage)
    removed = f"Removed {usage.total / 1e6:,.0f} MB. {usage.note}".strip()
    return respond(options, usage, removed if clearing else "")
