"""Repeating only the innermost make, on Makefiles that are shaped like Kbuild's."""

import os

import pytest

from khtui.kernel.arch import current_arch, target_for
from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.places import objects_dir
from khtui.verify.host.programs import Trouble
from khtui.verify.run.compile import compile_units
from khtui.verify.steps import Compile, Configuration

FILES = {
    "Makefile": """\
export srctree := $(CURDIR)
defconfig:
	@cd $(O); echo CONFIG_A=y >.config; mkdir -p scripts/mod; touch scripts/mod/modpost
a.o:
	@echo >>$(O)/top-was-read
	@$(MAKE) -C $(O) -f $(srctree)/inner.mk $@
""",
    "inner.mk": """\
real-obj-y := a.o
a.o: $(srctree)/a.c
	@echo "  CC      $@"; test ! -e fault || . ./fault; gcc -Wall -c -o $@ $<
""",
    "scripts/Makefile.modpost": "",
    "a.c": "int a;\n",
}


@pytest.fixture
def call(make_repo, call_in):
    return call_in(make_repo(FILES))


def compiled(call, text):
    (call.project.root / "a.c").write_text(text)
    base, tree = call.part(Git).resolve("HEAD"), call.part(Worktree).snapshot()
    configuration = Configuration("toy", target_for(current_arch(os.environ), os.environ), "toy")
    with Checkout.open(call) as checkout:
        step = Compile(configuration, tree, {"a.c": "a.o"})
        return compile_units(Bench(call, checkout, base, tree), step)["a.c"].compiler


def test_each_edit_is_compiled_without_the_top_makefile(call):
    assert compiled(call, "int one;\n").finished
    assert "unused" in compiled(call, "static int two;\n").findings[0].message
    assert not compiled(call, "int three(\n").finished
    assert (last := compiled(call, "int four;\n")).finished and not last.findings
    assert next(objects_dir(call).glob("*/top-was-read")).read_text() == "\n"


@pytest.mark.parametrize(
    "fault", ["kill -9 $PPID", "echo 'a.c:1:1: fatal error: No space left on device'; exit 1"]
)
def test_a_fault_of_the_machine_is_not_the_changes(call, fault):
    compiled(call, "int one;\n")
    (file := next(objects_dir(call).glob("*/")) / "fault").write_text(fault)
    with pytest.raises(Trouble):
        compiled(call, "int two;\n")
    file.unlink(missing_ok=True)
    assert compiled(call, "int two;\n").finished
