"""What a report on one commit means, bad input, and the answer's way into `Fixes:`."""

import hashlib

import pytest

from khtui.kernel.worktree import Worktree
from khtui.ledger.bisecting.operations import judgement
from khtui.ledger.store import Ledger
from khtui.reports.model import BugReport
from khtui.reports.store import Reports
from khtui.settings.guest import GuestSettings
from khtui.verify.report import Finding, Outcome, Report, Reproduction

TRIAL = "// in: a.c\n"
UNHELD = "No guest kernel holds a.c."


def report_of(before, after="not_run", **fields):
    tried = Reproduction("r", Outcome(before), Outcome(after), "trial") if before else None
    return Report(verdict="pass", base="", tree="", levels=["L4"], reproduction=tried, **fields)


@pytest.mark.parametrize(
    ("report", "insists", "state"),
    [
        (report_of("pass"), True, "good"),
        (report_of("fail"), True, "bad"),
        (report_of(None, gaps=["it does not build"]), False, "skip"),
        (report_of(None), False, "skip"),
        (report_of("not_run", findings=[Finding("L4", "boot", "", 0, "panic")]), True, "skip"),
        (report_of("pass", findings=[Finding("L4", "boot", "", 0, "old")]), True, "good"),
        (report_of("pass", gaps=[UNHELD]), True, "skip"),
        (report_of("pass", gaps=[UNHELD]), False, "good"),
        (report_of("pass", gaps=["lockdep stopped checking"]), False, "skip"),
    ],
)
def test_only_a_whole_pass_is_good(report, insists, state):
    assert judgement("c", report, insists).state == state


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("bisect HEAD HEAD", "Name one test"),
        ("bisect HEAD HEAD --reproducer r.sh --trial t.c", "Name one test"),
        ("bisect HEAD HEAD --reproducer gone.c", "is not a file"),
        ("bisect nowhere HEAD --reproducer r.sh", "does not name a commit"),
        ("bisect HEAD HEAD --trial t.c", "not a kernel tree"),
    ],
)
def test_bad_input_is_explained(make_repo, words, said):
    done = make_repo({"r.sh": "true", "t.c": TRIAL}).khtui(*words.split())
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("trial", "after", "subject"),
    [(TRIAL, "pass", "Bisected"), (TRIAL, "fail", "Blamed"), ("// in: b.c", "pass", "Blamed")],
)
def test_fixes_prefers_a_bisection_of_the_trial_that_the_change_cures(
    make_repo, call_in, trial, after, subject
):
    repo = make_repo({"a.c": "int a;\n"})
    repo.commit("Bisected")
    facts = {"first_bad": repo.git("rev-parse", "HEAD").strip()}
    facts["test_hash"] = hashlib.sha256(TRIAL.encode()).hexdigest()
    repo.write("a.c", "int b;\n")
    repo.commit("Blamed")
    repo.write("a.c", "int c;\n")
    call = call_in(repo)
    base, tree = call.part(Worktree).change_since("HEAD")
    call.part(Ledger).append("bisect", "", "found", facts=facts)
    evidence = {"report": report_of("fail", after), "guest": GuestSettings(trial=trial)}
    call.part(Ledger).append("attempt", "", "pass", base=base, tree=tree, **evidence)
    done = repo.khtui("series", "draft", "--summary", "mend it", "--fixes", "auto")
    assert f'("{subject}")' in done.stdout, done.stderr


@pytest.mark.parametrize(("revision", "subject"), [("HEAD~1", "Bisected"), ("aside", "Blamed")])
def test_fixes_takes_a_reports_bisection_only_from_this_branch(
    make_repo, call_in, tmp_path, revision, subject
):
    repo = make_repo({"a.c": "int a;\n"})
    repo.sh("git switch -qc aside; git commit -qm Aside --allow-empty; git switch -q main")
    repo.commit("Bisected")
    repo.write("a.c", "int b;\n")
    repo.commit("Blamed")
    repo.write("a.c", "int c;\n")
    (tmp_path / "r.sh").write_text("false")
    call = call_in(repo)
    reports = call.part(Reports)
    reports.save(
        BugReport(title="t", frames=[], text="", reproducer=reports.keep(tmp_path / "r.sh"))
    )
    facts = {"first_bad": repo.git("rev-parse", revision).strip()}
    facts["test_hash"] = hashlib.sha256(b"false").hexdigest()
    call.part(Ledger).append("bisect", "", "found", facts=facts)
    done = repo.khtui("series", "draft", "--summary", "mend it", "--report", "1")
    assert f'("{subject}")' in done.stdout, done.stderr
