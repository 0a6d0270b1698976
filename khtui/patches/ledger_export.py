"""The ledger as files: one for programs and one for people."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from khtui.core.call import Call
from khtui.core.files import write_atomically
from khtui.core.text import printable
from khtui.patches.entries import Entry
from khtui.patches.ledger import Filter, Ledger
from khtui.patches.queue import Queue
from khtui.patches.series import Series, render_marks

_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~]")


def export(call: Call, folder: Path, only: Filter) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    data, page = folder / "patch_ledger.jsonl", folder / "progress.md"
    draft = data.with_suffix(".part")
    verdicts: Counter[str] = Counter()
    rows = []
    try:
        with draft.open("wb") as file:
            for entry in call.part(Ledger).entries(only):
                call.cancel.check()
                file.write(msgspec.json.encode(entry) + b"\n")
                rows.append(_entry_row(entry))
                verdicts[entry.verdict] += entry.kind == "attempt"
        draft.replace(data)
    finally:
        draft.unlink(missing_ok=True)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in (+verdicts).most_common())
    lines = ["# Progress", "", f"Attempts: {tally or 'none'}. ✓ passed, ✗ failed, - not run.", ""]
    for series in call.part(Queue).all(closed_too=True):
        lines += _series_section(series) if only.series in (None, series.name) else []
    columns = ("#", "time (UTC)", "kind", "verdict", "levels", "what", "session", "details")
    lines += ["## Ledger", "", _row(*columns), "|---" * len(columns) + "|", *rows, ""]
    write_atomically(page, "\n".join(lines).encode(), mode=0o644)
    return [str(data), str(page)]


def _series_section(series: Series) -> Iterator[str]:
    yield from (f"## Series {_text(series.name)} ({series.state})", "")
    moved = f", which has moved by {series.drift.commits} commits since" if series.drift else ""
    yield from (f"Based on {series.base[:12]} of {_text(series.upstream)}{moved}.", "")
    if series.patches:
        yield from (_row("commit", "subject", "verdict", "levels", "evidence"), "|---" * 5 + "|")
        for p in series.patches:
            yield _row(p.commit[:12], p.subject, p.verdict, render_marks(p.marks), p.evidence)
        yield ""


def _entry_row(entry: Entry) -> str:
    details = [finding.render() for finding in entry.guards.findings] if entry.guards else []
    if report := entry.report:
        details += [f"{f.tool} {f.path}:{f.line}: {f.message}" for f in report.findings if f.fails]
        details += report.gaps
        configurations = {check.configuration for check in report.checks} - {""}
        details.append(", ".join([*sorted(configurations), *report.toolchain.values()]))
    details += [entry.facts[key] for key in entry.facts if key == "reason" or "accepted" in key]
    when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(entry.time))
    said = "; ".join(detail[:200] for detail in details[:8] if detail)
    marks = render_marks(entry.marks)
    return _row(
        str(entry.id),
        when,
        entry.kind,
        entry.verdict,
        marks,
        entry.title,
        entry.session or "",
        said,
    )


def _row(*cells: str) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(printable(text).split()))
