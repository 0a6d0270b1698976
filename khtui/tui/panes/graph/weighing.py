"""Saying what a pin, an exclusion or a rule does to the next request."""

from typing import NamedTuple

from khtui.context.graph.model import Graph, target_of
from khtui.core.text import some
from khtui.tui.i18n import _, translated

_NAMED = 3
Tokens = dict[str, int]
"""By source."""


class Weighed(NamedTuple):
    sent: Tokens
    """What the last request held."""
    before: Tokens
    after: Tokens
    """What the next one holds, without the latest change and with it."""

    @property
    def total(self) -> str:
        return _signed(_("next request: +{gained:,} -{lost:,} tokens"), self.sent, self.after)

    @property
    def own(self) -> str:
        """The latest change's part in the total, if there are others."""
        if self.before == self.sent:
            return ""
        return _signed(_("this change: +{gained:,} -{lost:,} tokens"), self.before, self.after)

    def account(self, graph: Graph) -> str:
        """The tokens, and what the change brought and took: a full budget trades one for one."""
        old, new = self.before, self.after
        lines = [self.own or self.total]
        for sign, tokens, others in (("+", new, old), ("-", old, new)):
            sources = sorted(tokens.keys() - others.keys(), key=lambda s: (-tokens[s], s))
            names = [_name(source, graph) for source in sources]
            lines += [f"{sign} {translated(some(names, _NAMED))}"] * bool(names)
        return "\n".join(lines + [self.total] * bool(self.own))


def _signed(template: str, old: Tokens, new: Tokens) -> str:
    changes = [new.get(source, 0) - old.get(source, 0) for source in old | new]
    gained = sum(tokens for tokens in changes if tokens > 0)
    return template.format(gained=gained, lost=gained - sum(changes))


def _name(source: str, graph: Graph) -> str:
    node = graph.nodes.get(target_of(source))
    return node.title if node else source.rpartition("/")[2]
