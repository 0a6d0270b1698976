"""What a reviewed Makefile leaves behind never reaches another verdict. The real make runs it."""

import os

import pytest

from khtui.kernel.arch import current_arch, target_for
from khtui.kernel.git import Git
from khtui.review import subjects
from khtui.review.checks import apart
from khtui.verify.host import cache
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.places import ONLY_COMPILED, objects_dir
from khtui.verify.run.compile import compile_units
from khtui.verify.steps import Compile, Configuration
from tests.review.test_checks import mailed

FILES = {
    "Makefile": """\
export srctree := $(CURDIR)
defconfig:
\t@cd $(O); echo >>configured; echo CONFIG_A=y >.config
\t@cd $(O); mkdir -p scripts/mod; touch scripts/mod/modpost
a.o:
\t@$(MAKE) -C $(O) -f $(srctree)/Kbuild $@
""",
    "Kbuild": """\
obj-y := a.o
real-obj-y := a.o
a.o: $(srctree)/a.c made.h
\t@echo "  CC      $@"; $(CC) -include made.h -c -o $@ $<
made.h:
\t@touch $@
""",
    "scripts/Makefile.modpost": "",
    "a.c": "int a;\n",
    "generator.c": "int main;\n",
}
PLANT = "echo '$(shell echo \"int planted;\" >made.h)' >>Kbuild"
USE = "echo 'int *p = &planted;' >>a.c"


@pytest.fixture
def repo(make_repo):
    return make_repo(FILES)


@pytest.fixture
def call(repo, call_in):
    return call_in(repo)


def under_review(call, repo, *edits):
    review = subjects.of_mail(call, mailed(repo, *edits).read_bytes(), "HEAD")
    return apart(call, review), review.patches[-1].tree


def compiles(call, tree):
    configuration = Configuration("toy", target_for(current_arch(os.environ), os.environ), "toy")
    with Checkout.open(call) as checkout:
        bench = Bench(call, checkout, call.part(Git).resolve("HEAD"), tree)
        units = compile_units(bench, Compile(configuration, tree, {"a.c": "a.o"}))
        cache.trim(call)
    return units["a.c"].compiler.finished


def own_files(call):
    folder = next(objects_dir(call).glob("*-toy-*/"))
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_what_a_series_plants_is_used_by_no_other_work(repo, call):
    assert compiles(call, call.part(Git).resolve("HEAD"))
    assert compiles(*under_review(call, repo, PLANT, USE))
    later, tree = under_review(call, repo, USE)
    assert not compiles(later, tree)
    assert not compiles(call, tree)


def test_a_result_that_a_series_swayed_is_not_remembered_for_others(repo, call):
    theirs, planting = under_review(call, repo, PLANT)
    other, tree = under_review(call, repo, USE)
    assert compiles(theirs, planting) and compiles(theirs, tree)
    assert not compiles(other, tree)
    assert not compiles(call, tree)


def test_a_review_starts_from_the_persons_builds_and_leaves_them_alone(repo, call):
    for text in ("int b;", "int c;"):  # the second keeps its make, to repeat it
        assert compiles(call, under_review(call, repo, f"echo '{text}' >>a.c")[1])
    before = own_files(call)
    assert compiles(*under_review(call, repo, "echo 'int d;' >>a.c"))
    assert own_files(call) == before
    (configured,) = objects_dir(call).glob(f"{ONLY_COMPILED}/*/configured")
    assert configured.read_text() == "\n"


def test_khtui_does_not_write_through_a_link_that_a_series_leaves(repo, call):
    assert compiles(call, call.part(Git).resolve("HEAD"))
    before, victim = own_files(call), next(objects_dir(call).glob("*/made.h"))
    link = f"echo '$(shell ln -sf {victim} .khtui-last-objects)' >>Kbuild"
    assert compiles(*under_review(call, repo, link))
    assert own_files(call) == before


@pytest.mark.parametrize(
    ("path", "is_shared"), [("a.c", True), ("generator.c", False), ("Kbuild", False)]
)
def test_only_series_that_run_nothing_share_a_quarantine(repo, call, path, is_shared):
    theirs, _ = under_review(call, repo, "echo >>a.c", f"echo >>{path}")
    assert theirs.quarantine and (theirs.quarantine == ONLY_COMPILED) == is_shared


def test_commits_may_be_anyones_and_the_work_tree_is_the_persons(repo, call):
    repo.sh("echo >>Kbuild; git commit -qam step; echo >>Kbuild")
    assert apart(call, subjects.of_commits(call, "HEAD")).quarantine
    assert not apart(call, subjects.of_work_tree(call)).quarantine


def test_old_quarantines_go(repo, call):
    names = []
    for number in range(4):
        theirs, tree = under_review(call, repo, f"echo '# {number}' >>Kbuild")
        assert compiles(theirs, tree)
        names.append(theirs.quarantine)
        os.utime(objects_dir(call) / theirs.quarantine, (number, number))
    assert {each.name for each in objects_dir(call).iterdir()} == {*names[2:]}


def test_the_command_keeps_its_reports_from_the_persons_verification(repo):
    repo.write("Makefile", "all:\n\t$(CC) -c a.c\nstyle:\n")
    repo.git("rm", "-q", "Kbuild")
    repo.commit("plain")
    file = mailed(repo, edit := "echo 'int b;' >>a.c")
    assert repo.khtui_json("review", "--no-model", str(file))[1]["patches"][0]["checked"] == "pass"
    repo.sh(edit)
    assert [repo.khtui_json("verify")[1]["remembered"] for _ in range(2)] == [False, True]
