"""Fit the context compiler's weights to upstream fixes, and compare them with the shipped ones.

    python -m benchmarks.fit_weights TREE [PATCHES] [--symptoms QUILT] [--sample N] > weights.py

The arguments are those of `benchmarks.context`, and fixes are undone in TREE in the same way.
Only the tuning half is fitted. The held-out half's figures go to stderr.

Each stage of the ranking is a choice among rivals: paths, then shortlisted files, then the passages
of one file. A rival's chance is the softmax of its score, and the weights are those under which the
rivals that the fixes changed are likeliest. `IN_BODY` is part of the features, and is not fitted.
"""

import argparse
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.context import BUDGET, Tally, add_case_arguments, cases_asked_for
from benchmarks.context_cases import SEED, Case, batches, undone
from khtui.context.compiler import weights
from khtui.context.compiler.compile import compile_context
from khtui.context.compiler.leads import follow
from khtui.context.compiler.message import Message
from khtui.context.compiler.ranking import file_features, passage_features
from khtui.context.compiler.shortlist import path_features, shortlist, traits
from khtui.context.compiler.tree import TreeView
from khtui.context.manifest import Item, Selection
from khtui.core.call import Call, Caller
from khtui.core.location import locate
from khtui.settings.schema import Settings
from khtui.workspace import Workspace

Weights = Mapping[str, float]
Tables = Mapping[str, Weights]
"""Weights by the name of their table in weights.py."""

SHIPPED: Tables = {
    name: dict(getattr(weights, name)) for name in ("PATH", "TRAITS", "FILE", "PASSAGE")
}
_BEST_PATHS = _OTHER_PATHS = 500
_RIDGE = 0.02
"""Keeps the weight of a rare signal finite. It is a prior of 0 give or take 7."""


class Choice(NamedTuple):
    """Rivals for one message. Each array has an entry for each rival."""

    features: weights.Features
    right: np.ndarray
    """Whether the fix changed it."""
    stands_for: np.ndarray | float = 1.0
    """How many rivals it represents, where only a sample is kept."""

    def chances(self, tried: Weights) -> np.ndarray:
        return weights.shares(weights.weighed(self.features, tried) + np.log(self.stands_for))


def surprise(choices: Iterable[Choice], tried: Weights) -> float:
    """The sum, over the choices, of the mean negative log chance of their right rivals."""
    return -sum(np.log(each.chances(tried)[each.right] + 1e-300).mean() for each in choices)


def fit(choices: Sequence[Choice], names: Sequence[str]) -> dict[str, float]:
    """The weights of least surprise, by Newton's method from zero. The problem is convex."""

    def named(point: np.ndarray) -> dict[str, float]:
        return dict(zip(names, point.tolist(), strict=True))

    def loss(point: np.ndarray) -> float:
        return surprise(choices, named(point)) + _RIDGE * point @ point / 2

    tables = [np.column_stack([each.features[n] for n in names]).astype(float) for each in choices]
    point = np.zeros(len(names))
    for _ in range(100):
        slope, curvature = _RIDGE * point, _RIDGE * np.eye(len(names))
        for choice, table in zip(choices, tables, strict=True):
            chances = choice.chances(named(point))
            centred = table - chances @ table
            slope -= centred[choice.right].mean(0)
            curvature += centred.T * chances @ centred
        step, before = np.linalg.solve(curvature, slope), loss(point)
        if step @ slope < 1e-6:
            return named(point)
        while loss(point - step) > before:
            step /= 2
        point = point - step
    raise ArithmeticError("the fit did not converge")


def among_paths(tree: TreeView, message: Message, case: Case) -> Iterator[Choice]:
    """The paths with any signal: the strongest, the right ones, and a sample of the others."""
    features = path_features(tree, message, follow(tree, message))
    strength = sum(each / (each.max() or 1) for each in features.values())
    ranked = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
    right = np.isin(ranked, [tree.paths.numbers.get(path, -1) for path in case.paths])
    whole = right | (np.arange(len(ranked)) < _BEST_PATHS)
    others = ranked[~whole]
    sample = np.random.default_rng(SEED).permutation(others)[:_OTHER_PATHS]
    kept = np.concatenate([ranked[whole], sample])
    paths = [tree.paths.paths[number] for number in kept]
    yield Choice(
        {name: each[kept] for name, each in features.items()} | {**traits(tree, message, paths)},
        np.array([path in case.paths for path in paths]),
        np.repeat([1, len(others) / max(1, len(sample))], [whole.sum(), len(sample)]),
    )


