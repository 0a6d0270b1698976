"""Snapshots of the work tree, and taking an edit back out of a file."""

import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from khtui.kernel.conversion import Conversion
from khtui.kernel.git import Git
from khtui.kernel.merge import merge
from khtui.kernel.worktree import Worktree


def changed(call):
    snapshot = call.part(Worktree).snapshot()
    return [change.path for change in call.part(Git).changes("HEAD", snapshot)]


@pytest.mark.parametrize("blanket", ["/*\n!/debian/\n", "*\n", "/*\r\n", ""])
def test_new_sources_are_seen_and_build_products_are_not(make_repo, call_in, blanket):
    rules = f".*\n*.o\n*.mod.c\n/vmlinux\n{blanket}"
    repo = make_repo({".gitignore": rules, "lib/.gitignore": "/table.h\n", "lib/a.c": ""})
    for path in (
        "lib/new.c",
        "top.c",
        "new/dir/b.c",
        "lib/a.o",
        "lib/a.mod.c",
        "vmlinux",
        ".config",
    ):
        repo.write(path, "x")
    if blanket != "*\n":
        repo.write("lib/table.h", "generated")
    assert changed(call_in(repo)) == ["lib/new.c", "new/dir/b.c", "top.c"]


def test_a_personal_ignore_rule_hides_no_source(make_repo, call_in):
    repo = make_repo({"a.c": ""})
    repo.write(".git/info/exclude", "new*\n")
    repo.write("new.c", "x")
    repo.write("new.log", "x")
    assert changed(call_in(repo)) == ["new.c"]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_seen(make_repo, call_in, flag):
    repo = make_repo({"a.c": "1"})
    repo.git("update-index", flag, "a.c")
    repo.write("a.c", "22")
    assert changed(call_in(repo)) == ["a.c"]


def test_a_snapshot_is_what_git_would_commit_and_leaves_the_repository_alone(make_repo, call_in):
    repo = make_repo({"a/b/c.c": "1", "d": "2", "e/f": "3", "g": "4"})
    repo.git("rm", "-q", "a/b/c.c", "d", "e/f")
    for path in ("d/now a folder", "e", 'odd"\\\nname', "中文.c", ":(glob)*"):
        repo.write(path, path)
    (repo.root / "g").chmod(0o755)
    (repo.root / "link").symlink_to("g")
    before = (repo.root / ".git/index").read_bytes(), repo.git("count-objects")
    snapshot = call_in(repo).part(Worktree).snapshot()
    assert before == ((repo.root / ".git/index").read_bytes(), repo.git("count-objects"))
    repo.git("add", "-A")
    assert snapshot == repo.git("write-tree").strip()


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["neither", "ours", "theirs"]), min_size=1, max_size=10))
def test_changes_to_different_lines_always_merge(project, call_in, owners):
    git = call_in(project).part(Git)

    def version(*sides):
        lines = (f"{n} {owner if owner in sides else ''}\n" for n, owner in enumerate(owners))
        return git.store("".join(lines).encode())

    assert merge(git, version(), version("ours"), version("theirs")) == (
        version("ours", "theirs"),
        True,
    )


@pytest.mark.parametrize(
    ("setting", "attributes"),
    [
        ("core.autocrlf=true", ""),
        ("core.autocrlf=input", ""),
        ("core.fileMode=false", ""),
        ("core.eol=crlf", "* text=auto"),
        ("core.eol=lf", "*.c text"),
        ("filter.loud.clean=tr a-z A-Z", "*.c filter=loud"),
    ],
)
def test_files_are_converted_as_git_add_converts_them(make_repo, call_in, setting, attributes):
    repo = make_repo({"lf.c": "one\n", "crlf.c": "one\r\n", ".gitattributes": ""})
    repo.git("config", *setting.split("=", 1))
    repo.write(".gitattributes", attributes)
    for path in (paths := ("lf.c", "crlf.c", "new.c")):
        repo.write(path, "one\r\ntwo\r\n")
        (repo.root / path).chmod(0o755)
    git, worktree = call_in(repo).part(Git), call_in(repo).part(Worktree)
    snapshot, as_added = worktree.snapshot(), Conversion(git, paths)
    for path, blob in worktree.store_files(paths).items():
        assert as_added(path, blob) == git.blob_at(snapshot, path)
    repo.git("add", "-A")
    assert snapshot == repo.git("write-tree").strip()


def test_keys_and_large_files_are_left_out_until_git_is_told_of_them(make_repo, call_in):
    repo = make_repo({"a.c": ""})
    repo.write(".env", "A=1\n")
    repo.write("deploy", '{"token": "ghp_' + "a1B2" * 9 + '"}')
    repo.write("trace.dat", bytes(2**20 + 1))
    repo.write("table.txt", "1" * (2**20 + 1))
    worktree = (call := call_in(repo)).part(Worktree)
    assert sorted(worktree.left_out()) == [".env", "deploy", "trace.dat"]
    named = call.part(Git).changes("HEAD", worktree.snapshot(worktree.left_out()))
    assert [change.path for change in named] == ["deploy", "table.txt", "trace.dat"]
    repo.git("add", "deploy")
    assert changed(call) == ["deploy", "table.txt"]


def test_a_copy_of_the_index_that_was_cut_short_is_made_again(make_repo, call_in):
    repo = make_repo({"a.c": "1"})
    repo.write("a.c", "22")
    call = call_in(repo)
    assert changed(call) == ["a.c"]
    (copy,) = call.project.cache_dir.glob("status/*/*")
    for size in (copy.stat().st_size // 2, 0):
        os.truncate(copy, size)
        assert changed(call) == ["a.c"]
