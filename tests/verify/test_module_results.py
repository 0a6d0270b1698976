"""An outside module's result belongs to the kernel that it was built on. Here, a toy one."""

import pytest

from tests.support.repos import Repo

KBUILD = """\
include $(M)/Kbuild
modules: $(addprefix $(M)/,$(obj-m:.o=.ko))
%.ko: %.c
\tcc -c -Wmissing-prototypes -Iinclude -o $@ $<
"""
HEADER = "include/linux/module.h"


def toy_kernel(folder, header):
    kernel = Repo(folder)
    kernel.write("Makefile", KBUILD)
    kernel.write(HEADER, f"#define MODULE_LICENSE(name) extern int licensed\n{header}")
    for name in ("Module.symvers", "include/config/auto.conf", "include/config/kernel.release"):
        kernel.write(name, "7.0" * name.endswith("release"))
    return str(folder)


@pytest.mark.parametrize("second", ["another", "first"])
def test_a_pass_is_not_reused_for_another_kernel(make_repo, tmp_path, monkeypatch, second):
    monkeypatch.setenv("KH_SANDBOX", "false")
    egret = "#include <linux/module.h>\nint gain = GAIN;\n"
    module = make_repo({"Kbuild": "obj-m := heron.o\n", "heron.c": "int a;\n", "egret.c": egret})
    module.append("Kbuild", "obj-m += egret.o\n")

    def verdict(kdir):
        return module.khtui_json("verify", "--levels=L3", KDIR=kdir)[1]["verdict"]

    assert verdict(toy_kernel(tmp_path / "first", "#define GAIN 1\n")) == "pass"
    assert verdict(toy_kernel(tmp_path / second, "")) == "fail"
