"""`khtui ledger`"""

import argparse
import time
from datetime import datetime

from khtui.cli.arguments import (
    full_path,
)
from khtui.cli.common import PASSED, add_json_flag, confirmed, connect, respond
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
    add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    client, only = connect(), {name: getattr(options, name) for name in (*_FILTERS, "since")}
    result: object
    if options.action in ("show", "dismiss") and options.id is None:
        raise KhtuiError(f"Give the entry's number: khtui ledger {options.action} ID")
    if options.action == "dismiss":
        if not (options.reason or "").strip():
            raise KhtuiError("Setting a failure aside needs a reason: add --reason TEXT.")
        client = connect(person=confirmed(f"Set aside the failure in entry {options.id}?"))
        result = client.call("ledger_dismiss", Entry, id=options.id, reason=options.reason)
        text = "Set aside. Verify the change again."
    elif options.action == "show":
        result = entry = client.call("ledger_entry", Entry, id=options.id)
        text = _whole(entry)
    elif options.action == "export":
        folder = options.output or None
        paths = client.call("ledger_export", list[str], folder=folder, only=only)
        result, text = {"files": paths}, "\n".join(paths)
    else:
        page = {"limit": options.limit, "before": options.before}
        rows = client.call("ledger_list", list[Row], **page, **only)
        result, text = {"entries": rows}, "\n".join(map(_line, rows)) or "No entries."
        if len(rows) == options.limit:
            text += f"\nFor older ones, add --before {rows[-1].id}"
    respond(options, result, text)
    return PASSED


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
