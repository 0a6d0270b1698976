"""Which few dozen files are worth reading, from their paths and the word index alone."""

import re

import numpy as np

from khtui.code.index.reading import stamp_of
from khtui.code.index.scanner import Numbers
from khtui.code.index.segments import Rank
from khtui.context.compiler.leads import Leads, as_feature
from khtui.context.compiler.message import Message
from khtui.context.compiler.terms import Kind, rarity
from khtui.context.compiler.tree import TreeView
from khtui.context.compiler.weights import IN_BODY, PATH, TRAITS, Features, weighed
from khtui.kernel.paths import is_device_tree, is_userspace

_FILES_READ = 64
_LOOKED_AT = 500
_LARGEST = 2**20
"""The size above which a file is a generated table, and is read only when named."""
_RESEMBLANCE = 0.85
_MOST_LOOKUPS = 32
_COMMON = 2500
"""A word in more files than this tells too little to be worth listing them."""
_ABOUT_BUILDING = re.compile(
    r"Kconfig|Makefile|CONFIG_|\b(?:select|depend|buil[dt])|undefined reference", re.I
)
_BUILD_FILE = re.compile(r"(?:^|/)(?:Kconfig|Makefile|Kbuild)[^/]*$")
"""The files that `builds` was fitted for. `kernel.paths` takes fewer names or more."""


def shortlist(
    tree: TreeView, message: Message, leads: Leads, favoured: Numbers
) -> dict[str, float]:
    """Paths with their scores, the best first. `favoured` adds to each path's score."""
    scores = weighed(path_features(tree, message, leads), PATH) + favoured
    found = np.flatnonzero(scores > 0)
    found = found[np.argsort(-scores[found], kind="stable")[:_LOOKED_AT]]
    paths = [tree.paths.paths[number] for number in found]
    features = traits(tree, message, paths)
    scores = scores[found] + weighed(features, TRAITS)
    order = np.argsort(-scores, kind="stable")
    order = order[features["size"][order] <= np.log(_LARGEST)][:_FILES_READ]
    return {paths[at]: float(scores[at]) for at in order}


def path_features(tree: TreeView, message: Message, leads: Leads) -> Features:
    """What `PATH` weighs, for every path of the tree."""
    followed = {name: as_feature(tree, found) for name, found in leads._asdict().items()}
    return {**_in_paths(tree, message), **_in_contents(tree, message), **followed}


def traits(tree: TreeView, message: Message, paths: list[str]) -> Features:
    """What `TRAITS` weighs. It needs a look at each file, so only the best paths get it."""
    stamps = [stamp_of(f"{tree.call.project.root}/{path}") for path in paths]
    building = bool(_ABOUT_BUILDING.search(f"{message.subject}\n{message.body}"))
    return {
        "size": np.log([500 + (stamp[1] if stamp else 0) for stamp in stamps]),
        "header": np.array([path.endswith(".h") for path in paths]),
        "dts": np.array([is_device_tree(path) for path in paths]),
        "userspace": np.array([is_userspace(path) for path in paths]),
        "builds": np.array([building and bool(_BUILD_FILE.search(path)) for path in paths]),
    }


def _in_paths(tree: TreeView, message: Message) -> Features:
    topic, subject, said = np.zeros((3, len(tree.paths.paths)), np.float32)
    for number in np.flatnonzero(message.kinds == Kind.WORD).tolist():
        holders = tree.paths.holding(message.vocabulary.hashes[number])
        if message.in_subject[number]:
            part = topic if message.in_topic[number] else subject
            similar = np.setdiff1d(tree.paths.resembling(message.spellings[number]), holders, True)
            part[holders] += rarity(len(holders), len(said))
            part[similar] += rarity(len(holders) + len(similar), len(said)) * _RESEMBLANCE
        said[holders] += not message.implied[number] or bool(message.in_body[number])
    return {"topic": topic, "subject": subject, "spelled_out": said / tree.paths.word_counts}


def _in_contents(tree: TreeView, message: Message) -> Features:
    total = len(tree.paths.paths)
    words, proper, names, defined = np.zeros((4, total), np.float32)
    for word in [each for each in message.words if each.is_specific][:_MOST_LOOKUPS]:
        ways = {word.text}
        if word.in_subject and word.is_name and not word.is_code:
            ways |= {word.text.lower(), word.text.upper()}
        found = [tree.holders(way, _COMMON) for way in sorted(ways)]
        holders = np.unique(np.concatenate(found))
        weight = rarity(len(holders), total) * (1 if word.in_subject else IN_BODY)
        (names if word.is_code else proper if word.is_name else words)[holders] += weight
        if word.is_code and len(holders):
            defined[tree.holders(word.text, _COMMON, Rank.DEFINES)] += weight
    # The tenth word that a file shares with a message says less than the first.
    return {
        "words": np.sqrt(words),
        "proper": np.sqrt(proper),
        "names": np.sqrt(names),
        "defines": np.sqrt(defined),
    }
