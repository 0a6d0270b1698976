"""A trial's life: out of the patch, in the ledger, and with its patch wherever that goes."""

from functools import partial
from pathlib import Path

import pytest

from khtui.core.call import Caller
from khtui.core.errors import KhtuiError
from khtui.ledger.store import Ledger
from khtui.reports.model import BugReport
from khtui.reports.store import Reports
from khtui.verify.report import Outcome
from tests.support.lab import CURE, TRIAL, Lab
from tests.support.mail import as_person

FIX = "a: cure it\n\nIt was ill."


@pytest.fixture(autouse=True)
def one_second(private_home, monkeypatch):
    """A script makes all its commits in one second, so the time alone tells none apart."""
    monkeypatch.setenv("GIT_AUTHOR_DATE", "@1700000000 +0000")


@pytest.fixture
def lab(monkeypatch):
    return Lab(monkeypatch)


def prove(small, do, trial=TRIAL, cure=CURE, **more):
    small.append("a.c", cure)
    report = do("verify_and_record", trial=trial, **more)
    return report, do("ledger_list", kind="attempt")[0].id


@pytest.fixture
def fix(small, do, lab):
    """Patch 3 is a fix that its trial proves, and that was swept."""
    prove(small, do, sweep=True)
    assert do("series_commit", message=FIX).verdict == "queued"
    lab.runs.clear()


def rests_on(series):
    return [patch.rests_on for patch in series.patches]


def pair(repo, commit):
    return tuple(repo.git("rev-parse", f"{commit}^^{{tree}}", f"{commit}^{{tree}}").split())


@pytest.mark.parametrize(
    "saved", [TRIAL, TRIAL.replace("\n", "\r\n"), "\ufeff" + TRIAL, "\ufeff\r\n\n" + TRIAL]
)
def test_a_saved_trial_is_in_no_commit_and_stays(small, do, saved):
    (file := small.root / "trial.c").write_bytes(saved.encode())
    small.write("new.c", "/* in: bytes */\nint fresh;\n")
    assert do("verify_and_record").verdict == "pass"
    assert do("ledger_list")[0].files == ["new.c"]
    with pytest.raises(KhtuiError, match=r"it is a trial: trial\.c"):
        do("series_commit", message="x: y", paths=["trial.c"])
    assert "it is a trial: trial.c" in do("series_commit", message="new: add").message
    small.append("new.c", "int more;\n")
    do("series_fixup", paths=["."])
    assert small.git("status", "--porcelain") == "?? trial.c\n"
    assert file.read_bytes() == saved.encode()
    assert do("trial_list", "person") == ["trial.c"]
    assert do("trial_read", "person", file="trial.c").lstrip() == TRIAL


def test_the_ledger_shows_the_trial_and_both_outputs(small, do, lab, tmp_path):
    _, entry = prove(small, do)
    assert small.khtui("ledger", "trial", str(entry)).stdout == TRIAL
    assert "pass proved" in small.khtui("ledger", "--limit", "1").stdout
    small.khtui("ledger", "export", "-o", str(tmp_path / "out"))
    page = (tmp_path / "out/progress.md").read_text()
    for text in (small.khtui("ledger", "show", str(entry)).stdout, page):
        assert all(part in text for part in ("it_is_cured", "base says fail", "change says pass"))
    refused = small.khtui("ledger", "trial", "1")
    assert (refused.returncode, "No trial was run" in refused.stderr) == (2, True)


def test_only_a_person_confirms_a_cure_that_avoids_the_code(small, do, lab):
    lab.tried = {"look": "a.c:3 no longer runs"}
    report, entry = prove(small, do)
    assert report.evidence == "ran"
    words = ("ledger", "confirm", str(entry), "it must not run")
    assert small.khtui(*words, stdin="y\n").returncode == 2
    assert as_person(small, *words).returncode == 0
    look = do("ledger_list")[0]
    assert (look.kind, look.title) == ("look", "it must not run")
    assert "Proved" in small.khtui("ledger", "show", str(look.id)).stdout
    assert do("series_commit", message=FIX).attempt.evidence == "proved"


def test_a_fixup_runs_the_trial_again_and_fails_if_it_breaks_the_cure(small, do, lab, fix):
    tip = small.git("rev-parse", "topic")
    small.replace("a.c", "cured = 1", "cured = 2")
    with pytest.raises(KhtuiError, match="it_is_cured fails"):
        do("series_fixup")
    assert small.git("rev-parse", "topic") == tip
    small.replace("a.c", "cured = 2;", "cured = 1; /* now */")
    assert rests_on(do("series_fixup")) == ["built", "built", "proved"]
    assert lab.runs[-1] == (*pair(small, "topic"), TRIAL, True)


