"""A changed assignment passes only if it bears on a build. The real make gives the commands."""

import pytest

from khtui.verify.host import programs
from khtui.verify.run import own_makefile
from khtui.verify.run.runner import Runner
from khtui.verify.steps import Examine, ListCommands
from tests.verify.test_planner import Stage, plan, repo  # noqa: F401

TOP = """\
FLAGS := -O2
%config:
\t@printf 'CONFIG_BUS=m\\nCONFIG_SMP=y\\n' >$(O)/.config
scripts_basic headers:
-include $(O)/.config
include drivers/Makefile
drivers/%.o:
\tcc $(filter-out $(CFLAGS_REMOVE_$*.o),$(FLAGS) $(ccflags-y)) $(CFLAGS_$*.o) -c drivers/$*.c
vmlinux modules: drivers/bus.o
\tld $(LINKING) $^
clean:
\trm $(LEFT_OVER)
%.dtb:
\tdtc $(DTC_FLAGS_$(notdir $*)) $@
include arch/x86/boot/dts/acme/Makefile
"""
DRIVERS, BOARDS = "drivers/Makefile", "arch/x86/boot/dts/acme/Makefile"
SELFTEST = "tools/testing/selftests/heron/Makefile"
PART = "tools/testing/selftests/heron/part.mk"
LIB = """\
all: $(TEST_GEN_PROGS)
install:
\trsync $(TEST_PROGS) $(INSTALL_PATH)
ifdef STATIC
LDLIBS += -static
endif
clean:
\trm $(EXTRA_CLEAN)
%: %.c
\tcc $(CFLAGS) -o $@ $< $(LDLIBS)
"""
FILES = {
    "Makefile": TOP,
    "drivers/extra.c": "",
    BOARDS: "dtb-y += one.dtb\n",
    "arch/x86/boot/dts/acme/one.dts": "",
    "arch/x86/boot/dts/acme/two.dts": "/dts-v1/;\n",
    SELFTEST: "TEST_GEN_PROGS := one\n# more\ninclude part.mk ../lib.mk\n",
    "tools/testing/selftests/lib.mk": LIB,
    PART: "# part\n",
    "tools/testing/selftests/heron/one.c": "",
    "tools/testing/selftests/heron/two.c": "",
}


@pytest.fixture
def rsync(monkeypatch):
    """Where it is said to be. No recipe is run, so the machine need not have it."""
    places, real = {"rsync": "/usr/bin/rsync"}, programs.installed
    for module in (programs, own_makefile):
        monkeypatch.setattr(module, "installed", lambda call, p: places.get(p, real(call, p)))
    return places


@pytest.fixture
def tree(repo, monkeypatch, rsync):  # noqa: F811
    for path, text in FILES.items():
        repo.write(path, text)
    repo.commit("make")
    pretend = Stage.perform

    def perform(stage, step):
        if isinstance(step, ListCommands):
            return Runner(stage.bench, lambda _: None).perform(step)
        return pretend(stage, step)

    monkeypatch.setattr(Stage, "perform", perform)
    return repo


@pytest.fixture
def idle(plan):  # noqa: F811
    def variables():
        report = plan().report
        assert report.verdict == ("incomplete" if report.gaps else "pass")
        return [gap.partition(" sets ")[2].partition(",")[0] or gap for gap in report.gaps]

    return variables


