"""`khtui report`"""

import argparse
from pathlib import Path

from khtui.agent.records import SessionView
from khtui.cli.arguments import (
    as_file,
    full_path,
)
from khtui.cli.common import PASSED, add_json_flag, connect, exit_status, respond
from khtui.core.errors import KhtuiError
from khtui.ledger.entries import Proof
from khtui.reports.model import BugReport
from khtui.service.client import Client


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    which = parser.add_mutually_exclusive_group().add_argument
    which("file", nargs="?", metavar="FILE", help="a log, a mail or an mbox; - is stdin")
    which("--id", type=int, metavar="N", help="an earlier report; by default the newest")
    which("--list", action="store_true", help="list the reports")
    add("--splat", type=int, metavar="N", help="which one of the file's; by default the first")
    add("--vmlinux", default="", type=full_path, metavar="FILE", help="for exact lines")
    add(
        "--reproducer",
        default="",
        type=full_path,
        metavar="FILE",
        help="attach a script or C program",
    )
    add("--kunit", default="", metavar="SUITE.CASE", help="attach a KUnit case")
    add("--guest-options", default="", metavar="NAMES", help="Kconfig options that it needs")
    add("--reporter", default="", metavar="ADDRESS", help="for Reported-by:")
    add("--link", default="", metavar="URL", help="for Closes:")
    then = parser.add_mutually_exclusive_group().add_argument
    then("--debug", action="store_true", help="run the agent on it")
    then(
        "--prove",
        nargs="?",
        const="",
        metavar="COMMIT",
        help="run the reproducer before and after a commit, or the uncommitted change; "
        "with no change, only reproduce the bug",
    )
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    client, number = connect(), options.id
    if options.list:
        found = client.call("report_list", list[BugReport])
        text = "\n".join(f"{each.id:4} {each.title}" for each in found) or "There is no report."
        respond(options, {"reports": found}, text)
        return PASSED
    if options.vmlinux and not options.file:
        raise KhtuiError("Frames are resolved when a report is read, so give its FILE too.")
    if options.splat is not None and not options.file:
        raise KhtuiError("--splat chooses among the splats of a log, so give its FILE too.")
    if options.splat is not None and options.splat < 1:
        raise KhtuiError("Splats are numbered from 1.")
    if options.reproducer:
        Path(options.reproducer).stat()  # or each mistyped name would leave one more report
    if options.file:
        with as_file(options.file) as file:
            number = client.call(
                "report_import",
                BugReport,
                file=file,
                vmlinux=options.vmlinux,
                splat=options.splat or 1,
            ).id
    attached = {
        name: getattr(options, name) for name in ("reproducer", "kunit", "reporter", "link")
    }
    attached["options"] = options.guest_options.replace(",", " ").split()
    report = client.call("report_attach", BugReport, report=number, **attached)
    if options.debug:
        return _debug(client, report, options.json)
    if options.prove is not None:
        proof = client.call("report_prove", Proof, report=report.id, commit=options.prove)
        respond(options, proof, proof.render())
        return exit_status([proof.verdict])
    start = f"To start its debug task: khtui report --id {report.id} --debug"
    respond(options, report, f"{report.render()}\n{start}")
    return PASSED


def _debug(client: Client, report: BugReport, as_json: bool) -> int:
    from khtui.cli.headless import print_run

    view = client.call("session_open", SessionView, session=report.session)
    client.send("report_debug", report=report.id)
    return print_run(client, view, as_json, needs_change=True)
