"""Which KUnit files and kselftests go with a change."""

import argparse

import pytest

from khtui.cli.commands.guest_flags import add_guest_flags, guest_flags
from khtui.core.errors import KhtuiError
from khtui.core.load_settings import load_settings
from khtui.kernel.git import Git
from khtui.verify.change.files import ChangedFile, changed_files
from khtui.verify.change.survey import Survey
from khtui.verify.guest.kselftests import Selftests
from khtui.verify.guest.suites import choose, covering
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import Checkout
from khtui.verify.report import Report

TESTS = {
    "lib/ring_kunit.c": "ring_push(); alloc();",
    "lib/test_mix.c": "blend(); alloc();",
    "lib/a_kunit.c": "",
    "lib/b_kunit.c": "",
    "lib/c_kunit.c": "FIELD(1);",
    "fs/toy/tests/inode.c": '#include "../toy.h"\nalloc(); ring_push();',
    "drivers/gpu/tests/planes.c": "alloc(); far_away();",
}


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("lib/ring.c", "static int hidden(void) { return @; }", ["lib/ring_kunit.c"]),
        ("lib/colour.c", "int blend(void) { return @; }", ["lib/test_mix.c"]),
        (
            "lib/colour.c",
            "static int helper(void) { return @; }\nint blend(void) { return helper(); }",
            ["lib/test_mix.c"],
        ),
        ("lib/queue.c", "int ring_push(void) { return @; }", ["lib/ring_kunit.c"]),
        ("fs/toy/super.c", "static int by_table(void) { return @; }", ["fs/toy/tests/inode.c"]),
        ("include/linux/f.h", "#define FIELD(x) @\n#define blend() 1\n", ["lib/c_kunit.c"]),
        ("mm/far.c", "int far_away(void) { return @; }", ["drivers/gpu/tests/planes.c"]),
        ("mm/heap.c", "int alloc(void) { return @; }", ["lib/ring_kunit.c", "lib/test_mix.c"]),
        ("drivers/tty/ring.c", "int unrelated(void) { return @; }", []),
    ],
)
def test_kunit_files_that_cover_a_change(make_repo, call_in, path, text, expected):
    git = call_in(make_repo({"a": ""})).part(Git)
    before, after = (git.store(text.replace("@", n).encode() + b"\n") for n in "12")
    assert covering([ChangedFile(git, path, before, after)], TESTS, []).files == expected


@pytest.fixture
def repo(make_repo):
    folder = "tools/testing/selftests"
    return make_repo(
        {
            f"{folder}/Makefile": "".join(f"TARGETS += {n}\n" for n in ("net", "net/x", "clocks")),
            f"{folder}/net/x/config": "CONFIG_X=m\n# CONFIG_Y is not set\nCONFIG_N=4\n",
            "MAINTAINERS": f"NET\nF:\tnet/\nF:\t{folder}/net/\n\n"
            f"X\nF:\tnet/x/*.c\nF:\t{folder}/net/x/\n",
        }
    )


@pytest.fixture
def selftests(repo, call_in):
    return Selftests(call_in(repo).part(Git), "HEAD")


def test_the_most_specific_maintainers_entry_names_the_kselftests(selftests, repo):
    root = repo.root
    assert selftests.covering(root, ["net/x/a.c"]) == ["net/x"]
    assert selftests.covering(root, ["net/x/deeper/a.c"]) == ["net"]
    assert selftests.covering(root, ["kernel/clock/tick.c"]) == ["clocks"]
    assert selftests.covering(root, ["init/main.c"]) == []
    assert selftests.options(["net/x:one"]) == ["X"]


def test_an_unknown_collection_is_refused(selftests):
    with pytest.raises(KhtuiError, match="no collection nets"):
        selftests.require(["net", "nets:one"])


def settings_from(*words):
    parser = argparse.ArgumentParser()
    add_guest_flags(parser)
    return load_settings(None, {}, guest_flags(parser.parse_args(words))).guest


def test_flags_become_settings():
    assert settings_from() == load_settings(None, {}).guest
    assert settings_from("--kselftests").kselftests == ("auto",)
    given = settings_from("--kselftests", "a,b/c:d.sh", "--kasan", "--command", "ls; true")
    assert (given.kselftests, given.kasan, given.command) == (("a", "b/c:d.sh"), True, "ls; true")


@pytest.mark.parametrize("words", [("--kselftests", "$(id)"), ("--guest-options", "A;B")])
def test_names_that_make_would_interpret_are_refused(words):
    with pytest.raises(KhtuiError, match="Bad setting"):
        settings_from(*words)


def test_a_guest_flag_is_never_silently_ignored(repo):
    repo.write("a.c", "int a;\n")
    _, report = repo.khtui_json("verify", "--levels", "L1", "--command", "false")
    assert report["levels"] == ["L1", "L4"]
    assert report["verdict"] != "pass"


def test_kunits_own_kunitconfig_does_not_bring_in_all_of_lib(make_repo, call_in):
    files = {f"lib/{name}_kunit.c": "kunit_test_suite(x);\n" for name in "abcde"}
    files |= {"lib/kunit/self.c": "kunit_test_suite(x);\n", "lib/kunit/.kunitconfig": ""}
    repo = make_repo(files | {"lib/a.c": "int a;\n"})
    repo.append("lib/a.c", "int b;\n")
    repo.commit("change")
    call = call_in(repo)
    base, tree = (call.part(Git).resolve(name) for name in ("HEAD~", "HEAD"))
    changed = changed_files(call.part(Git), base, tree)
    report = Report(verdict="incomplete", base=base, tree=tree, levels=["L4"])
    with Checkout.open(call) as checkout:
        survey = Survey(Bench(call, checkout, base, tree), report, changed)
        assert choose(survey, [*changed.values()], True).files == ["lib/a_kunit.c"]
