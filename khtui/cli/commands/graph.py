"""`khtui graph`"""

import argparse
import json
import sys
from pathlib import Path

import msgspec

from khtui.cli.common import PASSED, add_json_flag, confirmed, connect, note, show, show_json
from khtui.context.graph.exchange import MAX_DOCUMENT_BYTES, Document, Exported
from khtui.core.errors import KhtuiError


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    export = actions.add_parser("export", help="write the saved graph as JSON")
    export.add_argument("file", nargs="?", type=Path, help="default: standard output")
    add_json_flag(export)
    load = actions.add_parser("import", help="add a JSON file's nodes, relations and mappings")
    load.add_argument("file", type=Path)
    load.add_argument("--replace", action="store_true", help="remove all that the file lacks")
    add_json_flag(load)


def run(options: argparse.Namespace) -> int:
    return _export(options) if options.action == "export" else _import(options)


def _export(options: argparse.Namespace) -> int:
    exported = connect().call("graph_export", Exported)
    if exported.withheld and confirmed(f"Export the {exported.withheld} excluded items too?"):
        exported = connect(person=True).call("graph_export", Exported)
    if exported.withheld:
        note(f"Left out {exported.withheld} excluded items, which only a person can export.")
    data = msgspec.json.format(msgspec.json.encode(exported.document)) + b"\n"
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
    said = connect(person=confirmed(question)).call(
        "graph_import", str, document=document, replace=options.replace
    )
    show_json({"message": said}) if options.json else show(said)
    return PASSED


def _read(file: Path) -> Document:
    with file.open("rb") as opened:
        data = opened.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise KhtuiError(f"{file} is over the limit of {MAX_DOCUMENT_BYTES // 2**20} MiB.")
    try:
        return msgspec.json.decode(data.decode(json.detect_encoding(data)), type=Document)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise KhtuiError(f"{file} is not a graph from `khtui graph export`: {error}") from None
