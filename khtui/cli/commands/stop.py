"""`khtui stop`"""

import argparse

from khtui.cli.common import connect, respond


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Sessions and the ledger are kept. The next command starts the service again."


def run(options: argparse.Namespace) -> int:
    message = "Stopped." if connect().stop() else "No service is running for this tree."
    return respond(options, {"message": message}, message)
