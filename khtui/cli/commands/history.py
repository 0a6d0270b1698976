"""`khtui history`"""

import argparse

from khtui.cli.common import COULD_NOT_RUN, FAILED, PASSED, add_json_flag, connect, show, show_json
from khtui.kernel.history import Proposal, TagCheck

_ACTIONS = {
    "log": "the commits that changed a function or some lines",
    "blame": "who wrote a function or some lines, following moves",
    "search": "the commits that added or removed some text",
    "fixes": "propose a Fixes: tag for the uncommitted change, or for a commit",
    "check": "check a Fixes: tag",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    each = {k: actions.add_parser(k, help=text, description=text) for k, text in _ACTIONS.items()}
    for one in each.values():
        add_json_flag(one)
    for name in ("log", "blame"):
        each[name].add_argument("path")
        each[name].add_argument("text", nargs="?", default="", metavar="FUNCTION|FIRST,LAST")
    each["search"].add_argument("text")
    each["search"].add_argument("path", nargs="?", default=".", help="a folder is much faster")
    for name in ("log", "blame", "search"):
        each[name].add_argument("--limit", type=int, default=10, metavar="N", help="commits")
    each["fixes"].add_argument("commit", nargs="?", default="")
    each["check"].add_argument("tag", help='such as: Fixes: 0123456789ab ("subject")')


def run(options: argparse.Namespace) -> int:
    client = connect()
    if options.action == "fixes":
        proposal = client.call("fixes_propose", Proposal, commit=options.commit)
        show_json(proposal) if options.json else show(proposal.render())
        return PASSED if proposal.candidates else COULD_NOT_RUN
    if options.action == "check":
        checks = client.call("fixes_check", list[TagCheck], message=options.tag)
        text = "\n".join(each.render() for each in checks)
        show_json({"tags": checks}) if options.json else show(text)
        verdicts = {each.verdict for each in checks}
        return FAILED if "fail" in verdicts else COULD_NOT_RUN if verdicts - {"pass"} else PASSED
    asked = {"text": options.text}
    if options.action != "search" and options.text[:1].isdigit():
        first, _, last = options.text.partition(",")
        asked = {"start_line": first, "end_line": last or first}
    asked |= {"kind": options.action, "path": options.path, "limit": options.limit}
    text = client.call("history", str, **asked)
    show_json({"text": text}) if options.json else show(text)
    return PASSED
