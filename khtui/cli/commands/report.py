"""`khtui report`"""

import argparse
from pathlib import Path

from khtui import api
from khtui.cli.arguments import as_file, full_path, names
from khtui.cli.common import connect, exit_status, respond
from khtui.core.errors import KhtuiError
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
    add("--guest-options", type=names, metavar="NAMES", help="Kconfig options that it needs")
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


def run(options: argparse.Namespace) -> int:
    client, number = connect(), options.id
    if options.list:
        found = client.invoke(api.report_list)
        text = "\n".join(f"{each.id:4} {each.title}" for each in found) or "There is no report."
        return respond(options, {"reports": found}, text)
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
            number = client.invoke(
                api.report_import, file=file, vmlinux=options.vmlinux, splat=options.splat
            ).id
    report = client.invoke(
        api.report_attach,
        number,
        reproducer=options.reproducer,
        kunit=options.kunit,
        options=options.guest_options,
        reporter=options.reporter,
        link=options.link,
    )
    if options.debug:
        return _debug(client, report, options.json)
    if options.prove is not None:
        proof = client.invoke(api.report_prove, report=report.id, commit=options.prove)
        return respond(options, proof, status=exit_status([proof.verdict]))
    start = f"To start its debug task: khtui report --id {report.id} --debug"
    return respond(options, report, f"{report.render()}\n{start}")


def _debug(client: Client, report: BugReport, as_json: bool) -> int:
    from khtui.cli.headless import print_run

    view = client.invoke(api.session_open, session=report.session)
    client.invoke(api.report_debug, report=report.id)
    return print_run(client, view, as_json, needs_change=True)
