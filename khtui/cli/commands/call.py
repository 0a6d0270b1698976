"""`khtui call`"""

import argparse
from typing import Any

import msgspec

from khtui.cli.common import PASSED, confirmed, connect, show, show_json
from khtui.core.errors import KhtuiError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("operation", nargs="?", help="without one, list the operations")
    parser.add_argument("arguments", nargs="?", default="{}", help="a JSON object")
    parser.add_argument("--json", action="store_true", help="accepted: results are always JSON")


def run(options: argparse.Namespace) -> int:
    client = connect(for_model=True)
    if not options.operation:
        for each in client.call("operation_list", list[dict[str, Any]]):
            show(f"{each['usage']}\n    {each['summary']}")
        return PASSED
    try:
        arguments = msgspec.json.decode(options.arguments, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise KhtuiError(f"The arguments must be one JSON object: {error}") from None
    (found,) = client.call("operation_list", list[dict[str, Any]], name=options.operation)
    if "program" not in found["callers"]:
        client = connect(person=confirmed(f"{options.operation} is for people only. Run it?"))
    show_json(client.call(options.operation, object, **arguments))
    return PASSED
