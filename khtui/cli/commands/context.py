"""`khtui context compile`"""

import argparse
import os

from khtui import api
from khtui.cli.arguments import add_task_type_flag, read_bytes
from khtui.cli.common import PASSED, connect, note, respond
from khtui.context.manifest import Snapshot
from khtui.core.text import decode


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("compile",))
    parser.add_argument("text", metavar="TEXT", help="the task; - reads it from standard input")
    parser.add_argument("--budget", type=int, metavar="N", help="the most tokens to select")
    parser.add_argument("--max-files", type=int, metavar="N", help="the most files to draw on")
    parser.add_argument("--depth", type=int, choices=(1, 2, 3), help="1 leaves out related code")
    add_task_type_flag(parser, "the kind of task")
    parser.add_argument("--target", help="a symbol, a file, a folder or node:ID")
    for flag, text in (
        ("--pin", "put this in whatever its rank"),
        ("--drop", "leave this out whatever its rank"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar="SOURCE", help=text)
    parser.add_argument("--show", action="store_true", help="print the text itself")


def run(options: argparse.Namespace) -> int:
    text = read_bytes("-") if options.text == "-" else os.fsencode(options.text)
    snapshot = connect().invoke(
        api.context_compile,
        text=decode(text),
        budget=options.budget,
        max_files=options.max_files,
        depth=options.depth,
        task_type=options.task_type,
        target=options.target,
        pinned=options.pin,
        dropped=options.drop,
    )
    respond(options, snapshot, snapshot.text.rstrip("\n") if options.show else _account(snapshot))
    for each in () if options.json else snapshot.notes:
        note(each)
    return PASSED


def _account(snapshot: Snapshot) -> str:
    lines = [f"{snapshot.name}: {snapshot.tokens:,} of {snapshot.budget:,} tokens"]
    if not snapshot.included:
        lines.append("Nothing was selected. Name a function, a file or a subsystem.")
    for title, items in (("Included", snapshot.included), ("Left out", snapshot.excluded)):
        if items:
            lines.append(f"{title}:")
        lines += [f"{each.tokens:7,}  {each.source}  ({each.reason})" for each in items]
    return "\n".join(lines)
