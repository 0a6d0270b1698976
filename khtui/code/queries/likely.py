"""What a name most likely means, told quickly and without following includes."""

from khtui.code.graph import CodeGraph, Found
from khtui.code.index.segments import Rank
from khtui.kernel.paths import is_userspace

FAMILIAR = 400
"""The number of files above which the model knows a name already, as it does kfree."""
_MOST_SUSPECTS = 3


def only_definition(graph: CodeGraph, path: str, name: str, kinds: tuple[str, ...]) -> list[Found]:
    """The file's own definition, or the only one it could mean. Following includes is too slow."""
    if own := [each for each in graph.defined_in(path, name) if each.definition.kind in kinds]:
        return own[:1]
    ranks = graph.index.files_holding(name, most=FAMILIAR)
    paths = [p for p, rank in ranks.items() if rank >= Rank.DEFINES and _same_world(p, path)]
    found = graph.definitions(name, sorted(paths)) if len(paths) <= _MOST_SUSPECTS else ()
    shared = [each for each in found if each.definition.kind in kinds and not is_private(each)]
    # A header's stub stands in for the real function only when that is configured out.
    shared = [each for each in shared if each.path.endswith(".c")] or shared
    return shared[:1] if len({each.path for each in shared}) == 1 else []


def is_private(found: Found) -> bool:
    each = found.definition
    return found.path.endswith(".c") and (each.static or each.kind not in ("function", "variable"))


def _same_world(one: str, other: str) -> bool:
    """Whether both are kernel or both userspace: tools/ has its own copies of many names."""
    return is_userspace(one) == is_userspace(other)
