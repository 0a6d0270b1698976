"""`khtui history`"""

import argparse

from khtui import api
from khtui.cli.arguments import add_actions, from_here
from khtui.cli.common import COULD_NOT_RUN, PASSED, connect, exit_status, respond

_ACTIONS = {
    "log": "the commits that changed a function or some lines",
    "blame": "who wrote a function or some lines, following moves",
    "search": "the commits that added or removed some text",
    "fixes": "propose a Fixes: tag for the uncommitted change, or for a commit",
    "check": "check a Fixes: tag",
}


def configure(parser: argparse.ArgumentParser) -> None:
    each = add_actions(parser, _ACTIONS, required=True)
    for name in ("log", "blame"):
        each[name].add_argument("path")
        each[name].add_argument("text", nargs="?", default="", metavar="FUNCTION|FIRST,LAST")
    each["search"].add_argument("text")
    each["search"].add_argument("path", nargs="?", help="a folder is much faster")
    for name in ("log", "blame", "search"):
        each[name].add_argument("--limit", type=int, default=10, metavar="N", help="commits")
    each["fixes"].add_argument("commit", nargs="?", default="")
    each["check"].add_argument("tag", help='such as: Fixes: 0123456789ab ("subject")')


def run(options: argparse.Namespace) -> int:
    client = connect()
    if options.action == "fixes":
        proposal = client.invoke(api.fixes_propose, commit=options.commit)
        return respond(options, proposal, status=PASSED if proposal.candidates else COULD_NOT_RUN)
    if options.action == "check":
        checks = client.invoke(api.fixes_check, message=options.tag)
        text = "\n".join(each.render() for each in checks)
        return respond(
            options, {"tags": checks}, text, exit_status(each.verdict for each in checks)
        )
    [path] = from_here(client.location.root, [options.path]) if options.path else ["."]
    first, _, last = options.text.partition(",")
    if options.action != "search" and first[:1].isdigit():
        text = client.invoke(
            api.history,
            options.action,
            path,
            start_line=first,
            end_line=last or first,
            limit=options.limit,
        )
    else:
        text = client.invoke(api.history, options.action, path, options.text, limit=options.limit)
    return respond(options, {"text": text}, text)
