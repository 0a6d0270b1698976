"""One task as the graph pane draws it. Clients import this, so it imports nothing heavy."""

import msgspec

from khtui.context.graph.model import GraphItem, place_of


class Touched(msgspec.Struct):
    """A function, and what has happened to it in the task."""

    path: str
    symbol: str
    line: int
    sent: bool = False
    read: bool = False
    changed: bool = False
    executed: int = 0
    not_executed: int = 0
    """Both count its changed statements, by the verdict that stands for the present patch."""
    capability: str = ""
    """The node that it belongs to."""

    @property
    def place(self) -> str:
        return place_of(self.path, self.symbol)


class TaskMap(msgspec.Struct):
    text: str = ""
    """The message that began it; empty when there is no task yet."""
    node: str = ""
    """Its node, if the composer saved one."""
    functions: list[Touched] = []
    more: int = 0
    """How many other functions there are."""
    nodes: list[str] = []
    """The nodes that bear on it."""
    suggested: list[GraphItem] = []
    """Proposals for its code. They are stored only if a person acts on them."""
    sent: dict[str, int] = {}
    """The tokens of each source in the snapshots that the history holds."""
    pinned: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
