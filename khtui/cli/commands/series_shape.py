"""The actions of `khtui series` that change its patches, and the flags that they share."""

import argparse
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from khtui import api
from khtui.cli.arguments import from_here, read_bytes
from khtui.cli.common import confirmed, connect, note, respond
from khtui.core.errors import KhtuiError
from khtui.mail.trailers import prefix_of
from khtui.series.model import Series
from khtui.service.client import Client

ACTIONS = {
    "draft": "print a drafted message for the uncommitted change",
    "reword": "give a patch another message",
    "fixup": "fold what commit would take into a patch, verifying it and the later ones",
    "split": "move some files or lines of a patch into a new one before it",
    "squash": "join patches into one",
    "drop": "take patches out of the series and its files",
    "reorder": "put the patches in another order, verifying each",
}


def configure(each: Mapping[str, argparse.ArgumentParser]) -> None:
    for name in ACTIONS.keys() - {"draft"}:
        each[name].add_argument("--series", metavar="NAME", help="default: the checked-out one")
    each["reword"].add_argument("patch", type=int, nargs="?", metavar="N", help="default: the last")
    for name in ("fixup", "split"):
        each[name].add_argument("patch", nargs="?", metavar="N", help="default: the last")
    for name in ("draft", "fixup", "split"):
        add_choice_flags(each[name])
    for name in ("reword", "split", "squash"):
        add_message_flags(each[name])
    add_draft_flags(each["draft"])
    add_hold_flag(each["fixup"])
    each["reorder"].add_argument("order", type=int, nargs="+", metavar="N", help="as: 2 1 3")
    each["drop"].add_argument("patches", type=int, nargs="+", metavar="N")
    each["squash"].add_argument(
        "patches", type=int, nargs="+", metavar="N", help="one alone joins the one before it"
    )


def add_choice_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="take only these files or folders")
    parser.add_argument(
        "--lines",
        action="append",
        default=[],
        metavar="PATH:LINES",
        help="take only the changes at 10-20, or exactly the added +12 and the removed -11",
    )


def add_message_flags(parser: argparse.ArgumentParser) -> Any:
    parser.add_argument("-e", "--edit", action="store_true", help="edit the given message first")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("-F", "--file", metavar="FILE", help="the commit message; - is stdin")
    group.add_argument("-m", "--message", metavar="TEXT", help="the message; default: $EDITOR")
    return group


def add_draft_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a drafted message").add_argument
    add("--summary", default="", metavar="TEXT", help="without it, the model writes the message")
    add("--why", default="", metavar="TEXT", help="the body, or a hint for the model")
    add("--report", type=int, metavar="N", help="the bug report that it fixes")
    add("--fixes", default="", metavar="COMMIT", help="or auto, or none")


def add_hold_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--override-hold", action="store_true", help="change a held file too; for people only"
    )


def client_for(options: argparse.Namespace, *questions: str) -> Client:
    """A client with `--require`. It is a person's if there are questions, and all get a yes."""
    if getattr(options, "override_hold", False):
        questions += ("Change files that another series holds?",)
    wanted = getattr(options, "require", None)
    is_person = bool(questions) and all(map(confirmed, questions))
    return connect({"series.require": wanted} if wanted else {}, person=is_person)


def chosen(options: argparse.Namespace) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The paths and the lines, as the service takes them."""
    root, specs = connect().location.root, [each.rpartition(":") for each in options.lines]
    lines = (
        from_here(root, [path])[0] + colon + rest if path else rest for path, colon, rest in specs
    )
    return from_here(root, options.paths), tuple(lines)


def drafted(asked: argparse.Namespace, outline: bool = False) -> str:
    (paths, lines), entry = chosen(asked), getattr(asked, "entry", None)
    words = asked.summary, asked.why
    return connect().invoke(
        api.series_draft, *words, entry, paths, asked.report, asked.fixes, lines, outline
    )


def given_message(options: argparse.Namespace) -> str | None:
    if options.file is None:
        return None if options.message is None else str(options.message)
    try:
        return read_bytes(options.file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise KhtuiError(f"{options.file} is not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def writing(start: str, in_editor: bool) -> Iterator[tuple[str, Path | None]]:
    """Yield the message and, if it was typed, its file. An error then says where that is."""
    if not in_editor:
        yield start, None
        return
    from khtui.cli.message_editor import edited_message, message_file

    message = edited_message(start)
    try:
        yield message, message_file()
    except (KhtuiError, KeyboardInterrupt):
        say_kept(message_file())
        raise


def say_kept(file: Path) -> None:
    note(f"Your message is kept. To use it again: -e -F {file}")


def run(options: argparse.Namespace) -> int:
    if options.action == "draft":
        message = drafted(options)
        return respond(options, {"text": message}, message.removesuffix("\n"))
    if options.action in ("fixup", "split") and options.patch and not options.patch.isdecimal():
        options.patch, options.paths = None, [options.patch, *options.paths]  # N was left out
    return respond(options, _act(options))


def _act(asked: argparse.Namespace) -> Series:
    series = asked.series
    match asked.action:
        case "reorder":
            return client_for(asked).invoke(api.series_reorder, asked.order, series)
        case "drop":
            return client_for(asked).invoke(api.series_drop, asked.patches, series)
        case "fixup":
            paths, lines = chosen(asked)
            return client_for(asked).invoke(
                api.series_fixup,
                asked.patch,
                series,
                paths,
                lines,
                override_hold=asked.override_hold,
            )
    return _with_a_message(asked)


def _with_a_message(asked: argparse.Namespace) -> Series:
    from khtui.mail.messages import persons_tags  # slow to import

    series, given, action = asked.series, given_message(asked), asked.action
    if action == "squash":
        start = old = connect().invoke(api.series_squash_message, asked.patches, series)
    else:
        start = old = connect().invoke(api.series_message, asked.patch, series)
    if action == "split":
        if not (asked.paths or asked.lines):
            raise KhtuiError("Name the files, or with --lines the lines, for the new patch.")
        start = prefix_of(old)
    needs_editor = given is None and (action != "squash" or sys.stdin.isatty())
    with writing(start if given is None else given, asked.edit or needs_editor) as (message, _):
        added = sorted(persons_tags(message) - persons_tags(old))
        questions = ["\n".join([*added, "Do you vouch for adding this?"])] * bool(added)
        invoke = client_for(asked, *questions).invoke
        if action == "squash":
            return invoke(api.series_squash, asked.patches, message, series)
        if action == "split":
            return invoke(api.series_split, message, asked.patch, *chosen(asked), series)
        return invoke(api.series_reword, message, asked.patch, series)