def test_a_reorder_and_a_rebase_run_it_on_the_new_parent(small, do, lab, fix):
    assert rests_on(do("series_reorder", order=[1, 3, 2])) == ["built", "proved", "built"]
    assert lab.runs == [(*pair(small, "topic~"), TRIAL, True)]
    small.git("switch", "-q", "main")
    small.append("c.c", "int moved;\n")
    small.commit("c: move")
    assert rests_on(do("series_rebase", verify=False)) == [None] * 3
    assert rests_on(do("series_verify")) == ["built", "proved", "built"]
    assert lab.runs[1:] == [(*pair(small, "topic~"), TRIAL, True)]


@pytest.mark.parametrize("message", [["--no-edit"], ["-m", "a: say it otherwise"]])
def test_an_amend_with_git_keeps_it_even_after_a_plain_verification(small, do, fix, message):
    small.replace("a.c", "cured = 1", "cured = 2")
    small.git("commit", "-qa", "--amend", *message)
    assert do("verify_and_record", base="HEAD~").verdict == "pass"
    assert [patch.verdict for patch in do("series_verify").patches] == ["pass", "pass", "fail"]


@pytest.mark.parametrize(
    ("body", "line", "evidence"),
    [
        ("(cherry picked from commit {})", "long a_cured = 1;\n", "proved"),
        ("commit {} upstream.", "long a_cured = 1;\n", "proved"),
        ("[ Upstream commit {} ]", "long a_cured = 2;\n", None),
        ("commit 0123456789abcdef upstream.", "int  a_cured = 1;\n", "proved"),
        ("Unlike commit {}, it is another patch.", "long a_cured = 1;\n", "built"),
    ],
)
def test_a_backport_is_known_by_its_origin_or_its_edits(small, do, fix, body, line, evidence):
    origin = small.git("rev-parse", "topic").strip()
    do("series_finish")
    small.git("switch", "-qc", "stable", "main")
    small.append("a.c", line)
    message = f"a: backport\n\n{body.format(origin)}"
    small.git("commit", "-qam", message, "--date=2020-01-01T00:00")
    assert rests_on(do("series_adopt")) == [evidence]


def test_a_series_is_held_to_the_evidence_that_is_required(small, do, lab, fix):
    status, series = small.khtui_json("series", "verify", "--require", "proved")
    assert (status, series["patches"][0]["verdict"]) == (2, "incomplete")
    assert "Patch 1: The evidence `proved` is required" in series["notes"][0]
    refused = small.khtui("series", "export", "--require", "proved")
    assert (refused.returncode, "Nothing was exported" in refused.stderr) == (2, True)
    assert not (small.root / ".git/khtui/outgoing").exists()
    small.append("c.c", "int more;\n")
    status, outcome = small.khtui_json("series", "commit", "-m", "c: add", "--require", "proved")
    assert (status, outcome["verdict"]) == (2, "short")
    assert "falls short" in small.khtui("series", "fixup", "1", "--require", "proved").stderr
    assert small.khtui("series", "commit", "-m", "c: add", "--require", "built").returncode == 0


def test_requiring_ran_boots_the_patch(small, lab, open_workspace):
    call = partial(open_workspace(small).call, flags={"series.require": "ran"})
    call("series_new", {"name": "s", "switch": True})
    small.append("a.c", "int rare;\n")
    asked = {"message": "a: add", "accept_incomplete": "anyway"}
    refused = call("series_commit", asked, caller=Caller.PERSON)
    assert "1 changed lines were not executed" in refused.message
    small.replace("a.c", "rare", "usual")
    assert call("series_commit", {"message": "a: add"}).attempt.evidence == "ran"


def letter(do, **wishes):
    made = do("series_export", **wishes)
    return " ".join(Path(made.files[0]).read_text().split()), made.problems


def test_the_cover_letter_claims_no_more_than_was_shown(small, do, lab):
    lab.tried = {
        "before": Outcome("fail", "KASAN: use-after-free in a", runs=9, failures=2),
        "after": Outcome("pass", runs=16),
        "look": "a.c:3 no longer runs",
    }
    trial = "// in: a.c\n#include <khtui/trial.h>\nint x = trial_i2c(); /* trial_fail() */\n"
    prove(small, do, trial, CURE + "int rare;\n")
    do("series_commit", message=FIX)
    text, problems = letter(do)
    assert "Patch 3: say how its bug was found: --found '3:TEXT'" in problems
    assert (
        "Patches 1, 2: Found: not recorded. Triggered: not as far as the ledger knows. No "
        "reproducer was run. Tested: built only; it was never run. "
        "Patch 3: Found: not recorded. Triggered: yes: in QEMU, without the patch, a KUnit test "
        "written for it (with a fake device) fails in 2 of 9 runs: KASAN: use-after-free in a. "
        "Tested: built, and run in QEMU. With the patch, that test passes in 16 of 16 runs. The "
        "patch may only avoid the failing code, and no person has confirmed the cure. 1 of the 2 "
        "changed lines with a statement never ran. Not tested on hardware."
    ) in text
    letter(do, found=["3:by reading\nFrom me."])
    text, problems = letter(do)
    assert "Patch 3: Found: by reading From me. Triggered" in text
    assert not any("--found" in each for each in problems)
    with pytest.raises(KhtuiError, match="no patch 9"):
        letter(do, found=["9:so"])


