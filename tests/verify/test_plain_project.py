"""`khtui verify` on the demo project, with the real make and cc."""

import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import khtui
from khtui.core.call import Caller
from khtui.core.errors import Cancelled
from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.settings.guest import GuestSettings
from khtui.verify.host.checkout import Checkout
from khtui.verify.pyramid import verify_trees

PROJECT = Path(khtui.__file__).parent / "demo" / "project"
BUG, FIX = "count > RING_SIZE", "count >= RING_SIZE"


@pytest.fixture
def repo(make_repo):
    return make_repo({file.name: file.read_bytes() for file in PROJECT.iterdir()})


@pytest.fixture
def call(repo, call_in):
    return call_in(repo)


def trees(call):
    return call.part(Git).resolve("HEAD"), call.part(Worktree).snapshot()


def verify(call):
    return verify_trees(call, *trees(call))


def unused(name):
    return f"\nvoid {name}(void)\n{{\n\tint {name}_spare;\n}}\n"


def test_the_demo_has_a_real_bug_that_its_test_finds(repo):
    assert subprocess.run(["make", "-s", "test"], cwd=repo.root, check=False).returncode
    repo.replace("ring.c", BUG, FIX)
    assert not subprocess.run(
        ["make", "-Bs", "test", "style"], cwd=repo.root, check=False
    ).returncode


def test_the_command_fails_a_warning_then_passes_the_fix(repo):
    repo.replace("ring.c", f"\treturn ring->{BUG}", f"\tint last;\n\n\treturn ring->{FIX}")
    status, report = repo.khtui_json("verify")
    (finding,) = report["findings"]
    assert (status, report["verdict"]) == (1, "fail")
    assert (finding["level"], finding["path"], finding["line"]) == ("L3", "ring.c", 16)
    repo.replace("ring.c", "\tint last;\n\n", "")
    status, report = repo.khtui_json("verify")
    assert (status, report["changed_lines"], report["not_compiled"]) == (0, 1, [])
    assert repo.git("status", "--short", "--ignored") == " M ring.c\n"
    assert "MB" in repo.khtui("cache").stdout
    assert repo.khtui_json("verify")[1]["remembered"]
    assert repo.khtui("cache", "clear").returncode == 0
    assert not repo.khtui_json("verify")[1]["remembered"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--levels", "L5"], "L5"),
        (["--base", "nowhere"], "nowhere"),
        (["no.c"], "no.c"),
        (["../x"], "outside"),
    ],
)
def test_bad_arguments_are_named(repo, arguments, cause):
    done = repo.khtui("verify", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr


def test_an_old_warning_may_move_but_not_be_swapped(repo, call):
    repo.append("ring.c", unused("old"))
    repo.commit("a warning")
    repo.write("ring.c", "int first;\n" + repo.read("ring.c"))
    assert verify(call).verdict == "pass"
    listed = verify_trees(call, *trees(call), paths=["ring.c"]).findings
    assert ["old_spare" in finding.message for finding in listed] == [True]
    repo.replace("ring.c", "old_spare", "new_spare")
    assert ["new_spare" in finding.message for finding in verify(call).findings] == [True]


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [
        ("extra.c", "/* new */\nint extra;\n", [2]),
        ("ring.c", "#ifdef NEVER\nint hidden;\n#else\nint seen;\n#endif\n", [1, 2]),
        ("ring.c", "#define IDLE 1\n#define USED 2\nint seen = USED;\n", [1]),
        ("ring.h", "#if 0\nint hidden;\n#endif\n", [1, 2]),
    ],
)
def test_lines_that_no_compiler_saw_make_it_incomplete(repo, call, path, text, lines):
    repo.write(path, text + (repo.read(path) if path != "extra.c" else ""))
    report = verify(call)
    assert report.verdict == "incomplete"
    assert [(each.path, each.line) for each in report.not_compiled] == [(path, n) for n in lines]


PRELUDE = "#define DROP(...)\n#define FIRST(a, ...) (a)\n#define PASTE(a) ring_##a\nint ring_x;\n"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ('void f(void) { DROP("%d", no such thing); }', [1]),
        ("void f(void) { DROP(nothing); }", [1]),
        ("void f(void) { DROP(@); }", [1]),
        ("void f(void) {\n\tDROP(1,\n\t     2 3);\n}", [3]),
        ("int a = FIRST(1, 2 3);", [1]),
        ("int *a = &PASTE(x);", []),
        ("#define SIZE 8\n#if SIZE > 4\nint big;\n#else\nint small;\n#endif", [4, 5]),
        ("#define TWICE(a) \\\n\t((a) * \\\n\t 2)\nint a = TWICE(1);", []),
        ("#define QUIET(a) DROP(a + 1)\nQUIET(2)", [1]),
        ("#ifndef RING_SIZE\n#error no size\n#endif", []),
        ("int a = FIRST\n\t(1);", []),
    ],
)
def test_a_line_is_compiled_if_all_of_it_comes_out_of_the_preprocessor(repo, call, text, left):
    repo.append("ring.c", PRELUDE)
    repo.commit("macros")
    above = repo.read("ring.c").count("\n")
    repo.append("ring.c", f"{text}\n")
    report = verify_trees(call, *trees(call), ["L3"])
    assert ([each.line - above for each in report.not_compiled], report.findings) == (left, [])


def test_nothing_changed_is_no_pass(repo):
    done = repo.khtui("verify")
    assert (done.returncode, "Nothing has changed" in done.stdout) == (2, True)


