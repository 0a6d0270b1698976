"""`khtui series`"""

import argparse
from pathlib import Path
from typing import get_args

from khtui.cli.commands import series_mail
from khtui.cli.common import COULD_NOT_RUN, FAILED, PASSED, confirmed, connect, show, show_json
from khtui.patches.entries import TaskType
from khtui.patches.series import Admission, Series

_ACTIONS = {
    "list": "show the series, their evidence and their drift (the default)",
    "new": "start a series: a branch of that name",
    "adopt": "make an existing branch a series, and verify each commit",
    "commit": "guard, verify and queue the uncommitted change",
    "rebase": "move a series onto its base's new tip, and verify it again",
    "verify": "verify each patch on its own parent",
    "finish": "mark a series done, and release its files",
    "abandon": "give a series up, and release its files",
    **series_mail.ACTIONS,
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    each = {
        name: actions.add_parser(name, help=text, description=text)
        for name, text in _ACTIONS.items()
    }
    for one in (parser, *each.values()):
        one.add_argument(
            "--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON object"
        )
    each["list"].add_argument("--all", action="store_true", help="closed ones too")
    each["new"].add_argument("name")
    each["new"].add_argument("--base", default="HEAD", metavar="REF", help="default: HEAD")
    each["new"].add_argument("--no-switch", action="store_true", help="stay on the current branch")
    for name in ("rebase", "verify", "finish", "abandon"):
        each[name].add_argument("name", nargs="?", help="default: the checked-out or only one")
    each["rebase"].add_argument("--onto", metavar="REF", help="default: where it started")
    each["rebase"].add_argument("--no-verify", action="store_true", help="leave the evidence stale")
    each["adopt"].add_argument("name", nargs="?", default="", help="default: the current branch")
    each["adopt"].add_argument("--base", default="", metavar="REF", help="what it grew from")
    each["adopt"].add_argument("--no-verify", action="store_true", help="leave it unverified")
    series_mail.configure(each)
    commit = each["commit"]
    message = series_mail.add_message_flags(commit)
    message.add_argument("--draft", action="store_true", help="have the message drafted")
    series_mail.add_draft_flags(commit)
    commit.add_argument("paths", nargs="*", metavar="PATH", help="take only these files or folders")
    commit.add_argument("--series", metavar="NAME", help="default: the checked-out or only one")
    commit.add_argument("--entry", type=int, metavar="ID", help="queue this ledger entry's patch")
    commit.add_argument(
        "--task-type",
        type=str.lower,
        choices=get_args(TaskType),
        help="tells the guards what to expect",
    )
    commit.add_argument("--accept-incomplete", default="", metavar="REASON", help="for people only")


def run(options: argparse.Namespace) -> int:
    as_json = "json" in options
    if options.action in series_mail.ACTIONS:
        return series_mail.run(options, as_json)
    if options.action == "commit":
        admission = _commit(options)
        show_json(admission) if as_json else show(admission.render())
        return {"queued": PASSED, "incomplete": COULD_NOT_RUN}.get(admission.verdict, FAILED)
    if options.action in (None, "list"):
        found = connect().call(
            "series_list", list[Series], closed_too=getattr(options, "all", False)
        )
        text = (
            "\n".join(each.render() for each in found) or "No series is open: khtui series new NAME"
        )
        show_json({"series": found}) if as_json else show(text)
        return PASSED
    arguments = {"series": options.name}
    if options.action == "new":
        arguments = {"name": options.name, "base": options.base, "switch": not options.no_switch}
    elif options.action == "adopt":
        arguments = {"branch": options.name, "base": options.base, "verify": not options.no_verify}
    elif options.action == "rebase":
        arguments |= {"onto": options.onto, "verify": not options.no_verify}
    series = connect().call(f"series_{options.action}", Series, **arguments)
    show_json(series) if as_json else show(series.render())
    verified = options.action == "verify" or arguments.get("verify")
    verdicts = {patch.verdict for patch in series.patches} if verified else set()
    return (
        FAILED
        if verdicts & {"fail", "reject"}
        else COULD_NOT_RUN
        if verdicts - {"pass"}
        else PASSED
    )


def _commit(options: argparse.Namespace) -> Admission:
    message = series_mail.message_of(options)
    person = bool(options.accept_incomplete) and confirmed(
        "Queue it even if the evidence is incomplete?"
    )
    names = ("series", "entry", "paths", "task_type", "accept_incomplete")
    arguments = {name: getattr(options, name) for name in names}
    arguments["leave_out"] = str(Path(options.file).resolve()) if options.file else ""
    return connect(person=person).call("series_commit", Admission, message=message, **arguments)
