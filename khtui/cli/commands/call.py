"""`khtui call`"""

import argparse
from typing import Any

import msgspec

from khtui import api
from khtui.cli.common import PASSED, confirmed, connect, show, show_json
from khtui.core.errors import KhtuiError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operation", nargs="?", help="without one, list the operations")
    parser.add_argument("arguments", nargs="?", default="{}", help="a JSON object")
    parser.epilog = "Results are always JSON."


def run(options: argparse.Namespace) -> int:
    client = connect(for_model=True)
    if not options.operation:
        for each in client.invoke(api.operation_list):
            show(f"{each.usage}\n    {each.summary}")
        return PASSED
    try:
        arguments = msgspec.json.decode(options.arguments, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise KhtuiError(f"The arguments must be one JSON object: {error}") from None
    (found,) = client.invoke(api.operation_list, name=options.operation)
    if "program" not in found.callers:
        client = connect(person=confirmed(f"{options.operation} is for people only. Run it?"))
    show_json(client.call(options.operation, object, **arguments))
    return PASSED
