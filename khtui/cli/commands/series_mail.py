"""The actions of `khtui series` that take a series to the list and back."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

from khtui import api
from khtui.cli.arguments import as_file, from_here, full_path, read_bytes
from khtui.cli.common import confirmed, connect, exit_status, respond
from khtui.core.errors import KhtuiError, Refused
from khtui.series.correspondence import Export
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
    add(
        "--found",
        action="append",
        default=[],
        metavar="[N:]TEXT",
        help="how the bug was found: of every patch, or of patch N",
    )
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


def required(options: argparse.Namespace) -> dict[str, str]:
    """The setting that `--require` stands for, if it was given."""
    wanted = getattr(options, "require", None)
    return {"series.require": wanted} if wanted else {}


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
    result = _ASKING.get(options.action, _act)(options)
    if isinstance(result, str):
        return respond(options, {"text": result}, result.removesuffix("\n"))
    return respond(
        options, result, status=exit_status([result.verdict] if isinstance(result, Export) else [])
    )


def _act(asked: argparse.Namespace) -> object:
    client = connect(required(asked))
    invoke, series = client.invoke, asked.series
    match asked.action:
        case "reorder":
            return invoke(api.series_reorder, asked.order, series)
        case "fixup":
            if asked.patch and not asked.patch.isdecimal():  # paths were given without N
                asked.patch, asked.paths = None, [asked.patch, *asked.paths]
            return invoke(
                api.series_fixup, asked.patch, series, from_here(client.location.root, asked.paths)
            )
        case "export":
            return invoke(
                api.series_export,
                folder=asked.folder,
                series=series,
                version=asked.version,
                tree=asked.tree,
                title=asked.title,
                blurb=asked.blurb,
                to=asked.to,
                cc=asked.cc,
                rfc=asked.rfc,
                cover=asked.cover,
                found=asked.found,
            )
        case "import":
            with as_file(asked.file) as file:
                return invoke(api.series_import, file=file, series=series)
        case "answer":
            return invoke(api.series_answer, asked.comment, asked.state, asked.answer, series)
        case "replies":
            files = invoke(api.series_replies, folder=asked.folder, series=series)
            return "\n".join(
                [*files, "Read and edit each draft, then send it with your own mailer."]
            )
    return invoke(api.series_comments, series)


def _draft(asked: argparse.Namespace) -> str:
    client, entry = connect(), getattr(asked, "entry", None)
    paths = from_here(client.location.root, asked.paths)
    return client.invoke(
        api.series_draft, asked.summary, asked.why, entry, paths, asked.report, asked.fixes
    )


def _reword(options: argparse.Namespace) -> Series:
    from khtui.mail.messages import persons_tags  # slow to import

    message, patch, series = message_of(options), options.patch, options.series
    added = persons_tags(message) - persons_tags(
        connect().invoke(api.series_message, patch, series)
    )
    person = bool(added) and confirmed("\n".join([*sorted(added), "Do you vouch for adding this?"]))
    return connect(person=person).invoke(api.series_reword, message, patch, series)


def _sign_off(options: argparse.Namespace) -> object:
    if not confirmed("Have you read the patches, and do you certify the DCO for them?"):
        raise Refused("Not signed off: only a person at a terminal can, by answering yes.")
    return connect(person=True).invoke(api.series_signoff, options.series, options.patches)


def _tags(options: argparse.Namespace) -> object:
    questions = {
        "Keep review tags on patches that changed since they were given?": options.changed_too,
        "Add the sign-offs that came by mail?": options.signoffs_too,
    }
    asked = [question for question, wanted in questions.items() if wanted]
    client = connect(person=bool(asked) and all(map(confirmed, asked)))
    return client.invoke(api.series_tags, options.series, options.changed_too, options.signoffs_too)


def _address(options: argparse.Namespace) -> int:
    from khtui.cli.headless import print_run

    client = connect()
    view = client.invoke(api.session_new)
    client.invoke(api.series_address, session=view.id, series=options.series)
    return print_run(client, view, options.json, needs_change=False)


_ASKING: dict[str, Callable[[argparse.Namespace], object]] = {
    "draft": _draft,
    "reword": _reword,
    "signoff": _sign_off,
    "tags": _tags,
}
"""The actions that may ask a person or a model."""
