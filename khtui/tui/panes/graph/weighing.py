"""Saying what a pin or an exclusion does to the next request."""

from khtui.context.manifest import Snapshot
from khtui.core.text import some
from khtui.tui.i18n import _, translated

_NAMED = 3


def difference(before: Snapshot, after: Snapshot) -> tuple[str, str]:
    """The tokens gained and lost, and then what came and went: a full budget trades one for one."""
    old, new = ({each.source: each.tokens for each in side.included} for side in (before, after))
    changes = {source: new.get(source, 0) - old.get(source, 0) for source in old | new}
    gained = sum(tokens for tokens in changes.values() if tokens > 0)
    lost = gained - sum(changes.values())
    tokens = _("next request: +{gained:,} -{lost:,} tokens").format(gained=gained, lost=lost)
    lines = [
        _("The snapshot: {tokens:,} of {budget:,}").format(tokens=after.tokens, budget=after.budget)
    ]
    for sign, sources in (("+", new.keys() - old.keys()), ("-", old.keys() - new.keys())):
        names = [s.rpartition(":")[2] for s in sorted(sources, key=lambda s: (-abs(changes[s]), s))]
        lines += [f"{sign} {translated(some(names, _NAMED))}"] * bool(names)
    lines += [translated(note) for note in after.notes if note not in before.notes]
    return tokens, "\n".join(lines)
