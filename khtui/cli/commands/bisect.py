"""`khtui bisect`"""

import argparse

from khtui import api
from khtui.cli.arguments import from_here
from khtui.cli.commands.guest_flags import add_guest_flags, add_hold_flag, guest_flags
from khtui.cli.common import COULD_NOT_RUN, PASSED, connect, note, respond


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("good", metavar="GOOD", help="a commit on which the test passes")
    parser.add_argument("bad", metavar="BAD", help="a later commit on which it fails")
    parser.add_argument(
        "--any-failure", action="store_true", help="count a failure that is unlike BAD's as bad"
    )
    add_hold_flag(parser)
    add_guest_flags(parser, without=("command", "sweep", "kunit", "kselftests"))
    parser.epilog = "exit status: 0 found, 2 not found"


def run(options: argparse.Namespace) -> int:
    flags = guest_flags(options)
    if flags.keys() & {"guest.reproducer", "guest.trial"}:  # it replaces a test in the settings
        flags = {"guest.reproducer": "", "guest.trial": ""} | flags
    client = connect(flags)
    hold = from_here(client.location.root, options.hold)
    try:
        found = client.invoke(api.bisect_run, options.good, options.bad, hold, options.any_failure)
    except KeyboardInterrupt:
        note("The same command resumes this bisection.")
        raise
    return respond(options, found, status=PASSED if found.first_bad else COULD_NOT_RUN)
