"""`khtui sessions`"""

import argparse
import time

from khtui.agent.records import SessionRow, SessionView
from khtui.cli.arguments import (
    add_actions,
    full_path,
)
from khtui.cli.common import PASSED, connect, respond

_ACTIONS = {
    "rename": "give a session another title",
    "fork": "copy a session, and print the copy's id",
    "export": "write a session as Markdown",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--search", default="", metavar="TEXT", help="only those that hold TEXT")
    actions = add_actions(parser, _ACTIONS)
    for action in actions.values():
        action.add_argument("id")
    actions["rename"].add_argument("title")
    actions["export"].add_argument("-o", "--output", type=full_path, default="", help="a new file")
    parser.epilog = "Go on with one: khtui --resume ID [--task TEXT]"


def run(options: argparse.Namespace) -> int:
    client = connect()
    if options.action == "rename":
        client.send("session_rename", session=options.id, title=options.title)
        respond(options, {"id": options.id, "title": options.title}, "Renamed.")
    elif options.action == "fork":
        copy = client.call("session_fork", SessionView, session=options.id).id
        respond(options, {"id": copy}, copy)
    elif options.action == "export":
        file = client.call("session_export", str, session=options.id, to=options.output)
        respond(options, {"file": file}, file)
    else:
        rows = client.call("session_list", list[SessionRow], text=options.search)
        text = "\n".join(map(_line, rows)) or "No session was found."
        respond(options, {"sessions": rows}, text)
    return PASSED


def _line(row: SessionRow) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(row.updated))
    return f"{row.id}  {'running' if row.running else when:16}  {row.title}"
