"""The program that fits the weights finds known ones, and reads the compiler's own features."""

import numpy as np
import pytest

from benchmarks.context_cases import halves
from benchmarks.fit_weights import SHIPPED, Choice, as_source, figures, fit, fit_tables
from khtui.context.compiler import weights

KNOWN = {"strong": 2.0, "against": -1.0, "idle": 0.0, "flag": 1.5}


def drawn(chance: np.random.Generator, rivals: int) -> Choice:
    features = {name: chance.normal(size=rivals) for name in KNOWN}
    features["flag"] = features["flag"] > 1
    scores = sum(weight * features[name] for name, weight in KNOWN.items())
    return Choice(features, np.arange(rivals) == np.argmax(scores + chance.gumbel(size=rivals)))


def test_known_weights_are_found():
    chance = np.random.default_rng(0)
    choices = [drawn(chance, 30) for _ in range(1000)]
    assert fit(choices, list(KNOWN)) == pytest.approx(KNOWN, abs=0.15)


def test_a_sampled_rival_counts_for_those_that_it_stands_for():
    def chosen(right: int) -> Choice:
        return Choice({"flag": np.array([1, 0])}, np.arange(2) == right, np.array([1, 20]))

    assert fit([chosen(0), chosen(1)] * 50, ["flag"])["flag"] == pytest.approx(np.log(20), abs=0.01)


def test_a_signal_that_is_never_wrong_gets_a_finite_weight():
    sure = Choice({"flag": np.array([1, 0])}, np.array([True, False]))
    assert 3 < fit([sure] * 10, ["flag"])["flag"] < 10


def test_fixes_become_a_weights_file_and_the_tree_is_left_as_it_was(repo, call, tmp_path):
    fixes = [
        ("pump: fix the gauge's pressure", "drivers/pump/gauge.c", "101325"),
        ("boiler: drain the kettle", "drivers/boiler/core.c", "return 7"),
    ]
    for number, (subject, path, text) in enumerate(fixes):
        repo.write(path, (repo.root / path).read_text().replace(text, f"{text} + 1"))
        repo.commit(subject)
        (tmp_path / f"{number}.patch").write_text(repo.git("format-patch", "-1", "--stdout") + "\n")
    rows = "".join(f"{number}.patch\treverse\tyes\n" for number in range(len(fixes)))
    (tmp_path / "index.tsv").write_text(f"file\tapplies\tfixes\n{rows}")
    cases = halves(tmp_path)

    tables = fit_tables(call, cases["tuning"])
    written: dict = {}
    exec(as_source(tables), written)
    assert {name: written[name] for name in SHIPPED} == tables != SHIPPED
    lines = list(figures(call, cases["held-out"], {"shipped": SHIPPED, "fitted": tables}))
    assert (len(lines), "line 100.0%" in lines[0]) == (4, True)
    assert {name: getattr(weights, name) for name in SHIPPED} == SHIPPED
    assert not repo.git("status", "--porcelain")
