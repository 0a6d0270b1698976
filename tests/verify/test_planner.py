"""What the planner asks for, on a toy kernel. No compiler and no Kconfig run."""

import subprocess

import pytest

from khtui.kernel.git import Git
from khtui.kernel.laying_out import write_files
from khtui.kernel.worktree import Worktree
from khtui.settings.guest import GuestSettings
from khtui.verify.change.files import changed_files
from khtui.verify.change.survey import Survey
from khtui.verify.findings import parse_diagnostics
from khtui.verify.guest.request import BootKernel
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import Checkout
from khtui.verify.judge import judged
from khtui.verify.plan.known_faults import SPARE_FILE
from khtui.verify.plan.whole import plan_kernel
from khtui.verify.record import Record
from khtui.verify.report import Finding, Report
from khtui.verify.run.rehearsal import Rehearsal
from khtui.verify.steps import (
    BuildKernel,
    Compile,
    KconfigResult,
    MakeGoals,
    Reading,
    Symbols,
    drive,
)

OPTIONS = {
    "MODULES": "bool",
    "SMP": "bool",
    "BUS": "tristate",
    "LAMP": "tristate",
    "FAN": "tristate",
}
STUB = """#if IS_ENABLED(CONFIG_BUS)
int bus_read(void);
#else
static inline int bus_read(void) { return 0; }
#endif
"""
FILES = {
    "scripts/Kbuild.include": "",
    "Kconfig": "".join(
        f'config {name}\n\t{kind} "{name}"\n' + "\tdepends on BUS\n" * (name == "FAN")
        for name, kind in OPTIONS.items()
    ),
    "Kbuild": "obj-y += drivers/\n",
    "lib/Makefile": "obj-y += bcd.o\n",
    "lib/bcd.c": "",
    "drivers/Makefile": "".join(
        f"obj-$(CONFIG_{n.upper()}) += {n}.o\n" for n in ("bus", "fan", "lamp")
    ),
    "include/linux/bus.h": f"#ifndef BUS_H\n#define BUS_H\n{STUB}#endif\n",
    "drivers/bus.c": "int bus_read(void)\n{\n\treturn 1;\n}\nEXPORT_SYMBOL(bus_read);\n",
    "drivers/fan.c": "#include <linux/bus.h>\nstatic int fan(void)\n{\n\treturn bus_read();\n}\n",
    "drivers/lamp.c": "#include <linux/bus.h>\nstatic int lamp(void)\n{\n\treturn bus_read();\n}\n",
}
BUS, LAMP, HEADER = "drivers/bus.c", "drivers/lamp.c", "include/linux/bus.h"
PROVIDES = Symbols(defines={"bus_read": ""}, exports={"bus_read": ""})
NEEDS = Symbols(needs={"bus_read": {""}})


def configure(step):
    start = step.configuration.start
    level = {"allmodconfig": "m", "allnoconfig": "n"}.get(start, "y")
    values = {
        n: level if kind == "tristate" or level == "n" else "y" for n, kind in OPTIONS.items()
    }
    values |= step.configuration.options
    values["FAN"] = min(values["FAN"], values["BUS"], key="nmy".index)
    return KconfigResult({name: value for name, value in values.items() if value != "n"})


class Stage(Rehearsal):
    """Gives the objects the symbols, or the error, that a test says they have on each side."""

    def __init__(self, tree, before, after):
        super().__init__(configure, tree)
        self._sides = before, before | after

    def unit(self, step, path):
        unit, given = super().unit(step, path), self._sides[step.tree != self.base].get(path)
        if self.values(step.configuration).get(path[8:-2].upper()) == "m":
            unit.module = path[8:-2]
        if isinstance(given, str):
            found = [Finding("L3", "gcc", path, 4, given)]
            unit.compiler = Reading("error" not in given, found, unit.compiler.seen)
            unit.sparse = unit.sparse if unit.compiler.finished else None
        elif given:
            unit.symbols = given
        return unit

    @property
    def compiled(self):
        steps = (s for s in self.steps if isinstance(s, Compile) and s.tree != self.base)
        return [(step.configuration.name, *step.objects) for step in steps]

    @property
    def kernels(self):
        return [step.configuration.name for step in self.steps if isinstance(step, BuildKernel)]


@pytest.fixture
def repo(make_repo):
    return make_repo(FILES)


