"""The graph as the person sees it: what is saved, with their unsaved edits over it."""

from collections.abc import Iterable, Sequence

from khtui.context.graph.model import Edit, Graph, GraphItem, GraphView


class Draft:
    def __init__(self) -> None:
        self.graph = Graph()
        self.unsaved: set[str] = set()
        self.unsent: set[str] = set()
        """Keys whose latest state the service does not hold yet."""
        self.suggested: set[str] = set()
        """Proposals for the task's code, which the store does not hold."""
        self._saved: dict[str, GraphItem] = {}
        self._undo: list[list[Edit]] = []
        self._redo: list[list[Edit]] = []

    def load(self, view: GraphView, suggested: Iterable[GraphItem] = ()) -> None:
        """Start again from the service's state, keeping what has not reached it."""
        local = self.edits(self.unsent)
        self.graph, self.unsaved = Graph(view.items), set()
        self.suggested = set()
        for item in suggested:
            if item.key not in self.graph.items and self.graph.nodes.keys() >= {*item.ends}:
                self.graph.put(item.key, item)
                self.suggested.add(item.key)
        self._saved = dict(self.graph.items)
        kept = [edit for edit in view.draft if edit.key not in self.unsent]
        unsent = set(self.unsent)
        self.apply([*kept, *(edit for edit in local if edit.before != edit.after)])
        self.unsent = unsent

    def edits(self, keys: Iterable[str]) -> list[Edit]:
        """Return the edits from the saved graph to this one, in the graph's own order."""
        wanted, items = set(keys), self.graph.items
        ordered = [*(key for key in items if key in wanted), *(wanted - items.keys())]
        return [Edit(key, self._saved.get(key), items.get(key)) for key in ordered]

    def to_save(self) -> list[Edit]:
        """The unsaved edits, and the suggestions that they lean on and that would else be lost."""
        items = self.graph.items
        ends = {end for key in self.unsaved if key in items for end in items[key].ends}
        nodes = (ends | self.unsaved) & self.suggested
        attached = {each.key for node in nodes for each in self.graph.mappings(node)}
        return self.edits(self.unsaved | nodes | attached)

    def mark_saved(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            if edit.after:
                self._saved[edit.key] = edit.after
            else:
                self._saved.pop(edit.key, None)
            self._compare(edit.key)

    def do(self, edits: Sequence[Edit]) -> None:
        if done := self.apply(edits):
            self._undo.append(done)
            self._redo.clear()

    def undo(self) -> list[Edit]:
        return self._step(self._undo, self._redo)

    def redo(self) -> list[Edit]:
        return self._step(self._redo, self._undo)

    def _step(self, source: list[list[Edit]], sink: list[list[Edit]]) -> list[Edit]:
        if not source:
            return []
        sink.append(self.apply([edit.reversed() for edit in reversed(source.pop())]))
        return sink[-1]

    def apply(self, edits: Iterable[Edit]) -> list[Edit]:
        """Edit outside the undo history, and return what really changed."""
        done = [self._put(edit.key, edit.onto(self.graph.items.get(edit.key))) for edit in edits]
        done += [self._put(item.key, None) for item in list(self.graph.dangling())]
        return [edit for edit in done if edit.before != edit.after]

    def _put(self, key: str, item: GraphItem | None) -> Edit:
        edit = Edit(key, self.graph.items.get(key), item)
        self.graph.put(key, item)
        self.unsent.add(key)
        self._compare(key)
        return edit

    def _compare(self, key: str) -> None:
        same = self.graph.items.get(key) == self._saved.get(key)
        self.unsaved.discard(key) if same else self.unsaved.add(key)
