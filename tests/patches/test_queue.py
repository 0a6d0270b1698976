"""Series, held files, drift and rebasing, through the command and real git."""

import subprocess
import sys

from khtui.kernel.worktree import Worktree
from khtui.ledger.attempts import judge
from tests.patches.specimens import function

_RACER = """
import sys
from khtui.core.location import locate
from khtui.workspace import Workspace
workspace = Workspace(locate())
print(workspace.call("series_commit", {"message": "race", "series": sys.argv[1]}).verdict)
"""


def queue(repo, subject, *options):
    return repo.khtui_json("series", "commit", "-m", subject, *options)


def listed(repo):
    return {series["name"]: series for series in repo.khtui_json("series")[1]["series"]}


def move_main(repo, path, content):
    here = repo.git("branch", "--show-current").strip()
    repo.git("switch", "-q", "main")
    repo.write(path, content)
    repo.commit("upstream moves")
    repo.git("switch", "-q", here)


def test_a_series_is_ordinary_commits_with_evidence(small):
    assert small.khtui("series", "new", "fix").returncode == 0
    small.write("a.c", function("a", 2))
    small.write("b.c", function("b", 2))
    small.write(".git/message", "\ufeffa: return 2\r\n\r\n#1 is wrong.\r\n")
    assert small.khtui("series", "commit", "-F", ".git/message", "a.c").returncode == 0
    assert small.git("status", "--porcelain") == " M b.c\n"
    small.write("message", "b: return 2\n")
    assert small.khtui("series", "commit", "-F", "message").returncode == 0
    (small.root / "message").unlink()
    assert (
        small.git("log", "--format=%B", "main..fix")
        == "b: return 2\n\na: return 2\n\n#1 is wrong.\n\n"
    )
    assert small.git("status", "--porcelain") == small.git("fsck", "--no-dangling") == ""
    patches = listed(small)["fix"]["patches"]
    assert [(p["evidence"], p["marks"]["L3"]) for p in patches] == [("fresh", "pass")] * 2
    assert "nothing to queue" in small.khtui("series", "commit", "-m", "again").stderr
    for name in ("fix", "two words", "-x"):
        assert small.khtui("series", "new", "--", name).returncode == 2


def test_nothing_enters_without_guards_and_evidence(small):
    small.khtui("series", "new", "fix")
    small.write("a.c", f"#if 0\n{function('a')}#endif\n")
    assert queue(small, "hide")[1]["verdict"] == "reject"
    small.write("a.c", function("a", "missing"))
    status, refusal = queue(small, "break")
    assert (status, refusal["verdict"]) == (1, "fail")
    small.write("a.c", function("a"))
    small.write("unbuilt/d.c", function("d"))
    status, refusal = queue(small, "unbuilt")
    assert (status, refusal["verdict"]) == (2, "incomplete")
    assert small.khtui("series", "commit", "-m", "x", "--accept-incomplete", "ok").returncode == 2
    assert small.git("rev-list", "main..fix") == ""


def test_a_file_has_one_holder_until_its_series_ends(small):
    for name in ("one", "two"):
        small.khtui("series", "new", name, "--no-switch")
    small.write("a.c", function("a", 2))
    assert queue(small, "first", "--series", "one")[0] == 0
    assert small.git("branch", "--show-current") + small.git("status", "-s") == "main\n M a.c\n"
    status, refusal = queue(small, "second", "--series", "two")
    assert (status, refusal["holders"]) == (1, {"a.c": "one"})
    assert "a.c is held by series one" in refusal["message"]
    small.khtui("series", "abandon", "one")
    assert queue(small, "second", "--series", "two")[0] == 0
    assert small.git("log", "-1", "--format=%s", "one") == "first\n"


def test_shared_lists_conflict_only_when_the_patches_do(small):
    outcomes = []
    for name, old in (("one", "aaa"), ("two", "jjj"), ("three", "aaa")):
        small.khtui("series", "new", name, "--no-switch")
        small.git("checkout", "MAINTAINERS")
        small.replace("MAINTAINERS", old, name)
        outcomes.append(queue(small, name, "--series", name)[1]["holders"])
    assert outcomes == [{}, {}, {"MAINTAINERS": "one"}]


