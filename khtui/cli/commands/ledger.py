"""`khtui ledger`"""

import argparse
import sys
import time
from datetime import datetime
from typing import Any

from khtui import api
from khtui.cli.arguments import full_path
from khtui.cli.common import COULD_NOT_RUN, PASSED, confirmed, connect, note, respond
from khtui.core.errors import KhtuiError, Refused
from khtui.ledger.entries import Entry, Listed, with_evidence
from khtui.series.model import render_marks

_FILTERS = {
    "kind": "such as attempt, guard, queued, series, report, review, waiver, look or rule",
    "verdict": "such as pass, fail, incomplete, review or reject",
    "session": "a session's id",
    "series": "a series' name",
    "path": "a file, or a folder above it",
    "text": "part of the title or of a file's name",
}
_ACTIONS = ("list", "show", "trial", "export", "dismiss", "confirm", "detach")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=_ACTIONS)
    parser.add_argument("id", nargs="?", type=int, help="the entry's number")
    parser.add_argument(
        "why",
        nargs="?",
        metavar="REASON",
        help="for dismiss, confirm and detach; the ledger keeps it",
    )
    parser.add_argument("--reason", help="the same as REASON")
    parser.add_argument("--kunit", action="store_true", help="for trial: as a patch for the kernel")
    for name, text in _FILTERS.items():
        parser.add_argument(f"--{name}", help=text)
    parser.add_argument("--since", type=_date, metavar="DATE", help="such as 2025-06-30")
    parser.add_argument("--limit", type=int, default=50, metavar="N", help="default: 50")
    parser.add_argument("--before", type=int, metavar="ID", help="only entries older than this one")
    parser.add_argument(
        "-o", "--output", type=full_path, metavar="DIR", help="for export; default: in .git/khtui"
    )


def run(options: argparse.Namespace) -> int:
    client, limit = connect(), options.limit
    if options.action not in ("list", "export") and options.id is None:
        raise KhtuiError(f"Give the entry's number: khtui ledger {options.action} ID")
    if options.kunit and options.action != "trial":
        raise KhtuiError("--kunit goes with: khtui ledger trial ID")
    reason = (options.why or options.reason or "").strip()
    if options.action == "trial":
        return _trial(options)
    if options.action == "confirm":
        return _confirm(options, reason)
    if options.action == "detach":
        return _detach(options, reason)
    if options.action == "dismiss":
        if not reason:
            raise KhtuiError("Setting a failure aside needs a reason: add --reason TEXT.")
        client = connect(person=confirmed(f"Set aside the failure in entry {options.id}?"))
        entry = client.invoke(api.ledger_dismiss, options.id, reason)
        return respond(options, entry, "Set aside. Verify the change again.")
    if options.action == "show":
        entry = client.invoke(api.ledger_entry, options.id)
        return respond(options, entry, _whole(entry))
    if options.action == "export":
        only: Any = {name: getattr(options, name) for name in (*_FILTERS, "since")}
        paths = client.invoke(api.ledger_export, folder=options.output or None, only=only)
        return respond(options, {"files": paths}, "\n".join(paths))
    rows = client.invoke(
        api.ledger_list,
        limit=limit,
        before=options.before,
        kind=options.kind,
        verdict=options.verdict,
        session=options.session,
        series=options.series,
        path=options.path,
        text=options.text,
        since=options.since,
    )
    older = f"\nFor older ones, add --before {rows[-1].id}" if len(rows) == limit else ""
    return respond(options, {"entries": rows}, "\n".join(map(_line, rows)) + older or "No entries.")


def _trial(options: argparse.Namespace) -> int:
    if not options.kunit:
        text = connect().invoke(api.ledger_trial, options.id)
        return _print_file(options, {"trial": text}, text, PASSED)
    made = connect().invoke(api.ledger_kunit, options.id)
    status = _print_file(options, made, made.patch, COULD_NOT_RUN if made.missing else PASSED)
    if made.missing:
        note(
            "\n  ".join(["This patch does not build until you make these changes:", *made.missing])
        )
    return status


def _print_file(options: argparse.Namespace, result: object, text: str, status: int) -> int:
    """Print text that is to be saved: exactly, unless a terminal would obey it."""
    if options.json or sys.stdout.isatty():
        return respond(options, result, text.removesuffix("\n"), status)
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
    return status


def _confirm(options: argparse.Namespace, reason: str) -> int:
    if not reason:
        raise KhtuiError(f"Say why it is the right cure: khtui ledger confirm {options.id} REASON")
    if doubt := connect().invoke(api.ledger_entry, options.id).waits_for:
        note(f"It may only avoid the failing code: {doubt}")
    if not confirmed(
        f"Have you read the change in entry {options.id}, and does it cure the cause?"
    ):
        raise Refused("Not confirmed: only a person at a terminal can, by answering yes.")
    client = connect(person=True)
    look = client.invoke(api.ledger_confirm, options.id, reason)
    report = client.invoke(api.ledger_entry, look.id).report
    return respond(options, look, f"Confirmed. {report.closing if report else ''}")


def _detach(options: argparse.Namespace, reason: str) -> int:
    if not reason:
        raise KhtuiError(f"Say why: khtui ledger detach {options.id} REASON")
    if not confirmed(f"Take the trial and the sweep off the change in entry {options.id}?"):
        raise Refused("Not detached: only a person at a terminal can, by answering yes.")
    client = connect(person=True)
    entry = client.invoke(api.ledger_detach, options.id, reason)
    report = client.invoke(api.ledger_entry, entry.id).report
    text = "Detached."
    if report and report.verdict == "fail":
        text += f" A failure still stands. To set it aside: khtui ledger dismiss {entry.id} REASON"
    return respond(options, entry, text)


def _date(text: str) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2025-06-30") from None


def _line(row: Listed | Entry) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(row.time))
    title = " ".join(row.title.split())
    verdict = with_evidence(row.verdict, row.evidence)
    return f"{row.id:>5} {when} {row.kind:11} {verdict:11} {render_marks(row.marks):15} {title}"


def _whole(entry: Entry) -> str:
    facts = {"session": entry.session, "series": entry.series, "task type": entry.task_type}
    facts |= {"base": entry.base, "tree": entry.tree, **entry.facts}
    lines = [_line(entry).strip(), *(f"{name}: {value}" for name, value in facts.items() if value)]
    lines += [part.render() for part in (entry.guards, entry.report) if part]
    if entry.guest and entry.guest.trial:
        lines += ["", "The trial:", entry.guest.trial.rstrip("\n")]
    return "\n".join([*lines, "", entry.diff]).rstrip("\n")
