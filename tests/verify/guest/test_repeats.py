"""How often a reproducer is run on each side, and what its runs add up to."""

from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import pytest

from khtui.settings.guest import GuestSettings
from khtui.verify.guest.console import Console
from khtui.verify.guest.problems import problems_in
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.reproduction import tests_in as named_in
from khtui.verify.guest.request import Booted
from khtui.verify.guest.steps import COVER, Agenda, GuestStep
from khtui.verify.plan.proof import Runs
from khtui.verify.steps import drive

SETTINGS = GuestSettings(reproducer="r")
STEPS = [GuestStep("reproducer", "r", "r", 5), COVER, GuestStep("unload", "m", "m", 5)]
SPLAT = "BUG: KASAN: use-after-free in late+0x1/0x2"
ENDINGS = {"F": "exit 1", "T": "timeout 5", "L": "looping 5"}


def booted(letter):
    """Return a boot: it passes, Fails, Times out, Loops, splats Soon after or on Unloading."""
    lines = ["khtui: userspace"]
    for number, splats in enumerate(("", "S", "U")):
        ending = ENDINGS.get(letter, "exit 0") if not number else "exit 0"
        lines += [f"khtui: begin {number}", *[SPLAT] * (letter == splats)]
        lines.append(f"khtui: end {number} {ending}")
    boot = Boot(Console(), STEPS, Path(), "TCG")
    boot.console.feed("".join(f"[ 1.0] {line}\n" for line in [*lines, "khtui: done 0"]))
    return Booted(boot, problems_in(boot, lambda *_: ""))


def run(base, change, settings=SETTINGS):
    letters = {"base": cycle(base), "change": cycle(change)}

    def boot(_tree, side, *_):
        return booted(next(letters[side]))
        yield

    git = SimpleNamespace(edit_tree=lambda tree, _: tree)
    survey = SimpleNamespace(base="b", tree="t", git=git, present=lambda _: [], out_of_time=False)
    sides = SimpleNamespace(survey=survey, settings=settings, agenda=Agenda(), boot=boot)
    runs = Runs(sides, named_in(SETTINGS, False), booted(next(letters["change"])))
    for plan in (runs.repeat_change(settings.repeats), runs.run_base()):
        drive(plan, lambda _: None)
    return runs


@pytest.mark.parametrize(
    ("base", "change", "before", "after"),
    [
        ("F", ".", (3, 3), (0, 3)),
        (".", ".", (0, 9), (0, 3)),
        ("F..", ".", (1, 3), (0, 21)),
        ("F..", "......F", (1, 3), (1, 7)),
        ("T..", ".", (1, 3), (0, 21)),
        ("T", ".", (2, 2), (0, 3)),
        ("L", "L", (0, 1), (0, 1)),
        ("S", "S", (1, 1), (1, 1)),
    ],
)
def test_a_test_is_run_until_luck_is_ruled_out(base, change, before, after):
    runs, [test] = run(base, change), named_in(SETTINGS, False)
    outcomes = [test.outcome(boots) for boots in (runs.before, runs.after)]
    assert [(each.failures, each.runs) for each in outcomes] == [before, after]


def test_a_test_that_fails_too_seldom_never_rules_out_luck():
    assert not run("........F", ".").could_be_luck
    assert run("." * 29 + "F", ".", GuestSettings(reproducer="r", repeats=10)).could_be_luck


def test_a_splat_outside_the_test_in_one_repeat_is_kept():
    runs = run("F", ".U.")
    assert [each.tool for each in runs.telling(runs.after).problems] == ["module"]
