"""What each signal is worth. A score is a weighted sum, read as the logarithm of the odds.

The weights are maximum-likelihood fits to upstream patches, rounded. None of the benchmark's
held-out fixes was among them. `python -m benchmarks.fit_weights` fits them afresh.
"""

from collections.abc import Mapping

import numpy as np

from khtui.code.index.scanner import Numbers

Features = Mapping[str, Numbers]

BY_HAND = ("attributes", "attribute")
"""Too few of the fixes name a file in sysfs for these to be fitted."""
IN_BODY = 0.5
"""What a word counts for when it is not in the subject, which is the first line."""
PATH = {
    "topic": 0.77,
    "subject": 0.32,
    "spelled_out": 8.5,
    "words": 0.83,
    "proper": 1.1,
    "names": 1.2,
    "defines": 0.74,
    "printers": 5.1,
    "attributes": 2.0,
    "modules": 1.2,
}
TRAITS = {
    "size": 0.2,
    "header": -0.83,
    "dts": 1.4,
    "userspace": -0.53,
    "builds": 6.0,
}
FILE = {
    "shortlist": 0.62,
    "text": 3.8,
    "together": 1.6,
    "size": -0.092,
}
PASSAGE = {
    "text": 3.7,
    "covers": 1.2,
    "named": 3.6,
    "head": 2.6,
    "implied": 0.47,
    "prints": 1.8,
    "attribute": 1.5,
    "function": 0.91,
    "size": 0.45,
}


def weighed(features: Features, weights: Mapping[str, float]) -> Numbers:
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))


def shares(scores: Numbers) -> Numbers:
    odds = np.exp(scores - scores.max(initial=-np.inf))
    return np.asarray(odds / odds.sum())
