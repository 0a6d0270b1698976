"""The ledger and each series' state as files: one for programs and one for people."""

import hashlib
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import to_json
from khtui.core.text import decode, printable
from khtui.kernel.diffs import LEFT_OUT
from khtui.kernel.git import Git, GitError
from khtui.kernel.writing import Writer
from khtui.ledger.entries import Entry, with_evidence
from khtui.ledger.store import Filter, Ledger, without_keys
from khtui.series.model import Series, render_marks
from khtui.series.queue import Queue

_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~]")
_PAGE_START = b"# Progress\n\nAttempts: "
_OUTPUT_LINES = 200
_SEAL = b"<!-- khtui ledger export "


def export(call: Call, folder: Path, only: Filter) -> list[str]:
    """Write both files, and return their paths. Only an earlier export is replaced, and kept."""
    folder = folder.resolve()
    data, page = folder / "patch_ledger.jsonl", folder / "progress.md"
    for file, is_ours in ((data, _is_our_data), (page, _is_our_page)):
        if os.path.lexists(file) and not (file.is_file() and is_ours(file)):
            raise KhtuiError("{0} was edited, or is not khtui's. Move it, or use another -o.", file)
    folder.mkdir(parents=True, exist_ok=True)
    verdicts: Counter[str] = Counter()
    rows, trials = [], list[str]()
    with tempfile.TemporaryDirectory(dir=folder, prefix=".khtui-") as scratch:
        draft = Path(scratch, data.name)
        with draft.open("wb") as lines_out:  # it may not fit in memory
            for entry in call.part(Ledger).entries(only):
                call.cancel.check()
                lines_out.write(to_json(_unabridged(call, entry)) + b"\n")
                rows.append(_entry_row(entry))
                trials += _trial_section(entry) if entry.kind == "attempt" else []
                verdicts[entry.verdict] += entry.kind == "attempt"
        call.part(Writer).keep([str(data)], "ledger export")
        draft.replace(data)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in (+verdicts).most_common())
    lines = ["# Progress", "", f"Attempts: {tally or 'none'}. ✓ passed, ✗ failed, - not run.", ""]
    for series in call.part(Queue).all(closed_too=True):
        lines += _series_section(series) if only.series in (None, series.name) else []
    columns = ("#", "time (UTC)", "kind", "verdict", "levels", "what", "session", "details")
    lines += ["## Ledger", "", _row(*columns), "|---" * len(columns) + "|", *rows, "", *trials]
    call.part(Writer).write_file(page, _sealed("\n".join([*lines, ""]).encode()), "ledger export")
    return [str(data), str(page)]


def _unabridged(call: Call, entry: Entry) -> Entry:
    if LEFT_OUT in entry.diff:
        with suppress(GitError):
            entry.diff = decode(call.part(Git).diff(entry.base, entry.tree))
    entry.diff = without_keys(entry.diff)
    return entry


def _sealed(page: bytes) -> bytes:
    return page + _SEAL + hashlib.sha256(page).hexdigest()[:16].encode() + b" -->\n"


def _is_our_page(file: Path) -> bool:
    """Whether it is an unedited export. 0.2.0 wrote no seal."""
    content = file.read_bytes()
    page, seal, _ = content.rpartition(_SEAL)
    return content == _sealed(page) if seal else content.startswith(_PAGE_START)


def _is_our_data(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(re.match(rb'\{"id":\d+,"time":|\Z', opened.read(64)))


def _series_section(series: Series) -> Iterator[str]:
    yield from (f"## Series {_text(series.name)} ({series.state})", "")
    moved = f", which has moved by {series.drift.commits} commits since" if series.drift else ""
    yield from (f"Based on {series.base[:12]} of {_text(series.upstream)}{moved}.", "")
    if series.patches:
        yield from (_row("commit", "subject", "verdict", "levels", "evidence"), "|---" * 5 + "|")
        for p in series.patches:
            verdict = with_evidence(p.verdict, p.rests_on)
            yield _row(p.commit[:12], p.subject, verdict, render_marks(p.marks), p.evidence)
        yield ""


def _trial_section(entry: Entry) -> Iterator[str]:
    if entry.guest and entry.guest.trial and entry.report:
        tried = entry.report.reproduction
        said = [*(tried.rows() if tried else [])]
        said += [line for each in entry.report.outputs for line in each.render(_OUTPUT_LINES)]
        yield from (f"## The trial of entry {entry.id}", "")
        for block in (entry.guest.trial.rstrip("\n"), "\n".join(said)):
            # Indented, no line of it can end the block.
            yield from (*(f"    {line}" for line in printable(block).split("\n")), "")


def _entry_row(entry: Entry) -> str:
    details = [finding.render() for finding in entry.guards.findings] if entry.guards else []
    if report := entry.report:
        details += [f"{f.tool} {f.path}:{f.line}: {f.message}" for f in report.findings if f.fails]
        details += [*report.gaps, *(report.reproduction.rows() if report.reproduction else [])]
        configurations = {check.configuration for check in report.checks} - {""}
        details.append(", ".join([*sorted(configurations), *report.toolchain.values()]))
    details += filter(None, [entry.known.reason, entry.known.accepted])
    when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(entry.time))
    said = "; ".join(detail[:200] for detail in details[:8] if detail)
    marks, session = render_marks(entry.marks), entry.session or ""
    return _row(str(entry.id), when, entry.kind, entry.verdict, marks, entry.title, session, said)


def _row(*cells: str) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(printable(text).split()))
