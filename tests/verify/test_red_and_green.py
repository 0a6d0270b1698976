"""What a green KUnit run owes to the red one, from the two consoles."""

from pathlib import Path

import pytest

from khtui.agent.skills.tdd import cases_owed
from khtui.verify.guest.console import Console
from khtui.verify.guest.problems import problems_in
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.verdict import BootVerdict
from khtui.verify.judge import judged
from khtui.verify.report import Report

PANIC = "Kernel panic - not syncing: no way\n"
FORMS = {"+": "ok 1 {}", "-": "not ok 1 {}", "~": "ok 1 {} # SKIP"}


def boot_of(cases):
    """Each is a name after a sign from FORMS. With a last `!` the kernel dies in the next."""
    rows = "".join(f"    {FORMS[each[0]].format(each[1:])}\n" for each in cases.strip("!").split())
    ending = PANIC if cases.endswith("!") else "ok 1 s\nkhtui: userspace\nkhtui: done 0\n"
    boot = Boot(Console(), [], Path(), "TCG")
    boot.console.feed(f"KTAP version 1\n    # Subtest: s\n{rows}{ending}")
    return boot


def report_of(cases, on_base):
    boot = boot_of(cases)
    new, old = (problems_in(each, lambda *_: "") for each in (boot, boot_of(on_base)))
    facts = BootVerdict({}, "guest", boot).facts(new, old, expects_kunit=True)
    return judged(Report(verdict="incomplete", base="", tree="", levels=["L4"]), {}, list(facts))


@pytest.mark.parametrize(
    ("base", "red", "green", "owed"),
    [
        ("+a", "+a -b", "+a +b", []),
        ("+a", "+a -b ~c", "+a ~b +c", ["s.b"]),
        ("+a", "+a -b", "+a +c", ["s.b"]),
        ("+a", "+a -b", "~a +b +c", ["s.a"]),
        ("+a", "+a +b -b", "+a +b ~b", ["s.b"]),
        ("+a -b", "+a -b -c", "+a -b +c", []),
        ("+a -b", "+a +b -c", "+a -b +c", ["s.b"]),
        ("+a", "+a!", "+a +b ~c", []),
        ("+a", "+a!", "+a ~b +c", ["s.b"]),
        ("+a", "+a +b!", "+a +c +d", ["s.b"]),
    ],
)
def test_green_needs_the_cases_of_the_red_run_by_name(base, red, green, owed):
    after = report_of(green, base)
    assert after.verdict == "pass"
    assert cases_owed(report_of(red, base), after) == owed
