"""`khtui verify`"""

import argparse
from typing import get_args

from khtui import api
from khtui.cli.arguments import from_here, full_path, names
from khtui.cli.commands.guest_flags import add_guest_flags, guest_flags
from khtui.cli.common import COULD_NOT_RUN, PASSED, connect, exit_status, respond
from khtui.verify.report import DEFAULT_LEVELS, Evidence, Level

_ROWS_SHOWN = 500


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="list all findings here, changed or not"
    )
    parser.add_argument("--base", default="HEAD", metavar="REF", help="default: HEAD")
    parser.add_argument(
        "--levels",
        type=_levels,
        default=DEFAULT_LEVELS,
        metavar="L1,L2,L3,L4",
        help="style, static analysis, builds, boot and tests (default: L1,L2,L3)",
    )
    parser.add_argument("--config", metavar="FILE", help="the .config to start from")
    parser.add_argument(
        "--kdir", action="append", metavar="FOLDER", help="for an outside module: a built kernel"
    )
    parser.add_argument(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="start no further header user or configuration after this long",
    )
    parser.add_argument(
        "--require",
        choices=get_args(Evidence),
        help="the evidence without which a pass is incomplete",
    )
    parser.add_argument("--dry-run", action="store_true", help="print the plan, and build nothing")
    add_guest_flags(parser)
    parser.epilog = "exit status: 0 pass, 1 fail, 2 incomplete"


def run(options: argparse.Namespace) -> int:
    flags = guest_flags(options)
    if any(flags.values()) and "L4" not in options.levels:
        options.levels = [*options.levels, "L4"]  # or what was asked for would silently not run
    if options.config:
        flags["verify.config"] = full_path(options.config)
    if options.kdir:
        flags["verify.kdirs"] = [full_path(each) for each in options.kdir]
    if options.budget is not None:
        flags["verify.budget_seconds"] = options.budget
    client = connect(flags)
    paths = from_here(client.location.root, options.paths)
    if options.dry_run:
        plan = client.invoke(api.verify_plan, paths, options.base, options.levels)
        return respond(
            options, plan, status=PASSED if plan.steps and not plan.gaps else COULD_NOT_RUN
        )
    report = client.invoke(
        api.verify_and_record, paths, options.base, options.levels, require=options.require
    )
    return respond(options, report, report.render(_ROWS_SHOWN), exit_status([report.verdict]))


def _levels(text: str) -> list[str]:
    levels = names(text.upper())
    if not levels or set(levels) - set(get_args(Level)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of L1, L2, L3 and L4")
    return levels
