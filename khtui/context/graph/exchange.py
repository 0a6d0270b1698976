"""The graph as a JSON document."""

from collections import Counter
from typing import Literal

import msgspec

from khtui.context.graph.model import Graph, GraphItem, Mapping, Node, Relation
from khtui.core.errors import KhtuiError

MAX_DOCUMENT_BYTES = 48 * 2**20


class Document(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    nodes: list[Node]
    relations: list[Relation] = []
    mappings: list[Mapping] = []

    @classmethod
    def of(cls, graph: Graph) -> "Document":
        return cls(1, list(graph.nodes.values()), graph.relations(), graph.mappings())

    def checked_items(self, beside: Graph) -> list[GraphItem]:
        """The items, if all are sound. They may also refer to the nodes of `beside`."""
        items: list[GraphItem] = [*self.nodes, *self.relations, *self.mappings]
        known = {node.id for node in self.nodes} | beside.nodes.keys()
        counts = Counter(item.key for item in items)
        for item in items:
            if counts[item.key] > 1:
                raise KhtuiError("Nothing was imported: {0!r} is there twice.", item.key)
            if missing := set(item.ends) - known:
                raise KhtuiError("Nothing was imported: there is no node {0!r}.", min(missing))
            if len(set(item.ends)) < len(item.ends):
                raise KhtuiError("Nothing was imported: {0!r} links a node to itself.", item.key)
            if isinstance(item, Mapping) and not _is_plain(item.path):
                raise KhtuiError(
                    "Nothing was imported: {0!r} is not a plain path inside the tree, such as "
                    "fs/ext4 or mm/slub.c.",
                    item.path,
                )
        return items


class Exported(msgspec.Struct):
    document: Document
    withheld: int
    """How many excluded items were left out, because no person asked."""


def _is_plain(path: str) -> bool:
    return "\0" not in path and {"", ".", "..", ".git"}.isdisjoint(path.split("/"))
