"""The weekly review: from repeated failures, rejections and successes to candidates."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.text import first_line
from khtui.ledger.entries import Entry
from khtui.ledger.store import Filter, Ledger
from khtui.memory import inbox
from khtui.memory.documents import compose
from khtui.memory.folder import INBOX, Memory
from khtui.memory.log import EventLog
from khtui.memory.model import MemoryChanged, Reviewed
from khtui.memory.symptoms import digest, is_khtuis_own, symptom

_SESSIONS_TO_REPEAT = 2
_SUCCESSES_FOR_A_SKILL = 3
_MOST_PER_REVIEW = 20
_EVIDENCE_SHOWN = 8
_DAY = 24 * 3600
_FILE = re.compile(r"(?<![\w/.-])(?:[\w-]+/)*[\w-]+\.(?:[chS]|rs|dtsi?|rst|yaml)\b")


class _Found(NamedTuple):
    key: str
    weight: int
    write: Callable[[], str]


@dataclass
class _Rejection:
    symptom: str
    rule: str
    entries: dict[str, str] = field(default_factory=dict)
    """A line of evidence for each session."""
    files: set[str] = field(default_factory=set)


def is_due(call: Call) -> bool:
    """Whether there is news, and a week has passed since the last review or the first event."""
    try:
        since, news = _since_last_review(call)
    except KhtuiError:
        return False  # the log reports its own trouble, and must not keep a session from starting
    return bool(news and time.time() - since >= call.settings.memory.review_days * _DAY)


def _since_last_review(call: Call) -> sqlite3.Row:
    return call.project.store.query(
        """SELECT ifnull((SELECT max(time) FROM memory_reviews),
                         (SELECT time FROM memory_events ORDER BY id LIMIT 1)),
                  (SELECT max(id) FROM memory_events) >
                  (SELECT ifnull(max(last_event), 0) FROM memory_reviews)"""
    )[0]


def review(call: Call) -> Reviewed:
    """Put new candidates in the inbox. A decided one returns only when its evidence has doubled."""
    memory, store = Memory(call), call.project.store
    events = call.part(EventLog).count()
    proposed = {row["key"]: row["weight"] for row in store.query("SELECT * FROM memory_proposed")}

    def is_news(found: _Found) -> bool:
        if found.key not in proposed:
            return True
        if found.key.startswith("skill") or memory.bytes_of(f"{INBOX}/{found.key}.md"):
            return False
        return bool(found.weight >= 2 * proposed[found.key])

    fresh = list(filter(is_news, (*_rejections(call), *_procedures(call), *_failures(call))))
    fresh.sort(key=lambda found: -found.weight)
    added = fresh[:_MOST_PER_REVIEW]
    for found in added:
        if memory.bytes_of(name := f"{INBOX}/{found.key}.md") is None:
            memory.write(name, found.write().encode())
    with store.transaction() as db:
        db.executemany("REPLACE INTO memory_proposed VALUES (?, ?)", [each[:2] for each in added])
        db.execute("INSERT INTO memory_reviews VALUES (?, ?)", (time.time(), events))
    call.project.events.emit(MemoryChanged())
    keys = [found.key for found in added]
    return Reviewed(events, keys, inbox.candidates(memory)[0], len(fresh) - len(added))


def _slices(call: Call) -> Iterator[tuple[str, str]]:
    """Ranges of digests, so that no query keeps a turn from the store for long."""
    for first in range(256):
        call.cancel.check()
        yield f"{first:02x}", f"{first:02x}g"


def _failures(call: Call) -> Iterator[_Found]:
    for bounds in _slices(call):
        for key, sessions, times, *example in call.project.store.query(
            """SELECT key, sessions, times, agent, tool, detail FROM (
                SELECT failure AS key, count(DISTINCT session) AS sessions, count(*) AS times,
                    max(id) AS id
                FROM memory_events WHERE failure >= ? AND failure < ?
                GROUP BY failure HAVING sessions >= ?
            ) JOIN memory_events USING (id)""",
            (*bounds, _SESSIONS_TO_REPEAT),
        ):
            if not is_khtuis_own(*example):
                write = partial(_failure, call, key, sessions, times)
                yield _Found(f"failure-{key}", sessions, write)


def _failure(call: Call, key: str, sessions: int, times: int) -> str:
    rows = call.project.store.query(
        "SELECT * FROM memory_events WHERE id IN (SELECT max(id) FROM memory_events "
        "WHERE failure = ? GROUP BY session ORDER BY session DESC LIMIT ?) ORDER BY id",
        (key, _EVIDENCE_SHOWN),
    )
    last = rows[-1]
    named = {path for row in rows for path in _FILE.findall(f"{row['subject']} {row['detail']}")}
    evidence = [
        f"Seen {times:,} times in {sessions:,} sessions.\n",
        *(f"{_cited(row)}: {row['tool']} {first_line(row['subject'], 120)}" for row in rows),
        "",
        *(f"    {line[:200]}" for line in last["detail"].strip().split("\n")[-12:]),
    ]
    said = symptom(last["tool"], last["subject"], last["detail"])
    return _pitfall(call, said, "", named, evidence)


def _rejections(call: Call) -> Iterator[_Found]:
    groups: dict[str, _Rejection] = {}
    wanted = (Filter(verdict="fail"), Filter(verdict="reject"), Filter(kind="turned_down"))
    for only in wanted:
        for entry in call.part(Ledger).entries(only):
            call.cancel.check()
            for said, rule, paths in _complaints(entry):
                group = groups.setdefault(digest(said), _Rejection(said, rule))
                group.files.update(paths)
                session = f", session {entry.session}" if entry.session else ""
                line = f"- {_day(entry.time)}{session}, ledger entry {entry.id}: {entry.title}"
                group.entries[entry.session or entry.tree or str(entry.id)] = line
    for key, group in groups.items():
        if (count := len(group.entries)) >= _SESSIONS_TO_REPEAT:
            latest = [*group.entries.values()][-_EVIDENCE_SHOWN:]
            lines = [f"Seen in {count:,} sessions.\n", *latest]
            write = partial(_pitfall, call, group.symptom, group.rule, group.files, lines)
            yield _Found(f"rejection-{key}", count, write)


def _complaints(entry: Entry) -> Iterator[tuple[str, str, list[str]]]:
    """Each symptom in a ledger entry, with the person's own words as a rule, and its files."""
    if entry.kind == "turned_down":
        explained = entry.title != "reverted by a person"
        what = entry.title if explained else ", ".join(entry.files)
        yield f"A change was reverted: {what}", entry.title if explained else "", entry.files
    for guarded in entry.guards.findings if entry.guards else ():
        if guarded.severity == "reject" and not guarded.waiver:
            yield first_line(f"{guarded.rule} {guarded.message}", 200), "", [guarded.path]
    for finding in entry.report.findings if entry.report else ():
        if finding.fails:
            yield first_line(finding.message, 200), "", [finding.path]


