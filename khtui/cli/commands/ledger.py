"""`khtui ledger`"""

import argparse
import time
from datetime import datetime
from typing import Any

from khtui import api
from khtui.cli.arguments import full_path
from khtui.cli.common import confirmed, connect, respond
from khtui.core.errors import KhtuiError
from khtui.ledger.entries import Entry, Row
from khtui.series.model import render_marks

_FILTERS = {
    "kind": "such as attempt, guard, queued, series, report, review, waiver or rule",
    "verdict": "such as pass, fail, incomplete, review or reject",
    "session": "a session's id",
    "series": "a series' name",
    "path": "a file, or a folder above it",
    "text": "part of the title or of a file's name",
}
_ACTIONS = ("list", "show", "export", "dismiss")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=_ACTIONS)
    parser.add_argument("id", nargs="?", type=int, help="for show and dismiss: the entry's number")
    parser.add_argument("--reason", help="for dismiss: why its failure says nothing of the change")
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
    if options.action in ("show", "dismiss") and options.id is None:
        raise KhtuiError(f"Give the entry's number: khtui ledger {options.action} ID")
    if options.action == "dismiss":
        if not (options.reason or "").strip():
            raise KhtuiError("Setting a failure aside needs a reason: add --reason TEXT.")
        client = connect(person=confirmed(f"Set aside the failure in entry {options.id}?"))
        entry = client.invoke(api.ledger_dismiss, options.id, options.reason)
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


def _date(text: str) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2025-06-30") from None


def _line(row: Row) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(row.time))
    title = " ".join(row.title.split())
    return f"{row.id:>5} {when} {row.kind:11} {row.verdict:10} {render_marks(row.marks):15} {title}"


def _whole(entry: Entry) -> str:
    facts = {"session": entry.session, "series": entry.series, "task type": entry.task_type}
    facts |= {"base": entry.base, "tree": entry.tree, **entry.facts}
    lines = [_line(entry).strip(), *(f"{name}: {value}" for name, value in facts.items() if value)]
    lines += [part.render() for part in (entry.guards, entry.report) if part]
    return "\n".join([*lines, "", entry.diff]).rstrip("\n")
