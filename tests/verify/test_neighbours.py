"""A second clone's private checkout shares the first's files, and is right whatever that holds."""

import shutil

import pytest

from khtui.core.cancel import Cancel
from khtui.core.files import locked
from khtui.kernel.worktree import Worktree
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.opening import noting_opened
from khtui.verify.host.places import BUSY, objects_dir

FILES = {f"{name}.c": f"int {name};\n" for name in "abcdefgh"}


def laid_out(call):
    with Checkout.open(call) as checkout, checkout.showing(call.part(Worktree).snapshot()) as path:
        return path


def contents(folder):
    return {file.name: file.read_text() for file in folder.glob("*.c")}


@pytest.fixture
def first(make_repo, call_in):
    """A clone whose checkout shows uncommitted work."""
    repo = make_repo(FILES)
    repo.write("a.c", "int private;\n")
    repo.write("new.c", "int new;\n")
    return repo, call_in(repo), laid_out(call_in(repo))


def test_files_are_shared_and_each_goes_its_own_way(first, make_repo, call_in):
    repo, call, theirs = first
    other = make_repo(FILES)
    ours = laid_out(call_in(other))
    assert contents(ours) == FILES
    assert (ours / "b.c").samefile(theirs / "b.c")
    other.write("b.c", "int ours;\n")
    repo.write("c.c", "int theirs;\n")
    assert contents(laid_out(call_in(other))) == FILES | {"b.c": "int ours;\n"}
    assert contents(laid_out(call)) == contents(repo.root)


@pytest.mark.parametrize("obstacle", ["gone", "cut short", "built before", "unlike"])
def test_nothing_is_shared_when_that_could_mislead(first, make_repo, call_in, obstacle):
    repo, _, theirs = first
    files = dict.fromkeys(FILES, "int other;\n") if obstacle == "unlike" else FILES
    call = call_in(make_repo(files := files | {"b.c": FILES["b.c"]}))
    if obstacle == "gone":
        shutil.rmtree(repo.root / ".git/khtui/objects")
    elif obstacle == "cut short":
        stamp = theirs.with_suffix(".trees")
        stamp.write_text(f"{stamp.read_text()} {repo.git('rev-parse', 'HEAD^{tree}')}")
    elif obstacle == "built before":
        objects_dir(call).mkdir(parents=True)
    assert contents(ours := laid_out(call)) == files
    assert not (ours / "b.c").samefile(theirs / "b.c")


@pytest.mark.parametrize("spoiler", ["", "cut short", "their Makefile", "our Makefile"])
def test_a_sound_object_tree_is_copied_with_its_times(first, make_repo, call_in, spoiler):
    repo, their_call, theirs = first
    record = objects_dir(their_call) / "x86-defconfig-0/scripts/.tool.cmd"
    record.parent.mkdir(parents=True)
    record.write_text(f"cc -o {record.parent}/tool {theirs}/a.c")
    if spoiler == "cut short":
        (record.parents[1] / BUSY).touch()
    for step in ("echo all: >Makefile", "rm Makefile") * (spoiler == "their Makefile"):
        repo.sh(step)
        laid_out(their_call)
    own = {"Makefile": "all:\n"} if spoiler == "our Makefile" else {}
    ours = laid_out(call := call_in(make_repo(FILES | own)))
    copy = objects_dir(call) / "x86-defconfig-0/scripts/.tool.cmd"
    assert copy.exists() != bool(spoiler)
    if not spoiler:
        assert copy.read_text() == f"cc -o {copy.parent}/tool {ours}/a.c"
        assert copy.stat().st_mtime_ns == record.stat().st_mtime_ns


def test_what_another_clone_reads_is_not_taken_for_this_build(first, make_repo, call_in):
    ours = laid_out(call_in(make_repo(FILES)))
    with noting_opened(ours, ["b.c", "c.c"]) as opened:
        (first[2] / "b.c").read_text()
        (ours / "c.c").read_text()
    assert opened == {"c.c"}
    assert contents(ours) == FILES


def test_a_busy_clone_is_not_waited_for(first, make_repo, call_in):
    _, busy, theirs = first
    with locked(busy.project.cache_dir / "verify.lock", Cancel()):
        ours = laid_out(call_in(make_repo(FILES)))
    assert contents(ours) == FILES
    assert not (ours / "b.c").samefile(theirs / "b.c")
