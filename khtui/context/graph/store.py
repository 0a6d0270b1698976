"""The saved graph, which all work trees share, and each work tree's unsaved edits."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from khtui.context.graph.model import MAX_ITEMS, Edit, Graph, GraphChanged, GraphItem
from khtui.core.errors import KhtuiError
from khtui.core.phrases import to_json
from khtui.core.project import Project
from khtui.kernel.worktree_key import worktree_key

_ITEM = msgspec.json.Decoder(GraphItem)


class GraphStore:
    def __init__(self, project: Project) -> None:
        self._store, self._events = project.store, project.events
        self._worktree = project.part(worktree_key)
        self._cached = (0, Graph())

    def saved(self) -> Graph:
        """The saved graph. Threads share it, so never change it."""
        revision = self._revision()
        if revision != self._cached[0]:
            rows = self._store.query(
                "SELECT json FROM graph_items WHERE json NOT NULL ORDER BY rowid"
            )
            self._cached = (revision, Graph(_ITEM.decode(row[0]) for row in rows))
        return self._cached[1]

    def dismissed(self) -> set[str]:
        return {
            row[0] for row in self._store.query("SELECT key FROM graph_items WHERE json ISNULL")
        }

    @contextmanager
    def editing(self) -> Iterator[Graph]:
        """A copy of the graph. What the block does to it is saved as one step."""
        with self._store.transaction() as db:
            before = self.saved().items
            graph = Graph(before.values())
            yield graph
            for item in list(graph.dangling()):
                graph.put(item.key, None)
            if len(graph.items) > MAX_ITEMS:
                raise KhtuiError(
                    "A graph holds at most {0:,} nodes, relations and mappings.", MAX_ITEMS
                )
            rows: list[tuple[str, bytes | None]] = [
                (key, _encoded(item))
                for key, item in graph.items.items()
                if item != before.get(key)
            ]
            rows += [(key, None) for key in before.keys() - graph.items.keys()]
            if not rows:
                return
            db.executemany(
                "INSERT INTO graph_items VALUES (?, ?) "
                "ON CONFLICT (key) DO UPDATE SET json = excluded.json",
                rows,
            )
            db.execute("UPDATE graph_revision SET revision = revision + 1")
        self._events.emit(GraphChanged(self._revision()))

    def save(self, edits: Sequence[Edit]) -> None:
        with self.editing() as graph:
            for edit in edits:
                graph.put(edit.key, edit.onto(graph.items.get(edit.key)))
            self.keep_draft(Edit(edit.key, None, None) for edit in edits)
            for edit in edits:
                if not edit.after:  # it may have been only suggested, and so have no row yet
                    self._store.execute(
                        "INSERT OR IGNORE INTO graph_items VALUES (?, NULL)", [edit.key]
                    )

    def draft(self) -> list[Edit]:
        rows = self._store.query(
            "SELECT json FROM graph_draft WHERE worktree = ? ORDER BY rowid", [self._worktree]
        )
        return [msgspec.json.decode(row[0], type=Edit) for row in rows]

    def keep_draft(self, edits: Iterable[Edit]) -> None:
        """Store each edit over its item's earlier one. One that changes nothing clears it."""
        with self._store.transaction() as db:
            for edit in edits:
                where = (self._worktree, edit.key)
                db.execute("DELETE FROM graph_draft WHERE worktree = ? AND key = ?", where)
                if edit.before != edit.after:
                    row = (*where, to_json(edit))
                    db.execute("INSERT INTO graph_draft VALUES (?, ?, ?)", row)

    def _revision(self) -> int:
        return int(self._store.query("SELECT revision FROM graph_revision")[0][0])


def _encoded(item: GraphItem) -> bytes:
    """An item's JSON, checked, since one unreadable row would lock the whole graph away."""
    data = to_json(item)
    try:
        _ITEM.decode(data)
    except msgspec.ValidationError as error:
        raise KhtuiError("{0} cannot be stored: {1}", item.key[:200], error) from None
    return data
