"""Scripts, rules and samples, on the planner's toy kernel, where every tool is content."""

import pytest

from khtui.verify.report import Finding
from khtui.verify.steps import Examine, Made, MakeGoals, MakeProject, Reading
from tests.verify.test_planner import Stage, plan, repo  # noqa: F401

SELFTESTS = "tools/testing/selftests"
SCRIPT = "#!/bin/sh\necho shared\n"
RULE = "$(obj)/table.h: $(src)/table.in FORCE\n\t$(call cmd,table)\n\t$(call cmd,check)\n"


@pytest.fixture
def tree(repo):  # noqa: F811
    repo.write("Documentation/index.rst", "Index\n")
    return repo


@pytest.fixture
def verify(plan):  # noqa: F811
    return lambda: plan(levels=("L1", "L3"))


def commit(tree, files):
    for path, text in files.items():
        tree.write(path, text)
    tree.commit("add")


def break_builds(monkeypatch, is_broken):
    """Make those builds of the change fail."""
    perform = Stage.perform

    def failing(stage, step):
        if (
            isinstance(step, MakeGoals | MakeProject)
            and step.tree != stage.base
            and is_broken(step)
        ):
            return Made(Reading(False, [Finding("L3", "make", "", 0, "error: broken")]), set())
        return perform(stage, step)

    monkeypatch.setattr(Stage, "perform", failing)


@pytest.mark.parametrize(
    ("path", "verdict"),
    [
        ("scripts/heron.py", "pass"),
        ("Documentation/conf.py", "incomplete"),
        ("Documentation/sphinx/heron.py", "incomplete"),
        ("tools/docs/kernel-doc", "incomplete"),
    ],
)
def test_reading_is_not_enough_for_what_the_documents_are_built_with(tree, verify, path, verdict):
    commit(tree, {path: "#!/usr/bin/python3\n"})
    tree.append(path, "raise SystemExit\n")
    assert verify().report.verdict == verdict


@pytest.mark.parametrize(
    ("script", "user", "line"),
    [
        ("scripts/heron.sh", "scripts/egret.sh", ". ./heron.sh"),
        ("scripts/heron.py", "scripts/egret.py", "from heron import gain"),
        ("tools/docs/heron.sh", "Documentation/Makefile", "\t$(srctree)/tools/docs/heron.sh"),
        (f"{SELFTESTS}/net/heron.sh", f"{SELFTESTS}/drivers/egret.sh", ". ../net/heron.sh"),
    ],
)
@pytest.mark.parametrize("is_used", [True, False])
def test_a_deleted_script_passes_only_if_nothing_names_it(
    tree, verify, script, user, line, is_used
):
    makefile = {f"{SELFTESTS}/net/Makefile": "include ../lib.mk\n"}
    commit(tree, {script: SCRIPT, user: f"{line}\n" * is_used, **makefile})
    tree.git("rm", "-q", script)
    report = verify().report
    assert report.verdict == ("incomplete" if is_used else "pass"), report.gaps
    assert [user in gap for gap in report.gaps] == [True] * is_used


@pytest.mark.parametrize(("folder", "verdict"), [("new", "pass"), ("old", "incomplete")])
def test_a_moved_script_must_be_named_at_its_new_place(tree, verify, folder, verdict):
    commit(tree, {"scripts/old/heron.sh": SCRIPT, "scripts/egret.sh": ". scripts/old/heron.sh\n"})
    tree.git("mv", "scripts/old", "scripts/new")
    tree.write("scripts/egret.sh", f". scripts/{folder}/heron.sh\n")
    assert verify().report.verdict == verdict