@pytest.fixture
def plan(repo, call_in):
    def run(before=None, after=None, levels=("L3",), eager=False):
        call = call_in(repo)
        git = call.part(Git)
        base, tree = git.resolve("HEAD"), call.part(Worktree).snapshot()
        blank = Report(verdict="incomplete", base=base, tree=tree, levels=list(levels))
        files, stage = changed_files(git, base, tree), Stage(tree, before or {}, after or {})
        stage.base, stage.git, record = base, git, Record(files)
        with Checkout.open(call) as checkout:
            stage.bench = Bench(call, checkout, base, tree)
            survey = Survey(stage.bench, blank, files)
            drive(plan_kernel(survey, record, GuestSettings(), eager), stage.perform)
        stage.report = judged(blank, files, record.facts)
        stage.said = " ".join(finding.message for finding in stage.report.findings)
        return stage

    return run


def crowd(repo):
    """Commit with more of the header's users than a sample takes."""
    for number in range(40):
        repo.write(f"drivers/bus{number}.c", "#include <linux/bus.h>\n")
        repo.append("drivers/Makefile", f"obj-y += bus{number}.o\n")
    repo.commit("crowd")


def test_the_sample_for_a_flag_is_of_files_that_can_be_built(repo, plan):
    for number in range(20):
        repo.write(f"drivers/far{number}.c", "")
        repo.append("drivers/Makefile", f"obj-$(CONFIG_ELSEWHERE) += far{number}.o\n")
    crowd(repo)
    repo.append("drivers/Makefile", "ccflags-y += -DQUICK\n")
    report = plan().report
    assert (report.verdict, report.gaps) == ("pass", [])
    assert "drivers/Makefile affects 63 files; built 24." in report.notes


def test_a_plain_edit_takes_two_builds_and_no_link(repo, plan):
    repo.replace(LAMP, "bus_read()", "bus_read() + 1")
    stage = plan({LAMP: NEEDS})
    assert stage.compiled == [("x86 defconfig", LAMP), ("i386 allmodconfig", LAMP)]
    assert (stage.report.verdict, stage.kernels) == ("pass", [])


def test_an_else_arm_gets_a_configuration_of_its_own(repo, plan):
    repo.append(LAMP, "#ifdef CONFIG_SMP\nint many;\n#else\nint one;\n#endif\n")
    stage = plan()
    assert stage.compiled[0] == ("x86 defconfig SMP=n", LAMP)
    assert stage.report.verdict == "pass"


def test_a_stub_is_built_first_and_through_a_user_that_can_do_without(repo, plan):
    repo.replace("include/linux/bus.h", "return 0", "return O")
    stage = plan(after={LAMP: "error: 'O' undeclared"})
    assert stage.compiled == [("x86 defconfig BUS=n", LAMP)]
    assert stage.report.verdict == "fail"


@pytest.mark.parametrize(("body", "verdict"), [("return LIMIT", "pass"), ("return O", "fail")])
def test_a_stub_that_no_user_takes_is_compiled_after_a_user_s_includes(
    repo, plan, monkeypatch, tmp_path, body, verdict
):
    stub = "#if !IS_ENABLED(CONFIG_FAN)\nstatic inline int spin(void) { return 0; }\n#endif\n"
    repo.write("drivers/fan.h", f"struct fan {{ int speed; }};\n{stub}")
    repo.write("drivers/limit.h", "#define LIMIT 3\n")
    repo.write("include/linux/kernel.h", "#define IS_ENABLED(option) 0\n")
    repo.append("drivers/fan.c", '#include "limit.h"\n#include "fan.h"\n')
    repo.commit("stub")
    repo.replace("drivers/fan.h", "return 0", body)
    pretend = Stage.unit

    def compiled_by_cc(stage, step, path):
        unit = pretend(stage, step, path)
        if path == SPARE_FILE:
            write_files(stage.git, tmp_path / "source", stage.git.blobs_at(step.tree, ["."], "-r"))
            command = ["cc", "-fsyntax-only", "-Iinclude", path]
            done = subprocess.run(command, cwd=tmp_path / "source", capture_output=True, text=True)
            found = parse_diagnostics(done.stderr, [], "gcc")
            unit.compiler = Reading(not done.returncode, found, unit.compiler.seen)
        return unit

    monkeypatch.setattr(Stage, "unit", compiled_by_cc)
    assert plan().report.verdict == verdict


def test_sparse_is_not_run_where_the_compiler_stopped(repo, plan):
    repo.replace(LAMP, "bus_read()", "bus_reed()")
    report = plan(after={LAMP: "error: no bus_reed"}, levels=("L2", "L3")).report
    assert {check.state for check in report.checks if check.tool == "sparse"} == {"not_run"}
    assert report.verdict == "fail"


