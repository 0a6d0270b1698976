"""Whether a message points at code at all. "Thanks" and "now fix that" do not.

Nearly every English word is in some path of the kernel, so being in a path is not enough.
"""

from khtui.code.index.scanner import Numbers
from khtui.code.index.segments import Rank
from khtui.context.compiler.message import Message, Word
from khtui.context.compiler.terms import Kind, terms_of
from khtui.context.compiler.tree import TreeView

_MOST_WORDS = 12
_ENOUGH_WORDS = 3
_MENTIONS_PER_PATH = 25
"""A subsystem's name is in paths about as often as in code. A plain word is mostly in comments."""
_MOST_DEFINERS = 30


def points_at_code(tree: TreeView, message: Message) -> bool:
    words = [word for word in message.words if word.is_specific][:_MOST_WORDS]
    paths = [_paths_with(tree, word) for word in words]
    in_paths = [(word, found) for word, found in zip(words, paths, strict=True) if len(found)]
    if in_paths and (message.topic or len(words) >= _ENOUGH_WORDS):
        return True
    if len(in_paths) == 2 and not set(in_paths[0][1]).isdisjoint(in_paths[1][1]):
        return True
    return any(is_symbol(tree, word) for word in words) or any(
        _is_subsystem(tree, word, found) for word, found in in_paths
    )


def _paths_with(tree: TreeView, word: Word) -> Numbers:
    stems = terms_of(word.text.encode())[Kind.WORD].hashes
    return tree.paths.holding(stems[0]) if len(stems) == 1 else stems[:0]


def is_symbol(tree: TreeView, word: Word) -> bool:
    """Whether it is code that the tree holds, or a plain word that is a global such as kfree."""
    graph = tree.graph
    if word.is_code:
        return bool(graph.holding(word.text))
    paths = sorted(p for p in graph.holding(word.text, Rank.DEFINES) if p.startswith("include/"))
    return any(
        each.definition.kind in ("function", "declaration", "macro") and not each.definition.parent
        for each in graph.definitions(word.text, paths[:_MOST_DEFINERS])
    )


def _is_subsystem(tree: TreeView, word: Word, paths: Numbers) -> bool:
    name = word.text.lower()
    count = sum(name in tree.paths.paths[number].lower() for number in paths)
    return count > 0 and len(tree.graph.holding(name)) <= count * _MENTIONS_PER_PATH
