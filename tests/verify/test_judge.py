"""From facts to a report, and from a ledger's entries to one record. No tool runs."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.guards.verdicts import GuardFinding, GuardReport
from khtui.ledger.entries import Entry
from khtui.ledger.standing import combined, whole_verdict
from khtui.verify.facts import Accounted, Concluded, Examined, Gap, LineCount, Silent
from khtui.verify.judge import judged
from khtui.verify.report import Check, Finding, Outcome, Report, Reproduction, UncompiledLine
from khtui.verify.steps import Cell, Reading

GCC, SPARSE = Cell("L3", "gcc", "defconfig"), Cell("L2", "sparse", "defconfig")
STATIC = ["L1", "L2", "L3"]


def changed(path, *, new=False):
    return SimpleNamespace(
        path=path, old_path=path, before=not new, added={5}, line_after=lambda line: line
    )


def judge(*facts, levels=STATIC, files=("a.c",)):
    blank = Report(verdict="incomplete", base="", tree="", levels=levels)
    return judged(blank, {path: changed(path) for path in files}, [Accounted(["a.c"]), *facts])


def said(message, line=9):
    return [Finding("L3", "gcc", "a.c", line, message)]


CLEAN, WARNED = Reading(True), Reading(True, said("warning: odd"))
BROKEN = Reading(False, said("error: bad"))


@pytest.mark.parametrize(
    ("after", "before", "verdict"),
    [
        (CLEAN, None, "pass"),
        (WARNED, CLEAN, "fail"),
        (WARNED, WARNED, "pass"),
        (WARNED, BROKEN, "pass"),
        (Reading(True, said("warning: odd", line=5)), BROKEN, "fail"),
        (BROKEN, CLEAN, "fail"),
        (BROKEN, None, "fail"),
        (BROKEN, BROKEN, "incomplete"),
        (Reading(False), CLEAN, "incomplete"),
    ],
)
def test_a_tool_is_judged_by_both_sides(after, before, verdict):
    assert judge(Examined(GCC, "a.c", after, before)).verdict == verdict


BLEMISHES = [
    Gap("no sparse", SPARSE),
    Gap("no time"),
    Silent("gcc"),
    LineCount(1, [UncompiledLine("a.c", 5)]),
    Examined(SPARSE, "a.c", Reading(False)),
    Examined(GCC, "b.c", WARNED, CLEAN),
    Concluded(GCC, said("undefined")),
]
SOUND = [Examined(GCC, "a.c", CLEAN), Examined(SPARSE, "a.c", CLEAN), Concluded(GCC)]


@given(st.sampled_from(BLEMISHES).flatmap(lambda one: st.permutations([one, *SOUND])))
def test_no_amount_or_order_of_good_news_hides_a_blemish(facts):
    assert judge(*SOUND).verdict == "pass"
    assert judge(*facts).verdict != "pass"


def test_a_silent_tool_passes_no_cell():
    states = {each.tool: each.state for each in judge(*SOUND, Silent("sparse")).checks}
    assert states == {"gcc": "pass", "sparse": "not_run"}


@pytest.mark.parametrize(
    ("path", "verdict"),
    [
        *((path, "pass") for path in ("MAINTAINERS", "Documentation/a.txt", "lib/README")),
        *((path, "incomplete") for path in ("Documentation/a.rst", "Documentation/ABI/b")),
        *((path, "incomplete") for path in ("arch/x/opcodes.txt", "rust/a.rs", "lib/unheard.of")),
    ],
)
def test_only_a_file_that_is_known_to_be_inert_may_go_unread(path, verdict):
    report = judge(*SOUND, files=("a.c", path))
    assert (report.verdict, report.unchecked) == (verdict, [path])


def test_no_change_and_no_boot_are_no_pass():
    assert judge(files=()).verdict == "incomplete"
    assert judge(*SOUND, levels=[*STATIC, "L4"]).verdict == "incomplete"


def history(*runs):
    """Each a verdict and its levels, or `dismissal`; oldest first."""
    entries = []
    for number, run in enumerate(runs, 1):
        verdict, *levels = run.split()
        state = {"incomplete": "not_run"}.get(verdict, verdict)
        report = Report(verdict=verdict, base="", tree="", levels=levels)
        report.checks = [Check(level, "gcc", "", "pass") for level in levels[:-1]]
        report.checks += [Check(level, "gcc", "", state) for level in levels[-1:]]
        report.findings = [Finding(levels[-1], "tool", "a.c", 1, "bad")] if state == "fail" else []
        kind, report = ("attempt", report) if levels else (verdict, None)
        entries.insert(0, Entry(id=number, time=0, kind=kind, verdict="", title="", report=report))
    return entries


@pytest.mark.parametrize(
    ("runs", "verdict", "as_a_whole", "closing"),
    [
        (["pass L1 L2 L3"], "pass", "pass", "Nothing shows that it works"),
        (["pass L1"], "pass", "incomplete", "L2, L3 did not run"),
        (["pass L1 L2", "pass L3"], "pass", "pass", "It builds"),
        (["pass L1 L2 L3 L4", "pass L1 L2 L3"], "pass", "pass", "boots in QEMU"),
        (["fail L1 L2 L3 L4", "pass L1 L2 L3"], "fail", "fail", "entry 1 stands"),
        (["fail L4", "pass L1 L2 L3 L4"], "fail", "fail", "entry 1 stands"),
        (["fail L4", "dismissal", "pass L1 L2 L3"], "pass", "pass", "set an earlier failure aside"),
        (["fail L3", "dismissal"], "incomplete", "incomplete", "aside"),
        (["incomplete L1 L2 L3 L4", "pass L1 L2 L3"], "pass", "pass", "Nothing shows"),
        (["pass L1 L2 L3", "incomplete L3", "pass L1"], "pass", "incomplete", "L3 did not run"),
    ],
)
def test_the_record_of_one_change(runs, verdict, as_a_whole, closing):
    record = combined(history(*runs))
    assert (record.verdict, whole_verdict(record)) == (verdict, as_a_whole)
    assert closing in record.report.closing


@given(
    st.lists(
        st.sampled_from(["pass L1 L2 L3", "pass L4", "incomplete L2", "fail L1", "fail L4"]),
        min_size=1,
    )
)
def test_a_failure_stands_wherever_it_came(runs):
    record = combined(history(*runs))
    assert (record.verdict == "fail") == any(run.startswith("fail") for run in runs)
    assert (record.report.evidence is None) or record.verdict == "pass"


@pytest.mark.parametrize(("before", "evidence"), [("fail", "proved"), ("pass", "built")])
def test_only_a_test_that_failed_on_the_base_proves_anything(before, evidence):
    entries = history("pass L4", "pass L1 L2 L3")
    entries[1].report.reproduction = Reproduction("r.sh", Outcome(before), Outcome("pass"))
    assert combined(entries).report.evidence == evidence


def test_a_guard_s_doubt_is_in_the_closing_words():
    [entry] = history("pass L1 L2 L3")
    doubt = GuardFinding(rule="G1", path="a.c", line=3, message="hides it", severity="review")
    entry.guards = GuardReport("review", [doubt])
    assert "ask for a person's review: a.c:3: hides it" in combined([entry]).report.closing
