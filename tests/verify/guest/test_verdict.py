"""From two boots to a verdict, and from wishes to a configuration."""

import pytest

from khtui.kernel.conditions import ALWAYS, enabled
from khtui.kernel.git import Git
from khtui.kernel.kconfig import Kconfig
from khtui.verify.change.files import changed_files
from khtui.verify.guest.console import Console
from khtui.verify.guest.problems import problems_in
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.steps import GuestStep
from khtui.verify.guest.verdict import BootVerdict
from khtui.verify.guest.wishes import Wish, grant
from khtui.verify.judge import judged
from khtui.verify.report import Report

UP, DONE = "khtui: userspace\n", "khtui: done 0\n"
SPLAT = "BUG: odd\nCall Trace:\n report+0x1/0x2\n poke+0x1/0x2\n"
PANIC = "Kernel panic - not syncing: no way\n"


def step(ending, said=""):
    return f"{UP}khtui: begin 0\n{said}khtui: end 0 {ending}\n{DONE}"


@pytest.fixture
def judge(make_repo, call_in, tmp_path):
    repo = make_repo({"a.c": "int poke(void)\n{\n\treturn 1;\n}\n"})
    repo.replace("a.c", "1", "2")
    repo.commit("change")
    call = call_in(repo)
    base, tree = (call.part(Git).resolve(name) for name in ("HEAD~", "HEAD"))

    def run(kind, change, before, expects_kunit=False):
        steps = [GuestStep(kind, "x", "x", 5)] if kind else []
        boots = [Boot(Console(), steps, tmp_path, "TCG") for _ in range(2)]
        for boot, text in zip(boots, (change, before), strict=True):
            boot.console.feed(text)
        blank = Report(verdict="incomplete", base=base, tree=tree, levels=["L4"])
        files = changed_files(call.part(Git), base, tree)
        new, old = (problems_in(boot, lambda *_: "") for boot in boots)
        facts = BootVerdict(files, "guest", boots[0]).facts(new, old, expects_kunit)
        return judged(blank, files, list(facts))

    return run


@pytest.mark.parametrize(
    ("kind", "change", "before", "verdict"),
    [
        (None, UP + DONE, UP + DONE, "pass"),
        (None, SPLAT + UP + DONE, UP + DONE, "fail"),
        (None, SPLAT + UP + DONE, SPLAT + UP + DONE, "pass"),
        (None, PANIC, UP + DONE, "fail"),
        (None, PANIC, PANIC, "incomplete"),
        (None, "", "", "incomplete"),
        (None, f"{SPLAT}{UP}khtui: lockdep off\n{DONE}", SPLAT + UP + DONE, "incomplete"),
        ("load", step("exit 19"), step("exit 0"), "fail"),
        ("load", step("exit 19"), step("exit 19"), "incomplete"),
        ("command", step("exit 1"), step("exit 1"), "fail"),
        ("command", step("exit 127"), step("exit 127"), "incomplete"),
        ("command", PANIC, PANIC, "incomplete"),
        ("reproducer", step("exit 0", SPLAT), step("exit 0", SPLAT), "fail"),
        ("reproducer", step("exit 0"), step("exit 1", SPLAT), "pass"),
        ("kselftest", step("exit 1"), step("exit 0"), "fail"),
        ("kselftest", step("exit 4"), step("exit 4"), "incomplete"),
        ("kselftest", step("exit 1"), step("exit 1"), "incomplete"),
    ],
)
def test_verdicts(judge, kind, change, before, verdict):
    assert judge(kind, change, before).verdict == verdict


def test_suites_that_report_nothing_are_not_a_pass(judge):
    assert judge(None, UP + DONE, "", expects_kunit=True).verdict == "incomplete"


@pytest.mark.parametrize("first", ["", "    # Subtest: sound\n    ok 1 fine\nok 1 sound\n"])
def test_a_suite_that_cannot_start_fails(judge, first):
    said = f"KTAP version 1\n{first}    # stuck:     # failed to initialize (-19)\nnot ok 2 stuck\n"
    [finding] = judge(None, said + UP + DONE, UP + DONE, expects_kunit=True).findings
    assert "stuck failed: " in finding.message
    assert "failed to initialize (-19)" in finding.message


def test_cases_that_fail_only_because_their_step_was_killed_are_not_new(judge):
    def cut_at(case):
        said = f"    # {case}: internal error occurred preventing test case from running: -4\n"
        return step("timeout 5", f"    # Subtest: slow\n{said}    not ok 1 {case}\nnot ok 1 slow\n")

    assert judge("load", cut_at("early"), cut_at("late")).verdict == "incomplete"
    assert judge("load", cut_at("early"), step("exit 0")).verdict == "fail"


def test_a_splat_opens_at_the_changed_line_on_its_stack(judge):
    [finding] = judge(None, SPLAT + UP + DONE, UP + DONE).findings
    assert (finding.path, finding.line) == ("a.c", 3)


KCONFIG = b"""
config MODULES
\tbool "m"
config BUS
\tbool "b"
config DRIVER
\ttristate "d"
\tdepends on BUS
config STRICT_TEST
\tbool "t"
\tdepends on DRIVER=y
"""


def granted(*wishes):
    return grant(Kconfig({"Kconfig": KCONFIG}.get, "x86"), {"MODULES": "y"}, ALWAYS, wishes)


def test_a_driver_is_a_module_unless_its_test_needs_it_built_in():
    driver = Wish((enabled("DRIVER"),), as_module=True)
    assert granted(driver).items() >= {"DRIVER": "m", "BUS": "y"}.items()
    both = granted(driver, Wish((enabled("STRICT_TEST"),)))
    assert both.items() >= {"DRIVER": "y", "STRICT_TEST": "y"}.items()


def test_a_wish_that_contradicts_an_earlier_one_is_left_out():
    assert granted(Wish((enabled("DRIVER"),)), Wish((~enabled("BUS"),)))["BUS"] == "y"
