"""What is still needed.

Ids are found as text, wherever they stand, so a damaged line or a new kind of record keeps its own.
"""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from khtui.agent.records import Edited
from khtui.agent.transcript import FILE_NAME, Transcript
from khtui.core.project import Project
from khtui.pipeline.model import LIVE
from khtui.storage.rows import paged, tables

_OBJECT_ID = re.compile(rb"[0-9a-f]{40,}")
_NAMING_NO_CONTENT = {"requests", "request_parts", "audit", "memory_events", "verify_results"}
_JOB = re.compile(rb'"job":"(\w+)"|/logs/(\w+)\.')
_REPRODUCER = re.compile(rb"/reproducers/([0-9a-f]{16})/")


class Needs:
    def __init__(self, project: Project, since: float) -> None:
        self._project = project
        store, places = project.store, ", ".join("?" * len(LIVE))
        unfinished = store.query(
            "SELECT session FROM pipeline_sessions "
            f"WHERE pipeline IN (SELECT pipeline FROM board WHERE state IN ({places}))",
            LIVE,
        )
        self.sessions_at_work: set[str] = {row[0] for row in unfinished}
        """Those of a pipeline that has an unfinished task."""
        used = store.query("SELECT id FROM sessions WHERE updated >= ?", [since])
        recent = self.sessions_at_work | {row[0] for row in used}
        self._recent: list[Path] = []
        self._old: list[Path] = []
        for folder in (project.state_dir / "sessions").glob("*/"):
            if (file := folder / FILE_NAME).exists():
                is_recent = folder.name in recent or file.stat().st_mtime >= since
                (self._recent if is_recent else self._old).append(file)

    def objects(self) -> set[str]:
        """The ids that the store and the recent sessions name."""
        needed: set[str] = set()
        for table in set(tables(self._project.store)) - _NAMING_NO_CONTENT:
            for row in paged(self._project, table):
                needed.update(*(_ids(value) for value in row if isinstance(value, str | bytes)))
        for file in self._recent:
            needed.update(*map(_ids, self._lines(file)))
        for file in self._old:  # one that a crash left open is read by the next message
            watches = [line for line in self._lines(file) if b'"type":"changing"' in line]
            needed.update(*map(_ids, watches[-1:]))
        return needed

    def undo_lost_with(self, doomed: set[str]) -> Iterator[Transcript]:
        """The old sessions that hold an edit of which one of these is a side."""
        for file in self._old if doomed else ():
            if any(not doomed.isdisjoint(_ids(line)) for line in self._lines(file)):
                transcript = Transcript(file.parent)
                edits = (each for each in transcript.records if isinstance(each, Edited))
                if any(side and side[1] in doomed for e in edits for side in (e.before, e.after)):
                    yield transcript

    def jobs(self) -> set[str]:
        """Those whose logs back the evidence for an open series."""
        rows = self._project.store.query(
            "SELECT json FROM ledger JOIN ledger_evidence USING (id) WHERE tree != '' AND tree IN "
            "(SELECT tree FROM ledger JOIN series ON series = name WHERE state = 'open')"
        )
        return {b"".join(found).decode() for row in rows for found in _JOB.findall(row[0])}

    def reproducers(self) -> set[str]:
        """Those that a bug report or a ledger entry names."""
        rows = chain(paged(self._project, "reports"), paged(self._project, "ledger_evidence"))
        return {found.decode() for row in rows for found in _REPRODUCER.findall(row["json"])}

    def _lines(self, file: Path) -> Iterator[bytes]:
        self._project.closing.check()
        with file.open("rb") as lines:
            yield from lines


def _ids(text: str | bytes) -> list[str]:
    data = text.encode() if isinstance(text, str) else text
    return [found.decode() for found in _OBJECT_ID.findall(data)]