def _pitfall(call: Call, said: str, rule: str, paths: set[str], evidence: list[str]) -> str:
    files = [path for path in sorted(paths) if len(path) < 255 and path]
    files = [path for path in files if (call.project.root / path).is_file()][:_EVIDENCE_SHOWN]
    fields = {"kind": "pitfall", "title": said, "rule": rule, "symptoms": [said], "files": files}
    return compose(fields, "\n".join([inbox.EVIDENCE, "", *evidence]))


def _procedures(call: Call) -> Iterator[_Found]:
    for bounds in _slices(call):
        for key, streak in call.project.store.query(
            """SELECT procedure, count(*) AS streak FROM memory_events AS run
            WHERE procedure >= ? AND procedure < ? AND NOT failed AND id > (
                SELECT ifnull(max(id), 0) FROM memory_events
                WHERE procedure = run.procedure AND failed = 1
            ) GROUP BY procedure HAVING streak >= ?""",
            (*bounds, _SUCCESSES_FOR_A_SKILL),
        ):
            yield _Found(f"skill-{key}", streak, partial(_skill_draft, call, key, streak))


def _skill_draft(call: Call, key: str, streak: int) -> str:
    rows = call.project.store.query(
        "SELECT * FROM memory_events WHERE procedure = ? AND failed = 0 ORDER BY id DESC LIMIT ?",
        (key, min(streak, _EVIDENCE_SHOWN)),
    )
    steps = rows[0]["detail"].split("\n")
    commands = [step[5:-2] for step in steps if step.startswith("Run `")]
    title = first_line(", then ".join(commands), 200)
    body = [
        *(f"{number}. {step}" for number, step in enumerate(steps, 1)),
        f"\n{inbox.EVIDENCE}\n\nSucceeded {streak:,} times in a row.\n",
        *map(_cited, rows),
    ]
    fields = {"kind": "skill", "title": title, "name": inbox.slug(title) or f"procedure-{key}"}
    return compose(fields | {"rule": ""}, "\n".join(body))


def _cited(event: sqlite3.Row) -> str:
    return f"- {_day(event['time'])}, session {event['session']}, event {event['id']}"


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))
