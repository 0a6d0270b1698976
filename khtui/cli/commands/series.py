"""`khtui series`"""

import argparse
from pathlib import Path
from typing import get_args

from khtui import api
from khtui.cli.arguments import add_actions, add_task_type_flag
from khtui.cli.commands import series_mail, series_shape
from khtui.cli.common import COULD_NOT_RUN, FAILED, PASSED, connect, exit_status, respond
from khtui.core.errors import KhtuiError
from khtui.series.model import Series
from khtui.verify.report import Evidence

_ACTIONS = {
    "list": "show the series, their evidence and their drift (the default)",
    "new": "start a series: a branch of that name",
    "adopt": "make an existing branch a series, and verify each commit",
    "commit": "guard, verify and queue what is staged, or else the uncommitted change",
    "proposal": "show the patches that the agent proposes, or queue them",
    "rebase": "move a series onto its base's new tip, and verify it again",
    "verify": "verify each patch on its own parent",
    "finish": "mark a series done, and release its files",
    "abandon": "give a series up, and release its files",
    **series_shape.ACTIONS,
    **series_mail.ACTIONS,
}
_STATUSES = {"queued": PASSED, "incomplete": COULD_NOT_RUN, "short": COULD_NOT_RUN}


def configure(parser: argparse.ArgumentParser) -> None:
    each = add_actions(parser, _ACTIONS)
    each["list"].add_argument("--all", action="store_true", help="closed ones too")
    each["new"].add_argument("name")
    each["new"].add_argument("--base", default="HEAD", metavar="REF", help="default: HEAD")
    each["new"].add_argument("--no-switch", action="store_true", help="stay on the current branch")
    for name in ("rebase", "verify", "finish", "abandon"):
        each[name].add_argument("name", nargs="?", help="default: the checked-out or only one")
    each["rebase"].add_argument("--onto", metavar="REF", help="default: where it started")
    each["rebase"].add_argument("--no-verify", action="store_true", help="leave the evidence stale")
    each["adopt"].add_argument("name", nargs="?", default="", help="default: the current branch")
    each["adopt"].add_argument("--base", default="", metavar="REF", help="what it grew from")
    each["adopt"].add_argument("--no-verify", action="store_true", help="leave it unverified")
    series_mail.configure(each)
    series_shape.configure(each)
    for name in ("adopt", "commit"):
        series_shape.add_hold_flag(each[name])
    judging = ("commit", "adopt", "rebase", "verify", "export", "proposal")
    for name in (*judging, *(series_shape.ACTIONS.keys() - {"draft", "reword"})):
        each[name].add_argument(
            "--require", choices=get_args(Evidence), help="refuse a patch with less evidence"
        )
    proposal = each["proposal"]
    proposal.add_argument("session", nargs="?", help="default: the one used last")
    proposal.add_argument("--queue", action="store_true", help="queue them, in order")
    proposal.add_argument("--series", metavar="NAME", help="default: the checked-out or only one")
    commit = each["commit"]
    message = series_shape.add_message_flags(commit)
    message.add_argument("--draft", action="store_true", help="have the message drafted")
    series_shape.add_draft_flags(commit)
    series_shape.add_choice_flags(commit)
    commit.add_argument("--series", metavar="NAME", help="default: the checked-out or only one")
    commit.add_argument("--entry", type=int, metavar="ID", help="queue this ledger entry's patch")
    add_task_type_flag(commit)
    commit.add_argument("--accept-incomplete", default="", metavar="REASON", help="for people only")


def run(options: argparse.Namespace) -> int:
    if options.action in series_mail.ACTIONS:
        return series_mail.run(options)
    if options.action in series_shape.ACTIONS:
        return series_shape.run(options)
    if options.action == "commit":
        return _commit(options)
    if options.action == "proposal":
        return _proposal(options)
    if options.action in (None, "list"):
        closed_too = getattr(options, "all", False)
        found = connect().invoke(api.series_list, closed_too=closed_too)
        text = "\n".join(each.render() for each in found)
        return respond(
            options, {"series": found}, text or "No series is open: khtui series new NAME"
        )
    series = _changed(options)
    verified = options.action == "verify" or not getattr(options, "no_verify", True)
    verdicts = [patch.verdict for patch in series.patches if verified and not patch.is_empty]
    return respond(options, series, status=exit_status(verdicts))


def _changed(asked: argparse.Namespace) -> Series:
    invoke = series_shape.client_for(asked).invoke
    match asked.action:
        case "new":
            return invoke(api.series_new, asked.name, asked.base, switch=not asked.no_switch)
        case "adopt":
            return invoke(
                api.series_adopt, asked.name, asked.base, not asked.no_verify, asked.override_hold
            )
        case "rebase":
            return invoke(api.series_rebase, asked.name, asked.onto, verify=not asked.no_verify)
        case "verify":
            return invoke(api.series_verify, asked.name)
    return invoke(api.series_finish if asked.action == "finish" else api.series_abandon, asked.name)


def _commit(options: argparse.Namespace) -> int:
    if not options.draft and (options.summary or options.why or options.report or options.fixes):
        raise KhtuiError("--summary, --why, --report and --fixes go with --draft, not -F or -m.")
    given = series_shape.given_message(options)
    start = series_shape.drafted(options, outline=not options.draft) if given is None else given
    in_editor = options.edit or (given is None and not options.draft)
    questions = ["Queue it even if the evidence is incomplete?"] * bool(options.accept_incomplete)
    paths, lines = series_shape.chosen(options)
    with series_shape.writing(start, in_editor) as (message, kept):
        admission = series_shape.client_for(options, *questions).invoke(
            api.series_commit,
            message=message,
            paths=paths,
            lines=lines,
            leave_out=str(Path(options.file).resolve()) if options.file else "",
            series=options.series,
            entry=options.entry,
            task_type=options.task_type,
            accept_incomplete=options.accept_incomplete,
            override_hold=options.override_hold,
        )
    if kept and admission.verdict != "queued":
        series_shape.say_kept(kept)
    return respond(options, admission, status=_STATUSES.get(admission.verdict, FAILED))


def _proposal(options: argparse.Namespace) -> int:
    invoke = series_shape.client_for(options).invoke
    if not (session := options.session or next((row.id for row in invoke(api.session_list)), "")):
        raise KhtuiError("There is no session yet.")
    if not options.queue:
        proposed = invoke(api.session_proposal, session)
        messages = (f"\n{row.message}" for row in proposed.patches)
        return respond(options, proposed, "\n".join([proposed.render(), *messages]))
    outcomes = invoke(api.session_queue, session, options.series)
    text = "\n".join(each.render() for each in outcomes)
    status = _STATUSES.get(outcomes[-1].verdict, FAILED)
    return respond(options, {"admissions": outcomes}, text, status)
