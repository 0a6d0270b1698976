"""The store's share of collection."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from khtui.core.project import Project
from khtui.core.store import Store
from khtui.storage.rule import Cutoffs, in_lulls

SHOWN = {
    "requests": ("requests", "request_parts"),
    "audit": ("audit",),
    "ledger": ("ledger", "ledger_evidence"),
    "event log": ("memory_events",),
}
_DIGEST = re.compile(rb'"([0-9a-f]{20})"')
_PAGE = 50


def collect_rows(project: Project, cutoffs: Cutoffs) -> None:
    aged = {"replacements": cutoffs.work, "audit": cutoffs.work, "requests": cutoffs.rest}
    for table, cutoff in aged.items():
        old = project.store.query(f"SELECT id FROM {table} WHERE time < ?", [cutoff])
        _delete(project, table, "id", (row[0] for row in old))
    unused = {row[0].encode() for row in project.store.query("SELECT digest FROM request_parts")}
    for row in paged(project, "requests"):
        unused.difference_update(_DIGEST.findall(row["outline"]))
    _delete(project, "request_parts", "digest", map(bytes.decode, unused))


def shrink(project: Project) -> None:
    """Give the freed pages back. Otherwise they are used again, and the file stays as large."""
    with project.jobs.activity.lull():
        project.store.query("VACUUM")


def tables(store: Store) -> list[str]:
    return [row[0] for row in store.query("SELECT name FROM sqlite_master WHERE type = 'table'")]


def paged(project: Project, table: str) -> Iterator[sqlite3.Row]:
    """A few rows at a time, so that nobody waits for the store."""
    query = f'SELECT rowid, * FROM "{table}" WHERE rowid > ? ORDER BY rowid LIMIT {_PAGE}'
    after = -(2**63)
    while page := project.store.query(query, [after]):
        project.closing.check()
        yield from page
        after = page[-1][0]


def size_of(store: Store, table: str) -> int:
    columns = store.query("SELECT name FROM pragma_table_info(?)", [table])
    lengths = " + ".join(f'total(length("{name}"))' for (name,) in columns)
    return int(store.query(f"SELECT {lengths} FROM {table}")[0][0])


def _delete(project: Project, table: str, column: str, keys: Iterable[Any]) -> None:
    def remove(batch: list[Any]) -> None:
        with project.store.transaction() as db:
            db.executemany(f"DELETE FROM {table} WHERE {column} = ?", zip(batch))

    in_lulls(project, keys, remove)
