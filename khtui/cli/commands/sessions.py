"""`khtui sessions`"""

import argparse
import time
from pathlib import Path

from khtui.agent.records import SessionRow, SessionView
from khtui.cli.common import PASSED, add_json_flag, connect, show, show_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)
    parser.add_argument("--search", default="", metavar="TEXT", help="only those that hold TEXT")
    actions = parser.add_subparsers(dest="action")
    rename = actions.add_parser("rename", help="give a session another title")
    fork = actions.add_parser("fork", help="copy a session, and print the copy's id")
    export = actions.add_parser("export", help="write a session as Markdown")
    for action in (rename, fork, export):
        action.add_argument("id")
    rename.add_argument("title")
    export.add_argument("-o", "--output", type=Path, help="a new file")
    parser.epilog = "Go on with one: khtui --resume ID [--task TEXT]"


def run(options: argparse.Namespace) -> int:
    client = connect()
    if options.action == "rename":
        client.send("session_rename", session=options.id, title=options.title)
    elif options.action == "fork":
        show(client.call("session_fork", SessionView, session=options.id).id)
    elif options.action == "export":
        to = str(options.output.absolute()) if options.output else ""
        show(client.call("session_export", str, session=options.id, to=to))
    else:
        rows = client.call("session_list", list[SessionRow], text=options.search)
        if options.json:
            show_json({"sessions": rows})
        else:
            show("\n".join(map(_line, rows)) or "No session was found.")
    return PASSED


def _line(row: SessionRow) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(row.updated))
    return f"{row.id}  {'running' if row.running else when:16}  {row.title}"
