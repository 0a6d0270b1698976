"""The actions of `khtui series` that take a series to the list and back."""

import argparse
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from khtui.agent.records import SessionView
from khtui.cli.arguments import (
    as_file,
    from_here,
    full_path,
    given,
    read_bytes,
)
from khtui.cli.common import PASSED, confirmed, connect, exit_status, respond
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import as_text
from khtui.series.correspondence import Checklist, Export
from khtui.series.model import Series

ACTIONS = {
    "draft": "print a drafted message for the uncommitted change",
    "reword": "give a patch another message",
    "reorder": "put the patches in another order, verifying each",
    "fixup": "fold what commit would take into a patch, verifying it and the later ones",
    "signoff": "add your Signed-off-by; for people only",
    "export": "write the series as mail; nothing is sent",
    "import": "read the replies from a mail or an mbox",
    "comments": "list the reviewers' comments and tags",
    "address": "have the agent work through the open comments",
    "answer": "tick a comment off, with an answer",
    "replies": "write the answers as mail drafts",
    "tags": "add the review tags that came by mail",
}


def configure(each: Mapping[str, argparse.ArgumentParser]) -> None:
    for name in ACTIONS.keys() - {"draft"}:
        each[name].add_argument("--series", metavar="NAME", help="default: the checked-out one")
    each["reword"].add_argument("patch", type=int, nargs="?", metavar="N", help="default: the last")
    each["fixup"].add_argument("patch", nargs="?", metavar="N", help="default: the last")
    for name in ("draft", "fixup"):
        each[name].add_argument("paths", nargs="*", metavar="PATH", help="take only these")
    for name in ("export", "replies"):
        each[name].add_argument(
            "-o", dest="folder", type=full_path, metavar="DIR", help="where to write the mail"
        )
    add_message_flags(each["reword"])
    add_draft_flags(each["draft"])
    each["reorder"].add_argument("order", type=int, nargs="+", metavar="N", help="as: 2 1 3")
    each["signoff"].add_argument("patches", type=int, nargs="*", metavar="N", help="default: all")
    each["import"].add_argument("file", metavar="FILE", help="- is stdin")
    for flag in ("--changed-too", "--signoffs-too"):
        each["tags"].add_argument(flag, action="store_true", help="for people only")
    each["answer"].add_argument("comment", type=int, metavar="N")
    each["answer"].add_argument("answer", nargs="?", default="", metavar="TEXT")
    each["answer"].add_argument(
        "--state", default="done", choices=("done", "declined", "open"), help="default: done"
    )
    add = each["export"].add_argument
    add("-v", "--version", type=int, metavar="N", help="default: the next, once replies came")
    add("--tree", metavar="NAME", help="for the prefix, such as net-next")
    add("--title", default="", metavar="TEXT", help="the cover letter's subject")
    add("--blurb", default="", metavar="TEXT", help="what the series is for")
    add("--to", action="append", default=[], metavar="ADDRESS", help="add a recipient")
    add("--cc", action="append", default=[], metavar="ADDRESS", help="add a copy")
    add("--rfc", action="store_true", help="put RFC in the prefix")
    add("--no-cover", dest="cover", action="store_false", help="for a lone patch")


def add_message_flags(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument("-F", "--file", metavar="FILE", help="the commit message; - is stdin")
    group.add_argument("-m", "--message", metavar="TEXT", help="the commit message")
    return group


def add_draft_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a drafted message").add_argument
    add("--summary", default="", metavar="TEXT", help="without it, the model writes the message")
    add("--why", default="", metavar="TEXT", help="the body, or a hint for the model")
    add("--report", type=int, metavar="N", help="the bug report that it fixes")
    add("--fixes", default="", metavar="COMMIT", help="or auto, or none")


def message_of(options: argparse.Namespace) -> str:
    if options.file is None:
        return _draft(options) if options.message is None else str(options.message)
    try:
        return read_bytes(options.file).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise KhtuiError(f"{options.file} is not UTF-8 text. Save it as UTF-8.") from None


def run(options: argparse.Namespace) -> int:
    if options.action == "address":
        return _address(options)
    result = _HANDLERS[options.action](options)
    text = as_text(result).removesuffix("\n")
    respond(options, {"text": result} if isinstance(result, str) else result, text)
    return exit_status([result.verdict]) if isinstance(result, Export) else PASSED


def _forward(result: type, options: argparse.Namespace, person: bool = False) -> object:
    """Call the action's operation, whose arguments are named as its flags are."""
    client = connect(person=person)
    arguments = given(options, *(vars(options).keys() - {"action", "json"}))
    if "paths" in arguments:
        arguments["paths"] = from_here(client.location.root, options.paths)
    return client.call(f"series_{options.action}", result, **arguments)


def _draft(options: argparse.Namespace) -> str:
    client = connect()
    arguments = given(options, "summary", "why", "report", "fixes", "entry")
    paths = from_here(client.location.root, options.paths)
    return client.call("series_draft", str, paths=paths, **arguments)


def _reword(options: argparse.Namespace) -> Series:
    from khtui.series.messages import persons_tags  # slow to import

    message, patch = message_of(options), given(options, "patch", "series")
    added = persons_tags(message) - persons_tags(connect().call("series_message", str, **patch))
    person = bool(added) and confirmed("\n".join([*sorted(added), "Do you vouch for adding this?"]))
    return connect(person=person).call("series_reword", Series, message=message, **patch)


def _fix_up(options: argparse.Namespace) -> object:
    if options.patch and not options.patch.isdecimal():  # paths were given without N
        options.patch, options.paths = None, [options.patch, *options.paths]
    return _forward(Series, options)


def _sign_off(options: argparse.Namespace) -> object:
    if not confirmed("Have you read the patches, and do you certify the DCO for them?"):
        raise Refused("Not signed off: only a person at a terminal can, by answering yes.")
    return _forward(Series, options, person=True)


def _tags(options: argparse.Namespace) -> object:
    questions = {
        "Keep review tags on patches that changed since they were given?": options.changed_too,
        "Add the sign-offs that came by mail?": options.signoffs_too,
    }
    asked = [question for question, wanted in questions.items() if wanted]
    return _forward(Checklist, options, person=bool(asked) and all(map(confirmed, asked)))


def _import(options: argparse.Namespace) -> Checklist:
    with as_file(options.file) as file:
        return connect().call("series_import", Checklist, file=file, series=options.series)


def _replies(options: argparse.Namespace) -> str:
    files = connect().call("series_replies", list[str], **given(options, "folder", "series"))
    return "\n".join([*files, "Read and edit each draft, then send it with your own mailer."])


def _address(options: argparse.Namespace) -> int:
    from khtui.cli.headless import print_run

    client = connect()
    view = client.call("session_new", SessionView)
    client.send("series_address", session=view.id, series=options.series)
    return print_run(client, view, options.json, needs_change=False)


_HANDLERS: dict[str, Callable[[argparse.Namespace], object]] = {
    "draft": _draft,
    "reword": _reword,
    "reorder": partial(_forward, Series),
    "fixup": _fix_up,
    "signoff": _sign_off,
    "export": partial(_forward, Export),
    "import": _import,
    "comments": partial(_forward, Checklist),
    "answer": partial(_forward, str),
    "replies": _replies,
    "tags": _tags,
}