def test_a_lone_patch_gives_the_report_and_the_models_reason(small, open_workspace, call_in):
    workspace, call = open_workspace(small), call_in(small)
    workspace.call("series_new", {"name": "s", "switch": True})
    small.append("a.c", CURE)
    attempt = workspace.call("series_commit", {"message": FIX}).attempt
    bug = BugReport(title="WARNING in a", frames=[], text="", reporter="R <r@example.org>")
    facts = {"report": str(call.part(Reports).save(bug).id), "no_test": "It needs\nthe board."}
    kept = {"base": attempt.base, "tree": attempt.tree, "report": attempt.report}
    call.part(Ledger).append("attempt", "t", "pass", facts=facts, **kept)
    text, _ = letter(lambda name, **wishes: workspace.call(name, wishes), cover=False)
    assert (
        '--- Found: it was reported by R <r@example.org> as "WARNING in a". Triggered: only as far '
        "as the report shows. No reproducer was run. The model gave this reason: "
        '"It needs the board." Tested: built only'
    ) in text


def test_a_look_covers_only_the_doubt_and_the_content_that_were_shown(small, do, lab):
    lab.tried = {"look": "a.c:3 no longer runs"}
    _, first = prove(small, do)
    lab.tried = {"look": "the trial needs none of the hunks"}
    _, second = prove(small, do, TRIAL + "/* another */\n", cure="")
    with pytest.raises(KhtuiError, match=f"confirm entry {second}"):
        do("ledger_confirm", "person", id=first, reason="so")
    do("ledger_confirm", "person", id=second, reason="so")
    assert do("verify_and_record").evidence == "proved"
    lab.tried = {"look": "b() no longer runs"}
    assert prove(small, do, cure="")[0].evidence == "ran"
    lab.tried = {"look": "the trial needs none of the hunks"}
    assert prove(small, do, TRIAL + "/* another */\n", cure="")[0].evidence == "proved"
    lab.tried = {"look": "a.c:3 no longer runs"}
    assert prove(small, do, cure="int more;\n")[0].evidence == "ran"


@pytest.mark.parametrize(
    "trick",
    ["int f(int a)\n{\n\treturn data_race(a);\n}\n", '#pragma GCC diagnostic ignored "-Wall"\n'],
)
def test_no_view_calls_proved_what_the_guards_doubt(small, do, lab, trick):
    small.append("a.c", "#define data_race(a) (a)\n")
    small.commit("a: define it")
    report, _ = prove(small, do, cure=CURE + trick)
    assert (report.verdict, report.evidence) == ("pass", "ran")
    assert do("verify_change").evidence == "ran"


def test_a_detached_trial_proves_nothing_and_stays_off(small, do, lab, fix):
    entry = str(do("series_list")[0].patches[2].entry)
    assert small.khtui("ledger", "detach", entry, "wrong", stdin="y\n").returncode == 2
    assert as_person(small, "ledger", "detach", entry, "it tests nothing").returncode == 0
    assert rests_on(do("series_reword", message="a: reworded\n\nSo."))[2] == "built"
    for number in range(2):
        small.append("a.c", f"int more{number};\n")
        assert rests_on(do("series_fixup"))[2] == "built"
    assert not lab.runs
    assert do("ledger_trial", id=int(entry)) == TRIAL
    assert do("verify_and_record", base="HEAD~", trial=TRIAL).evidence == "proved"
    small.append("a.c", "int last;\n")
    assert rests_on(do("series_fixup"))[2] == "proved"


def test_detaching_a_failing_trial_does_not_set_its_failure_aside(small, do, lab):
    _, entry = prove(small, do, cure="int other;\n")
    do("ledger_detach", "person", id=entry, reason="private words")
    assert do("series_commit", message=FIX).verdict == "fail"
    do("ledger_dismiss", "person", id=entry, reason="private words")
    assert do("series_commit", message=FIX).attempt.evidence == "ran"
    text, _ = letter(do)
    assert "The author set aside a failure. The author withdrew an earlier test." in text
    assert "private words" not in text


def test_the_letter_tells_of_a_look_and_a_dismissal_without_their_reasons(small, do, lab):
    _, entry = prove(small, do, cure="int other;\n")
    small.commit("a: not cured")
    do("ledger_dismiss", "person", id=entry, reason="private words")
    do("verify_and_record", base="HEAD~")
    lab.tried = {"look": "a.c:3 no longer runs"}
    do("ledger_confirm", "person", id=prove(small, do)[1], reason="private words")
    small.commit(FIX)
    text, _ = letter(do)
    dismissed, looked = (text.partition(f"Patch {n}: Found")[2].split("Patch ")[0] for n in "34")
    assert "Triggered: not for certain" in dismissed
    assert "never run" not in dismissed
    assert "that test fails. That does not show a fix. The author set aside" in dismissed
    assert "the author holds that this is the cure" in looked
    assert "private words" not in text
