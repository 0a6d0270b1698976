"""The one door through which analysis, models and programs reach the graph."""

from collections.abc import Iterable

from msgspec.structs import replace

from khtui.context.graph.model import GraphItem, Mapping, Node, Proposed
from khtui.context.graph.selection import visible
from khtui.context.graph.store import GraphStore
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError

MAX_WAITING = 50_000
_LISTED = 40


def propose(call: Call, items: Iterable[GraphItem], note: str = "") -> Proposed:
    """Add items as proposals. Nothing that a person has changed, forced or removed is touched."""
    store, new = call.part(GraphStore), []
    with store.editing() as graph:
        dismissed = store.dismissed()
        for item in sorted(items, key=lambda each: not isinstance(each, Node)):
            if item.key in dismissed or not all(end in graph.nodes for end in item.ends):
                continue
            item = replace(item, mode="AUTO", proposed=True)
            if (old := graph.items.get(item.key)) is None:
                new.append(item)
                graph.put(item.key, item)
            elif old.mode == "AUTO" and (old.proposed or call.caller == Caller.PERSON):
                graph.put(item.key, _refreshed(old, item))
        if new and sum(each.proposed for each in graph.items.values()) > MAX_WAITING:
            raise KhtuiError(
                "Over {0:,} proposals would be waiting. Review some first.", MAX_WAITING
            )
    shown = visible(call, proposals=True).items
    new = [item for item in new if item.key in shown]
    listed = [replace(e, origin=None, text="") if isinstance(e, Node) else e for e in new[:_LISTED]]
    return Proposed(listed, len(new), note)


def _refreshed(old: GraphItem, new: GraphItem) -> GraphItem:
    if isinstance(old, Node) and isinstance(new, Node):
        return replace(old, title=new.title, text=new.text)
    if isinstance(old, Mapping) and isinstance(new, Mapping) and old.digest != new.digest:
        return replace(old, digest=new.digest, commit=new.commit)
    return old
