"""`khtui sessions`"""

import argparse
import time

from khtui import api
from khtui.agent.records import SessionRow
from khtui.cli.arguments import add_actions, full_path
from khtui.cli.common import connect, respond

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
        client.invoke(api.session_rename, options.id, options.title)
        return respond(options, {"id": options.id, "title": options.title}, "Renamed.")
    if options.action == "fork":
        copy = client.invoke(api.session_fork, options.id).id
        return respond(options, {"id": copy}, copy)
    if options.action == "export":
        file = client.invoke(api.session_export, options.id, to=options.output)
        return respond(options, {"file": file}, file)
    rows = client.invoke(api.session_list, text=options.search)
    return respond(
        options, {"sessions": rows}, "\n".join(map(_line, rows)) or "No session was found."
    )


def _line(row: SessionRow) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(row.updated))
    return f"{row.id}  {'running' if row.running else when:16}  {row.title}"