def test_a_failure_stands_through_a_lighter_run_until_a_person_sets_it_aside(repo, open_workspace):
    repo.append("ring.c", unused("new"))
    assert repo.khtui("verify").returncode == 1
    status, report = repo.khtui_json("verify", "--levels", "L1")
    assert (status, report["findings"][0]["level"]) == (1, "L3")
    assert repo.khtui_json("call", "verify_change", '{"levels": ["L1"]}')[1]["verdict"] == "fail"
    assert repo.khtui("ledger", "dismiss", "1", "--reason", "mine").returncode == 2
    repo.khtui("stop")
    open_workspace(repo).call(
        "ledger_dismiss", {"id": 1, "reason": "a known false alarm"}, caller=Caller.PERSON
    )
    status, report = repo.khtui_json("verify", "--levels", "L1")
    assert (status, report["evidence"]) == (0, None)


def test_macros_count_as_used_through_others_and_by_pasting(repo, call):
    repo.append(
        "ring.c", "#define REG_A 1\n#define REG(x) REG_##x\n#define ONE REG(A)\nint one = ONE;\n"
    )
    assert verify(call).verdict == "pass"


def test_a_deletion_needs_the_code_around_it_built(repo, call):
    repo.append("ring.c", "#ifdef NEVER\nint a;\nint b;\n#endif\nint c;\n")
    repo.commit("a branch")
    repo.replace("ring.c", "int c;\n", "")
    assert verify(call).verdict == "pass"
    repo.replace("ring.c", "int b;\n", "")
    assert verify(call).verdict == "incomplete"


def test_code_that_a_removed_comment_uncovers_has_to_be_compiled(repo, call):
    repo.append("ring.c", "#ifdef NEVER\n/*\nint a;\n*/\n#endif\n")
    repo.commit("a comment")
    repo.replace("ring.c", "/*\nint a;\n*/\n", "int a;\n")
    assert len(verify(call).not_compiled) == 1


def test_a_file_name_that_is_not_utf8_is_still_reported(repo, call):
    repo.write(os.fsdecode(b"caf\xe9 notes.txt"), "text\n")
    assert verify(call).unchecked == ["caf\ufffd notes.txt"]


def test_a_change_cannot_edit_the_style_check(repo, call):
    repo.write("check-style.sh", "exit 0\n")
    repo.append("ring.c", "int spaced; \n")
    report = verify(call)
    assert [(each.level, each.message) for each in report.findings] == [
        ("L1", "error: trailing whitespace")
    ]
    assert report.unchecked == ["check-style.sh"]


def test_a_base_that_does_not_build_is_not_blamed_on_the_change(repo, call):
    repo.append("ring.c", "int broken = missing;\n")
    repo.commit("broken")
    repo.replace("ring.c", BUG, FIX)
    report = verify(call)
    assert (report.verdict, report.findings) == ("incomplete", [])
    repo.replace("ring.c", "missing", "1")
    assert verify(call).verdict == "pass"


def test_evidence_goes_stale_with_the_content_or_the_toolchain(repo, call, tmp_path):
    repo.replace("ring.c", BUG, FIX)
    assert [verify(call).remembered for _ in range(2)] == [False, True]
    (tmp_path / "cc").write_text(f'#!/bin/sh\nexec {shutil.which("cc")} "$@"\n')
    (tmp_path / "cc").chmod(0o755)
    other = replace(call, environ={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert not verify(other).remembered
    repo.append("ring.c", "\n")
    assert not verify(call).remembered


def test_two_at_once_each_get_their_own_verdict(repo, call):
    repo.replace("ring.c", BUG, FIX)
    good = trees(call)
    repo.append("ring.c", unused("new"))
    with ThreadPoolExecutor() as pool:
        reports = pool.map(lambda pair: verify_trees(call, *pair), [good, trees(call)])
    assert [report.verdict for report in reports] == ["pass", "fail"]


def test_cancelling_leaves_no_result_and_no_lock(repo, call):
    repo.append("Makefile", "ring.o: wait\nwait:\n\tsleep 600\n")
    repo.replace("ring.c", BUG, FIX)

    def cancel_soon(text):
        if text.startswith("L3"):
            threading.Timer(
                0.3, call.project.jobs.cancel, [call.project.jobs.states()[-1].id]
            ).start()

    with pytest.raises(Cancelled):
        verify(replace(call, on_progress=cancel_soon))
    assert not call.project.store.query("SELECT 1 FROM verify_results")
    repo.git("checkout", "Makefile")
    assert verify(call).verdict == "pass"
    assert call.project.events.after(0).events[-2]["report"]["verdict"] == "pass"


def test_the_checkout_follows_files_that_become_folders_and_links(repo, call):
    states = []
    for step in ("file", "folder", "link", "folder", "file"):
        subprocess.run(["rm", "-rf", repo.root / "thing"], check=True)
        if step == "link":
            (repo.root / "thing").symlink_to(".")
        else:
            repo.write("thing/ring.c" if step == "folder" else "thing", step)
        repo.commit(step)
        with Checkout.open(call) as checkout, checkout.showing(trees(call)[0]) as folder:
            command = ["diff", "-r", "--no-dereference", "-x.git", folder, repo.root]
            states.append(subprocess.run(command, check=False).returncode)
    assert states == [0] * 5


def test_a_guest_given_as_an_argument_stands_in_for_the_settings(call):
    asked = (*trees(call), ["L3", "L4"])
    assert verify_trees(call, *asked).levels == ["L3", "L4"]
    assert verify_trees(call, *asked, guest=GuestSettings(command="true")).levels == ["L4"]
