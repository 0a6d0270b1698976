"""`khtui graph`"""

import argparse
import json
import sys
from pathlib import Path

import msgspec

from khtui import api
from khtui.cli.arguments import add_actions
from khtui.cli.common import PASSED, confirmed, connect, note, respond, show_json
from khtui.context.graph.exchange import MAX_DOCUMENT_BYTES, Document
from khtui.core.errors import KhtuiError
from khtui.core.phrases import to_json

_ACTIONS = {
    "export": "write the saved graph as JSON",
    "import": "add a JSON file's nodes, relations and mappings",
}


def configure(parser: argparse.ArgumentParser) -> None:
    each = add_actions(parser, _ACTIONS, required=True)
    each["export"].add_argument("file", nargs="?", type=Path, help="default: standard output")
    each["import"].add_argument("file", type=Path)
    each["import"].add_argument(
        "--replace", action="store_true", help="remove all that the file lacks"
    )


def run(options: argparse.Namespace) -> int:
    return _export(options) if options.action == "export" else _import(options)


def _export(options: argparse.Namespace) -> int:
    exported = connect().invoke(api.graph_export)
    if exported.withheld and confirmed(f"Export the {exported.withheld} excluded items too?"):
        exported = connect(person=True).invoke(api.graph_export)
    if exported.withheld:
        note(f"Left out {exported.withheld} excluded items, which only a person can export.")
    data = msgspec.json.format(to_json(exported.document)) + b"\n"
    if options.file:
        options.file.write_bytes(data)
    if options.json:
        show_json(exported.document)
    elif not options.file:
        sys.stdout.buffer.write(data)
    return PASSED


def _import(options: argparse.Namespace) -> int:
    document = _read(options.file)
    count = len(document.nodes)
    question = f"Accept these {count:,} nodes with their modes? If not, they become proposals."
    if options.replace:
        question = f"Replace the whole graph, exclusions too, with these {count:,} nodes?"
    said = connect(person=confirmed(question)).invoke(
        api.graph_import, document=document, replace=options.replace
    )
    return respond(options, {"message": said}, said)


def _read(file: Path) -> Document:
    with file.open("rb") as opened:
        data = opened.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise KhtuiError(f"{file} is over the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB.")
    try:
        return msgspec.json.decode(data.decode(json.detect_encoding(data)), type=Document)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise KhtuiError(f"{file} is not a graph from `khtui graph export`: {error}") from None