def test_a_line_that_nothing_can_reach_is_listed(repo, plan):
    repo.append(LAMP, "#ifdef CONFIG_NOWHERE\nint lost;\n#endif\n")
    report = plan().report
    assert (report.verdict, [each.line for each in report.not_compiled]) == ("incomplete", [6, 7])


@pytest.mark.parametrize(("eager", "builds"), [(True, 2), (False, 3)])
def test_a_model_is_not_kept_waiting_after_a_warning(repo, plan, eager, builds):
    repo.append(LAMP, "#ifdef CONFIG_SMP\nint many;\n#endif\n")
    stage = plan(after={LAMP: "warning: odd"}, eager=eager)
    assert (stage.report.verdict, len(stage.compiled)) == ("fail", builds)


def test_a_lost_symbol_is_looked_for_in_its_users(repo, plan):
    repo.replace(BUS, "int bus_read", "static int bus_read")
    stage = plan({BUS: PROVIDES, LAMP: NEEDS}, {BUS: Symbols(tags={"any"})})
    assert f"undefined reference to bus_read: {BUS} no longer defines it" in stage.said


def test_a_lost_symbol_with_no_known_user_is_put_to_a_whole_kernel(repo, plan):
    repo.replace(BUS, "int bus_read", "static int bus_read")
    stage = plan({BUS: PROVIDES}, {BUS: Symbols(tags={"any"})})
    assert (stage.report.verdict, stage.kernels) == ("pass", ["x86 allnoconfig BUS=m"])


def test_a_new_call_is_tried_without_the_option_that_provides_it(repo, plan):
    repo.append(LAMP, "int again(void) { return bus_read(); }\n")
    stage = plan({BUS: PROVIDES}, {LAMP: NEEDS})
    assert f"not built here from {BUS}, which needs CONFIG_BUS" in stage.said


@pytest.mark.parametrize(("stem", "part"), [("bus_", "peek"), ("bus_peek", "16"), ("bus_pe", "ek")])
def test_a_pasted_name_is_found_in_the_file_that_makes_it(repo, plan, stem, part):
    repo.append(BUS, f"#define MAKE(x) int {stem}##x\nMAKE({part});\n")
    repo.commit("pasted")
    repo.append("drivers/fan.c", "int again;\n")
    name = stem + part
    provides = Symbols(defines={name: ""}, exports={name: ""})
    stage = plan({BUS: provides}, {"drivers/fan.c": Symbols(needs={name: {""}})})
    assert (stage.report.verdict, stage.kernels) == ("pass", [])


def test_a_lost_symbol_is_looked_for_where_it_is_pasted_in_mid_word(repo, plan):
    repo.write(LAMP, "#define GET(b) b##ad()\nint a = GET(bus_re);\n")
    repo.commit("pasted")
    repo.replace(BUS, "int bus_read", "static int bus_read")
    stage = plan({BUS: PROVIDES, LAMP: NEEDS}, {BUS: Symbols(tags={"any"})})
    assert "undefined reference to bus_read" in stage.said


def test_a_changed_prototype_is_built_through_the_macros_that_wrap_it(repo, plan):
    repo.append(HEADER, "int bus_put(void);\n#define PUT() bus_put()\n#define SEND() PUT()\n")
    repo.write("drivers/far.c", "#include <linux/bus.h>\nint far(void) { return SEND(); }\n")
    repo.append("drivers/Makefile", "obj-y += far.o\n")
    crowd(repo)
    repo.replace(HEADER, "bus_put(void)", "bus_put(int byte)")
    assert "too few" in plan(after={"drivers/far.c": "error: too few arguments"}).said


def test_a_header_is_tried_on_the_assembler(repo, plan):
    repo.write("drivers/far.S", "#include <linux/bus.h>\n")
    repo.append("drivers/Makefile", "obj-y += far.o\n")
    crowd(repo)
    repo.append(HEADER, "int bus_put(void);\n")
    assert "no such instruction" in plan(after={"drivers/far.S": "Error: no such instruction"}).said


def test_an_empty_header_that_hides_another_is_built_through_its_users(repo, plan):
    repo.write("include/asm-generic/bus.h", "int bus_width;\n")
    repo.append(LAMP, "#include <asm/bus.h>\n")
    repo.commit("generic")
    repo.write("arch/x86/include/asm/bus.h", "/* Nothing yet. */\n")
    assert "undeclared" in plan(after={LAMP: "error: 'bus_width' undeclared"}).said


