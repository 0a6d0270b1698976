"""Trials in a project that is not a kernel, with the real cc, sanitizers and gcov."""

import pytest

from khtui.demo.story import TRIAL
from khtui.ledger.operations import verify_and_record
from khtui.verify.report import SourceLine
from tests.support.agent import BUG, FIX


@pytest.fixture
def verify(project, call_in):
    call = call_in(project)
    return lambda trial=TRIAL, **more: verify_and_record(call, trial=trial, **more)


def trial_of(body):
    start, end = TRIAL.index("{\n") + 2, TRIAL.index("}\n")
    return f"{TRIAL[:start]}\t{body}\n{TRIAL[end:]}"


def test_a_wrong_fix_fails_and_the_right_one_is_proved(project, verify):
    project.replace("ring.c", BUG, "ring->count >= RING_SIZE - 1")
    report = verify()
    assert report.verdict == "fail"
    said = {each.side: "\n".join(each.lines) for each in report.outputs}
    assert "are 9 and 8" in said["base"]
    assert "are 7 and 8" in said["change"]
    project.replace("ring.c", "ring->count >= RING_SIZE - 1", FIX)
    report = verify(require="proved")
    assert (report.evidence, report.executed) == ("proved", [SourceLine("ring.c", 16)])
    assert project.git("status", "--porcelain").split() == ["M", "ring.c"]


def test_a_sanitizers_complaint_is_a_failure_and_spare_hunks_are_listed(project, verify):
    project.replace("ring.c", "ring->count) % RING_SIZE]", "ring->count)]")
    project.git("commit", "-qam", "Forget to wrap")
    project.replace("ring.c", "ring->count)]", "ring->count) % RING_SIZE]")
    project.replace("ring.c", "ring->head = 0;", "ring->head = 0U;")
    report = verify(trial_of("struct ring ring = { 7, 1 }; ring_push(&ring, 1);"))
    assert "stack-buffer-overflow" in report.reproduction.before.symptom
    assert report.reproduction.before.functions[0] == "ring_push"
    assert (report.evidence, report.reproduction.unneeded) == ("proved", ["ring.c:5"])
    assert report.not_executed == [SourceLine("ring.c", 5)]


def test_a_build_error_on_the_base_proves_nothing(project, verify):
    project.replace("ring.c", "/* Add a byte.", "int ring_new(void)\n{\n\treturn 1;\n}\n\n/* Add.")
    report = verify(trial_of("KUNIT_EXPECT_EQ(test, ring_new(), 1);"), require="proved")
    assert (report.verdict, report.reproduction.before.state) == ("incomplete", "not_run")
    assert any("does not build on the base" in note for note in report.notes)


def test_a_trial_that_only_looks_at_the_source_proves_nothing(project, verify):
    project.replace("ring.c", BUG, FIX)
    report = verify(trial_of("""KUNIT_EXPECT_EQ(test, system("grep -q '=[=] RING' ring.c"), 0);"""))
    assert report.reproduction.doubt == "it executes none of the changed lines"
    assert report.evidence == "built"


@pytest.mark.parametrize(
    ("trial", "verdict", "said"),
    [
        (trial_of("exit(0);"), "fail", "ended before the trial did"),
        (trial_of("malloc(9);"), "fail", "LeakSanitizer"),
        (trial_of("KUNIT_ASSERT_TRUE(test, 0); abort();"), "fail", "Expected 0 to be true"),
        (trial_of('kunit_skip(test, "no");'), "incomplete", "None of its cases passed"),
        (TRIAL.replace("kunit_test_suite(suite);", ""), "incomplete", "None of its cases passed"),
        (trial_of("nonsense"), "incomplete", "does not compile: trial.c:6"),
        (TRIAL.replace("ring.c", "gone.c"), "incomplete", "not in the tree"),
    ],
    ids=["exits", "leaks", "asserts", "skips", "no suite", "broken", "no file"],
)
def test_a_trial_that_does_not_finish_well_is_no_pass(project, verify, trial, verdict, said):
    project.replace("ring.c", BUG, FIX)
    report = verify(trial, levels=("L4",))
    assert (report.verdict, said in report.render()) == (verdict, True), report.render()