def among_files(tree: TreeView, message: Message, case: Case) -> Iterator[Choice]:
    scores = shortlist(tree, message, follow(tree, message), np.zeros(len(tree.paths.paths)))
    if listed := {text: score for path, score in scores.items() if (text := tree.read(path))}:
        right = np.array([text.path in case.paths for text in listed])
        yield Choice(file_features(message, listed)[0], right)


def among_passages(tree: TreeView, message: Message, case: Case) -> Iterator[Choice]:
    for text in filter(None, map(tree.read, sorted(case.lines))):
        if text.spans:
            features, _ = passage_features(message, text, message.vocabulary.hits_in(text.data))
            yield Choice(features, np.array([case.changed(text.path, *s[:2]) for s in text.spans]))


def each_undone(call: Call, cases: list[Case]) -> Iterator[Case]:
    for batch in batches(cases):
        with undone(call.project.root, batch):
            yield from batch


def gathered(
    call: Call, cases: list[Case], among: Callable[[TreeView, Message, Case], Iterator[Choice]]
) -> list[Choice]:
    """The choices that have a right rival, for each wording of each case."""
    return [
        choice
        for case in each_undone(call, cases)
        for text in case.wordings.values()
        for choice in among(TreeView(call, wait=True), Message(text), case)
        if choice.right.any()
    ]


@contextmanager
def using(tables: Tables) -> Iterator[None]:
    """Have the compiler rank by these weights."""
    with ExitStack() as stack:
        for name, table in tables.items():
            stack.enter_context(patch.dict(getattr(weights, name), table))
        yield


def fit_tables(call: Call, cases: list[Case]) -> Tables:
    """Files are fitted after paths, since a file's score builds on its path's."""

    def fitted(choices: list[Choice], *tables: str) -> dict[str, Weights]:
        shipped = {name: weight for table in tables for name, weight in SHIPPED[table].items()}
        found = shipped | fit(choices, [name for name in shipped if name not in weights.BY_HAND])
        return {t: {name: float(f"{found[name]:.2g}") for name in SHIPPED[t]} for t in tables}

    tables = fitted(gathered(call, cases, among_paths), "PATH", "TRAITS")
    with using(tables):
        tables |= fitted(gathered(call, cases, among_files), "FILE")
    return tables | fitted(gathered(call, cases, among_passages), "PASSAGE")


def compiled(call: Call, text: str) -> list[Item]:
    return compile_context(call, text, Selection(budget=BUDGET), wait=True).included


def figures(call: Call, cases: list[Case], rivals: Mapping[str, Tables]) -> Iterator[str]:
    """How often the whole compiler finds a changed line and a changed file, under each rival."""
    tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
    for case in each_undone(call, cases):
        for given, text in case.wordings.items():
            for name, tables in rivals.items():
                with using(tables):
                    tallies[given, name].add(case, partial(compiled, call), text)
    for (given, name), tally in tallies.items():
        yield f"{given:13}{name:8}{tally.found}"


def as_source(tables: Tables) -> str:
    """weights.py with these tables in place of its own."""
    source = Path(weights.__file__).read_text()
    for name, table in tables.items():
        rows = "".join(f'    "{signal}": {weight},\n' for signal, weight in table.items())
        source = re.sub(rf"(?m)^{name} = {{[^}}]*}}", f"{name} = {{\n{rows}}}", source)
    return source


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_case_arguments(parser)
    parser.add_argument("--sample", type=int, help="use only so many fixes of each half")
    options = parser.parse_args()
    cases = {half: each[: options.sample] for half, each in cases_asked_for(options).items()}
    with Workspace(locate(options.tree)) as workspace:
        call = Call(workspace.project, Caller.PROGRAM, Settings(), os.environ)
        tables = fit_tables(call, cases["tuning"])
        print(as_source(tables), end="", flush=True)
        for line in figures(call, cases["held-out"], {"shipped": SHIPPED, "fitted": tables}):
            print("held out", line, file=sys.stderr)


if __name__ == "__main__":
    main()