def test_the_files_that_read_a_removed_option_are_built(repo, plan):
    kconfig = repo.read("Kconfig")
    repo.append("Kconfig", 'config WATTS\n\tint "Watts"\n')
    repo.append(LAMP, "int watts = CONFIG_WATTS;\n")
    repo.commit("watts")
    repo.write("Kconfig", kconfig)
    assert "undeclared" in plan(after={LAMP: "error: 'CONFIG_WATTS' undeclared"}).said


def test_a_c_file_that_an_unbuilt_file_includes_is_no_pass(repo, plan):
    repo.write("arch/x86/boot/early.c", '#include "../../../drivers/lamp.c"\n')
    repo.commit("early")
    repo.append(LAMP, "int again;\n")
    report = plan().report
    assert report.verdict == "incomplete"
    assert "Not built: arch/x86/boot/early.c" in report.gaps[0]


@pytest.mark.parametrize(
    ("makefile", "verdict"),
    [
        ("$(obj)/lamp.o: $(srctree)/drivers/lamp.c FORCE", "incomplete"),
        ("$(obj)/own/%.o: $(srctree)/drivers/%.c FORCE\nxe-y += own/lamp.o", "incomplete"),
        ("$(obj)/own/%.o: $(srctree)/drivers/%.c FORCE\nxe-y += own/fan.o lamp.o", "pass"),
    ],
)
def test_a_c_file_that_another_makefile_borrows_is_no_pass(repo, plan, makefile, verdict):
    repo.write("drivers/xe/Makefile", f"{makefile}\n")
    repo.commit("xe")
    repo.append(LAMP, "int again;\n")
    assert plan().report.verdict == verdict


def test_a_tool_s_file_that_the_kernel_includes_is_built_there_too(repo, plan):
    repo.write("tools/lib/shared.c", "int shared;\n")
    repo.append(LAMP, '#include "../tools/lib/shared.c"\n')
    repo.commit("shared")
    repo.append("tools/lib/shared.c", "FILE *log;\n")
    assert "FILE" in plan(after={LAMP: "error: unknown type name 'FILE'"}).said


@pytest.mark.parametrize(
    ("path", "is_run"),
    [
        ("usr/gen_init_cpio.c", False),
        ("arch/x86/tools/relocs.c", False),
        ("scripts/sorttable.c", False),
        ("scripts/basic/fixdep.c", True),
    ],
)
def test_a_program_that_the_kernel_s_build_runs_is_no_pass_unless_it_ran(repo, plan, path, is_run):
    repo.write(path, "int status;\n")
    repo.commit("a host program")
    repo.write(path, "int status = 1;\n")
    gaps = plan().report.gaps
    assert any(f"build runs {path}" in gap for gap in gaps) != is_run


def test_a_call_that_its_dependency_covers_needs_no_further_build(repo, plan):
    repo.append("drivers/fan.c", "int again(void) { return bus_read(); }\n")
    stage = plan({BUS: PROVIDES}, {"drivers/fan.c": NEEDS})
    assert (stage.report.verdict, len(stage.compiled)) == ("pass", 2)


def test_a_symbol_that_no_object_or_kernel_accounts_for_is_no_pass(repo, plan):
    repo.append(LAMP, "int again;\n")
    stage = plan(after={LAMP: Symbols(needs={"mystery": {""}})})
    assert stage.kernels
    assert (stage.report.verdict, "mystery" in stage.report.gaps[0]) == ("incomplete", True)


def test_a_makefile_s_list_is_linked_and_its_rule_is_run(repo, plan):
    repo.replace("drivers/Makefile", "CONFIG_LAMP", "CONFIG_BUS")
    stage = plan()
    assert stage.kernels == ["x86 allnoconfig BUS=y", "x86 allnoconfig BUS=m"]
    assert stage.report.verdict == "pass"
    repo.append("drivers/Makefile", "$(obj)/table.h: FORCE\n")
    assert [s.watched for s in plan().steps if isinstance(s, MakeGoals)][-1] == ["drivers/Makefile"]


def test_a_guest_is_built_to_hold_the_change_and_then_booted(repo, plan):
    repo.replace("drivers/fan.c", "bus_read()", "bus_read() + 1")
    build, boot = (s for s in plan(levels=["L4"]).steps if isinstance(s, BuildKernel | BootKernel))
    assert build.configuration == boot.configuration
    assert build.configuration.options["FAN"] == "m"


def test_an_older_kernel_gets_one_sentence(repo):
    repo.write("Makefile", "VERSION = 4\nPATCHLEVEL = 19\n")
    repo.commit("old")
    repo.append(LAMP, "int again;\n")
    status, report = repo.khtui_json("verify")
    assert status == 2
    assert report["gaps"] == ["khtui verifies Linux 5.10 and later, and this tree is 4.19."]
