"""`khtui guest`"""

import argparse
import os
import shlex
import shutil
import sys
from pathlib import Path

from khtui import api
from khtui.cli.arguments import from_here, read_bytes
from khtui.cli.commands.guest_flags import add_guest_flags, add_hold_flag, guest_flags
from khtui.cli.common import connect, exit_status, note, show, show_json
from khtui.cli.serial_line import attach
from khtui.core.errors import KhtuiError
from khtui.service.client import Client
from khtui.verify.guest.visits import Visit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="COMMAND",
        help="after --, a program with its arguments, or one quoted line for the shell",
    )
    add_hold_flag(parser)
    add_guest_flags(parser, without=("command", "trial", "sweep", "repeats", "kunit"))
    parser.epilog = "exit status: 0 all well, 1 a splat or a failed command, 2 could not run"


def run(options: argparse.Namespace) -> int:
    flags, words = guest_flags(options), options.words
    command = words[0] if len(words) == 1 else shlex.join(words)
    is_shell = not (words or "guest.reproducer" in flags)
    if is_shell and not sys.stdin.isatty():
        is_shell, command = False, read_bytes("-").decode(errors="replace")
    if is_shell and (options.json or not sys.stdout.isatty()):
        raise KhtuiError("The shell needs a terminal, and no --json. Try: khtui guest -- COMMAND")
    client = connect({"guest.reproducer": "", **flags, "guest.command": command})
    hold = from_here(client.location.root, options.hold)
    visit = _shell(client, hold) if is_shell else client.invoke(api.guest_run, hold)
    if options.json:
        show_json(visit)
    else:
        if visit.output:
            show("\n".join(visit.output))
        for line in visit.remarks():
            note(line)
    return exit_status([visit.verdict])


def _shell(client: Client, hold: tuple[str, ...]) -> Visit:
    columns, rows = shutil.get_terminal_size()
    shell = client.invoke(api.guest_prepare, hold, rows, columns, os.environ.get("TERM", ""))
    try:
        for line in (*shell.notes, "Booting. `exit` or Ctrl+] ends the guest."):
            note(line)
        with Path(shell.console).open("wb") as console:
            stopped = attach(shell, console)
        return client.invoke(api.guest_judge, shell.id, stopped)
    finally:
        shutil.rmtree(shell.folder, ignore_errors=True)
