"""What each signal is worth. A score is a weighted sum, read as the logarithm of the odds.

The weights are maximum-likelihood fits to upstream patches, rounded. None of the benchmark's
held-out fixes was among them. `python -m benchmarks.fit_weights` fits them afresh.
"""

from collections.abc import Mapping

import numpy as np

from khtui.code.index.scanner import Numbers

Features = Mapping[str, Numbers]

IN_BODY = 0.5
"""What a word counts for when it is not in the subject, which is the first line."""
PATH = {
    "topic": 0.63,
    "subject": 0.21,
    "spelled_out": 7.2,
    "words": 0.85,
    "names": 1.0,
    "defines": 0.75,
}
TRAITS = {"size": 0.33, "header": -1.5, "userspace": -0.9, "builds": 5.0}
FILE = {"shortlist": 0.7, "text": 2.3, "together": 3.4, "size": -0.4}
PASSAGE = {"text": 5.4, "named": 3.0, "head": 0.22, "size": 0.7}


def weighed(features: Features, weights: Mapping[str, float]) -> Numbers:
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))


def shares(scores: Numbers) -> Numbers:
    odds = np.exp(scores - scores.max(initial=-np.inf))
    return np.asarray(odds / odds.sum())
