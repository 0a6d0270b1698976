"""The append-only record of attempts, waivers, rules and the queue."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from khtui.core.errors import KhtuiError
from khtui.core.exclusions import is_key_file
from khtui.core.phrases import from_phrased_json, to_builtins, to_json, to_phrased_json
from khtui.core.project import Project
from khtui.kernel.diffs import abridged, file_parts
from khtui.kernel.git import Git, GitError
from khtui.ledger.entries import Entry, LedgerGrew, Row

_COLUMNS = Row.__struct_fields__
_AS_JSON = ("files", "marks")
_PAGE = 500

Append = Callable[..., Entry]


class Filter(msgspec.Struct):
    kind: str | None = None
    verdict: str | None = None
    session: str | None = None
    series: str | None = None
    tree: str | None = None
    path: str | None = None
    """A file, or a folder above it."""
    text: str | None = None
    """Part of the title or of a file's name, in any letter case."""
    since: float | None = None

    def where(self) -> tuple[str, list[Any]]:
        clauses, values = ["1"], []
        for name in ("kind", "verdict", "session", "series", "tree"):
            if value := getattr(self, name):
                clauses.append(f"{name} = ?")
                values.append(value)
        if self.path:
            quoted = to_json(self.path.removeprefix("./").rstrip("/")).decode()
            clauses.append("(instr(files, ?) OR instr(files, ?))")
            values += [quoted, f"{quoted[:-1]}/"]
        if self.text:
            clauses.append("instr(lower(title || ' ' || files), lower(?))")
            values.append(self.text)
        if self.since:
            clauses.append("time >= ?")
            values.append(self.since)
        return " AND ".join(clauses), values


class Ledger:
    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._events = project.events
        self._git = project.part(Git)

    @contextmanager
    def step(self) -> Iterator[tuple[sqlite3.Connection, Append]]:
        """A transaction, and a function that appends in it. Clients hear once it is on disk.

        An entry's trees are kept with it, so that it outlives an amended commit and `git gc`.
        """
        appended: list[Entry] = []

        def append(kind: str, title: str, verdict: str = "", **fields: Any) -> Entry:
            entry = Entry(id=0, time=time.time(), kind=kind, verdict=verdict, title=title, **fields)
            if entry.base and entry.tree:
                entry.diff = abridged(without_keys(entry.diff))
                with suppress(GitError):  # a note on an entry of 0.2.0, whose trees were pruned
                    self._git.keep(entry.base, entry.tree)
            appended.append(_insert(db, entry))
            return appended[-1]

        with self._store.transaction() as db:
            yield db, append
        for entry in appended:
            self._events.emit(LedgerGrew(Row(**{name: getattr(entry, name) for name in _COLUMNS})))

    def append(self, kind: str, title: str, verdict: str = "", **fields: Any) -> Entry:
        with self.step() as (_, append):
            return append(kind, title, verdict, **fields)

    def rows(self, only: Filter, limit: int, before: int | None = None) -> list[Row]:
        """The entries that match, without their evidence, newest first."""
        where, values = only.where()
        found = self._store.query(
            f"SELECT * FROM ledger WHERE {where} AND id < ? ORDER BY id DESC LIMIT ?",
            [*values, before or 2**63 - 1, limit],
        )
        return msgspec.convert([_fields(row) for row in found], list[Row])

    def rows_of_change(self, base: str, tree: str, kind: str | None = None) -> list[Row]:
        """The recent entries about exactly this change, newest first."""
        return [row for row in self.rows(Filter(kind=kind, tree=tree), 100) if row.base == base]

    def entry(self, number: int) -> Entry:
        found = self._entries("id = ?", [number])
        if not found:
            raise KhtuiError("The ledger has no entry {0}. `khtui ledger` lists them.", number)
        return found[0]

    def entries(self, only: Filter) -> Iterator[Entry]:
        """The entries that match, oldest first, read in pages so that no writer has to wait."""
        where, values = only.where()
        after = 0
        while page := self._entries(f"{where} AND id > ?", [*values, after]):
            yield from page
            after = page[-1].id

    def _entries(self, where: str, values: list[Any]) -> list[Entry]:
        found = self._store.query(
            f"SELECT * FROM ledger JOIN ledger_evidence USING (id) WHERE {where} "
            f"ORDER BY id LIMIT {_PAGE}",
            values,
        )
        return [msgspec.convert(_fields(r) | from_phrased_json(r["json"]), Entry) for r in found]


def without_keys(diff: str) -> str:
    """The diff with each change to a tracked key file only named, and not quoted."""

    def shown(part: str) -> str:
        header = re.split(r"(?m)^(?:GIT binary patch$|--- )", part, maxsplit=1)[0]
        names = (word.strip('"')[2:] for word in header.partition("\n")[0].split()[2:])
        return header if any(map(is_key_file, names)) else part

    return "".join(map(shown, file_parts(diff)))


def _insert(db: sqlite3.Connection, entry: Entry) -> Entry:
    fields = to_builtins(entry)
    row = {name: fields.pop(name) for name in _COLUMNS} | {"id": None}
    row |= {name: to_json(row[name]).decode() for name in _AS_JSON}
    names = ", ".join(_COLUMNS)
    cursor = db.execute(f"INSERT INTO ledger ({names}) VALUES (:{names.replace(' ', ' :')})", row)
    assert cursor.lastrowid
    entry.id = cursor.lastrowid
    db.execute("INSERT INTO ledger_evidence VALUES (?, ?)", (entry.id, to_phrased_json(fields)))
    return entry


def _fields(row: sqlite3.Row) -> dict[str, Any]:
    fields = {name: row[name] for name in _COLUMNS}
    return fields | {name: msgspec.json.decode(row[name]) for name in _AS_JSON}
