"""The actions of `khtui series` that take a series to the list and back."""

import argparse
from collections.abc import Callable, Mapping

from khtui import api
from khtui.cli.arguments import as_file, full_path
from khtui.cli.commands.series_shape import client_for
from khtui.cli.common import confirmed, connect, exit_status, respond
from khtui.core.errors import Refused
from khtui.series.correspondence import Export

ACTIONS = {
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
    for name in ACTIONS:
        each[name].add_argument("--series", metavar="NAME", help="default: the checked-out one")
    for name in ("export", "replies"):
        each[name].add_argument(
            "-o", dest="folder", type=full_path, metavar="DIR", help="where to write the mail"
        )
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
    invoke, series = client_for(asked).invoke, asked.series
    match asked.action:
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
    "signoff": _sign_off,
    "tags": _tags,
}
"""The actions that ask a person."""