@pytest.mark.parametrize(("script", "verdict"), [("generate.sh", "fail"), ("other.sh", "pass")])
def test_a_tool_is_built_when_its_generator_changes(tree, verify, monkeypatch, script, verdict):
    path = f"tools/heron/{script}"
    commit(tree, {path: SCRIPT, "tools/heron/Makefile": "table.h:\n\t./generate.sh\n"})
    tree.append(path, "exit 1\n")
    break_builds(monkeypatch, lambda step: isinstance(step, MakeProject))
    assert verify().report.verdict == verdict


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (RULE, ""),
        ("cmd_table = cp $< $@\n", ""),
        ("table.h", "other.h"),
        (" $(src)/table.in", ""),
        ("\t$(call cmd,check)\n", ""),
    ],
)
@pytest.mark.parametrize("is_needed", [True, False])
def test_a_lost_rule_takes_a_new_build_of_its_whole_folder(
    tree, verify, monkeypatch, old, new, is_needed
):
    def misses_it(step):
        """A small kernel has no use for the table, and an old table would do for any."""
        return is_needed and step.configuration.start == "allmodconfig" and step.afresh == "lib"

    commit(tree, {"lib/Makefile": f"cmd_table = cp $< $@\n{RULE}obj-y += bcd.o\n"})
    tree.replace("lib/Makefile", old, new)
    break_builds(monkeypatch, misses_it)
    assert verify().report.verdict == ("fail" if is_needed else "pass")


@pytest.mark.parametrize(
    ("old", "new", "is_lost"),
    [
        (RULE, "", True),
        ("FORCE", "FORCE more", False),
        ("cmd,check", "cmd,test", False),
        ("at: 1", "at: 2", False),
        ("-O1", "-O2", False),
    ],
)
def test_no_build_vouches_for_a_rule_that_the_top_makefile_lost(tree, verify, old, new, is_lost):
    commit(tree, {"Makefile": f"{RULE}$(info at: 1)\nall: FLAGS += -O1\n"})
    tree.replace("Makefile", old, new)
    report = verify().report
    assert report.verdict == ("incomplete" if is_lost else "pass")
    assert ["$(obj)/table.h" in gap for gap in report.gaps] == [True] * is_lost


def test_a_lost_rule_may_be_needed_in_a_subfolder(tree, verify):
    commit(tree, {"lib/Makefile": f"{RULE}obj-y += bcd.o\n", "lib/inner/Makefile": ""})
    tree.replace("lib/Makefile", RULE, "")
    assert any("$(obj)/table.h" in gap for gap in verify().report.gaps)


@pytest.mark.parametrize("step", ["rm -q {0}/gain.h", "mv {0}/gain.h {0}/other.h"])
def test_a_tools_header_may_not_go_while_another_tool_includes_it(tree, verify, step):
    files = {"tools/heron/Makefile": "all:\n", "tools/heron/gain.h": "int gain(void);\n"}
    commit(tree, {**files, "tools/egret/main.c": '#include "../heron/gain.h"\n'})
    tree.git(*step.format("tools/heron").split())
    report = verify().report
    assert report.verdict == "incomplete"
    assert any("tools/egret/main.c" in gap for gap in report.gaps)


BOARD, PAGE = "arch/arm/boot/dts/board{}.dts", "Documentation/page{}.rst"
BINDING = "Documentation/devicetree/bindings/{}.yaml"
HERON = "const: acme,heron\n"


@pytest.mark.parametrize(
    ("changed", "text", "user", "line", "tool", "most"),
    [
        ("arch/arm/boot/dts/soc.dtsi", "/ { };\n", BOARD, '#include "soc.dtsi"', "dtbs_check", 24),
        (BINDING.format("heron"), HERON, BOARD, 'compatible = "acme,heron";', "dtbs_check", 6),
        (BINDING.format("heron"), HERON, BINDING, "$ref: heron.yaml", "dt_binding_check", 12),
        (PAGE.format(""), ".. _heron:\n", PAGE, ":ref:`heron`", "sphinx", 20),
    ],
)
@pytest.mark.parametrize("more", [0, 3])
def test_a_sample_is_noted_with_its_counts(
    tree, verify, changed, text, user, line, tool, most, more
):
    users = {user.format(number): f"{line}\n" for number in range(most + more)}
    commit(tree, {changed: text, **users})
    tree.write(changed, f"{HERON}title: new\n" if text == HERON else "\n")
    stage = verify()
    [step] = [s for s in stage.steps if isinstance(s, Examine) and s.cell.tool == tool]
    assert len(users.keys() & {*step.paths}) == most
    notes = [each for each in stage.report.notes if "read a sample" in each]
    assert [f" {most} of the {most + more} " in each for each in notes] == [True] * bool(more)
