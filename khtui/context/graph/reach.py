"""Along which relations a turn comes to a node. Clients import this."""

from collections.abc import Callable

from khtui.context.graph.model import Graph, GraphItem, Located, Mapping, Node, Relation
from khtui.core.phrases import phrase

RULE_KINDS = ("constraint", "requirement", "decision")
_FORWARDS = ("depends_on", "contains", "targets", "related_to", "conflicts_with")
_BACKWARDS = ("applies_to", "related_to", "conflicts_with", "supersedes")


def leads(relation: Relation, name: str) -> bool:
    """Whether a turn that is about this end of the relation goes on to the other."""
    return relation.kind in (_FORWARDS if relation.source == name else _BACKWARDS)


def state_of(graph: Graph, mapping: Mapping, now: Located) -> str:
    """A rule is there to outlast edits of its code, so they leave its mappings fresh."""
    is_rule = graph.nodes[mapping.node].kind in RULE_KINDS
    return "fresh" if is_rule and now.state == "changed" else now.state


def why_never_sent(graph: Graph, node: Node, is_gone: Callable[[Mapping], bool]) -> str:
    """Why no task can come to an accepted rule, short of naming it; "" if one can."""
    if node.kind not in RULE_KINDS or node.proposed or node.mode.startswith("FORCE"):
        return ""
    if node.status != "active" or any(
        each.kind == "supersedes" and each.target == node.id and _counts(each)
        for each in graph.relations(node.id)
    ):
        return phrase("Never sent: it is resolved or superseded.")
    for item in filter(_counts, attached := graph.attached(node.id)):
        if isinstance(item, Mapping) and not is_gone(item):
            return ""
        if isinstance(item, Relation):
            far = graph.nodes[item.other(node.id)]
            if leads(item, far.id) and _counts(far) and far.status == "active":
                return ""
    if attached:
        return phrase("Never sent unless named: nothing in force leads to it.")
    return phrase("Never sent unless named: it is attached to nothing.")


def _counts(item: GraphItem) -> bool:
    return not item.proposed and item.mode != "FORCE_EXCLUDE"
