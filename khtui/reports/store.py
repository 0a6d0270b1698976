"""The reports of a repository, and the reproducers attached to them."""

import hashlib
import re
from pathlib import Path

import msgspec

from khtui.core.errors import KhtuiError
from khtui.core.files import write_atomically
from khtui.core.phrases import from_phrased_json, phrase, to_builtins, to_phrased_json
from khtui.core.project import Project
from khtui.reports.model import BugReport
from khtui.settings.guest import GuestSettings
from khtui.verify.guest.payload import kept_reproducers, read_reproducer
from khtui.verify.report import Outcome


class Reports:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._store = project.store

    def save(self, report: BugReport) -> BugReport:
        with self._store.transaction() as db:
            if not report.id:
                report.id = db.execute("SELECT coalesce(max(id), 0) + 1 FROM reports").fetchone()[0]
            row = (report.id, report.session, to_phrased_json(report))
            db.execute("INSERT OR REPLACE INTO reports VALUES (?, ?, ?)", row)
        return report

    def all(self) -> list[BugReport]:
        """Return every report, newest first."""
        return self._where("1")

    def get(self, number: int | None) -> BugReport:
        """Return the report of this number, or the newest for None."""
        if found := self._where("id = coalesce(?, (SELECT max(id) FROM reports))", number):
            return found[0]
        which = phrase("report {0}", number) if number else phrase("report yet")
        raise KhtuiError("There is no {0}. Import one: khtui report FILE", which)

    def of_session(self, session: str | None) -> BugReport | None:
        return next(iter(self._where("session = ?", session)), None)

    def keep(self, file: Path) -> str:
        """Copy a reproducer to where nothing edits it, so that evidence names just what ran."""
        content = read_reproducer(file)
        copy = (
            kept_reproducers(self._project) / hashlib.sha256(content).hexdigest()[:16] / file.name
        )
        write_atomically(copy, content)
        return str(copy)

    def _where(self, condition: str, *values: object) -> list[BugReport]:
        rows = self._store.query(
            f"SELECT json FROM reports WHERE {condition} ORDER BY id DESC", values
        )
        reports = [from_phrased_json(row[0], BugReport) for row in rows]
        for report in reports:
            if report.reproducer:  # the repository may have been moved since
                kept = Path(report.reproducer).parts[-2:]
                report.reproducer = str(kept_reproducers(self._project).joinpath(*kept))
        return reports


def guest_reproducing(guest: GuestSettings, report: BugReport) -> GuestSettings:
    """Return the guest that runs the report's reproducer, with the sanitizer that reported."""
    changed = msgspec.structs.replace(
        guest,
        reproducer=report.reproducer,
        kunit=report.kunit,
        options=sorted({*guest.options, *report.options}),
        kasan=guest.kasan or report.kasan,
        lockdep=guest.lockdep or report.lockdep,
    )
    try:  # checked as a settings file's are
        return msgspec.convert(to_builtins(changed), GuestSettings)
    except msgspec.ValidationError as error:
        raise KhtuiError("Bad reproducer: {0}", str(error).replace("$.", "")) from None


def symptom_differs(report: BugReport, before: Outcome) -> str:
    """Return a warning if the reproducer's failure on the base names none of the suspects."""
    blamed = [frame.function for frame in report.suspects[:3]]
    seen = {*before.functions, *re.findall(r"\w+", before.symptom)}
    if before.state != "fail" or report.kunit or not blamed or seen.intersection(blamed):
        return ""
    return phrase(
        "Its failure on the base does not name {0}, so it may not be the reported bug.", blamed[0]
    )
