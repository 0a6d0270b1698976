"""How likely each file, and then each passage in it, is to be what the task is about."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from khtui.code.index.scanner import Numbers
from khtui.context.compiler.message import Message
from khtui.context.compiler.passages import SourceText
from khtui.context.compiler.terms import Hits, Kind, rarity, saturated
from khtui.context.compiler.tree import Passage
from khtui.context.compiler.weights import FILE, IN_BODY, PASSAGE, Features, shares, weighed
from khtui.core.phrases import joined, phrase

NAMED = phrase("named in the message")
_USUAL_FILE, _USUAL_PASSAGE = 30_000, 800
_WINDOW = 600
_GLIMPSE, _MOST_FOR_A_GLIMPSE = 0.3, 0.03
"""A file's first passage is worth more, since it also tells the model where to look."""
_WORDS_SHOWN = 3


class Ranked(NamedTuple):
    document: SourceText
    hits: Hits
    share: float
    reason: str = ""
    """Why the file counts; empty when it is its words that match."""


def rank_files(message: Message, listed: Mapping[SourceText, float]) -> list[Ranked]:
    """Each file's share, the likeliest first. `listed` holds the scores from the shortlist."""
    if not listed:
        return []
    features, hits = file_features(message, listed)
    found = shares(weighed(features, FILE))
    return sorted(map(Ranked, listed, hits, found.tolist()), key=lambda each: -each.share)


def file_features(
    message: Message, listed: Mapping[SourceText, float]
) -> tuple[Features, list[Hits]]:
    """What `FILE` weighs, and where each file holds the message's terms."""
    hits = [message.vocabulary.hits_in(each.data) for each in listed]
    counts = np.array([np.bincount(each.terms, minlength=len(message.vocabulary)) for each in hits])
    sizes = np.array([len(each.data) for each in listed])
    weights = _weights(message, counts)
    features = {
        "shortlist": np.array([*listed.values()]),
        "text": _against_the_best(saturated(counts, sizes, _USUAL_FILE) @ weights),
        "together": _against_the_best(np.array([_best_window(each, weights) for each in hits])),
        "size": np.log(sizes + 500),
    }
    return features, hits


def rank_passages(message: Message, match: Ranked, least: float) -> Iterator[Passage]:
    """Yield the passages that get `least` or more of the file's share, and always its best."""
    if not (spans := match.document.spans):
        return
    features, matched = passage_features(message, match.document, match.hits)
    values = match.share * shares(weighed(features, PASSAGE))
    glimpse = min(match.share * _GLIMPSE, _MOST_FOR_A_GLIMPSE)
    values[np.argmax(values / (features["bytes"] + _USUAL_PASSAGE / 3))] += glimpse
    matched[:, message.kinds == Kind.PAIR] = 0
    for at in np.flatnonzero(values >= min(least, values.max())):
        reason = NAMED if features["named"][at] else _why(message, match, matched[at])
        yield Passage(match.document, spans[at], float(values[at]), reason)


def passage_features(message: Message, text: SourceText, hits: Hits) -> tuple[Features, Numbers]:
    """What `PASSAGE` weighs, and what each term adds to each passage's text score."""
    first, last = np.array([span[:2] for span in text.spans]).T
    starts, ends = text.line_starts[first - 1], text.line_starts[last]
    head_starts, head_ends = np.array([span.head for span in text.spans]).T
    size = len(message.vocabulary)
    counts = hits.counts(starts, ends, size)
    matched = saturated(counts, ends - starts, _USUAL_PASSAGE) * _weights(message, counts)
    in_head = hits.counts(np.maximum(starts, head_starts), head_ends, size) > 0
    said = {w.text: 1 if w.in_subject else IN_BODY for w in message.words if w.is_code}
    in_words = message.kinds == Kind.WORD
    telling_head = in_head * _rarity(in_head)
    emphasis = message.in_subject + IN_BODY * message.in_body
    printing = [at for quote in message.quotes for at in quote.printed_in(text.data).lines]
    features = {
        "text": _against_the_best(matched.sum(1)),
        "covers": _against_the_best((counts > 0) @ (_weights(message, counts) * in_words)),
        "named": np.array([said.get(span.name, 0) for span in text.spans]),
        "head": _against_the_best(telling_head @ (emphasis * in_words)),
        "implied": telling_head @ message.implied,
        "prints": np.isin(np.arange(len(starts)), starts.searchsorted(printing, "right") - 1),
        "attribute": np.array([message.may_handle(span.name) for span in text.spans]),
        "function": np.array([span.kind == "function" for span in text.spans]),
        "size": np.log(ends - starts),
        "bytes": ends - starts,  # not weighed
    }
    return features, matched


def _why(message: Message, match: Ranked, telling: Numbers) -> str:
    best = np.argsort(-telling, kind="stable")[:_WORDS_SHOWN]
    words = ", ".join(message.spellings[term] for term in best if telling[term])
    parts = [match.reason, words and phrase("matches {0}", words)]
    return joined("; ", filter(None, parts)) or phrase("in a file that matches")


def _best_window(hits: Hits, weights: Numbers) -> float:
    """The most that the file says of the message within a few lines."""
    windows, terms = np.divmod(
        np.unique(hits.offsets // _WINDOW * len(weights) + hits.terms), len(weights) or 1
    )
    return float(np.bincount(windows, weights[terms]).max(initial=0))


def _weights(message: Message, counts: Numbers) -> Numbers:
    return np.asarray(_rarity(counts) * (message.in_subject + message.in_body * IN_BODY))


def _rarity(counts: Numbers) -> Numbers:
    """Each term's rarity among these rivals: what they all say cannot tell them apart."""
    return rarity((counts > 0).sum(0), len(counts))


def _against_the_best(scores: Numbers) -> Numbers:
    """The scores scaled from 0 to 1, so that a long message weighs no more than a short one."""
    return np.asarray(scores / (scores.max() + 2))
