"""The actions of `khtui series` that take a series to the list and back."""

import argparse
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from khtui.agent.records import SessionView
from khtui.cli.common import PASSED, confirmed, connect, show, show_json
from khtui.cli.inputs import STATUS, as_file
from khtui.core.errors import KhtuiError, Refused
from khtui.core.operations import as_text
from khtui.patches.mail.model import Checklist, Export
from khtui.patches.series import Series

ACTIONS = {
    "draft": "print a drafted message for the uncommitted change",
    "reword": "give a patch another message",
    "reorder": "put the patches in another order, verifying each",
    "fixup": "fold the uncommitted change into a patch, verifying it and the later ones",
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
    for name in ("reword", "fixup"):
        each[name].add_argument("patch", type=int, nargs="?", metavar="N", help="default: the last")
    for name in ("draft", "fixup"):
        each[name].add_argument("paths", nargs="*", metavar="PATH", help="take only these")
    for name in ("export", "replies"):
        each[name].add_argument(
            "-o",
            dest="folder",
            default="",
            type=_full,
            metavar="DIR",
            help="where to write the mail",
        )
    add_message_flags(each["reword"])
    add_draft_flags(each["draft"])
    each["reorder"].add_argument("order", type=int, nargs="+", metavar="N", help="as: 2 1 3")
    each["signoff"].add_argument("patches", type=int, nargs="*", metavar="N", help="default: all")
    each["import"].add_argument("file", metavar="FILE", help="- is stdin")
    each["tags"].add_argument("--changed-too", action="store_true", help="for people only")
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


def drafted(options: argparse.Namespace) -> str:
    names = ("summary", "why", "report", "fixes", "paths", "entry")
    return connect().call("series_draft", str, **_given(options, *names))


def message_of(options: argparse.Namespace) -> str:
    if options.file is None:
        return drafted(options) if options.message is None else str(options.message)
    data = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise KhtuiError(f"{options.file} is not UTF-8 text. Save it as UTF-8.") from None


def run(options: argparse.Namespace, as_json: bool) -> int:
    if options.action == "address":
        return _address(options, as_json)
    special: dict[str, Callable[[argparse.Namespace], object]] = {
        "draft": drafted,
        "reword": _reword,
        "signoff": _sign_off,
        "import": _import,
        "replies": _replies,
    }
    result = special.get(options.action, _plain)(options)
    wrapped = {"text": result} if isinstance(result, str) else result
    show_json(wrapped) if as_json else show(as_text(result).removesuffix("\n"))
    return STATUS[result.verdict] if isinstance(result, Export) else PASSED


def _plain(options: argparse.Namespace) -> object:
    """The flags are named as the operation's arguments are."""
    kinds = {"export": Export, "comments": Checklist, "tags": Checklist, "answer": str}
    person = getattr(options, "changed_too", False) and confirmed(
        "Keep review tags on patches that changed since they were given?"
    )
    arguments = _given(options, *(vars(options).keys() - {"action", "json"}))
    kind: type = kinds.get(options.action, Series)
    return connect(person=person).call(f"series_{options.action}", kind, **arguments)


def _reword(options: argparse.Namespace) -> Series:
    arguments = _given(options, "patch", "series") | {"message": message_of(options)}
    try:
        return connect().call("series_reword", Series, **arguments)
    except KhtuiError as refusal:
        if not (str(refusal).startswith("Only a person") and confirmed(f"{refusal} Add it?")):
            raise
    return connect(person=True).call("series_reword", Series, **arguments)


def _sign_off(options: argparse.Namespace) -> Series:
    if not confirmed("Have you read the patches, and do you certify the DCO for them?"):
        raise Refused("Not signed off: only a person at a terminal can, by answering yes.")
    arguments = _given(options, "series", "patches")
    return connect(person=True).call("series_signoff", Series, **arguments)


def _import(options: argparse.Namespace) -> Checklist:
    with as_file(options.file) as file:
        return connect().call("series_import", Checklist, file=file, series=options.series)


def _replies(options: argparse.Namespace) -> str:
    files = connect().call("series_replies", list[str], **_given(options, "folder", "series"))
    return "\n".join([*files, "Read and edit each draft, then send it with your own mailer."])


def _address(options: argparse.Namespace, as_json: bool) -> int:
    from khtui.cli.headless import print_run

    client = connect()
    view = client.call("session_new", SessionView)
    client.send("series_address", session=view.id, series=options.series)
    return print_run(client, view, as_json)


def _given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if name in options}


def _full(name: str) -> str:
    return name and str(Path(name).expanduser().absolute())
