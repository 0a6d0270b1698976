"""Saying what a pin or an exclusion does to the next request."""

from khtui.context.graph.model import Graph, target_of
from khtui.core.text import some
from khtui.tui.i18n import _, translated

_NAMED = 3


def difference(old: dict[str, int], new: dict[str, int], graph: Graph) -> tuple[str, str]:
    """The tokens gained and lost, and then what came and went: a full budget trades one for one."""
    changes = {source: new.get(source, 0) - old.get(source, 0) for source in old | new}
    gained = sum(tokens for tokens in changes.values() if tokens > 0)
    lost = gained - sum(changes.values())
    tokens = _("next request: +{gained:,} -{lost:,} tokens").format(gained=gained, lost=lost)
    lines = [tokens]
    for sign, sources in (("+", new.keys() - old.keys()), ("-", old.keys() - new.keys())):
        names = [_name(s, graph) for s in sorted(sources, key=lambda s: (-abs(changes[s]), s))]
        lines += [f"{sign} {translated(some(names, _NAMED))}"] * bool(names)
    return tokens, "\n".join(lines)


def _name(source: str, graph: Graph) -> str:
    node = graph.nodes.get(target_of(source))
    return node.title if node else source.rpartition("/")[2]