@pytest.mark.parametrize(
    ("path", "lines", "unused"),
    [
        (DRIVERS, "obj-$(CONFIG_BUS) += extra.o", []),
        (DRIVERS, "obj-y += acme,extra.o\nobj-y += $(addprefix ./,extra.o)", []),
        (DRIVERS, "bus-y := extra.o \\\n\tlamp.o", []),
        (DRIVERS, "ccflags-y += -DA\nCFLAGS_fan.o := -DB\nCFLAGS_REMOVE_bus.o += -O2", []),
        (DRIVERS, "my-flags := -DA\nccflags-$(CONFIG_SMP) += $(my-flags)", []),
        (DRIVERS, "ccflags-y += -DA\nCFLAGS_extra.o += -bad", ["CFLAGS_extra.o"]),
        (DRIVERS, "CFLAGS_extra.o = -bad", ["CFLAGS_extra.o"]),
        (DRIVERS, "ccflags-y += -bad\nccflags-y := -DA", ["ccflags-y"]),
        (DRIVERS, "ccflags-$(CONFIG_NOWHERE) += -bad", ["ccflags-$(CONFIG_NOWHERE)"]),
        (DRIVERS, "ifdef HERON\nccflags-y += -bad\nendif", ["ccflags-y"]),
        (DRIVERS, "ifdef HERON\nobj-y += bus.o\nendif", ["obj-y"]),
        (DRIVERS, "bus-y :=\nbus-y += extra.o\nbuss-y := # none", ["buss-y"]),
        (DRIVERS, "buss-y += extra.o", ["buss-y"]),
        (DRIVERS, "obj-$(CONFIG_NOWHERE) += bus.o", ["obj-$(CONFIG_NOWHERE)"]),
        (DRIVERS, "LEFT_OVER += table.h", ["LEFT_OVER"]),
        ("Makefile", "FLAGS += -DA\nLINKING := -s", []),
        ("Makefile", "FLAGS += -DA\nLEFT_OVER += table.h", ["LEFT_OVER"]),
        ("Makefile", "vmlinux: LINKING += -s\nclean: LINKING += -bad", ["LINKING"]),
        ("Makefile", "vmlinux: private LINKING += -s", []),
        ("Makefile", "clean: private LINKING += -bad", ["LINKING"]),
        (BOARDS, "dtb-$(CONFIG_SMP) += two.dtb", []),
        (BOARDS, "dtb-y += two.dtb\nDTC_FLAGS_two := -@", []),
        (BOARDS, "DTC_FLAGS_tow := -@", ["DTC_FLAGS_tow"]),
        (BOARDS, "dtbs-y += two.dtb", ["dtbs-y"]),
        (SELFTEST, "TEST_GEN_PROGS += two\nCFLAGS += -Wall\ntwo: LDLIBS += -lm", []),
        (SELFTEST, "TEST_GEN_PROG += two\nEXTRA_CLEAN := log", ["TEST_GEN_PROG", "EXTRA_CLEAN"]),
        (SELFTEST, "two: LDLIBS += -lbad", ["LDLIBS"]),
        (SELFTEST, "TEST_PROGS += run.sh\nSTATIC := 1", []),
        (PART, "CFLAGS = -Wall\nCFLASG = -bad", ["CFLASG"]),
    ],
)
def test_a_line_must_bear_on_what_is_built(tree, idle, path, lines, unused):
    if path == SELFTEST:
        tree.replace(path, "# more", lines)
    else:
        tree.append(path, f"{lines}\n")
    assert idle() == unused


def test_a_selftests_script_needs_rsync_to_be_installed(tree, idle, rsync):
    rsync["rsync"] = None
    tree.replace(SELFTEST, "# more", "TEST_GEN_PROGS += two")
    assert idle() == []
    tree.replace(SELFTEST, "TEST_GEN_PROGS += two", "TEST_PROGS += run.sh")
    assert [gap.endswith("apt-get install rsync") for gap in idle()] == [True]


def test_a_line_that_only_moves_or_goes_needs_no_effect(tree, idle):
    old = tree.read(DRIVERS)
    tree.write(DRIVERS, f"CFLAGS_gone.o := -a\nCFLAGS_dead.o := -b\n{old}")
    tree.commit("dead lines")
    tree.write(DRIVERS, f"{old}CFLAGS_dead.o\t:=  -b\n")
    assert idle() == []


def test_commands_that_differ_by_themselves_show_nothing(tree, idle):
    tree.replace("Makefile", "-O2", "-DSEED=$(shell cat /proc/sys/kernel/random/uuid)")
    tree.commit("a seed")
    tree.append(DRIVERS, "CFLAGS_extra.o += -bad\n")
    assert idle() == ["CFLAGS_extra.o"]


@pytest.mark.parametrize(
    ("lines", "missing"),
    [
        ("both-dtbs := one.dtb cape.dtbo\ndtb-y += both.dtb", ["cape.dtbo"]),
        ("all-both-dtbs := one.dtb\ndtb-y += both.dtb", ["both.dtb"]),
        ("both-dtbs := one.dtb\nall-dtbs := both.dtb\ndtb-y += all.dtb", []),
    ],
)
def test_a_composed_board_needs_each_of_its_parts(tree, plan, lines, missing):  # noqa: F811
    tree.append(BOARDS, f"{lines}\n")
    assert [each.message.split()[1] for each in plan().report.findings if each.fails] == missing


def test_a_newly_listed_board_is_compiled(tree, plan):  # noqa: F811
    tree.append(BOARDS, "dtb-y += two.dtb\n")
    compiled = [s.paths for s in plan().steps if isinstance(s, Examine) and s.cell.tool == "dtc"]
    assert compiled == [["arch/x86/boot/dts/acme/two.dts"]]
