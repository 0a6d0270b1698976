"""`khtui stop`"""

import argparse

from khtui.cli.common import PASSED, connect, show


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Sessions and the ledger are kept. The next command starts the service again."


def run(options: argparse.Namespace) -> int:
    show("Stopped." if connect().stop() else "No service is running for this tree.")
    return PASSED
