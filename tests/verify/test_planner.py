"""What the planner asks for, on a toy kernel. No compiler and no Kconfig run."""

import pytest

from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.verify.change.files import changed_files
from khtui.verify.change.survey import Survey
from khtui.verify.facts import Record
from khtui.verify.guest.request import BootKernel
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import Checkout
from khtui.verify.judge import judged
from khtui.verify.plan.whole import plan_kernel
from khtui.verify.report import Finding, Report
from khtui.verify.run.rehearsal import Rehearsal
from khtui.verify.steps import BuildKernel, Compile, Configured, Reading, Symbols, drive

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
BUS, LAMP = "drivers/bus.c", "drivers/lamp.c"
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
    return Configured({name: value for name, value in values.items() if value != "n"})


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
        stage.base, record = base, Record(files)
        with Checkout.open(call) as checkout:
            survey = Survey(Bench(call, checkout, base, tree), blank, files)
            drive(plan_kernel(survey, record, eager), stage.perform)
        stage.report = judged(blank, files, record.facts)
        stage.said = " ".join(finding.message for finding in stage.report.findings)
        return stage

    return run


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


@pytest.mark.parametrize(("stem", "part"), [("bus_", "peek"), ("bus_peek", "16")])
def test_a_pasted_name_is_found_in_the_file_that_makes_it(repo, plan, stem, part):
    repo.append(BUS, f"#define MAKE(x) int {stem}##x\nMAKE({part});\n")
    repo.commit("pasted")
    repo.append("drivers/fan.c", "int again;\n")
    name = stem + part
    provides = Symbols(defines={name: ""}, exports={name: ""})
    stage = plan({BUS: provides}, {"drivers/fan.c": Symbols(needs={name: {""}})})
    assert (stage.report.verdict, stage.kernels) == ("pass", [])


def test_a_call_that_its_dependency_covers_needs_no_further_build(repo, plan):
    repo.append("drivers/fan.c", "int again(void) { return bus_read(); }\n")
    stage = plan({BUS: PROVIDES}, {"drivers/fan.c": NEEDS})
    assert (stage.report.verdict, len(stage.compiled)) == ("pass", 2)


def test_a_symbol_that_no_object_or_kernel_accounts_for_is_no_pass(repo, plan):
    repo.append(LAMP, "int again;\n")
    stage = plan(after={LAMP: Symbols(needs={"mystery": {""}})})
    assert stage.kernels
    assert (stage.report.verdict, "mystery" in stage.report.gaps[0]) == ("incomplete", True)


def test_a_makefile_s_list_is_linked_and_its_rule_is_a_gap(repo, plan):
    repo.replace("drivers/Makefile", "CONFIG_LAMP", "CONFIG_BUS")
    stage = plan()
    assert stage.kernels == ["x86 allnoconfig BUS=y", "x86 allnoconfig BUS=m"]
    assert stage.report.verdict == "pass"
    repo.append("drivers/Makefile", "$(obj)/table.h: FORCE\n")
    assert "reads drivers/Makefile" in plan().report.gaps[0]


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
