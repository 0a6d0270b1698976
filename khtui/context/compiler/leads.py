"""The files that a report leads to: they print its message, or make its attribute or module."""

from typing import NamedTuple

import numpy as np

from khtui.code.index.reading import read_source
from khtui.code.index.scanner import Numbers
from khtui.context.compiler.message import Message
from khtui.context.compiler.quotes import Quote
from khtui.context.compiler.terms import Kind, rarity
from khtui.context.compiler.tree import TreeView

_COMMON_IN_A_QUOTE = 6000
_MOST_QUOTE_WORDS = 8
_MOST_SEARCHED = 200
_MOST_SEARCHED_BYTES = 2**20
_HANDLERS = ("{}_show", "{}_store", "show_{}", "dev_attr_{}", "sensor_dev_attr_{}", "hwmon_{}")
_MOST_HANDLERS = 200


class Leads(NamedTuple):
    """Each holds a list of files for each thing that the message names."""

    printers: list[list[str]]
    attributes: list[list[str]]
    modules: list[list[str]]


def follow(tree: TreeView, message: Message) -> Leads:
    return Leads(
        [_printers(tree, message, quote) for quote in message.quotes],
        [_makers(tree, name) for name in message.attributes],
        [tree.paths.modules.sources(name) for name in message.modules],
    )


def as_feature(tree: TreeView, found: list[list[str]]) -> Numbers:
    """For each path of the tree, how telling its best lead is."""
    numbers = tree.paths.numbers
    values = np.zeros(len(numbers), np.float32)
    for paths in found:
        known = [numbers[path] for path in paths if path in numbers]
        values[known] = np.maximum(values[known], 1 / np.sqrt(len(paths) or 1))
    return values


def _printers(tree: TreeView, message: Message, quote: Quote) -> list[str]:
    """The index proposes the files with its rarest words, and reading them decides."""
    paths = tree.paths
    held = np.zeros(len(paths.paths), np.float32)
    for word in sorted(quote.words, key=len, reverse=True)[:_MOST_QUOTE_WORDS]:
        holders = tree.holders(word, _COMMON_IN_A_QUOTE)
        held[holders] += rarity(len(holders), len(held))
    for stem in message.vocabulary.hashes[message.kinds == Kind.WORD]:
        holders = paths.holding(stem)
        held[holders] += rarity(len(holders), len(held)) / 4
    suspects = np.flatnonzero(held)
    shares = {}
    for number in suspects[np.argsort(-held[suspects], kind="stable")[:_MOST_SEARCHED]]:
        tree.call.cancel.check()
        if tree.call.hides(paths.paths[number]):
            continue
        data = read_source(f"{tree.call.project.root}/{paths.paths[number]}") or b""
        shares[paths.paths[number]] = quote.printed_in(data[:_MOST_SEARCHED_BYTES]).share
    best = max(shares.values(), default=0)
    return [path for path, share in shares.items() if 0 < share == best]


def _makers(tree: TreeView, attribute: str) -> list[str]:
    found = [tree.holders(handler.format(attribute), _MOST_HANDLERS) for handler in _HANDLERS]
    return [tree.paths.paths[number] for number in np.unique(np.concatenate(found))]
