"""`khtui history`"""

import argparse

from khtui.cli.arguments import (
    add_actions,
    from_here,
)
from khtui.cli.common import (
    COULD_NOT_RUN,
    PASSED,
    connect,
    exit_status,
    respond,
)
from khtui.kernel.history import Proposal, TagCheck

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
        proposal = client.call("fixes_propose", Proposal, commit=options.commit)
        respond(options, proposal, proposal.render())
        return PASSED if proposal.candidates else COULD_NOT_RUN
    if options.action == "check":
        checks = client.call("fixes_check", list[TagCheck], message=options.tag)
        text = "\n".join(each.render() for each in checks)
        respond(options, {"tags": checks}, text)
        return exit_status(each.verdict for each in checks)
    asked = {"text": options.text}
    if options.action != "search" and options.text[:1].isdigit():
        first, _, last = options.text.partition(",")
        asked = {"start_line": first, "end_line": last or first}
    [path] = from_here(client.location.root, [options.path]) if options.path else ["."]
    asked |= {"kind": options.action, "path": path, "limit": options.limit}
    text = client.call("history", str, **asked)
    respond(options, {"text": text}, text)
    return PASSED