def test_an_entry_is_queued_without_the_work_that_was_under_it(small, call_in):
    call = call_in(small).cleared_to_run("tests")
    small.khtui("series", "new", "fix", "--no-switch")
    small.write("b.c", function("b", 7))
    base = call.part(Worktree).snapshot()
    for value in (2, 3):
        small.write("a.c", function("a", value))
        entry = judge(call, base, call.part(Worktree).snapshot(), title="t", task_type=None)
        assert queue(small, f"a: {value}", "--entry", str(entry.id))[0] == 0
    assert small.git("diff", "--name-only", "main", "fix") == "a.c\n"
    assert small.git("show", "fix:a.c") == function("a", 3)
    base = call.part(Worktree).snapshot()
    small.write("b.c", function("b", 8))
    entry = judge(call, base, call.part(Worktree).snapshot(), title="t", task_type=None)
    refusal = queue(small, "b: 8", "--entry", str(entry.id))[1]
    assert (refusal["verdict"], "git apply --check" in refusal["message"]) == ("conflict", True)


def test_drift_makes_evidence_stale_until_a_rebase(small):
    small.khtui("series", "new", "fix")
    small.write("a.c", function("a", 2))
    queue(small, "a: return 2\n\nWhy.")
    before = small.git("log", "-1", "--format=%an %ae %ad %B")
    move_main(small, "b.c", function("b", 5))
    series = listed(small)["fix"]
    assert (series["drift"]["commits"], series["patches"][0]["evidence"]) == (1, "stale")
    assert "khtui series rebase fix" in small.khtui("series").stdout
    small.write("c.c", "unsaved work\n")
    status, series = small.khtui_json("series", "rebase")
    assert (status, series["drift"], series["patches"][0]["evidence"]) == (0, None, "fresh")
    assert small.git("rev-parse", "fix~") == small.git("rev-parse", "main")
    assert small.git("log", "-1", "--format=%an %ae %ad %B") == before
    assert (small.read("b.c"), small.git("status", "-s")) == (function("b", 5), " M c.c\n")


def test_a_rebase_that_cannot_be_done_changes_nothing(small):
    small.khtui("series", "new", "fix")
    small.write("a.c", function("a", 2))
    tip = queue(small, "a: return 2")[1]["commit"]
    move_main(small, "b.c", function("b", 5))
    small.write("b.c", "unsaved work\n")
    assert small.khtui("series", "rebase").returncode == 2
    assert small.read("b.c") == "unsaved work\n"
    small.git("checkout", "b.c")
    move_main(small, "a.c", function("a", 9))
    assert listed(small)["fix"]["drift"]["overlap"] == ["a.c"]
    assert "conflicts with main in a.c" in small.khtui("series", "rebase").stderr
    assert small.git("rev-parse", "fix").strip() == tip


def test_plain_git_keeps_working_on_a_series(small):
    small.khtui("series", "new", "fix")
    small.write("a.c", function("a", "missing"))
    small.commit("by hand")
    move_main(small, "b.c", function("b", 5))
    small.git("rebase", "-q", "main")
    series = listed(small)["fix"]
    assert (series["drift"], series["files"]) == (None, ["a.c"])
    assert [patch["evidence"] for patch in series["patches"]] == ["none"]
    assert small.khtui("series", "verify").returncode == 1
    small.git("switch", "-q", "main")
    small.git("branch", "-qD", "fix")
    assert "branch is gone" in small.khtui("series").stdout
    assert small.khtui("series", "abandon").returncode == 0


def test_eight_processes_racing_for_a_file_give_one_holder(small, open_workspace):
    names = [f"racer{number}" for number in range(8)]
    workspace = open_workspace(small)
    for name in names:
        workspace.call("series_new", {"name": name})
    small.write("a.c", function("a", 2))
    racers = [
        subprocess.Popen(
            [sys.executable, "-c", _RACER, name], cwd=small.root, stdout=subprocess.PIPE, text=True
        )
        for name in names
    ]
    assert sorted(racer.communicate()[0] for racer in racers) == ["held\n"] * 7 + ["queued\n"]
    assert sum(bool(series.patches) for series in workspace.call("series_list")) == 1
