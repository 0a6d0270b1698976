"""The flags that set `[guest]` for one verification."""

import argparse
from collections.abc import Container
from pathlib import Path
from typing import Any

from khtui.cli.arguments import full_path, names
from khtui.core.errors import KhtuiError
from khtui.kernel.trials import read_trial

_PREFIX = "guest."


def add_hold_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hold",
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder to build into the kernel; may be repeated",
    )


def add_guest_flags(parser: argparse.ArgumentParser, without: Container[str] = ()) -> None:
    group = parser.add_argument_group("booting the kernel (L4)")

    def add(*flags: str, sets: str, **details: Any) -> None:
        if sets not in without:
            group.add_argument(*flags, dest=_PREFIX + sets, default=None, **details)

    add("--command", "--run", sets="command", metavar="TEXT", help="run a shell command in it")
    add(
        "--reproducer",
        sets="reproducer",
        metavar="FILE",
        type=full_path,
        help="run a script or a C program in it",
    )
    add(
        "--trial", sets="trial", metavar="FILE", type=_text_of, help="prove the change by this test"
    )
    add("--sweep", sets="sweep", action="store_true", help="fail each changed call in turn")
    add("--repeats", sets="repeats", metavar="N", type=int, help="runs of a test on each side")
    add("--kunit", sets="kunit", metavar="SUITE.CASE", help="use this case as the reproducer")
    add(
        "--kselftests",
        sets="kselftests",
        metavar="NAMES",
        nargs="?",
        const=["auto"],
        type=names,
        help="run these kselftest collections; with no names, the changed subsystem's",
    )
    add("--kasan", sets="kasan", action=argparse.BooleanOptionalAction, help="build with KASAN")
    add("--lockdep", sets="lockdep", action=argparse.BooleanOptionalAction, help="prove locking")
    add("--guest-options", sets="options", metavar="NAMES", type=names, help="more Kconfig options")
    add("--runner", sets="runner", choices=("qemu", "virtme-ng"), help="what boots it")
    add(
        "--guest-timeout",
        sets="timeout_seconds",
        metavar="SECONDS",
        type=int,
        help="how long one test or command may take before it counts as hung",
    )


def _text_of(name: str) -> str:
    try:
        return read_trial(Path(name))
    except KhtuiError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def guest_flags(options: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given, by their dotted setting names."""
    return {
        name: value
        for name, value in vars(options).items()
        if name.startswith(_PREFIX) and value is not None
    }
